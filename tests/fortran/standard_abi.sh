#!/bin/bash
# The three bindings of the standard ABI.
source "$(dirname "$0")/common.bash"
[[ -e $WEFT_PREFIX/bin/mpifort_abi ]] || skip "Weft was built without the standard ABI"

for test in chapters:77 chapters:90 chapters:8 sections:8; do
  "$WEFT_PREFIX/bin/mpifort_abi" $(get_flags "${test#*:}") -DSTANDARD_ABI "$test_directory/${test%:*}.F90" -o "$test"
  run auto 3 "$test"
done
readelf -d chapters:8 | grep -F '[libmpifort_abi.so.1]'

# Promoted kinds are detected with the wrapper's variant of the module, and with the default mpif.h.
options=(-DDEFAULT_TYPE=real -DDATATYPE=MPI_REAL -fdefault-real-8 "$test_directory/kinds.F90" -o kinds)
"$WEFT_PREFIX/bin/mpifort_abi" $(get_flags 90) "${options[@]}"
! run auto 2 kinds >log 2>&1 || exit 1
grep '8-byte values, but MPI_REAL has 4' log
$("$WEFT_PREFIX/bin/mpifort_abi" -compile-info) $(get_flags 77) "${options[@]}" \
  $("$WEFT_PREFIX/bin/mpifort_abi" -show-link-info)
! run auto 2 kinds >log 2>&1 || exit 1
grep 'has changed the size of the REAL' log
