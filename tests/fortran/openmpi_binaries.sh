#!/bin/bash
# Programs that Debian's Open MPI has built run unchanged, and its numbers denote the same objects.
source "$(dirname "$0")/common.bash"
command -v mpifort.openmpi >/dev/null || skip "Debian's mpifort.openmpi is not installed"
[[ -e $WEFT_PREFIX/lib/libmpi_mpifh.so.40 ]] || skip "Weft was built without Open MPI's ABI"
skip_if_sanitized

test_peer OPEN_MPI=4 mpicc.openmpi "mpifort.openmpi -fallow-argument-mismatch"

# C's mpi.h lacks the bound markers, and the datatypes that the Fortran compiler does not have.
headers=$(mpifort.openmpi --showme:incdirs | cut -d' ' -f1)
{
  echo '#include <assert.h>'
  echo '#include <mpi.h>'
  for direction in c2f f2c; do
    printf '#define %s(handle) _Generic(handle, MPI_Datatype: MPI_Type_%s' $direction $direction
    printf ", MPI_%s: MPI_%s_$direction" {Comm,Errhandler,File,Group,Info,Message,Op,Request,Win}{,}
    echo ')'
  done
  echo 'int main(void) {'
  cat "$headers"/mpif-{,io-}handles.h | grep -vE 'MPI_[LU]B=' |
    sed -nE 's/.*parameter \((MPI_\w+)=([0-9]+)\)/#ifdef \1\nassert(c2f(\1)(\1) == \2 \&\& f2c(\1)(\2) == \1);\n#endif/p'
  echo '}'
} >numbers.c
(($(grep -c '^assert' numbers.c) > 90))
mpicc.openmpi numbers.c -o numbers
run auto 1 numbers
