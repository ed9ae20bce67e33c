! In two ABIs, every handle is converted between an integer and a pointer.

! The arrays are longer than the library's buffer on the stack.
subroutine complete_many_requests()
  integer, parameter :: pair_count = 150
  HANDLE(MPI_Request) :: requests(2 * pair_count + 1)
  STATUSES(statuses, 2 * pair_count + 1)
  integer, asynchronous :: sent(pair_count), actual(pair_count)
  integer :: i, count

  sent = [(1000 * rank + i, i=1, pair_count)]
  do i = 1, pair_count
    call MPI_Irecv(actual(i), 1, MPI_INTEGER, left, i, world, requests(i), e)
    call MPI_Isend(sent(i), 1, MPI_INTEGER, right, i, world, requests(pair_count + i), e)
  end do
  requests(size(requests)) = MPI_REQUEST_NULL
  call MPI_Waitall(size(requests), requests, statuses, e)
  do i = 1, pair_count
    CHECK(requests(i) == MPI_REQUEST_NULL .and. requests(pair_count + i) == MPI_REQUEST_NULL)
    CHECK(actual(i) == 1000 * left + i .and. FIELD_OF(statuses, i, MPI_TAG) == i)
  end do
  call MPI_Waitall(0, requests, statuses, e)
  count = FIELD_OF(statuses, pair_count, MPI_SOURCE)
  CHECK(e == MPI_SUCCESS .and. count == left)
end subroutine

! The length of these arrays is that of a group or of a list of neighbors.
subroutine exchange_with_type_arrays()
  HANDLE(MPI_Datatype) :: types(ranks + 3), ignored(1)
  HANDLE(MPI_Comm) :: graph, half, intercomm
  HANDLE(MPI_Request) :: request
  integer, asynchronous :: sent(ranks + 3), actual(ranks + 3), ones(ranks + 3), bytes(ranks + 3)
  integer(aint), asynchronous :: displacements(ranks + 3)
  integer :: steps(ranks), degree, i

  steps = [(i, i=0, ranks - 1)]
  ones = 1
  bytes = [(4 * i, i=0, ranks + 2)]
  displacements = bytes
  types = MPI_INTEGER
  ignored = MPI_DATATYPE_NULL
  actual(:ranks) = 10 * rank + steps
  call MPI_Alltoallw(MPI_IN_PLACE, ones, bytes, ignored, actual, ones, bytes, types, world, e)
  CHECK(all(actual(:ranks) == 10 * steps + rank))

  ! Every rank sends to rank 0, which has more sources than the communicator has ranks.
  degree = merge(2 * ranks, 0, rank == 0)
  block
    HANDLE(MPI_Datatype) :: source_types(2 * ranks)
    integer, asynchronous :: gathered(2 * ranks), counts(2 * ranks)
    integer(aint), asynchronous :: offsets(2 * ranks)
    source_types = MPI_INTEGER
    counts = 1
    offsets = [(4 * i, i=0, 2 * ranks - 1)]
    sent(:2) = [rank, rank + ranks]
    call MPI_Dist_graph_create_adjacent(world, degree, [steps, steps], MPI_UNWEIGHTED, 2, [0, 0], MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., graph, e)
    call MPI_Ineighbor_alltoallw(sent, ones, displacements, types, gathered, counts, offsets, source_types, graph, &
      request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(rank /= 0 .or. all(gathered == [steps, steps + ranks]))
    call MPI_Comm_free(graph, e)
  end block

  if (ranks == 1) return
  call MPI_Comm_split(world, min(rank, 1), 0, half, e)
  call MPI_Intercomm_create(half, 0, world, 1 - min(rank, 1), 5, intercomm, e)
  sent = rank
  call MPI_Alltoallw(sent, ones, bytes, types, actual, ones, bytes, types, intercomm, e)
  CHECK(merge(all(actual(:ranks - 1) == steps(2:)), actual(1) == 0, rank == 0))
  call MPI_Comm_free(intercomm, e)
  call MPI_Comm_free(half, e)
end subroutine

subroutine record_datatype(invec, inoutvec, len, datatype)
  HANDLE(MPI_Datatype) :: datatype
#ifdef F08
  type(c_ptr), value :: invec, inoutvec
  integer :: len
  CHECK(len == 1 .and. c_associated(invec) .and. c_associated(inoutvec))
#else
  integer :: invec(2), inoutvec(2), len
  CHECK(len == 1 .and. all(invec == inoutvec))
#endif
  seen_handle = NUMBER_OF(datatype)
end subroutine

subroutine record_window_error(win, code)
  HANDLE(MPI_Win) :: win
  integer :: code
  seen_handle = NUMBER_OF(win)
  seen_code = code
end subroutine

subroutine pass_handles_to_callbacks()
  HANDLE(MPI_Datatype) :: pair
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Errhandler) :: handler
  HANDLE(MPI_Win) :: win
  integer :: values(2), code

  values = 3
  call MPI_Type_contiguous(2, MPI_INTEGER, pair, e)
  call MPI_Type_commit(pair, e)
  call MPI_Op_create(record_datatype, .true., op, e)
  call MPI_Reduce_local([3, 3], values, 1, pair, op, e)
  CHECK(seen_handle == NUMBER_OF(pair))
  call MPI_Op_free(op, e)
  call MPI_Type_free(pair, e)

  call MPI_Comm_create_errhandler(record_error, handler, e)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, e)
  call MPI_Errhandler_free(handler, e)
  call MPI_Bcast(values, 1, MPI_DATATYPE_NULL, 0, MPI_COMM_SELF, code)
  CHECK(seen_handle == NUMBER_OF(MPI_COMM_SELF) .and. get_error_class(code) == MPI_ERR_TYPE)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL, e)

  call MPI_Win_create_dynamic(MPI_INFO_NULL, world, win, e)
  call MPI_Win_create_errhandler(record_window_error, handler, e)
  call MPI_Win_set_errhandler(win, handler, e)
  call MPI_Errhandler_free(handler, e)
  call MPI_Win_call_errhandler(win, MPI_ERR_OTHER, e)
  CHECK(seen_handle == NUMBER_OF(win) .and. seen_code == MPI_ERR_OTHER)
  call MPI_Win_free(win, e)
end subroutine

subroutine pass_constant_handles()
#ifdef F08
  class(*), allocatable :: stored
  integer :: size

  ! This needs the type's virtual table, which is in the library.
  allocate (stored, source=MPI_COMM_SELF)
  call MPI_Comm_size(transfer(stored, world), size, e)
  CHECK(size == 1 .and. storage_size(stored) == 32)
#elif BINDING == 77
  ! These constants are in read-only memory.
  call MPI_Type_commit(MPI_INTEGER, e)
  call MPI_Wait(MPI_REQUEST_NULL, MPI_STATUS_IGNORE, e)
  CHECK(e == MPI_SUCCESS)
#endif
end subroutine
