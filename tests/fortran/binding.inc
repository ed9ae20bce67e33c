! Lets one source serve the three bindings. BINDING is 77 for mpif.h, 90 for mpi, and 8 for mpi_f08.
! A test that uses another compiler wrapper than mpifort defines STANDARD_ABI, or for a peer's either MPICH or
! OPEN_MPI as its major version.
#if MPICH == 4 || OPEN_MPI == 5
#define MPI_LEVEL 40
#elif OPEN_MPI == 4
#define MPI_LEVEL 31
#else
#define MPI_LEVEL 50
#endif
#if !defined(STANDARD_ABI) && !defined(OPEN_MPI)
#define MPICH_ABI
#endif

#if BINDING == 77
  implicit none
  include 'mpif.h'
#elif BINDING == 90
  use mpi
  implicit none
#else
#define F08
  use mpi_f08
  implicit none
#endif

#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define FIELD_OF(statuses, i, field) statuses(i)%field
#define NUMBER_OF(handle) handle%MPI_VAL
#define ADDRESS type(c_ptr)
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define FIELD_OF(statuses, i, field) statuses(field, i)
#define NUMBER_OF(handle) handle
#define ADDRESS integer(MPI_ADDRESS_KIND)
#endif

#define CHECK(condition) call check(condition, __FILE__, __LINE__)

  integer, parameter :: aint = MPI_ADDRESS_KIND, offset = MPI_OFFSET_KIND, large = MPI_COUNT_KIND
  HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer :: rank, ranks, left, right, e
