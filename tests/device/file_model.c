// The file model test, with buffers in every kind of memory.
//
// ranks: 2
// abis: mpich
#include "mirror.h"
// Its guard excludes the default mirrors from this file:
#include "../mpi/file_model.c"  // NOLINT(bugprone-suspicious-include)
