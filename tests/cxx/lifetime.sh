# Handles may outlive MPI, and an error that C++ catches is still fatal to C.
set -euxo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$WEFT_PREFIX/bin/mpicxx" $TEST_CXXFLAGS -O0 -g0 "$WEFT_SOURCE/tests/cxx/static_handles.cpp" -o lifetime
run() { timeout -k 2 60 "$WEFT_PREFIX/bin/mpiexec" -n 1 ./lifetime "$@" >out 2>err </dev/null; }

run
[[ $(grep -c '^caught MPI_Send.*77' out) == 2 && ! -s err ]]
grep -x 'late maximum 4' out

run err-in-c && exit 1
[[ $(grep -c '^caught' out) == 2 ]]
grep 'MPI_Send.*88' err
