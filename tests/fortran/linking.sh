#!/bin/bash
# Profilers in both languages, other spellings of names, and static linking.
source "$(dirname "$0")/common.bash"

"$WEFT_PREFIX/bin/mpicc" ${TEST_CFLAGS:-} -c "$test_directory/profiled.c" -o in_c.o
for binding in 77 90 8; do
  "$WEFT_PREFIX/bin/mpifort" $(get_flags $binding) -O2 -w "$test_directory/profiled.F90" in_c.o -o profiled-$binding
  run auto 2 profiled-$binding
done

options=(-fno-underscoring -fsecond-underscore)
[[ ${TEST_CFLAGS:-} == *-fsanitize* ]] || options+=(-static)
for option in "${options[@]}"; do
  "$WEFT_PREFIX/bin/mpif77" ${TEST_FCFLAGS:-} -w "$option" "$test_directory/fixed_form.f" -o "old$option"
  run auto 2 "old$option"
done
