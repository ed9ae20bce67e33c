! Profilers in Fortran and in C (profiled.c) each see a call once, and one that has both sees it only once in all.
! It also checks what the two languages must agree on.
module counts
  integer :: in_fortran = 0
end module

#if BINDING == 8
#ifdef OPEN_MPI
subroutine MPI_Irecv_f08(buf, count, datatype, source, tag, comm, request, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, MPI_Request, PMPI_Irecv
  use counts
  integer :: buf(*)
#else
#define HAS_SECTIONS
subroutine MPI_Irecv_f08ts(buf, count, datatype, source, tag, comm, request, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, MPI_Request, PMPI_Irecv
  use counts
  type(*), asynchronous :: buf(..)
#endif
  integer, intent(in) :: count, source, tag
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request), intent(out) :: request
  integer, optional, intent(out) :: ierror
  in_fortran = in_fortran + 1
  call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end subroutine

subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  use counts
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  in_fortran = in_fortran + 1
  call PMPI_Barrier(comm, ierror)
end subroutine
#else
subroutine MPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
  use counts
  integer :: buf(*), count, datatype, source, tag, comm, request, ierror
  in_fortran = in_fortran + 1
  call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end subroutine

subroutine MPI_Barrier(comm, ierror)
  use counts
  integer :: comm, ierror
  in_fortran = in_fortran + 1
  call PMPI_Barrier(comm, ierror)
end subroutine
#endif

program profiled
  use, intrinsic :: iso_c_binding
  use counts
#include "binding.inc"
  interface
    integer(c_int) function calls_in_c() bind(C)
      import
    end function
    logical(c_bool) function check_in_c(status_ignore, statuses_ignore, is_f08, keyval) bind(C)
      import
      integer(c_intptr_t), value :: status_ignore, statuses_ignore
      logical(c_bool), value :: is_f08
      integer(c_int), value :: keyval
    end function
  end interface
  character(len=4), asynchronous :: strings(6)
  HANDLE(MPI_Request) :: request
  integer :: sent(6), keyval
  integer(aint) :: addresses(2), value
  logical :: flag

  call start()
  strings = 'kept'
  sent = transfer('one     two     six     ', sent)
#ifdef HAS_SECTIONS
  call MPI_Irecv(strings(::2), 12, MPI_CHARACTER, left, 0, world, request)
#else
  call MPI_Irecv(strings, 12, MPI_CHARACTER, left, 0, world, request, e)
#endif
  call MPI_Barrier(world, e)
  CHECK(in_fortran == 2 .and. calls_in_c() == 0)

  call MPI_Send(sent(::2), 12, MPI_CHARACTER, right, 0, world, e)
  call PMPI_Send(sent, 0, MPI_CHARACTER, MPI_PROC_NULL, 0, world, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, keyval, 0_aint, e)
  call MPI_Comm_set_attr(world, keyval, 2_aint**40, e)
#ifdef OPEN_MPI
  CHECK(in_fortran == 2 .and. calls_in_c() == 0)  ! whose Fortran calls bypass a profiler in C
#else
  CHECK(in_fortran == 2 .and. calls_in_c() == 2)
#endif
#ifdef HAS_SECTIONS
  CHECK(all(strings(::2) == ['one', 'two', 'six']) .and. all(strings(2::2) == 'kept'))
#endif

  call MPI_Get_address(MPI_STATUS_IGNORE, addresses(1), e)
  call MPI_Get_address(MPI_STATUSES_IGNORE, addresses(2), e)
  CHECK(logical(check_in_c(addresses(1), addresses(2), logical(BINDING == 8, c_bool), keyval)))
  call MPI_Comm_get_attr(world, keyval, value, flag, e)
  CHECK(flag .and. value == addresses(1))
  call MPI_Finalize(e)
contains
#include "harness.inc"
end program
