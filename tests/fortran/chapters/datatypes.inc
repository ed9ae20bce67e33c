subroutine datatypes()
  HANDLE(MPI_Datatype) :: pair, block, types(2)
  integer, volatile :: number
  double precision, volatile :: weight
  integer(aint) :: displacements(2), addresses(2), lb, extent
  integer :: grid(4, 3), corner(4), integers(3), counts(3), combiner, i

  number = rank + 5
  weight = rank + 0.5d0
  call MPI_Get_address(number, displacements(1), e)
  call MPI_Get_address(weight, displacements(2), e)
#if MPICH != 4
  CHECK(MPI_Aint_add(displacements(1), MPI_Aint_diff(displacements(2), displacements(1))) == displacements(2))
#endif
  call MPI_Get_address(MPI_BOTTOM, lb, e)
  CHECK(lb == 0)
  call MPI_Type_create_struct(2, [1, 1], displacements, [MPI_INTEGER, MPI_DOUBLE_PRECISION], pair, e)
  call MPI_Type_commit(pair, e)
  call MPI_Bcast(MPI_BOTTOM, 1, pair, ranks - 1, world, e)
  CHECK(number == ranks + 4 .and. nint(2 * weight) == 2 * ranks - 1)

  call MPI_Type_get_envelope(pair, counts(1), counts(2), counts(3), combiner, e)
  CHECK(all(counts == [3, 2, 2]) .and. combiner == MPI_COMBINER_STRUCT)
  call MPI_Type_get_contents(pair, 3, 2, 2, integers, addresses, types, e)
  CHECK(all(addresses == displacements) .and. types(2) == MPI_DOUBLE_PRECISION .and. types(1) /= types(2))
  call MPI_Type_free(pair, e)
  CHECK(pair == MPI_DATATYPE_NULL)

  grid = reshape([(i, i=1, 12)], [4, 3])
  call MPI_Type_create_subarray(2, [4, 3], [2, 2], [1, 1], MPI_ORDER_FORTRAN, MPI_INTEGER, block, e)
  call MPI_Type_commit(block, e)
  call MPI_Type_get_extent(block, lb, extent, e)
  call MPI_Sendrecv(grid, 1, block, 0, 0, corner, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  CHECK(all(corner == [6, 7, 10, 11]) .and. lb == 0 .and. extent == 48)
  call MPI_Type_free(block, e)

  call MPI_Type_create_f90_real(12, MPI_UNDEFINED, block, e)
  call MPI_Type_size(block, i, e)
  CHECK(i == storage_size(real(0, selected_real_kind(12))) / 8)
#if BINDING != 77
  call MPI_Sizeof(weight, counts(1), e)
  call MPI_Sizeof(corner, counts(2), e)
  call MPI_Sizeof((1.0, 2.0), counts(3), e)
  CHECK(all(counts == [8, 4, 8]))
#endif
end subroutine

subroutine packing()
  character(len=16) :: packed
  integer :: position, actual(2)
  integer(aint) :: byte_offset

  position = 0
  call MPI_Pack([3, 4], 2, MPI_INTEGER, packed, 16, position, world, e)
  position = 0
  call MPI_Unpack(packed, 16, position, actual, 2, MPI_INTEGER, world, e)
  CHECK(all(actual == [3, 4]) .and. position == 8)

  byte_offset = 0
  call MPI_Pack_external('external32  ', [65, 66], 2, MPI_INTEGER, packed, 16_aint, byte_offset, e)
  CHECK(byte_offset == 8 .and. packed(4:4) == 'A' .and. packed(8:8) == 'B')
  byte_offset = 0
  call MPI_Unpack_external('external32', packed, 16_aint, byte_offset, actual, 2, MPI_INTEGER, e)
  CHECK(all(actual == [65, 66]))
end subroutine

#ifdef HAS_REMOVED_CALLS
! These have default integers for addresses.
subroutine removed_datatype_calls()
  integer :: numbers(4), displacements(3), bounds(3), new_types(3), i

  displacements = -1
  call MPI_Address(numbers(1), displacements(1), e)
  call MPI_Address(numbers(3), displacements(2), e)
  CHECK(displacements(2) - displacements(1) == 8 .and. displacements(3) == -1)
  call MPI_Type_struct(2, [1, 1], [-8, 4], [MPI_INTEGER, MPI_INTEGER], new_types(1), e)
  call MPI_Type_hindexed(2, [1, 1], [-8, 4], MPI_INTEGER, new_types(2), e)
  call MPI_Type_hvector(2, 1, -12, MPI_INTEGER, new_types(3), e)
  do i = 1, 3
    call MPI_Type_extent(new_types(i), bounds(3), e)
    call MPI_Type_ub(new_types(i), bounds(2), e)
    call MPI_Type_lb(new_types(i), bounds(1), e)
    CHECK(all(bounds == merge([-12, 4, 16], [-8, 8, 16], i == 3)))
    call MPI_Type_free(new_types(i), e)
  end do
end subroutine
#endif
