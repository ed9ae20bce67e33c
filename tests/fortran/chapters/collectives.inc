subroutine collectives()
#if MPI_LEVEL < 40 && defined(F08)
  use mpi_f08_ext, only: MPIX_Alltoall_init
#endif
  integer, asynchronous :: each(ranks), actual(ranks), ones(ranks), steps(ranks), bytes(ranks)
  HANDLE(MPI_Datatype) :: types(ranks)
  HANDLE(MPI_Request) :: request
  integer :: i

  ones = 1
  steps = [(i, i=0, ranks - 1)]
  bytes = 4 * steps
  types = MPI_INTEGER

  each = -1
  each(rank + 1) = rank
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, each, 1, MPI_INTEGER, world, e)
  CHECK(all(each == steps))

  if (rank == 0) then
    call MPI_Scatterv(each, ones, steps, MPI_INTEGER, MPI_IN_PLACE, 1, MPI_INTEGER, 0, world, e)
  else
    call MPI_Scatterv(each, ones, steps, MPI_INTEGER, i, 1, MPI_INTEGER, 0, world, e)
    CHECK(i == rank)
  end if

  each = 10 * rank + steps
  call MPI_Ialltoallw(each, ones, bytes, types, actual, ones, bytes, types, world, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  CHECK(all(actual == 10 * steps + rank))

#if MPI_LEVEL < 40
#define MPI_Alltoall_init MPIX_Alltoall_init
#endif
  call MPI_Alltoall_init(MPI_IN_PLACE, 0, MPI_INTEGER, actual, 1, MPI_INTEGER, world, MPI_INFO_NULL, request, e)
  call MPI_Start(request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  call MPI_Request_free(request, e)
  CHECK(all(actual == each) .and. MPI_IN_PLACE == 0)
end subroutine

! Keeps its left operand, so it does not commute.
subroutine keep_first(invec, inoutvec, len, datatype)
  integer :: len
  HANDLE(MPI_Datatype) :: datatype
#ifdef F08
  type(c_ptr), value :: invec, inoutvec
  integer, pointer :: from(:), to(:)
  call c_f_pointer(invec, from, [len])
  call c_f_pointer(inoutvec, to, [len])
  to = from
#else
  integer :: invec(len), inoutvec(len)
  inoutvec = invec
#endif
  CHECK(datatype == MPI_INTEGER)
end subroutine

subroutine reductions()
  HANDLE(MPI_Op) :: op
  integer :: numbers(2)
  logical :: flags(2), commutes
  double precision :: best(2)
  complex :: total

  numbers = [rank + 1, 2]
  call MPI_Allreduce(MPI_IN_PLACE, numbers, 2, MPI_INTEGER, MPI_SUM, world, e)
  CHECK(all(numbers == [ranks * (ranks + 1) / 2, 2 * ranks]))
  call MPI_Allreduce([.true., rank > 0], flags, 2, MPI_LOGICAL, MPI_LAND, world, e)
  CHECK(flags(1) .and. .not. flags(2))
  call MPI_Allreduce([1d0 * rank, 7d0 + rank], best, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, world, e)
  CHECK(nint(best(2)) == 6 + ranks)
  call MPI_Scan((1.0, 2.0), total, 1, MPI_COMPLEX, MPI_SUM, world, e)
  CHECK(nint(aimag(total)) == 2 * (rank + 1))

  call MPI_Op_create(keep_first, .false., op, e)
  call MPI_Op_commutative(op, commutes, e)
  call MPI_Allreduce([rank + 3, rank], numbers, 2, MPI_INTEGER, op, world, e)
  call MPI_Op_free(op, e)
  CHECK(all(numbers == [3, 0]) .and. .not. commutes .and. op == MPI_OP_NULL)
end subroutine
