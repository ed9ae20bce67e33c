subroutine check(condition, file, line)
  logical, intent(in) :: condition
  character(*), intent(in) :: file
  integer, intent(in) :: line
  if (condition) return
  write (0, '(a, ":", i0, ": check failed on rank ", i0)') file, line, rank
  call MPI_Abort(world, 1, e)
end subroutine

subroutine start()
  integer :: provided
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
  call MPI_Comm_rank(world, rank, e)
  call MPI_Comm_size(world, ranks, e)
  CHECK(provided >= MPI_THREAD_FUNNELED .and. e == MPI_SUCCESS)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
end subroutine

integer function get_error_class(code)
  integer, value :: code
  integer :: class
  call MPI_Error_class(code, class, e)
  get_error_class = class
end function
