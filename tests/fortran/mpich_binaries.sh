#!/bin/bash
# Programs that Debian's MPICH has built run unchanged, and mpif.h has its values.
source "$(dirname "$0")/common.bash"
command -v mpif90.mpich >/dev/null || skip "Debian's mpif90.mpich is not installed"
skip_if_sanitized

test_peer MPICH=4 mpicc.mpich mpif90.mpich

# The version is Weft's own, and Weft has 16-byte integers.
{
  echo "include 'mpif.h'"
  grep -ohP 'PARAMETER \(\KMPI_\w+' "$(pkg-config --variable=includedir mpich)/mpif.h" |
    grep -vxE 'MPI_(VERSION|SUBVERSION|INTEGER16)' | sed "s/.*/print *, '&', &/"
  echo end
} >constants.f90
mpif90.mpich constants.f90 -o with_mpich
"$WEFT_PREFIX/bin/mpifort" constants.f90 -o with_weft
diff <(./with_mpich) <(./with_weft)
(($(./with_weft | wc -l) > 200))
