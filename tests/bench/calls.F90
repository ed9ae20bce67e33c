! The cases of calls.cpp, and an array section, through mpif.h or with -DUSE_MPI or -DUSE_MPI_F08.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

module cases
  use, intrinsic :: iso_c_binding
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if !defined(USE_MPI_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif

  ! These mirror calls.hpp and draws.hpp.
  integer, parameter :: max_call_count = 64
  integer, parameter :: draws_nothing = 0, draws_count = 1, draws_variant = 2
  integer, parameter :: blocking = 0, nonblocking = 1, persistent = 2
  type, bind(c) :: call_parameters
    integer(c_int) :: count, form, has_wildcards, offsets(0:1)
  end type

  interface
    logical(c_bool) function bench_begin(name, drawn, parameters) bind(c)
      import
      character(kind=c_char) :: name(*)
      integer(c_int), value :: drawn
      type(call_parameters) :: parameters
    end function
    subroutine bench_measure(operations, batch) bind(c)
      import
      integer(c_int), value :: operations
      type(c_funptr), value :: batch
    end subroutine
    subroutine bench_require(condition) bind(c)
      import
      integer(c_int), value :: condition
    end subroutine
  end interface

  type(call_parameters) :: parameters
  integer :: rank, peer, other, found, error
  integer :: n, first  ! the count of doubles, and the index in `received` of the first
  double precision, volatile :: local_data(max_call_count), received(max_call_count + 8)
  double precision :: grid(100, 100)

contains

  subroutine run() bind(c, name='bench_fortran_cases')
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    peer = 1 - rank
    local_data = rank + 1
    if (time_case('comm-rank', draws_nothing, 1, c_funloc(comm_rank))) call require(found == rank)
    if (time_case('latency', draws_count, 2, c_funloc(latency))) call require_received(1)
    other = rank
    if (time_case('isend-irecv-self', draws_count, 1, c_funloc(isend_irecv))) call require_received(rank + 1)
    other = peer
    if (time_case('isend-irecv', draws_count, 1, c_funloc(isend_irecv))) call require_received(peer + 1)
    if (time_case('exchange', draws_variant, 1, c_funloc(exchange))) call require_received(peer + 1)
    if (time_case('allreduce-in-place', draws_count, 1, c_funloc(allreduce))) call require_received(2)
    if (time_case('type-vector', draws_count, 1, c_funloc(type_vector))) call require(found == 80 * n)
    grid = rank + 1
    if (time_case('section', draws_nothing, 1, c_funloc(section))) &
      call require(all(nint(grid(1, :)) == peer + 1) .and. all(nint(grid(2:, :)) == rank + 1))
  end subroutine

  logical function time_case(name, drawn, operations, batch)
    character(*), intent(in) :: name
    integer, intent(in) :: drawn, operations
    type(c_funptr), value :: batch
    time_case = bench_begin(name // c_null_char, drawn, parameters)
    n = parameters%count
    first = 1 + parameters%offsets(rank) / 8
    found = -1
    received = 0
    if (time_case) call bench_measure(operations, batch)
  end function

  subroutine require_received(expected)
    integer, intent(in) :: expected
    call require(all(nint(received(first:first + n - 1)) == expected))
  end subroutine

  subroutine require(condition)
    logical, intent(in) :: condition
    call bench_require(merge(1, 0, condition))
  end subroutine

  subroutine comm_rank(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    do i = 1, steps
      call MPI_Comm_rank(MPI_COMM_WORLD, found, error)
    end do
  end subroutine

  subroutine latency(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    received = rank + 1
    do i = 1, steps
      if (rank == 0) call MPI_Send(received, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, error)
      call MPI_Recv(received, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      if (rank == 1) call MPI_Send(received, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, error)
    end do
  end subroutine

  subroutine isend_irecv(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    HANDLE(MPI_Request) :: requests(2)
#ifdef USE_MPI_F08
    type(MPI_Status) :: statuses(2)
#else
    integer :: statuses(MPI_STATUS_SIZE, 2)
#endif
    do i = 1, steps
      call MPI_Irecv(received, n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(1), error)
      call MPI_Isend(local_data, n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(2), error)
      call MPI_Waitall(2, requests, statuses, error)
    end do
  end subroutine

  subroutine exchange(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    integer :: source, tag
    HANDLE(MPI_Request) :: requests(2)
    source = merge(MPI_ANY_SOURCE, peer, parameters%has_wildcards /= 0)
    tag = merge(MPI_ANY_TAG, 0, parameters%has_wildcards /= 0)
    if (parameters%form == persistent) then
      call MPI_Recv_init(received(first), n, MPI_DOUBLE_PRECISION, source, tag, MPI_COMM_WORLD, requests(1), error)
      call MPI_Send_init(local_data, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(2), error)
    end if
    do i = 1, steps
      select case (parameters%form)
      case (blocking)
        call MPI_Sendrecv(local_data, n, MPI_DOUBLE_PRECISION, peer, 0, received(first), n, MPI_DOUBLE_PRECISION, &
                          source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      case (nonblocking)
        call MPI_Irecv(received(first), n, MPI_DOUBLE_PRECISION, source, tag, MPI_COMM_WORLD, requests(1), error)
        call MPI_Isend(local_data, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(2), error)
      case (persistent)
        call MPI_Startall(2, requests, error)
      end select
      if (parameters%form /= blocking) call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    end do
    if (parameters%form == persistent) then
      call MPI_Request_free(requests(1), error)
      call MPI_Request_free(requests(2), error)
    end if
  end subroutine

  subroutine allreduce(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    received = rank + 1
    do i = 1, steps
      call MPI_Allreduce(MPI_IN_PLACE, received, n, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error)
    end do
  end subroutine

  subroutine type_vector(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    HANDLE(MPI_Datatype) :: vector
    do i = 1, steps
      call MPI_Type_vector(10, n, 3 * n, MPI_DOUBLE_PRECISION, vector, error)
      call MPI_Type_commit(vector, error)
      call MPI_Type_size(vector, found, error)
      call MPI_Type_free(vector, error)
    end do
  end subroutine

  subroutine section(steps) bind(c)
    integer(c_long), value :: steps
    integer(c_long) :: i
    do i = 1, steps
      call MPI_Sendrecv(grid(2, :), 100, MPI_DOUBLE_PRECISION, peer, 0, grid(1, :), 100, MPI_DOUBLE_PRECISION, &
                        peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    end do
  end subroutine
end module
