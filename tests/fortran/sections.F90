! What only mpi_f08 has: array sections, large counts and optional ierror. Fortran's own arrays are the model.
module sections
  use, intrinsic :: iso_c_binding
#include "binding.inc"
  HANDLE(MPI_Comm), parameter :: self = MPI_COMM_SELF
  type :: particle
    integer :: id
    double precision :: mass
    character(len=3) :: name
  end type
#include "points.inc"
contains
#include "harness.inc"

integer function random(low, high)
  integer, intent(in) :: low, high
  integer(8), save :: state = 20240
  state = mod(state * 48271, 2147483647_8)
  random = low + int(mod(state, high - low + 1_8))
end function

! Any section, either way up, with a count that may end anywhere in it, and with types that need a copy or not.
subroutine random_sections()
  integer, asynchronous :: cube(6, 5, 4), actual(6, 5, 4)
  integer :: model(6, 5, 4), from(3), to(3), step(3), trial, count, width, d
  integer, allocatable :: flat(:)
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: statuses(2)
  type(MPI_Datatype) :: type

  cube = reshape([(d, d=1, size(cube))], shape(cube))
  do trial = 1, 1500
    do d = 1, 3
      from(d) = random(1, size(cube, d))
      to(d) = random(1, size(cube, d))
      step(d) = sign(random(1, 2), to(d) - from(d))
    end do
#define SECTION(array) array(from(1):to(1):step(1), from(2):to(2):step(2), from(3):to(3):step(3))
    width = random(1, 3)
    count = random(0, size(SECTION(cube)) / width)
    ! gfortran 12 leaves part of the descriptor of this array unset.
    flat = pack(SECTION(cube), .true.)
    flat(count * width + 1:) = -1
    model = -1
    SECTION(model) = reshape(flat, shape(SECTION(cube)))

    actual = -1
    call MPI_Type_contiguous(width, MPI_INTEGER, type)
    call MPI_Type_commit(type)
    call MPI_Irecv(SECTION(actual), count, type, 0, 0, self, requests(1))
    call MPI_Issend(SECTION(cube), count * width, MPI_INTEGER, 0, 0, self, requests(2))
    call MPI_Waitall(2, requests, statuses)
    call MPI_Get_count(statuses(1), type, d)
    CHECK(all(actual == model) .and. d == count)
    call MPI_Sendrecv(SECTION(cube), count, type, 0, 0, flat, size(flat), MPI_INTEGER, 0, 0, self, statuses(1))
    CHECK(all(flat == pack(SECTION(model), .true.)))
    call MPI_Type_free(type)
  end do
end subroutine

subroutine components()
  type(particle), asynchronous :: local(5), received(5)
  type(MPI_Request) :: requests(2)
  integer :: i

  local = [(particle(i, i + rank, 'p' // achar(48 + i)), i=1, 5)]
  received = particle(0, 0, 'old')
  call MPI_Sendrecv(local%mass, 5, MPI_DOUBLE_PRECISION, right, 1, received%mass, 5, MPI_DOUBLE_PRECISION, left, 1, &
    world, MPI_STATUS_IGNORE)
  call MPI_Sendrecv(local%name, 9, MPI_CHARACTER, right, 2, received(5:1:-2)%name, 9, MPI_CHARACTER, left, 2, &
    world, MPI_STATUS_IGNORE)
  CHECK(all(nint(received%mass) == local%id + left) .and. all(received%id == 0))
  CHECK(all(received%name == ['p3 ', 'old', 'p2 ', 'old', 'p1 ']))

  call MPI_Irecv(received(::2), 3 * storage_size(local) / 8, MPI_BYTE, 0, 3, self, requests(1))
  call MPI_Isend(local(3:), 3 * storage_size(local) / 8, MPI_BYTE, 0, 3, self, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  CHECK(all(received%id == [3, 0, 4, 0, 5]))
end subroutine

! gfortran passes these as temporaries, whose memory the next statement uses again.
subroutine component_temporaries()
  type(particle), asynchronous :: local(5)
  double precision, asynchronous :: actual(0:4), sums(0:4)
  type(MPI_Request) :: requests(3)
  type(MPI_Win) :: win
  integer(aint) :: address
  integer :: i, code

  local = [(particle(i, i, 'any'), i=1, 5)]
  do i = 1, 2
    call MPI_Issend(local%mass, 5, MPI_DOUBLE_PRECISION, 0, i, self, requests(i))
    local%mass = -local%mass
  end do
  call MPI_Iallreduce(local%mass * 2, sums, 5, MPI_DOUBLE_PRECISION, MPI_SUM, world, requests(3))
  do i = 1, 2
    call MPI_Recv(actual, 5, MPI_DOUBLE_PRECISION, 0, i, self, MPI_STATUS_IGNORE)
    CHECK(all(nint(actual) == merge(1, -1, i == 1) * local%id))
  end do
  call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE)
  CHECK(all(nint(sums) == 2 * ranks * local%id))

  call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN)
  call MPI_Irecv(local%mass, 5, MPI_DOUBLE_PRECISION, 0, 0, self, requests(1), code)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  call MPI_Send_init(local%id, 5, MPI_INTEGER, 0, 0, self, requests(1), code)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  call MPI_Win_create(local%id, 20_aint, 4_aint, MPI_INFO_NULL, self, win, code)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  call MPI_Get_address(local%id, address, code)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  call MPI_Comm_set_errhandler(self, MPI_ERRORS_ARE_FATAL)
end subroutine

! Only the descriptor's span tells that the elements behind such a pointer lie apart.
subroutine fill_through(masses)
  double precision, pointer, asynchronous :: masses(:)
  type(MPI_Request) :: request

  call MPI_Irecv(masses, 3, MPI_DOUBLE_PRECISION, 0, 0, self, request)
  call MPI_Send([1d0, 2d0, 3d0], 3, MPI_DOUBLE_PRECISION, 0, 0, self)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Allreduce(MPI_IN_PLACE, masses(::2), 2, MPI_DOUBLE_PRECISION, MPI_SUM, world)
end subroutine

subroutine pointers_to_components()
  type(particle), target, asynchronous :: local(3)
  double precision, pointer :: masses(:)

  local = particle(7, 0, 'any')
  masses => local%mass
  call fill_through(masses)
  CHECK(all(nint(local%mass) == [ranks, 2, 3 * ranks]) .and. all(local%id == 7 .and. local%name == 'any'))
end subroutine

! gfortran gives these the element size of their declared type, and the real one only as the span.
subroutine polymorphic_arrays()
  class(point), allocatable :: points(:)
  class(*), allocatable :: numbers(:)
  integer :: values(9), i
  complex(8) :: sums(3)

  allocate(points, source=[(point3(i, i + 1, i + 2), i=1, 7, 3)])
  call MPI_Allreduce(points, values, 9, MPI_INTEGER, MPI_MAX, world)
  CHECK(all(values == [(i, i=1, 9)]))
  allocate(numbers, source=[(cmplx(i, -i, 8), i=1, 3)])
  call MPI_Allreduce(numbers, sums, 3, MPI_DOUBLE_COMPLEX, MPI_SUM, world)
  CHECK(all(nint(sums%re) == ranks * [1, 2, 3]) .and. all(nint(sums%im) == -ranks * [1, 2, 3]))
end subroutine

! The temporary for an empty section may have a negative extent. It condition nothing that could be lost.
subroutine empty_temporaries(last)
  integer, intent(in) :: last
  type(particle), asynchronous :: grid(6, 3)
  type(MPI_Request) :: requests(2)

  grid = particle(0, 0, 'any')
  call MPI_Isend(grid(5:last, :)%id, 0, MPI_INTEGER, 0, 0, self, requests(1))
  call MPI_Irecv(grid(5:last, :)%id, 0, MPI_INTEGER, 0, 0, self, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  CHECK(all(grid%id == 0))
end subroutine

! Arrays that count from 0, as temporaries do, but are none.
subroutine arrays_from_zero(assumed)
  integer, asynchronous :: assumed(0:*)
  integer, allocatable, asynchronous :: allocated(:, :)
  type(MPI_Request) :: requests(2)

  allocate(allocated(0:1, 0:1))
  call MPI_Irecv(assumed, 1, MPI_INTEGER, 0, 0, self, requests(1))
  call MPI_Irecv(allocated, 4, MPI_INTEGER, 0, 0, self, requests(2))
  call MPI_Send(9, 1, MPI_INTEGER, 0, 0, self)
  call MPI_Send([1, 2, 3, 4], 4, MPI_INTEGER, 0, 0, self)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  CHECK(assumed(0) == 9 .and. allocated(1, 1) == 4)
end subroutine

! Two receives work on copies of the same section, and neither may undo the other.
subroutine interleaved_receives()
  integer, asynchronous :: actual(8)
  type(MPI_Datatype) :: odd, even
  type(MPI_Request) :: requests(2)

  actual = 0
  call MPI_Type_create_indexed_block(2, 1, [0, 2], MPI_INTEGER, odd)
  call MPI_Type_create_indexed_block(2, 1, [1, 3], MPI_INTEGER, even)
  call MPI_Type_commit(odd)
  call MPI_Type_commit(even)
  call MPI_Irecv(actual(::2), 1, odd, 0, 1, self, requests(1))
  call MPI_Irecv(actual(::2), 1, even, 0, 2, self, requests(2))
  call MPI_Send([1, 3], 2, MPI_INTEGER, 0, 1, self)
  call MPI_Send([2, 4], 2, MPI_INTEGER, 0, 2, self)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  CHECK(all(actual == [1, 0, 2, 0, 3, 0, 4, 0]))

  call MPI_Irecv(actual(::2), 1, odd, 0, 3, self, requests(1))
  call MPI_Cancel(requests(1))
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  CHECK(all(actual == [1, 0, 2, 0, 3, 0, 4, 0]))
  call MPI_Type_free(odd)
  call MPI_Type_free(even)
end subroutine

subroutine collective_sections()
  integer, asynchronous :: table(3, ranks), sums(6)
  type(MPI_Request) :: request
  integer :: i, round

  table = -1
  call MPI_Allgather(rank, 1, MPI_INTEGER, table(2, :), 1, MPI_INTEGER, world)
  CHECK(all(table(2, :) == [(i, i=0, ranks - 1)]) .and. all(table(1:3:2, :) == -1))
  call MPI_Ialltoall(table(2, :), 1, MPI_INTEGER, table(3, :), 1, MPI_INTEGER, world, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  CHECK(all(table(3, :) == rank))

  call MPI_Allreduce_init(MPI_IN_PLACE, sums(2::2), 3, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, request)
  do round = 1, 3
    sums = round
    call MPI_Start(request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    CHECK(all(sums(2::2) == round * ranks) .and. all(sums(::2) == round))
  end do
  call MPI_Request_free(request)
end subroutine

subroutine windows_and_files()
  integer, asynchronous :: window_memory(4), local(8)
  type(MPI_Win) :: win
  type(MPI_File) :: file
  integer :: code

  window_memory = 1
  local = [1, 2, 3, 4, 5, 6, 7, 8]
  call MPI_Win_create(window_memory, 16_aint, 4_aint, MPI_INFO_NULL, world, win)
  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
  call MPI_Win_fence(0, win)
  call MPI_Accumulate(local(::2), 4, MPI_INTEGER, right, 0_aint, 4, MPI_INTEGER, MPI_SUM, win)
  call MPI_Win_fence(0, win)
  call MPI_Get(local(8:1:-2), 4, MPI_INTEGER, right, 0_aint, 4, MPI_INTEGER, win)
  call MPI_Win_fence(0, win)
  CHECK(all(local == [1, 8, 3, 6, 5, 4, 7, 2]))
  call MPI_Put(local(::2), 2, MPI_2INTEGER, right, 0_aint, 2, MPI_2INTEGER, win, code)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  call MPI_Win_free(win)
  call MPI_File_open(world, 'sections', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
    MPI_INFO_NULL, file)
  call MPI_File_write_at_all(file, 16_offset * rank, local(::2), 4, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_read_at_all_begin(file, 16_offset * rank, local(2::2), 4, MPI_INTEGER)
  call MPI_File_read_at_all_end(file, local(2::2), MPI_STATUS_IGNORE)
  CHECK(all(local == [1, 1, 3, 3, 5, 5, 7, 7]))
  call MPI_File_close(file)
end subroutine

subroutine rejected_sections()
  integer, asynchronous :: numbers(400)
  character(len=MPI_MAX_ERROR_STRING) :: message
  integer :: code, length

  numbers = 0
  call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN)
  call MPI_Send(numbers(1:8:2), 5, MPI_INTEGER, 0, 0, self, code)
  call MPI_Error_string(code, message, length)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER .and. index(message, 'buf is an array section') > 0)
  call MPI_Send(numbers(1:8:2), -1, MPI_INTEGER, 0, 0, self, code)
  CHECK(get_error_class(code) == MPI_ERR_COUNT)
  call MPI_Buffer_attach(numbers(::2), 800, code)
  CHECK(get_error_class(code) == MPI_ERR_BUFFER)
  call MPI_Comm_set_errhandler(self, MPI_ERRORS_ARE_FATAL)
end subroutine

subroutine add_large(invec, inoutvec, len, datatype)
  type(c_ptr), value :: invec, inoutvec
  integer(large) :: len
  type(MPI_Datatype) :: datatype
  integer, pointer :: from(:), to(:)
  CHECK(datatype == MPI_INTEGER)
  call c_f_pointer(invec, from, [len])
  call c_f_pointer(inoutvec, to, [len])
  to = to + from
end subroutine

subroutine large_counts()
  integer(large), parameter :: large_count = 2_large**33
  type(MPI_Datatype) :: type
  type(MPI_Status) :: status
  type(MPI_Op) :: op
  integer(large) :: size, counts(4)
  integer :: small, actual(4), old_status(MPI_STATUS_SIZE)

  call MPI_Type_contiguous(large_count, MPI_INTEGER, type)
  call MPI_Type_size(type, size)
  call MPI_Type_size(datatype=type, size=small)
  CHECK(size == 4 * large_count .and. small == MPI_UNDEFINED)
  call MPI_Type_get_envelope(type, counts(1), counts(2), counts(3), counts(4), small)
  CHECK(all(counts == [0, 0, 1, 1]) .and. small == MPI_COMBINER_CONTIGUOUS)
  call MPI_Type_free(type)

  actual = 0
  call MPI_Sendrecv([5, 6], 2_large, MPI_INTEGER, 0, 4, actual(::3), 2_large, MPI_INTEGER, 0, 4, self, status)
  call MPI_Get_count(status, MPI_BYTE, size)
  CHECK(all(actual == [5, 0, 0, 6]) .and. size == 8)
  call MPI_Status_f082f(status, old_status)
  old_status(MPI_TAG) = old_status(MPI_TAG) + 1
  call MPI_Status_f2f08(old_status, status)
  CHECK(status%MPI_TAG == 5)

#if MPICH != 4
  call MPI_Op_create_c(add_large, .true., op)
  call MPI_Allreduce(MPI_IN_PLACE, actual, 4_large, MPI_INTEGER, op, world)
  CHECK(all(actual == ranks * [5, 0, 0, 6]))
  call MPI_Op_free(op)
#endif
end subroutine
end module

program main
  use sections
  integer :: storage(1)
  call start()
  CHECK(MPI_SUBARRAYS_SUPPORTED)
  call random_sections()
  call components()
  call component_temporaries()
#if __GNUC__ == 12 && __GNUC_MINOR__ == 2
  call pointers_to_components()
#endif
  call polymorphic_arrays()
  call empty_temporaries(random(1, 2))
  call arrays_from_zero(storage)
  call interleaved_receives()
  call collective_sections()
  call windows_and_files()
  call rejected_sections()
  call large_counts()
  call MPI_Finalize()
end program
