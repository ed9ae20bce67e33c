// A library whose constructor calls MPI, after other threads have had time to wait for the dynamic linker.
#include <poll.h>
#include <stddef.h>

int MPI_Query_thread(int* provided);

int thread_level = -1;

__attribute__((constructor)) static void query_thread_level(void) {
  poll(NULL, 0, 100);
  MPI_Query_thread(&thread_level);
}
