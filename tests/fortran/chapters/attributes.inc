subroutine add_extra_state(comm, keyval, extra_state, value_in, value_out, flag, ierror)
  HANDLE(MPI_Comm) :: comm
  integer :: keyval, ierror
  integer(aint) :: extra_state, value_in, value_out
  logical :: flag
  CHECK(comm == world .and. keyval == seen_handle)
  value_out = value_in + extra_state
  flag = .true.
  ierror = MPI_SUCCESS
end subroutine

subroutine count_deletion(comm, keyval, value, extra_state, ierror)
  HANDLE(MPI_Comm) :: comm
  integer :: keyval, ierror
  integer(aint) :: value, extra_state
  CHECK(comm /= MPI_COMM_NULL .and. keyval == seen_handle)
  calls(1) = calls(1) + int(value / extra_state)
  ierror = MPI_SUCCESS
end subroutine

subroutine attributes()
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Datatype) :: first, second
  integer :: keyval, null_copy_keyval
  integer(aint) :: value
  logical :: flag

  call MPI_Comm_get_attr(world, MPI_TAG_UB, value, flag, e)
  CHECK(flag .and. value == huge(0))
  call MPI_Comm_get_attr(world, MPI_IO, value, flag, e)
  CHECK(flag .and. value == MPI_ANY_SOURCE)

  calls = 0
  call MPI_Comm_create_keyval(add_extra_state, count_deletion, keyval, wide, e)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, null_copy_keyval, 0_aint, e)
  seen_handle = keyval
  call MPI_Comm_set_attr(world, keyval, wide, e)
  call MPI_Comm_set_attr(world, null_copy_keyval, wide, e)
  call MPI_Comm_dup(world, copy, e)
  call MPI_Comm_get_attr(copy, keyval, value, flag, e)
  CHECK(flag .and. value == 2 * wide)
  call MPI_Comm_get_attr(copy, null_copy_keyval, value, flag, e)
  CHECK(.not. flag)
  call MPI_Comm_delete_attr(world, keyval, e)
  call MPI_Comm_free_keyval(keyval, e)
  call MPI_Comm_free_keyval(null_copy_keyval, e)
  call MPI_Comm_free(copy, e)
  CHECK(calls(1) == 3 .and. keyval == MPI_KEYVAL_INVALID)

  call MPI_Type_contiguous(2, MPI_REAL, first, e)
  call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, keyval, 0_aint, e)
  call MPI_Type_set_attr(first, keyval, -wide, e)
  call MPI_Type_dup(first, second, e)
  call MPI_Type_get_attr(second, keyval, value, flag, e)
  CHECK(flag .and. value == -wide)
  call MPI_Type_free(first, e)
  call MPI_Type_free(second, e)
  call MPI_Type_free_keyval(keyval, e)
end subroutine

subroutine record_deleted_state(comm, keyval, value, extra_state, ierror)
  HANDLE(MPI_Comm) :: comm
  integer :: keyval, ierror
  integer(aint) :: value, extra_state
  CHECK(comm == world .and. keyval /= MPI_KEYVAL_INVALID .and. value == 0)
  call record_state(extra_state, ierror)
end subroutine

subroutine record_state(extra_state, ierror)
  integer(aint) :: extra_state
  integer :: ierror
  seen_state = extra_state
  extra_state = extra_state + 1
  ierror = MPI_SUCCESS
end subroutine

! A callback that has the variable sees what was stored in it later, and changes it.
subroutine check_extra_state()
#ifdef MPICH_ABI
  logical, parameter :: keyval_has_variable = .true., request_has_variable = .true.
#elif defined(OPEN_MPI)
  logical, parameter :: keyval_has_variable = .false., request_has_variable = .true.
#else
  logical, parameter :: keyval_has_variable = .false., request_has_variable = .false.
#endif
  HANDLE(MPI_Request) :: request
  integer :: keyval

  state_variable = wide
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record_deleted_state, keyval, state_variable, e)
  call MPI_Comm_set_attr(world, keyval, 0_aint, e)
  state_variable = 7
  call MPI_Comm_delete_attr(world, keyval, e)
  call MPI_Comm_free_keyval(keyval, e)
  CHECK(seen_state == merge(7_aint, wide, keyval_has_variable))
  CHECK(state_variable == merge(8, 7, keyval_has_variable))

  state_variable = wide
  call MPI_Grequest_start(query_request, record_state, cancel_request, state_variable, request, e)
  call MPI_Grequest_complete(request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  CHECK(seen_state == wide .and. state_variable == merge(wide + 1, wide, request_has_variable))
end subroutine

#ifndef F08
subroutine integer_attributes()
  integer :: keyval, copy, values(2)
  integer(aint) :: value
  logical :: flag

  values = 1
  call MPI_Attr_get(world, MPI_TAG_UB, values(1), flag, e)
  CHECK(flag .and. all(values == [huge(0), 1]))
  call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, keyval, 0, e)
  call MPI_Attr_put(world, keyval, -7, e)
  call MPI_Comm_dup(world, copy, e)
  call MPI_Attr_get(copy, keyval, values(1), flag, e)
  call MPI_Comm_get_attr(copy, keyval, value, flag, e)
  CHECK(all(values == [-7, 1]) .and. value == -7)
  call MPI_Comm_free(copy, e)
  call MPI_Keyval_free(keyval, e)
end subroutine
#endif
