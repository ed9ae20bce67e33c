// The collective model test, with buffers in every kind of memory.
//
// ranks: 2 3
// mixed: 4
// with: 5 WEFT_COLLECTIVE_NODES=shared WEFT_CHECK=1 WEFT_EAGER_LIMIT=0 TEST_BATCHES=40
// abis: mpich
#include "mirror.h"
// Its guard excludes the default mirrors from this file:
#include "../mpi/collective_property.c"  // NOLINT(bugprone-suspicious-include)
