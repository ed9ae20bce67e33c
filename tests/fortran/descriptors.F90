! Buffers whose descriptors are ambiguous. Each call must move the right data or fail with MPI_ERR_BUFFER.
module descriptors
#include "binding.inc"
  type(MPI_Comm), parameter :: self = MPI_COMM_SELF
  ! Large enough for the rendezvous protocol, and for malloc to unmap the block when it is freed.
  integer, parameter :: long = 100000
#include "points.inc"
  type :: particle
    integer :: id
    double precision :: mass
    type(point) :: position
  end type
  integer, target, asynchronous :: zero_based(0:3)
#if __GNUC__ == 12 && __GNUC_MINOR__ == 2
  logical, parameter :: sets_span = .true.
#else
  logical, parameter :: sets_span = .false.
#endif
contains
#include "harness.inc"

! Returns whether the call succeeded, and otherwise checks that the error message contains `cause`.
logical function has_succeeded(code, cause)
  integer, intent(in) :: code
  character(*), intent(in) :: cause
  character(len=MPI_MAX_ERROR_STRING) :: message
  integer :: length
  has_succeeded = code == MPI_SUCCESS
  if (has_succeeded) return
  call MPI_Error_string(code, message, length)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  CHECK(index(message, cause) > 0)
end function

function make_sequence(count, first) result(values)
  integer, intent(in) :: count, first
  integer, allocatable :: values(:)
  integer :: i
  values = [(first + i, i=0, count - 1)]
end function

subroutine allocatable_results(count)
  integer, intent(in) :: count
  integer, asynchronous :: actual(count), sums(count)
  type(MPI_Request) :: requests(4), persistent
  type(MPI_Win) :: win
  integer :: i

  call MPI_Send_init(make_sequence(count, 7), count, MPI_INTEGER, right, 9, world, persistent)
  do i = 1, 3
    call MPI_Issend(make_sequence(count, i), count, MPI_INTEGER, right, i, world, requests(i))
  end do
  call MPI_Iallreduce(make_sequence(count, 5), sums, count, MPI_INTEGER, MPI_SUM, world, requests(4))
  do i = 1, 3
    call MPI_Recv(actual, count, MPI_INTEGER, left, i, world, MPI_STATUS_IGNORE)
    CHECK(all(actual == make_sequence(count, i)))
  end do
  call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
  CHECK(all(sums == ranks * make_sequence(count, 5)))

  call MPI_Win_create(actual, 4_aint * count, 4_aint, MPI_INFO_NULL, world, win)
  do i = 1, 2
    call MPI_Win_fence(0, win)
    call MPI_Put(make_sequence(count, -i), count, MPI_INTEGER, right, 0_aint, count, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    CHECK(all(actual == make_sequence(count, -i)))
  end do
  call MPI_Win_free(win)

  do i = 1, 2
    call MPI_Start(persistent)
    call MPI_Recv(actual, count, MPI_INTEGER, left, 9, world, MPI_STATUS_IGNORE)
    call MPI_Wait(persistent, MPI_STATUS_IGNORE)
    CHECK(all(actual == make_sequence(count, 7)))
  end do
  call MPI_Request_free(persistent)
end subroutine

function get_pointer() result(values)
  integer, pointer :: values(:)
  values => zero_based
end function

subroutine zero_lower_bounds(values)
  integer, pointer, asynchronous :: values(..)
  type(MPI_Request) :: request
  integer :: actual(4), code

  zero_based = [1, 2, 3, 4]
  call MPI_Issend(get_pointer(), 4, MPI_INTEGER, 0, 0, self, request)
  call MPI_Recv(actual, 4, MPI_INTEGER, 0, 0, self, MPI_STATUS_IGNORE)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  CHECK(all(actual == zero_based))
  call MPI_Irecv(values, 4, MPI_INTEGER, 0, 0, self, request, code)
  if (.not. has_succeeded(code, 'lower bounds of 0')) return
  call MPI_Send(-actual, 4, MPI_INTEGER, 0, 0, self)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  CHECK(all(zero_based == -actual))
end subroutine

subroutine component_pointers(masses, positions)
  double precision, pointer :: masses(:)
  type(point), pointer :: positions(:)
  double precision :: actual(4)
  integer :: coordinates(4), code

  call MPI_Sendrecv(masses, 4, MPI_DOUBLE_PRECISION, 0, 0, actual, 4, MPI_DOUBLE_PRECISION, 0, 0, self, &
    MPI_STATUS_IGNORE, code)
  if (has_succeeded(code, 'pointer to a component')) CHECK(all(nint(actual) == [1, 2, 3, 4]))
  CHECK(code == MPI_SUCCESS .or. .not. sets_span)
  call MPI_Allreduce(masses(::2), actual, 2, MPI_DOUBLE_PRECISION, MPI_SUM, self, code)
  if (has_succeeded(code, 'pointer to a component')) CHECK(all(nint(actual(:2)) == [1, 3]))
  call MPI_Allreduce(positions, coordinates, 4, MPI_INTEGER, MPI_SUM, self, code)
  if (has_succeeded(code, 'pointer to a component')) CHECK(all(coordinates == [-1, -2, -3, -4]))
end subroutine

! Checks a buffer whose elements hold `expected`, which must fill them.
subroutine check_polymorphic(values, expected)
  class(*) :: values(..)
  integer, intent(in) :: expected(:)
  integer :: actual(size(expected)), code
  call MPI_Allreduce(values, actual, size(actual), MPI_INTEGER, MPI_SUM, self, code)
  if (has_succeeded(code, 'polymorphic')) CHECK(all(actual == expected))
end subroutine

subroutine check_points(values, expected)
  class(point) :: values(..)
  integer, intent(in) :: expected(:)
  integer :: actual(size(expected)), code
  call MPI_Allreduce(values, actual, size(actual), MPI_INTEGER, MPI_SUM, self, code)
  if (has_succeeded(code, 'polymorphic')) CHECK(all(actual == expected))
end subroutine

subroutine polymorphic_sections()
  class(point), allocatable :: points(:)
  class(*), allocatable :: numbers(:)
  integer :: actual(6), i

  allocate(points, source=[(point3(i, i + 1, i + 2), i=1, 7, 3)])
  allocate(numbers, source=[(i, i=1, 5)])
  call MPI_Sendrecv(points(::2), 6, MPI_INTEGER, 0, 0, actual, 6, MPI_INTEGER, 0, 0, self, MPI_STATUS_IGNORE)
  CHECK(all(actual == [1, 2, 3, 7, 8, 9]))
  call MPI_Sendrecv(numbers(::2), 3, MPI_INTEGER, 0, 0, actual, 3, MPI_INTEGER, 0, 0, self, MPI_STATUS_IGNORE)
  CHECK(all(actual(:3) == [1, 3, 5]))
  call check_points(points, [(i, i=1, 9)])
  call check_points(points(::2), [1, 2, 3, 7, 8, 9])
  call check_polymorphic(points(::2), [1, 2, 3, 7, 8, 9])
  call check_polymorphic(numbers(::2), [1, 3, 5])
end subroutine

! Makes a plausible span of the next procedure's uninitialized variables.
subroutine fill_stack()
  integer(8), volatile :: filler(1000)
  filler = 48
end subroutine

subroutine intrinsic_results(count)
  integer, intent(in) :: count
  integer, allocatable :: values(:)
  integer :: actual(count), code

  values = pack(make_sequence(count, 1), .true.)
  call MPI_Allreduce(values, actual, count, MPI_INTEGER, MPI_SUM, self, code)
#ifndef __SANITIZE_ADDRESS__
  CHECK(code == MPI_SUCCESS)
#endif
  if (has_succeeded(code, 'ambiguous')) CHECK(all(actual == values))
  call MPI_Allreduce(values(2::2), actual, count / 2, MPI_INTEGER, MPI_SUM, self, code)
  if (has_succeeded(code, 'ambiguous')) CHECK(all(actual(:count / 2) == values(2::2)))
end subroutine
end module

program main
  use descriptors
  type(particle), target :: particles(4)
  double precision, pointer :: masses(:)
  type(point), pointer :: positions(:)
  integer, pointer :: values(:)
  integer :: i

  call start()
  call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN)
  call allocatable_results(8)
  call allocatable_results(long)
  values => zero_based
  call zero_lower_bounds(values)
  particles = [(particle(0, i, point(-i)), i=1, 4)]
  masses => particles%mass
  positions => particles%position
  call component_pointers(masses, positions)
  call polymorphic_sections()
  do i = 1, 5
    call fill_stack()
    call intrinsic_results(10**i)
  end do
  call MPI_Finalize()
end program
