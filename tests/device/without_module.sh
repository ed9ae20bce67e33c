# Runs the classification test on an installation that lacks the CUDA module.
set -euo pipefail
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
cp -a "$WEFT_PREFIX/." "$prefix"
"$prefix/bin/weft" info | grep '^GPU memory: *CUDA$'
rm -f "$prefix/lib/weft/cuda.so"
"$prefix/bin/weft" info | grep '^GPU memory: *none$'
WEFT_PREFIX=$prefix WAYS=ranks ABIS=mpich "$WEFT_SOURCE/tests/mpi/run" "$WEFT_SOURCE/tests/device/classification.c"
