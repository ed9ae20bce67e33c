subroutine sessions()
#if MPI_LEVEL >= 40 && MPICH != 4
  HANDLE(MPI_Session) :: session
  HANDLE(MPI_Group) :: group
  HANDLE(MPI_Comm) :: comm
  character(len=MPI_MAX_PSET_NAME_LEN) :: name
  integer :: length, comparison

  call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session, e)
  length = len(name)
  call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, name, e)
  CHECK(name(1:6) == 'mpi://' .and. length == len_trim(name))
  call MPI_Group_from_session_pset(session, 'mpi://WORLD  ', group, e)
  call MPI_Comm_create_from_group(group, 'a tag', MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comm, e)
  call MPI_Allreduce(1, comparison, 1, MPI_INTEGER, MPI_SUM, comm, e)
  CHECK(comparison == ranks)
  call MPI_Comm_free(comm, e)
  call MPI_Group_free(group, e)
  call MPI_Session_finalize(session, e)
  CHECK(NUMBER_OF(session) == NUMBER_OF(MPI_SESSION_NULL))
#endif
end subroutine

! Tells the parents its arguments, and ends.
subroutine run_child(parent)
  HANDLE(MPI_Comm) :: parent
  character(len=20) :: texts, text
  integer :: i

  texts = ''
  do i = 1, command_argument_count()
    call get_command_argument(i, text)
    texts = trim(texts) // '/' // text
  end do
  call MPI_Send(texts, 20, MPI_CHARACTER, 0, 0, parent, e)
  call MPI_Comm_disconnect(parent, e)
  call MPI_Finalize(e)
  stop
end subroutine

subroutine expect_children(children, expected)
  HANDLE(MPI_Comm) :: children
  character(*), intent(in) :: expected(:)
  character(len=20) :: texts
  integer :: i

  do i = 1, merge(size(expected), 0, rank == 0)
    call MPI_Recv(texts, 20, MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE, e)
    CHECK(texts == expected(i))
  end do
  call MPI_Comm_disconnect(children, e)
end subroutine

subroutine spawning()
  HANDLE(MPI_Comm) :: children
  character(len=MPI_MAX_PORT_NAME) :: port
  character(len=400) :: self
  character(len=6) :: table(2, 3)
  integer :: codes(2)

  call MPI_Open_port(MPI_INFO_NULL, port, e)
  CHECK(port /= '' .and. index(port, achar(0)) == 0)
  call MPI_Close_port(port, e)

  call get_command_argument(0, self)
  call MPI_Comm_spawn(self, [' a b ', 'c    ', '     '], 1, MPI_INFO_NULL, 0, world, children, &
    MPI_ERRCODES_IGNORE, e)
  call expect_children(children, ['/a b/c'])

  call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, children, MPI_ERRCODES_IGNORE, e)
  call expect_children(children, [' '])
  CHECK(MPI_ERRCODES_IGNORE(1) == 0)

  table(1, :) = ['one', 'two', '   ']
  table(2, :) = ['six', '   ', '   ']
  codes = -1
  call MPI_Comm_spawn_multiple(2, [self, self], table, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, world, &
    children, codes, e)
  CHECK(all(codes == MPI_SUCCESS))
  call expect_children(children, ['/one/two', '/six    '])
end subroutine
