! Weft supports no Level Zero device. MPICH 4.0 has the constants in C only.
subroutine query_gpu_support()
#ifndef OPEN_MPI
  integer, parameter :: level_zero = 1
  integer :: answer
  logical :: is_supported

  is_supported = .true.
  answer = -1
  call MPIX_GPU_query_support(level_zero, is_supported, e)
  call MPIX_Query_ze_support(answer)
  CHECK(e == MPI_SUCCESS .and. .not. is_supported .and. answer == 0)
#endif
end subroutine

! The peers' modules do not have Weft's extensions.
subroutine serialize_datatypes()
#if !defined(MPICH) && !defined(OPEN_MPI)
  HANDLE(MPI_Datatype) :: original, copy
  integer(1), allocatable :: bytes(:)
  integer(1) :: digests(16, 3)
  integer(large) :: byte_count
  integer :: actual(3), code, i

  call MPI_Type_vector(3, 1, 2 + rank, MPI_INTEGER, original, e)
  call MPIX_Type_serialize(original, MPI_BOTTOM, 0_large, byte_count, e)
  allocate (bytes(byte_count))
  call MPIX_Type_serialize(original, bytes, size(bytes, kind=large), byte_count, e)
  call MPIX_Type_deserialize(bytes, byte_count, copy, e)
  call MPI_Type_commit(copy, e)
  call MPI_Sendrecv([(i, i=0, 99)], 1, copy, 0, 0, actual, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, &
    MPI_STATUS_IGNORE, e)
  CHECK(all(actual == [0, 1, 2] * (2 + rank)))

  call MPIX_Type_fingerprint(original, digests(:, 1), e)
  call MPIX_Type_fingerprint(copy, digests(:, 2), e)
  call MPIX_Type_fingerprint(MPI_INTEGER, digests(:, 3), e)
  CHECK(all(digests(:, 1) == digests(:, 2)) .and. any(digests(:, 1) /= digests(:, 3)))

  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
  call MPIX_Type_serialize(original, bytes, 1_large, byte_count, code)
  CHECK(get_error_class(code) == MPI_ERR_TRUNCATE)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL, e)
  call MPI_Type_free(original, e)
  call MPI_Type_free(copy, e)
#endif
end subroutine
