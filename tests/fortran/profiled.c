// The C half of profiled.F90.
#include <mpi.h>
#include <stdbool.h>

static int calls;

int calls_in_c(void) { return calls; }

#define COUNTED(name, parameters, arguments) \
  int name parameters {                      \
    ++calls;                                 \
    return P##name arguments;                \
  }

COUNTED(MPI_Barrier, (MPI_Comm comm), (comm))
COUNTED(MPI_Irecv,
        (void* buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request* request),
        (buf, count, type, source, tag, comm, request))
COUNTED(MPI_Send, (const void* buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm),
        (buf, count, type, dest, tag, comm))
COUNTED(MPI_Comm_set_attr, (MPI_Comm comm, int keyval, void* value), (comm, keyval, value))
// The library makes this call for an array section.
COUNTED(MPI_Type_commit, (MPI_Datatype * type), (type))

// C reads what Fortran has set through a pointer. Fortran then reads the pointer that is set here as a
// number.
bool check_in_c(MPI_Aint status_ignore, MPI_Aint statuses_ignore, bool is_f08, int keyval) {
  MPI_Aint* value = 0;
  int flag = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &value, &flag);
  const bool read = flag && *value == (MPI_Aint)1 << 40;
  void *status = MPI_F_STATUS_IGNORE, *statuses = MPI_F_STATUSES_IGNORE;
#if MPI_VERSION >= 4
  if (is_f08) status = MPI_F08_STATUS_IGNORE, statuses = MPI_F08_STATUSES_IGNORE;
#endif
  MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, status);
  return read && status_ignore == (MPI_Aint)status && statuses_ignore == (MPI_Aint)statuses;
}
