# Runs the transfer test on a network that reads device memory.
set -euo pipefail
[[ $TEST_CUDA_DRIVER == /* ]] || exit 77
export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$TEST_HMEM_PROVIDER WEFT_RDMA=always WEFT_EAGER_LIMIT=4096 WAYS=fabric ABIS=mpich
export ASAN_OPTIONS=verify_asan_link_order=0:${ASAN_OPTIONS:-}
"$WEFT_SOURCE/tests/mpi/run" "$WEFT_SOURCE/tests/device/transfers.cpp"
