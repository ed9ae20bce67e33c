// Behavior that is at risk on the libfabric transport. It holds for shared memory too.
//
// ranks: 2
// fabric: 2
// abis: mpich
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

// Rank 0 stays outside MPI until rank 1, which must receive all the messages first, signals it.
TEST(sends_progress_while_the_sender_is_outside_mpi) {
  enum { count = 40 };
  int numbers[count], sender = getpid(), signal_number = 0;
  MPI_Request requests[count];
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  OK(MPI_Bcast(&sender, 1, MPI_INT, 0, WORLD));
  for (int i = 0; i < count; ++i) {
    numbers[i] = rank == 0 ? i : -1;
    OK(rank == 0 ? MPI_Isend(&numbers[i], 1, MPI_INT, 1, 0, WORLD, &requests[i])
                 : MPI_Irecv(&numbers[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]));
  }
  if (rank == 0) sigwait(&signals, &signal_number);
  OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
  if (rank == 1) kill(sender, SIGUSR1);
  for (int i = 0; i < count; ++i) assert_int_equal(numbers[i], i);
}

TEST(a_hundred_thousand_unexpected_messages_drain_in_reverse) {
  enum { count = 100000 };
  for (int tag = 0; tag < count && rank == 0; ++tag) {
    static int numbers[count];
    MPI_Request request;
    numbers[tag] = tag;
    OK(MPI_Isend(&numbers[tag], 1, MPI_INT, 1, tag, WORLD, &request));
    OK(MPI_Request_free(&request));
  }
  for (int tag = count - 1, number = -1; tag >= 0 && rank == 1; --tag) {
    OK(MPI_Recv(&number, 1, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE));
    assert_int_equal(number, tag);
  }
}

// More concurrent messages than a provider has tagged receives, into buffers that are too short, exact and
// too long.
TEST(large_messages_stay_in_their_buffers) {
  enum { count = 150, size = 140000, stride = size + 64 };
  unsigned char* data = malloc((size_t)count * stride);
  MPI_Request requests[count];
  for (int i = 0; i < count; ++i) {
    unsigned char* buffer = memset(data + (size_t)i * stride, rank == 0 ? i : 255, stride);
    OK(rank == 0 ? MPI_Isend(buffer, size, MPI_BYTE, 1, i, WORLD, &requests[i])
                 : MPI_Irecv(buffer, size + i % 3 - 1, MPI_BYTE, 0, i, WORLD, &requests[i]));
  }
  for (int i = 0; i < count; ++i) {
    const int is_truncated = rank == 1 && i % 3 == 0;
    const unsigned char* buffer = data + (size_t)i * stride;
    FAILS(is_truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS, MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    assert_int_equal(buffer[0], i);
    assert_memory_equal(buffer, buffer + 1, size - is_truncated - 1);
    if (rank == 1) assert_int_equal(buffer[size - is_truncated], 255);
  }
  free(data);
}

TEST(an_idle_rank_sleeps) {
  const clock_t before = clock();
  if (rank == 0) usleep(300000);
  OK(MPI_Barrier(WORLD));
  assert_in_range(clock() - before, 0, CLOCKS_PER_SEC / 20);
}

// This shows something only on a host whose default is BBR.
TEST(no_connection_is_paced_by_bbr) {
  OK(MPI_Barrier(WORLD));
  for (int descriptor = 3; descriptor < 256; ++descriptor) {
    char name[16] = {0};
    struct tcp_info info = {0};
    socklen_t name_size = sizeof name - 1, info_size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &info_size) != 0 ||
        info.tcpi_state != TCP_ESTABLISHED || info.tcpi_rcv_mss <= 536)  // it has received no large message
      continue;
    assert_int_equal(getsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, name, &name_size), 0);
    assert_string_not_equal(name, "bbr");
  }
}

RUN_TESTS(cmocka_unit_test(sends_progress_while_the_sender_is_outside_mpi),
          cmocka_unit_test(a_hundred_thousand_unexpected_messages_drain_in_reverse),
          cmocka_unit_test(large_messages_stay_in_their_buffers), cmocka_unit_test(an_idle_rank_sleeps),
          cmocka_unit_test(no_connection_is_paced_by_bbr))
