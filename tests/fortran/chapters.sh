#!/bin/bash
# Every chapter in each binding, and array sections, on both transports.
source "$(dirname "$0")/common.bash"

for test in chapters:77 chapters:90 chapters:8 sections:8; do
  "$WEFT_PREFIX/bin/mpifort" $(get_flags "${test#*:}") "$test_directory/${test%:*}.F90" -o "$test"
  run auto 3 "$test"
  run fabric 2 "$test"
done
