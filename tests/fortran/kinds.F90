! For options that promote kinds. With explicit kinds everything works, and DATATYPE either matches the default
! kind DEFAULT_TYPE or is rejected. Without INTEGER_4, the arguments are default integers.
#ifdef INTEGER_4
#define ARGUMENT integer(kind(MPI_VERSION))
#else
#define ARGUMENT integer
#endif
program kinds
#if BINDING == 77
  implicit none
  include 'mpif.h'
#elif BINDING == 90
  use mpi
  implicit none
#else
  use mpi_f08
  implicit none
#endif
#if BINDING == 8
  type(MPI_Datatype) :: pair
#else
  ARGUMENT :: pair
#endif
  ARGUMENT :: error, rank, one = 1, two = 2, root = 1
  integer(8) :: total
  DEFAULT_TYPE :: values(2)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  total = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, total, one, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD, error)
  if (total /= 3) error stop 'wrong data'
  values = rank + 1
  if (command_argument_count() == 0) then
    call MPI_Bcast(values, two, DATATYPE, root, MPI_COMM_WORLD, error)
  else
    call MPI_Type_contiguous(two, DATATYPE, pair, error)
    call MPI_Type_commit(pair, error)
    call MPI_Bcast(values, one, pair, root, MPI_COMM_WORLD, error)
  end if
  if (any(abs(values - 2) > 0)) error stop 'wrong data'
  call MPI_Finalize(error)
end program
