// Memory from MPI_Alloc_mem, which the other ranks of a node can map.
// ranks: 1 2 3
// mixed: 4
// with: 2 WEFT_SHARED_ALLOCATION_SIZE=0
// abis: mpich
#include <sys/wait.h>
#include <unistd.h>

#include "windows.h"

static int is_heap_shared(void) {
  return get_int_setting("WEFT_SHARED_ALLOCATION_SIZE", 1) != 0 && getenv("WEFT_IMITATE_NODES") == NULL;
}

static unsigned char* allocate(MPI_Aint size) {
  unsigned char* memory = NULL;
  OK(MPI_Alloc_mem(size, MPI_INFO_NULL, &memory));
  return memory;
}

static unsigned char get_pattern(int index, int salt) {
  return (unsigned char)(index * 31 + index / 251 + salt);
}

// Blocks of many sizes are freed and reused, so a receiver that kept a stale view would read old data.
TEST(messages_arrive_from_any_part_of_a_block) {
  enum { MAX_SIZE = 1 << 20, MAX_OFFSET = 5000 };
  uint64_t seed = get_int_setting("SEED", 1);
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  for (int round = 0; round < 24; ++round) {
    const int run_size = 1 + random_below(&seed, MAX_SIZE / 3), offset = random_below(&seed, MAX_OFFSET);
    const int gap = random_below(&seed, 2) * 77, is_blocking = random_below(&seed, 2);
    const int span = offset + 3 * (run_size + gap);
    MPI_Datatype runs;
    OK(MPI_Type_vector(3, run_size, run_size + gap, MPI_BYTE, &runs));
    OK(MPI_Type_commit(&runs));
    unsigned char *sent = allocate(span), *received = malloc(3 * run_size + 1);
    for (int i = 0; i < span; ++i) sent[i] = get_pattern(i, round + rank);
    received[3 * (size_t)run_size] = 42;
    if (is_blocking) {
      OK(MPI_Sendrecv(sent + offset, 1, runs, next, 0, received, 3 * run_size, MPI_BYTE, previous, 0, WORLD,
                      MPI_STATUS_IGNORE));
    } else {
      MPI_Request request;
      OK(MPI_Isend(sent + offset, 1, runs, next, 0, WORLD, &request));
      OK(MPI_Recv(received, 3 * run_size + 1, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE));
      OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    memset(sent, 0, span);
    OK(MPI_Free_mem(sent));
    int mismatch_count = 0;
    for (int i = 0; i < 3 * run_size; ++i)
      mismatch_count += received[i] != get_pattern(offset + i + i / run_size * gap, round + previous);
    assert_int_equal(mismatch_count, 0);
    assert_int_equal(received[3 * (size_t)run_size], 42);
    free(received);
    OK(MPI_Type_free(&runs));
  }
}

TEST(a_created_window_is_mapped_where_its_memory_is_from_the_heap) {
  Window window = create_test_window(CREATED_ON_HEAP, 100);
  window.memory[99] = (char)(rank + 1);
  OK(MPI_Win_fence(0, window.win));
  for (int target = 0; target < ranks && getenv("WEFT_IMITATE_NODES") == NULL; ++target) {
    MPI_Aint size = 0;
    int disp_unit = 0;
    char* base = NULL;
    OK(MPI_Win_shared_query(window.win, target, &size, &disp_unit, &base));
    assert_int_equal(size, target == rank || (is_heap_shared() && has_window_on_heap(target)) ? 100 : 0);
    if (size > 0) assert_int_equal(base[99], target + 1);
  }
  free_test_window(&window);
}

TEST(accumulates_are_atomic_between_the_owner_and_other_ranks) {
  enum { LENGTH = 64, ROUND_COUNT = 300 };
  Window window = create_test_window(CREATED_ON_HEAP, LENGTH * sizeof(int));
  int ones[LENGTH];
  for (int i = 0; i < LENGTH; ++i) ones[i] = 1;
  OK(MPI_Win_lock_all(0, window.win));
  for (int round = 0; round < ROUND_COUNT; ++round)
    OK(MPI_Accumulate(ones, LENGTH, MPI_INT, 0, 0, LENGTH, MPI_INT, MPI_SUM, window.win));
  OK(MPI_Win_unlock_all(window.win));
  OK(MPI_Win_fence(0, window.win));
  for (int i = 0; i < LENGTH && rank == 0; ++i)
    assert_int_equal(((int*)window.memory)[i], ranks * ROUND_COUNT);
  free_test_window(&window);
}

// Each side writes after the fork, and the other must not see that.
TEST(a_forked_child_has_a_copy) {
  enum { SIZE = 1 << 20, MIDDLE = SIZE / 2 + 5, LAST = SIZE - 1 };
  unsigned char* memory = allocate(SIZE);
  memory[0] = memory[MIDDLE] = memory[LAST] = 1;
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  const pid_t child = fork();
  char token = 0;
  if (child == 0) {
    const int is_copy = read(ends[0], &token, 1) == 1 && memory[0] + memory[MIDDLE] + memory[LAST] == 3;
    memory[LAST] = 3;
    _exit(is_copy && MPI_Free_mem(memory) == MPI_SUCCESS ? 0 : 1);
  }
  memory[MIDDLE] = 2;
  assert_int_equal(write(ends[1], &token, 1), 1);
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_int_equal(memory[0] + memory[MIDDLE] + memory[LAST], 4);
  close(ends[0]), close(ends[1]);
  OK(MPI_Free_mem(memory));
}

TEST(blocks_do_not_overlap_beyond_the_number_of_mappings) {
  enum { BLOCK_COUNT = 4200, SIZE = 4096 };
  static unsigned char* blocks[BLOCK_COUNT];
  for (int i = 0; i < BLOCK_COUNT; ++i) memcpy(blocks[i] = allocate(SIZE), &i, sizeof i);
  for (int i = 0; i < BLOCK_COUNT; ++i) {
    assert_memory_equal(blocks[i], &i, sizeof i);
    OK(MPI_Free_mem(blocks[i]));
  }
}

RUN_TESTS(cmocka_unit_test(messages_arrive_from_any_part_of_a_block),
          cmocka_unit_test(a_created_window_is_mapped_where_its_memory_is_from_the_heap),
          cmocka_unit_test(accumulates_are_atomic_between_the_owner_and_other_ranks),
          cmocka_unit_test(a_forked_child_has_a_copy),
          cmocka_unit_test(blocks_do_not_overlap_beyond_the_number_of_mappings))
