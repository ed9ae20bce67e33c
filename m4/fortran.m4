# Defines GFORTRAN_SETS_SPAN as whether gfortran initializes the span, which is word 5 of the descriptor, when
# it passes an array that was assigned the result of an intrinsic.
AC_DEFUN([WEFT_FORTRAN_SPAN], [
AC_MSG_CHECKING([whether $FC always passes the distance between elements])
AC_RUN_IFELSE([[
      subroutine check_span(descriptor) bind(c, name='probe_')
      integer(8) :: descriptor(8)
      if (descriptor(5) /= 8) stop 1
      end
      program main
      interface
      subroutine probe(buffer)
      type(*) :: buffer(..)
      end subroutine
      end interface
      real(8), allocatable, save :: assigned(:), source(:)
      allocate(source(2), source=1d0)
      assigned = pack(source, .true.)
      call probe(assigned)
      end]], [weft_span=1 weft_answer=yes], [weft_span=0 weft_answer=no], [weft_span=0 weft_answer=unknown])
AC_MSG_RESULT([$weft_answer])
AC_DEFINE_UNQUOTED([GFORTRAN_SETS_SPAN], [$weft_span], [Whether gfortran always initializes the span.])
AC_DEFINE_UNQUOTED([GFORTRAN_VERSION], ["`$FC -dumpfullversion`"], [The gfortran release that was probed.])
])

# Sets weft_fortran_modules if the Fortran compiler can build the mpi and mpi_f08 modules, and
# FC_LENIENCY to the option that lets a file pass buffers of different types through mpif.h.
AC_DEFUN([WEFT_FORTRAN_FEATURES], [
AS_IF([test "$ac_cv_fc_compiler_gnu" = yes], [
  AC_LANG_PUSH([Fortran])
  AC_MSG_CHECKING([whether $FC is gfortran 10 or later])
  AC_COMPILE_IFELSE([[
      subroutine s(buffer)
      integer :: buffer(..)
      select rank (buffer)
      end select
      end]], [weft_fortran_modules=yes], [weft_fortran_modules=no])
  AC_MSG_RESULT([$weft_fortran_modules])
  WEFT_FORTRAN_SPAN
  weft_saved_flags=$FCFLAGS
  FCFLAGS="$FCFLAGS -fallow-argument-mismatch"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM], [FC_LENIENCY=-fallow-argument-mismatch])
  FCFLAGS=$weft_saved_flags
  AC_LANG_POP([Fortran])])
AC_SUBST([FC_LENIENCY])
AS_IF([test "$weft_fortran_modules" != yes],
  [AC_MSG_WARN([building mpif.h and its library only: the mpi and mpi_f08 modules need gfortran 10 or later])])
])
