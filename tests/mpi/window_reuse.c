// Windows that get the memory of freed ones.
// ranks: 2 3
// fabric: 2
// with: 2 FILE_SIZE_LIMIT_MIB=64
#include <sys/resource.h>

#include "harness.h"

enum { MIB = 1 << 20 };

// An RDMA provider caches the registration of a message's buffer, and with it the buffer's pages.
TEST(messages_use_the_current_pages_of_a_window) {
  const int counts[] = {MIB / 4, MIB / 4, MIB / 4, MIB / 8, MIB / 4, MIB / 8};
  for (int round = 0; round < 6; ++round) {
    const int count = counts[round], sender = round / 2 % 2;
    int* memory;
    MPI_Win win;
    OK(MPI_Win_allocate_shared(count * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win));
    for (int i = 0; i < count; ++i) memory[i] = rank == sender ? round + i : -1;
    if (rank == sender) OK(MPI_Send(memory, count, MPI_INT, 1 - sender, 0, WORLD));
    if (rank == 1 - sender) OK(MPI_Recv(memory, count, MPI_INT, sender, 0, WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < count && rank < 2; ++i) assert_int_equal(memory[i], round + i);
    OK(MPI_Win_free(&win));
  }
}

// Together the windows exceed the limit many times. Their sizes differ, and so does the rank that allocates.
TEST(freed_windows_do_not_count_against_the_file_size_limit) {
  uint64_t seed = 1;
  for (int round = 0; round < 60; ++round) {
    const MPI_Aint size = (1 + random_below(&seed, round % 2 ? 20 * MIB : MIB / 2)) / ranks + 1;
    char* memory;
    MPI_Comm rotated;
    MPI_Win win;
    OK(MPI_Comm_split(WORLD, 0, (rank + round / 2) % ranks, &rotated));
    OK(MPI_Comm_set_errhandler(rotated, MPI_ERRORS_RETURN));
    OK(MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, rotated, &memory, &win));
    for (MPI_Aint i = 0; i < size; i += 1 + size / 20) {
      assert_int_equal(memory[i], 0);
      memory[i] = 1;
    }
    OK(MPI_Win_free(&win));
    OK(MPI_Comm_free(&rotated));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(messages_use_the_current_pages_of_a_window),
      cmocka_unit_test(freed_windows_do_not_count_against_the_file_size_limit)};
  const char* limit = getenv("FILE_SIZE_LIMIT_MIB");
  if (limit != NULL) {
    const rlim_t size = strtoul(limit, NULL, 10) * MIB;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size}), 0);
  }
  return run_on_all_ranks(tests, sizeof tests / sizeof *tests);
}
