#!/bin/bash
# Under options that change the sizes of kinds, a program works or is rejected with the cause.
source "$(dirname "$0")/common.bash"

# expect PATTERN TYPE DATATYPE OPTION...: the output of the build or the run matches, or for "ok" both succeed.
expect() {
  local pattern=$1 status=0
  echo "== binding $binding: $*"
  "${compiler[@]}" $(get_flags "$binding") "-DDEFAULT_TYPE=$2" "-DDATATYPE=$3" "${@:4}" "$test_directory/kinds.F90" \
    -o kinds "${libraries[@]}" >log 2>&1 && run auto 2 kinds ${derived:-} >log 2>&1 || status=$?
  if [[ $pattern == ok ]]; then ((status == 0)) && return; else ((status != 0)) && grep -qE "$pattern" log && return; fi
  cat log
  return 1
}

compiler=("$WEFT_PREFIX/bin/mpifort") libraries=()
for binding in 77 90 8; do
  mismatch='INTEGER\(8\) to INTEGER\(4\)|no specific subroutine'
  expect "$mismatch" integer MPI_INTEGER -fdefault-integer-8
  expect "$mismatch|needs_integer_kind_4" integer MPI_INTEGER -finteger-4-integer-8
  expect ok 'integer(4)' MPI_INTEGER -fdefault-integer-8 -DINTEGER_4
  expect '8-byte values, but MPI_INTEGER has 4' integer MPI_INTEGER -fdefault-integer-8 -DINTEGER_4
  expect ok 'real(8)' MPI_DOUBLE_PRECISION -fdefault-real-8
  expect '16-byte values, but MPI_DOUBLE_PRECISION' doubleprecision MPI_DOUBLE_PRECISION -fdefault-real-8
  derived=yes expect '8-byte values, but MPI_COMPLEX has 4' complex MPI_COMPLEX -freal-4-real-8
done
binding=77
expect 'needs_real_kind_8' real MPI_REAL -freal-8-real-4

# A build system that runs the compiler itself gets the default mpif.h.
read -ra compiler < <("$WEFT_PREFIX/bin/mpifort" -compile-info)
read -ra libraries < <("$WEFT_PREFIX/bin/mpifort" -show-link-info)
expect 'needs_4_byte_integer' integer MPI_INTEGER -fdefault-integer-8
expect 'has changed the size of the REAL' real MPI_REAL -fdefault-real-8
expect ok doubleprecision MPI_DOUBLE_PRECISION -fdefault-real-8 -fdefault-double-8
