# What the Fortran tests share. Each runs in a temporary directory, on the installation under $WEFT_PREFIX.
set -euo pipefail
test_directory=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export FI_TCP_IFACE=lo FI_NET_IFACE=lo FI_SOCKETS_IFACE=lo

skip() { echo "skipped: $*" && exit 77; }

# get_flags BINDING. Without interfaces, the compiler warns of every buffer whose type differs from the last.
get_flags() {
  echo "-DBINDING=$1 -ffree-line-length-none ${TEST_FCFLAGS:-}"
  if [[ $1 == 77 ]]; then echo -w; else echo -Wall; fi
}

# run TRANSPORT RANKS PROGRAM [ARGUMENT...]
run() {
  echo "== $3 on $2 ranks, WEFT_TRANSPORT=$1"
  WEFT_TRANSPORT=$1 timeout -k 2 "${TEST_TIMEOUT:-120}" "$WEFT_PREFIX/bin/mpiexec" -n "$2" "./$3" "${@:4}" </dev/null
}

# test_peer FAMILY=VERSION "C COMPILER" "FORTRAN COMPILER" [LIBRARY...]: builds the tests in each binding with a
# peer's headers and libraries, and runs them on Weft.
test_peer() {
  $2 -c "$test_directory/profiled.c" -o in_c.o
  for binding in 77 90 8; do
    local compile="$3 $(get_flags $binding) -O0 -w -D$1"
    $compile "$test_directory/chapters.F90" -o "chapters-$1-$binding" "${@:4}"
    run auto 3 "chapters-$1-$binding"
    $compile "$test_directory/profiled.F90" in_c.o -o "profiled-$1-$binding" "${@:4}"
    run auto 2 "profiled-$1-$binding"
  done
  $3 -w "$test_directory/fixed_form.f" -o "fixed-$1" "${@:4}"
  run auto 2 "fixed-$1"
  # Open MPI's mpi_f08 has neither array sections nor large counts.
  [[ $1 == MPICH=* ]] || return 0
  $compile "$test_directory/sections.F90" -o "sections-$1" "${@:4}"
  run auto 2 "sections-$1"
}

skip_if_sanitized() {
  [[ ${TEST_CFLAGS:-} != *-fsanitize* ]] || skip "a sanitizer's library must be linked into the program"
}
