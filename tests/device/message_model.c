// The message model test, with every buffer in device memory. The wrappers below keep a device copy of each
// buffer from the start of its request until its completion.
//
// ranks: 2
// fabric: 2
// abis: mpich
#include "../mpi/message_stress.c"  // NOLINT(bugprone-suspicious-include)
#include "driver.h"

typedef struct {
  const MPI_Request* request;
  void *device, *received;
  size_t size;
} DeviceCopy;

enum { max_copy_count = 1000 };
static _Thread_local DeviceCopy copies[max_copy_count];

__attribute__((constructor)) static void load_driver_before_init(void) {
  load_driver();
  initialize_driver();
}

static void* create_copy(const void* host, void* received, int count, MPI_Datatype type,
                         const MPI_Request* request) {
  MPI_Aint lb = 0, extent = 0;
  OK(MPI_Type_get_extent(type, &lb, &extent));
  if (count == 0) return NULL;
  DeviceCopy* copy = copies;
  while (copy->request != NULL) assert_true(++copy < copies + max_copy_count);
  push_primary_context(0);
  *copy = (DeviceCopy){request, allocate_memory(device_memory, count * extent), received, count * extent};
  copy_with_driver(copy->device, host, copy->size);
  pop_context();  // so that Weft also runs in threads without a context
  return copy->device;
}

// Passes on `code`.
static int release_completed_copies(int code) {
  for (DeviceCopy* copy = copies; copy < copies + max_copy_count; ++copy) {
    if (copy->request == NULL || *copy->request != MPI_REQUEST_NULL) continue;
    push_primary_context(0);
    if (copy->received != NULL) copy_with_driver(copy->received, copy->device, copy->size);
    free_memory(device_memory, copy->device);
    pop_context();
    copy->request = NULL;
  }
  return code;
}

#define WRAP_SEND(name)                                                                                     \
  int name(const void* data, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm,              \
           MPI_Request* request) {                                                                          \
    return P##name(create_copy(data, NULL, count, type, request), count, type, target, tag, comm, request); \
  }
WRAP_SEND(MPI_Isend)
WRAP_SEND(MPI_Issend)
WRAP_SEND(MPI_Ibsend)

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Irecv(create_copy(buf, buf, count, datatype, request), count, datatype, source, tag, comm,
                    request);
}

int MPI_Imrecv(void* buf, int count, MPI_Datatype datatype, MPI_Message* message, MPI_Request* request) {
  return PMPI_Imrecv(create_copy(buf, buf, count, datatype, request), count, datatype, message, request);
}

int MPI_Waitany(int count, MPI_Request array_of_requests[], int* index, MPI_Status* status) {
  return release_completed_copies(PMPI_Waitany(count, array_of_requests, index, status));
}

int MPI_Testany(int count, MPI_Request array_of_requests[], int* index, int* flag, MPI_Status* status) {
  return release_completed_copies(PMPI_Testany(count, array_of_requests, index, flag, status));
}

int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status array_of_statuses[]) {
  return release_completed_copies(PMPI_Waitall(count, array_of_requests, array_of_statuses));
}
