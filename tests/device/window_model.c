// The window model test, with windows and origin buffers in every kind of memory.
//
// ranks: 1 2
// fabric: 2
// abis: mpich
#include "mirror.h"
// Its guard excludes the default mirrors from this file:
#include "../mpi/window_model.c"  // NOLINT(bugprone-suspicious-include)
