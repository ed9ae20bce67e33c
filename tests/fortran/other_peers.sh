#!/bin/bash
# Repeats the peers' tests with the MPICH and Open MPI installations in WEFT_PEERS.
source "$(dirname "$0")/common.bash"
[[ -n ${WEFT_PEERS:-} ]] || skip "WEFT_PEERS is not set"
skip_if_sanitized

# Prints a gfortran that reads the modules of the installation $1.
find_compiler() {
  echo "use mpi_f08; end" >probe.f90
  for compiler in gfortran ${TEST_OTHER_GFORTRAN:-}; do
    "$compiler" -fsyntax-only -I"$1/include" probe.f90 2>/dev/null && echo "$compiler" && return
  done
  return 1
}

tested_count=0
for prefix in ${WEFT_PEERS//:/ }; do
  if major=$(grep -oP '#define OMPI_MAJOR_VERSION \K\d+' "$prefix/include/mpi.h"); then
    family=OPEN_MPI libraries=(-lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh -lmpi)
  elif [[ -e $prefix/bin/mpichversion && -e $prefix/lib/libmpifort.so.12 ]]; then
    major=$(grep -oP '#define MPICH_VERSION "\K\d+' "$prefix/include/mpi.h")
    family=MPICH libraries=(-lmpifort -lmpi)
  else
    continue
  fi
  compiler=$(find_compiler "$prefix") || { echo "no gfortran reads the modules in $prefix" && continue; }
  test_peer "$family=$major" "gcc -I$prefix/include" "$compiler -fallow-argument-mismatch -I$prefix/include" \
    -L"$prefix/lib" -Wl,--allow-shlib-undefined "${libraries[@]}"
  ((++tested_count))
done
((tested_count > 0)) || skip "WEFT_PEERS has no usable Fortran bindings"
