#!/bin/bash
# Each C function that the standard gives a Fortran binding has one, with its PMPI_ twin, in every binding.
source "$(dirname "$0")/common.bash"

list_symbols() { nm -D --defined-only "$WEFT_PREFIX/lib/$1" | awk '$2 ~ /[TW]/ { print tolower($3) }' | sort -u; }
expect() { ! comm -23 <(sort -u) "$1" | sed "s/^/missing from $1: /" | grep .; }

list_symbols libmpi.so.12 | grep -E '^p?mpi_' |
  grep -vE '^p?mpi_t_|_(c2f|f2c|c2f08|f082c|toint|fromint|dup_fn)$' >in_c
(($(wc -l <in_c) > 600))
list_symbols libmpichfort.so.12 >libmpifort
grep -v '_c$' in_c | sed 's/$/_/' | expect libmpifort

# mpi_f08 lacks what MPI 2.0 deprecated, and large forms that would only turn an address into a count.
sed -nE 's/_f08(ts)?_$//p' libmpifort | sort -u >f08_entries
grep -vE 'mpi_(attr_|keyval_|address|errhandler_(create|get|set)|type_(extent|lb|ub|hvector|hindexed|struct)$)' in_c |
  grep -vE '_(get_extent|get_true_extent|create_resized|get_type_extent)_c$' >in_f08
expect f08_entries <in_f08

# A program that asks a module for each of these names.
print_use_statement() { echo "use $1, only: $(grep -v '_c$' | paste -sd,); end"; }
print_use_statement mpi <in_c >mpi_names.f90
print_use_statement mpi_f08 <in_f08 >f08_names.f90
"$WEFT_PREFIX/bin/mpifort" -fsyntax-only -ffree-line-length-none mpi_names.f90 f08_names.f90

for library in libmpicxx.so.12 libmpichcxx.so.12; do readelf -d "$WEFT_PREFIX/lib/$library" | grep SONAME; done
