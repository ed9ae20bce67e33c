subroutine point_to_point()
  STATUS(status)
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Message) :: message
  integer, asynchronous :: sent(3), actual(3)
  integer :: count, i
  character(len=5) :: text
  logical :: flag

  sent = [rank, 10, 20]
  call MPI_Sendrecv(sent, 3, MPI_INTEGER, right, 7, actual, 3, MPI_INTEGER, left, MPI_ANY_TAG, world, status, e)
  call MPI_Get_count(status, MPI_INTEGER, count, e)
  CHECK(all(actual == [left, 10, 20]) .and. count == 3)
  CHECK(FIELD(status, MPI_SOURCE) == left .and. FIELD(status, MPI_TAG) == 7)

  ! A buffer of characters brings a hidden length with it.
  call MPI_Send('hello', 5, MPI_CHARACTER, right, 8, world, e)
  call MPI_Mprobe(left, 8, world, message, MPI_STATUS_IGNORE, e)
  call MPI_Mrecv(text, 5, MPI_CHARACTER, message, MPI_STATUS_IGNORE, e)
  CHECK(text == 'hello' .and. message == MPI_MESSAGE_NULL)
  CHECK(FIELD(MPI_STATUS_IGNORE, MPI_TAG) == 0)

  call MPI_Recv_init(actual, 3, MPI_INTEGER, left, 9, world, requests(1), e)
  call MPI_Send_init(sent, 3, MPI_INTEGER, right, 9, world, requests(2), e)
  do i = 1, 2
    sent = i
    call MPI_Startall(2, requests, e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
#ifndef MPICH
    call MPI_F_sync_reg(actual)
#endif
    CHECK(all(actual == i) .and. FIELD_OF(MPI_STATUSES_IGNORE, 1, MPI_TAG) == 0)
  end do
  call MPI_Request_free(requests(1), e)
  call MPI_Request_free(requests(2), e)

  call MPI_Irecv(actual, 3, MPI_INTEGER, left, 99, world, requests(1), e)
  call MPI_Cancel(requests(1), e)
  call MPI_Wait(requests(1), status, e)
  call MPI_Test_cancelled(status, flag, e)
  CHECK(flag .and. requests(1) == MPI_REQUEST_NULL)

#if MPI_LEVEL >= 40 && (MPICH != 4 || BINDING == 8)
  sent = [4, 5, 6]
#if defined(OPEN_MPI) && defined(F08)
  call MPI_Precv_init(actual, 3, 1_large, MPI_INTEGER, left, 10, world, requests(1), e)
  call MPI_Psend_init(sent, 3, 1_large, MPI_INTEGER, right, 10, world, requests(2), e)
#else
  call MPI_Precv_init(actual, 3, 1_large, MPI_INTEGER, left, 10, world, MPI_INFO_NULL, requests(1), e)
  call MPI_Psend_init(sent, 3, 1_large, MPI_INTEGER, right, 10, world, MPI_INFO_NULL, requests(2), e)
#endif
  call MPI_Startall(2, requests, e)
  call MPI_Pready(0, requests(2), e)
  call MPI_Pready_list(2, [2, 1], requests(2), e)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  CHECK(all(actual == [4, 5, 6]))
  call MPI_Request_free(requests(1), e)
  call MPI_Request_free(requests(2), e)
#endif
end subroutine

! Indices count from 1.
subroutine completion()
  HANDLE(MPI_Request) :: requests(3)
  STATUS(status)
  STATUSES(statuses, 3)
  integer, asynchronous :: actual
  integer :: completed_index, count, indices(3)
  logical :: flag

  requests = MPI_REQUEST_NULL
  call MPI_Waitany(3, requests, completed_index, status, e)
  call MPI_Testsome(3, requests, count, indices, statuses, e)
  CHECK(completed_index == MPI_UNDEFINED .and. count == MPI_UNDEFINED)

  call MPI_Irecv(actual, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(1), e)
  call MPI_Testany(3, requests, completed_index, flag, status, e)
  CHECK(.not. flag .and. completed_index == MPI_UNDEFINED)
  call MPI_Send(rank, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, e)
  call MPI_Waitany(3, requests, completed_index, MPI_STATUS_IGNORE, e)
  CHECK(completed_index == 1 .and. actual == rank)

  call MPI_Irecv(actual, 1, MPI_INTEGER, 0, 2, MPI_COMM_SELF, requests(3), e)
  call MPI_Ssend(rank, 1, MPI_INTEGER, 0, 2, MPI_COMM_SELF, e)
#if MPI_LEVEL >= 50
  call MPI_Request_get_status_any(3, requests, completed_index, flag, status, e)
  CHECK(flag .and. completed_index == 3)
#endif
  call MPI_Waitsome(3, requests, count, indices, statuses, e)
  CHECK(count == 1 .and. indices(1) == 3 .and. FIELD_OF(statuses, 1, MPI_TAG) == 2)
end subroutine

subroutine buffered()
  integer, target, asynchronous :: space(200)
  integer :: size, actual
  ADDRESS :: address

  space = 0
  call MPI_Buffer_attach(space, 800, e)
  call MPI_Bsend(rank, 1, MPI_INTEGER, right, 3, world, e)
  call MPI_Recv(actual, 1, MPI_INTEGER, left, 3, world, MPI_STATUS_IGNORE, e)
  call MPI_Buffer_detach(address, size, e)
  CHECK(actual == left .and. size == 800)
#ifdef F08
  CHECK(c_associated(address, c_loc(space)))
#endif
#if MPI_LEVEL >= 50
  call MPI_Comm_attach_buffer(world, MPI_BUFFER_AUTOMATIC, 0, e)
  call MPI_Bsend(space, 200, MPI_INTEGER, right, 3, world, e)
  call MPI_Recv(space, 200, MPI_INTEGER, left, 3, world, MPI_STATUS_IGNORE, e)
  call MPI_Comm_detach_buffer(world, address, size, e)
  CHECK(e == MPI_SUCCESS)
#endif
end subroutine

subroutine query_request(extra_state, status, ierror)
  integer(aint) :: extra_state
  STATUS(status)
  integer :: ierror
  CHECK(extra_state == wide)
  FIELD(status, MPI_TAG) = 42
  call MPI_Status_set_cancelled(status, .true., ierror)
  call MPI_Status_set_elements(status, MPI_REAL, 6, ierror)
end subroutine

subroutine free_request(extra_state, ierror)
  integer(aint) :: extra_state
  integer :: ierror
  if (extra_state == wide) calls(1) = calls(1) + 1
  ierror = MPI_SUCCESS
end subroutine

subroutine cancel_request(extra_state, complete, ierror)
  integer(aint) :: extra_state
  logical :: complete
  integer :: ierror
  if (extra_state == wide) calls(2) = calls(2) + 1
  was_complete = complete
  ierror = MPI_SUCCESS
end subroutine

subroutine generalized_requests()
  HANDLE(MPI_Request) :: request
  STATUS(status)
  integer :: count
  logical :: flag

  calls = 0
  call MPI_Grequest_start(query_request, free_request, cancel_request, wide, request, e)
  call MPI_Cancel(request, e)
  CHECK(.not. was_complete)
  call MPI_Grequest_complete(request, e)
  call MPI_Cancel(request, e)
  CHECK(was_complete)
  call MPI_Wait(request, status, e)
  call MPI_Get_elements(status, MPI_REAL, count, e)
  call MPI_Test_cancelled(status, flag, e)
  CHECK(all(calls == [1, 2, 0]) .and. count == 6 .and. flag .and. FIELD(status, MPI_TAG) == 42)
end subroutine
