AC_INIT([Weft], [0.1.0], [], [weft])
AC_CONFIG_SRCDIR([src/base/error.hpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2}" "${CXXFLAGS=-O2}"
AC_PROG_CC
AC_PROG_CXX

AC_ARG_ENABLE([fortran], [AS_HELP_STRING([--disable-fortran], [leave out libmpifort, mpif.h and the modules])])
if test "$enable_fortran" != no; then
  : "${FCFLAGS=-O2}"
  AC_PROG_FC
  WEFT_FORTRAN_FEATURES
fi
AM_CONDITIONAL([FORTRAN], [test "$enable_fortran" != no])
AM_CONDITIONAL([FORTRAN_MODULES], [test "$weft_fortran_modules" = yes])

AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
LT_INIT([disable-static pic-only])

# A tarball holds the generated files, and so needs no Python.
AM_CONDITIONAL([PREGENERATED], [test -d "$srcdir/pregenerated"])
AM_COND_IF([PREGENERATED], [], [AM_PATH_PYTHON([3.10])])
PKG_CHECK_MODULES([HWY], [libhwy >= 1.0])
PKG_CHECK_MODULES([FMT], [fmt >= 9.0])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0])
PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([CMocka is missing: `make check' needs it])])

AC_ARG_WITH([pmix], [AS_HELP_STRING([--without-pmix], [leave out the module for PMIx launchers])])
AS_IF([test "$with_pmix" != no], [PKG_CHECK_MODULES([PMIX], [pmix >= 4], [with_pmix=yes],
  [AS_IF([test "$with_pmix" = yes], [AC_MSG_ERROR([PMIx is missing])], [AC_MSG_WARN([building without PMIx])])])])
AM_CONDITIONAL([PMIX], [test "$with_pmix" = yes])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [leave out the module for CUDA device memory])])
AS_IF([test "$with_cuda" != no], [WEFT_CUDA])
AS_IF([test "$with_cuda" = yes && test "$weft_cuda" != yes], [AC_MSG_ERROR([a working nvcc of CUDA 12 or later is missing])])
AM_CONDITIONAL([CUDA], [test "$weft_cuda" = yes])

AC_ARG_ENABLE([extra-abis],
  [AS_HELP_STRING([--disable-extra-abis], [build only the MPICH ABI, not the standard one and that of Open MPI])])
AM_CONDITIONAL([EXTRA_ABIS], [test "$enable_extra_abis" != no])

# Not every linker reads a script that extends its default one.
weft_ldflags=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,-T,$srcdir/src/abi/function_order.ld"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [weft_function_order=yes])
LDFLAGS=$weft_ldflags
AM_CONDITIONAL([FUNCTION_ORDER], [test "$weft_function_order" = yes])

AC_ARG_ENABLE([precompiled-header],
  [AS_HELP_STRING([--enable-precompiled-header], [parse the standard headers once, which shortens a build with GCC])])
# With a precompiled header and without optimization, GCC 12 rejects the immediate operands of intrinsics.
AC_LANG_PUSH([C++])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([], [return __OPTIMIZE__;])], [], [enable_precompiled_header=no])
AC_LANG_POP([C++])
AM_CONDITIONAL([PRECOMPILED_HEADER], [test "$enable_precompiled_header" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

# The package's definitions would otherwise be repeated on every compiler command line.
AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
