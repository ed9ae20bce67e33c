subroutine count_window_deletion(win, keyval, value, extra_state, ierror)
  HANDLE(MPI_Win) :: win
  integer :: keyval, ierror
  integer(aint) :: value, extra_state
  if (win /= MPI_WIN_NULL .and. keyval == seen_handle .and. value == -extra_state) calls(1) = calls(1) + 1
  ierror = MPI_SUCCESS
end subroutine

subroutine windows()
  HANDLE(MPI_Win) :: win
  integer, asynchronous :: exposed_memory(4), one, before
  integer(aint) :: value, base
  character(len=MPI_MAX_OBJECT_NAME) :: name
  integer :: keyval, length
  logical :: flag

  exposed_memory = 0
  one = 1
  call MPI_Win_create(exposed_memory, 16_aint, 4, MPI_INFO_NULL, world, win, e)
  call MPI_Win_fence(0, win, e)
  call MPI_Put(rank, 1, MPI_INTEGER, right, 1_aint, 1, MPI_INTEGER, win, e)
  call MPI_Accumulate(one, 1, MPI_INTEGER, 0, 2_aint, 1, MPI_INTEGER, MPI_SUM, win, e)
  call MPI_Fetch_and_op(one, before, MPI_INTEGER, right, 3_aint, MPI_SUM, win, e)
  call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, e)
  CHECK(all(exposed_memory == [0, left, merge(ranks, 0, rank == 0), 1]) .and. before == 0)

  call MPI_Get_address(exposed_memory, base, e)
  call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag, e)
  CHECK(flag .and. value == base)
  call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag, e)
  CHECK(flag .and. value == 16)
  call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, flag, e)
  CHECK(flag .and. value == 4)
  call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, flag, e)
  CHECK(flag .and. value == MPI_WIN_FLAVOR_CREATE)
  call MPI_Win_set_name(win, 'halo ', e)
  call MPI_Win_get_name(win, name, length, e)
  CHECK(name == 'halo' .and. length == 4)

  calls = 0
  call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_window_deletion, keyval, wide, e)
  seen_handle = keyval
  call MPI_Win_set_attr(win, keyval, -wide, e)
  call MPI_Win_free(win, e)
  call MPI_Win_free_keyval(keyval, e)
  CHECK(calls(1) == 1 .and. win == MPI_WIN_NULL)
end subroutine

subroutine window_memory()
  HANDLE(MPI_Win) :: win
  type(c_ptr) :: address
  ADDRESS :: base
  integer, pointer, asynchronous :: memory(:)
  integer, asynchronous :: actual

  call MPI_Alloc_mem(40_aint, MPI_INFO_NULL, base, e)
  call c_f_pointer(transfer(base, address), memory, [10])
  memory = 3
  call MPI_Free_mem(memory, e)

  call MPI_Win_allocate(8_aint, 4, MPI_INFO_NULL, world, address, win, e)
  call c_f_pointer(address, memory, [2])
  call MPI_Win_lock_all(0, win, e)
  memory = [0, rank + 1]
  call MPI_Win_sync(win, e)
  call MPI_Barrier(world, e)
  call MPI_Get(actual, 1, MPI_INTEGER, left, 1_aint, 1, MPI_INTEGER, win, e)
  call MPI_Win_unlock_all(win, e)
  CHECK(actual == left + 1)
  call MPI_Win_free(win, e)
end subroutine
