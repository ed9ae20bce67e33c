# WEFT_CUDA: sets weft_cuda to yes if nvcc works, and its toolkit has the driver API of CUDA 12 or later.
AC_DEFUN([WEFT_CUDA], [
  AC_ARG_VAR([NVCC], [the CUDA compiler])
  AC_ARG_VAR([NVCCFLAGS], [its flags, by default -arch=all-major])
  : "${NVCCFLAGS=-arch=all-major}"
  AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])
  weft_cuda=no
  AS_IF([test -n "$NVCC"], [
    AC_MSG_CHECKING([whether the CUDA module can be built])
    # nvcc may be a wrapper script, so its own path does not locate the toolkit.
    cuda_root=$("$NVCC" -dryrun -ptx conftest.cu 2>&1 | sed -n 's/^.. _HERE_=//p')/..
    CUDA_CPPFLAGS="-idirafter $cuda_root/include"
    CUDA_LIBS="-L$cuda_root/lib64/stubs -L$cuda_root/lib/stubs -lcuda"
    saved_cppflags=$CPPFLAGS saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS" LIBS="$CUDA_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <cuda.h>]], [[return cuCtxGetId(0, 0);]])], [weft_cuda=yes])
    CPPFLAGS=$saved_cppflags LIBS=$saved_libs
    echo '__global__ void kernel() {}' >conftest.cu
    "$NVCC" -ptx conftest.cu -o conftest.ptx >&AS_MESSAGE_LOG_FD 2>&1 || weft_cuda=no
    rm -f conftest.cu conftest.ptx
    AC_MSG_RESULT([$weft_cuda])
  ])
  AS_IF([test "$weft_cuda" = no], [CUDA_CPPFLAGS= CUDA_LIBS=])
  AC_SUBST([CUDA_CPPFLAGS])
  AC_SUBST([CUDA_LIBS])
])
