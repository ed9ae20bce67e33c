subroutine strings()
  HANDLE(MPI_Info) :: info
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  character(len=MPI_MAX_OBJECT_NAME) :: name
  character(len=12) :: value
  integer :: length
  logical :: flag

  call MPI_Get_library_version(version, length, e)
  CHECK(index(version, 'Weft') > 0 .and. version(length + 1:) == '' .and. index(version, achar(0)) == 0)
  call MPI_Comm_set_name(world, '  the world  ', e)
  name = repeat('x', len(name))
  call MPI_Comm_get_name(world, name, length, e)
#ifdef OPEN_MPI
  CHECK(name == 'the world' .and. length == 9)
#else
  CHECK(name == '  the world' .and. length == 11)
#endif
  call MPI_Comm_set_name(world, repeat('y', len(name)), e)
  call MPI_Comm_get_name(world, name, length, e)
#if MPICH == 4 && defined(F08)
  CHECK(len_trim(name) == length .and. length == len(name) - 1)  ! this module's limits count C's terminator
#else
  CHECK(verify(name, 'y') == 0 .and. length == len(name))
#endif

  call MPI_Info_create(info, e)
  call MPI_Info_set(info, '  colour ', '  dark red   ', e)
  call MPI_Info_get_nthkey(info, 0, value, e)
  CHECK(value == 'colour')
  call MPI_Info_get_valuelen(info, 'colour', length, flag, e)
  CHECK(flag .and. length == 8)
  call MPI_Info_get(info, 'colour', 12, value, flag, e)
  CHECK(flag .and. value == 'dark red')
  call MPI_Info_get(info, 'shape', 12, value, flag, e)
  CHECK(.not. flag .and. value == 'dark red')
#if MPI_LEVEL >= 40
  length = 3
  call MPI_Info_get_string(info, 'colour', length, value, flag, e)
  CHECK(flag .and. value == 'dar' .and. length == 8)
  length = 0
  call MPI_Info_get_string(info, 'colour', length, value, flag, e)
  CHECK(flag .and. value == 'dar' .and. length == 8)
  call MPI_Info_get_string(info, 'shape', length, value, flag, e)
  CHECK(.not. flag .and. length == 8)
  call MPI_Info_free(info, e)

  call MPI_Info_create_env(info, e)
  call MPI_Info_get_nkeys(info, length, e)
  CHECK(length > 0)
#endif
  call MPI_Info_free(info, e)
  call MPI_Pcontrol(1)
  CHECK(MPI_Wtick() > 0 .and. MPI_Wtick() < 1)
  CHECK(abs(MPI_Wtime() - PMPI_Wtime()) < 100)
end subroutine

! A port name may be longer than any other string of its ABI.
subroutine pass_longest_strings()
  character(len=MPI_MAX_PORT_NAME) :: expected, actual
  character(len=20) :: service

  if (rank /= 0) return
  write (service, '("longest-", i0)') getpid()
  expected = repeat('p', 255) // repeat('q', max(0, MPI_MAX_PORT_NAME - 256))
  call MPI_Publish_name(service, MPI_INFO_NULL, expected, e)
  call MPI_Lookup_name(service, MPI_INFO_NULL, actual, e)
  call MPI_Unpublish_name(service, MPI_INFO_NULL, expected, e)
  CHECK(actual == expected)
end subroutine

subroutine abi()
#if MPI_LEVEL >= 50
  integer :: major, minor
  logical :: yes, no, is_set

  call MPI_Abi_get_version(major, minor, e)
#ifdef STANDARD_ABI
  CHECK(major == MPI_ABI_VERSION .and. minor == MPI_ABI_SUBVERSION)
  CHECK(MPI_STATUS_SIZE == 8 .and. MPI_SOURCE == 1 .and. NUMBER_OF(world) == 257 .and. MPI_TAG_UB == 501)
#else
  CHECK(major == -1 .and. minor == -1)
#endif
  call MPI_Abi_get_fortran_booleans(4, yes, no, is_set, e)
  if (.not. is_set) call MPI_Abi_set_fortran_booleans(4, .true., .false., e)
  call MPI_Abi_get_fortran_booleans(4, yes, no, is_set, e)
  CHECK(is_set .and. yes .and. .not. no)
#endif
end subroutine

subroutine record_error(comm, code)
  HANDLE(MPI_Comm) :: comm
  integer :: code
  seen_handle = NUMBER_OF(comm)
  seen_code = code
end subroutine

subroutine error_handlers()
  HANDLE(MPI_Errhandler) :: handler
  HANDLE(MPI_Comm) :: comm
  character(len=MPI_MAX_ERROR_STRING) :: message
  integer :: code, class, length

  call MPI_Comm_dup(world, comm, e)
  call MPI_Comm_create_errhandler(record_error, handler, e)
  call MPI_Comm_set_errhandler(comm, handler, e)
  call MPI_Errhandler_free(handler, e)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, comm, code)
  CHECK(code == seen_code .and. seen_handle == NUMBER_OF(comm))
  CHECK(get_error_class(code) == MPI_ERR_RANK)

  call MPI_Add_error_class(class, e)
  call MPI_Add_error_code(class, code, e)
  call MPI_Add_error_string(code, 'out of tea   ', e)
  call MPI_Comm_call_errhandler(comm, code, e)
  call MPI_Error_string(seen_code, message, length, e)
  CHECK(message == 'out of tea' .and. length == 10)
  call MPI_Comm_free(comm, e)
end subroutine
