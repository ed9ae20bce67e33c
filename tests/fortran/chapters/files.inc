subroutine record_file_error(file, code)
  HANDLE(MPI_File) :: file
  integer :: code
  seen_handle = NUMBER_OF(file)
  seen_code = code
end subroutine

subroutine files()
  HANDLE(MPI_File) :: file
  HANDLE(MPI_Errhandler) :: handler
  HANDLE(MPI_Datatype) :: etype, filetype
  STATUS(status)
  character(len=MPI_MAX_DATAREP_STRING) :: datarep
  character(len=20) :: filename
  integer, asynchronous :: actual(ranks)
  integer(offset) :: byte_offset
  integer :: i, code
  logical :: flag

  call MPI_File_open(world, 'missing  ', MPI_MODE_RDONLY, MPI_INFO_NULL, file, code)
  CHECK(get_error_class(code) == MPI_ERR_NO_SUCH_FILE)
#ifdef STANDARD_ABI
  filename = 'two texts'
#else
  filename = '  two texts'  ! as list-directed output leaves it
#endif
  call MPI_File_open(world, filename, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
    MPI_INFO_NULL, file, e)
  inquire (file='two texts', exist=flag)
  CHECK(e == MPI_SUCCESS .and. flag)

  call MPI_File_set_view(file, 8_offset, MPI_INTEGER, MPI_INTEGER, 'external32 ', MPI_INFO_NULL, e)
  call MPI_File_get_view(file, byte_offset, etype, filetype, datarep, e)
  CHECK(byte_offset == 8 .and. etype == MPI_INTEGER .and. datarep == 'external32')
  call MPI_File_set_atomicity(file, .true., e)
  call MPI_File_get_atomicity(file, flag, e)
  call MPI_File_write_at_all(file, int(rank, offset), rank + 1, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
  call MPI_Barrier(world, e)
  call MPI_File_read_all_begin(file, actual, ranks, MPI_INTEGER, e)
  call MPI_File_read_all_end(file, actual, status, e)
  CHECK(flag .and. all(actual == [(i, i=1, ranks)]))
  call MPI_Get_count(status, MPI_INTEGER, i, e)
  CHECK(i == ranks)

  call MPI_File_create_errhandler(record_file_error, handler, e)
  call MPI_File_set_errhandler(file, handler, e)
  call MPI_Errhandler_free(handler, e)
  call MPI_File_read(file, actual, -1, MPI_INTEGER, status, code)
  CHECK(code /= MPI_SUCCESS .and. code == seen_code .and. seen_handle == NUMBER_OF(file))
  call MPI_File_close(file, e)
  CHECK(file == MPI_FILE_NULL)
end subroutine

subroutine write_negated(userbuf, datatype, count, filebuf, position, extra_state, ierror)
  HANDLE(MPI_Datatype) :: datatype
  integer :: count, ierror
  integer(offset) :: position
  integer(aint) :: extra_state
#ifdef F08
  type(c_ptr), value :: userbuf, filebuf
  integer, pointer :: from(:), to(:)
  call c_f_pointer(userbuf, from, [position + count])
  call c_f_pointer(filebuf, to, [count])
  to = -from(position + 1:)
#else
  integer :: userbuf(position + count), filebuf(count)
  filebuf = -userbuf(position + 1:)
#endif
  CHECK(datatype == MPI_INTEGER .and. extra_state == wide)
  ierror = MPI_SUCCESS
end subroutine

subroutine native_extent(datatype, extent, extra_state, ierror)
  HANDLE(MPI_Datatype) :: datatype
  integer(aint) :: extent, extra_state, lb
  integer :: ierror
  CHECK(extra_state == wide)
  call MPI_Type_get_extent(datatype, lb, extent, ierror)
end subroutine

subroutine representations()
  HANDLE(MPI_File) :: file
  integer :: actual(2)
#if MPICH == 4 && BINDING == 90
  external :: MPI_CONVERSION_FN_NULL
#endif

  call MPI_Register_datarep('negated ', MPI_CONVERSION_FN_NULL, write_negated, native_extent, wide, e)
  call MPI_File_open(MPI_COMM_SELF, 'negated' // achar(65 + rank), &
    MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file, e)
  call MPI_File_set_view(file, 0_offset, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL, e)
  call MPI_File_write(file, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
  call MPI_File_read_at(file, 0_offset, actual, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
  CHECK(e == MPI_SUCCESS .and. all(actual == [-1, -2]))
  call MPI_File_close(file, e)
end subroutine
