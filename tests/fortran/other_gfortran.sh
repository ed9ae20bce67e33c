#!/bin/bash
# Repeats the tests that depend on the compiler with the gfortran that TEST_OTHER_GFORTRAN names.
source "$(dirname "$0")/common.bash"
[[ -n ${TEST_OTHER_GFORTRAN:-} ]] || skip "TEST_OTHER_GFORTRAN is not set"
[[ ${TEST_CFLAGS:-} != *-fsanitize* ]] || skip "the sanitizer's library belongs to the default compiler"

export WEFT_FC="$TEST_OTHER_GFORTRAN -fallow-argument-mismatch"
bash "$test_directory/descriptors.sh"
bash "$test_directory/kinds.sh"
"$WEFT_PREFIX/bin/mpifort" $(get_flags 8) -w "$test_directory/sections.F90" -o sections-8
run auto 2 sections-8
