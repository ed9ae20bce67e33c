#!/bin/bash
# Ambiguous descriptors, with and without optimization.
source "$(dirname "$0")/common.bash"

for level in -O0 -O2; do
  "$WEFT_PREFIX/bin/mpifort" $(get_flags 8) -w $level "$test_directory/descriptors.F90" -o descriptors$level
  run auto 2 descriptors$level
  run fabric 2 descriptors$level
done
