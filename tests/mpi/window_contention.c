// Many origins and threads on one target. On mixed nodes, direct access and active messages are concurrent.
// ranks: 2 3
// mixed: 4
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "windows.h"

enum { ROUND_COUNT = 200, WIDTH = 512, CONSECUTIVE_WORDS = 40, THREAD_COUNT = 3 };

static MPI_Aint get_word_displacement(const Window* window, int target, int index) {
  return window->starts[target] + index * (MPI_Aint)sizeof(int64_t);
}

static int64_t fetch_and_flush(const Window* window, int target, int index, MPI_Op op, int64_t operand) {
  int64_t old = -1;
  OK(MPI_Fetch_and_op(&operand, &old, MPI_INT64_T, target, get_word_displacement(window, target, index), op,
                      window->win));
  OK(MPI_Win_flush(target, window->win));
  return old;
}

// Adds 1 to each word as an array, 1 to each even word with a derived type, and more to word 0 with atomics.
static void* run_accumulates(void* shared_window) {
  const Window* window = shared_window;
  const MPI_Aint start = get_word_displacement(window, 0, 0);
  int64_t ones[WIDTH], last = -1;
  MPI_Datatype even;
  OK(MPI_Type_vector(WIDTH / 2, 1, 2, MPI_INT64_T, &even));
  OK(MPI_Type_commit(&even));
  for (int i = 0; i < WIDTH; ++i) ones[i] = 1;
  for (int round = 0; round < ROUND_COUNT; ++round) {
    OK(MPI_Accumulate(ones, WIDTH, MPI_INT64_T, 0, start, WIDTH, MPI_INT64_T, MPI_SUM, window->win));
    OK(MPI_Accumulate(ones, WIDTH / 2, MPI_INT64_T, 0, start, 1, even, MPI_SUM, window->win));
    for (int i = 1; i < CONSECUTIVE_WORDS; ++i)
      OK(MPI_Accumulate(ones, 1, MPI_INT64_T, 0, start, 1, MPI_INT64_T, MPI_SUM, window->win));
    const int64_t observed = fetch_and_flush(window, 0, 0, MPI_SUM, 1);
    assert_true(observed > last + CONSECUTIVE_WORDS);
    last = observed;
  }
  OK(MPI_Type_free(&even));
  return NULL;
}

static void check_concurrent_accumulates(int threads) {
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, WIDTH * sizeof(int64_t));
    pthread_t others[THREAD_COUNT];
    OK(MPI_Win_lock_all(0, window.win));
    for (int i = 1; i < threads; ++i)
      assert_int_equal(pthread_create(&others[i], NULL, run_accumulates, &window), 0);
    run_accumulates(&window);
    for (int i = 1; i < threads; ++i) assert_int_equal(pthread_join(others[i], NULL), 0);
    OK(MPI_Win_unlock_all(window.win));
    OK(MPI_Barrier(WORLD));
    for (int i = 0; rank == 0 && i < WIDTH; ++i) {
      const int increment_per_round = (i % 2 == 0 ? 2 : 1) + (i == 0 ? CONSECUTIVE_WORDS : 0);
      assert_int_equal(((int64_t*)window.memory)[i], increment_per_round * ROUND_COUNT * ranks * threads);
    }
    free_test_window(&window);
  }
}

TEST(arrays_and_words_are_mutually_atomic) { check_concurrent_accumulates(1); }
TEST(threads_share_an_epoch) { check_concurrent_accumulates(THREAD_COUNT); }

// The kernels use another loop for long arrays whose two sides have nearly the same page offset.
TEST(long_accumulates_reach_every_element_once) {
  enum { COUNT = 5003, SHIFTS = 8 };
  static _Alignas(4096) double operands[512 + COUNT + SHIFTS];
  Window window = create_test_window(ALLOCATED, COUNT * sizeof(double));
  for (int i = 0; i < 512 + COUNT + SHIFTS; ++i) operands[i] = i;
  OK(MPI_Win_fence(0, window.win));
  for (int shift = 0; shift < SHIFTS; ++shift)
    OK(MPI_Accumulate(operands + 506 + shift, COUNT, MPI_DOUBLE, 0, 0, COUNT, MPI_DOUBLE, MPI_SUM,
                      window.win));
  OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win));
  for (int i = 0; rank == 0 && i < COUNT; ++i)
    assert_int_equal(((double*)window.memory)[i], ranks * (SHIFTS * (506 + i) + SHIFTS * (SHIFTS - 1) / 2));
  free_test_window(&window);
}

// Such a pair is one element, although all of its data has one predefined type.
TEST(a_pair_may_have_an_index_of_its_values_type) {
  MPI_Datatype pair;
  OK(MPI_Type_get_value_index(MPI_INT64_T, MPI_INT64_T, &pair));
  for (int flavor = 0; flavor < FLAVOR_COUNT && pair != MPI_DATATYPE_NULL; ++flavor) {
    const int64_t contributions[2][2] = {{1 + rank, 100 - rank}, {1, 100 - rank}}, zeroes[2] = {0, 0};
    int64_t found[2][2];
    Window window = create_test_window(flavor, sizeof contributions);
    OK(MPI_Win_fence(0, window.win));
    OK(MPI_Fetch_and_op(contributions, found, pair, 0, window.starts[0], MPI_MAXLOC, window.win));
    OK(MPI_Accumulate(contributions, 2, pair, 0, window.starts[0], 2, pair, MPI_MAXLOC, window.win));
    OK(MPI_Win_fence(0, window.win));
    for (int i = 0; i < 2 && rank == ranks - 1; ++i) {
      OK(MPI_Fetch_and_op(zeroes, found[i], pair, 0, get_word_displacement(&window, 0, 2 * i), MPI_REPLACE,
                          window.win));
    }
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win));
    const int64_t expected[2][2] = {{ranks, 101 - ranks}, {1, 101 - ranks}};
    if (rank == ranks - 1) assert_memory_equal(found, expected, sizeof found);
    free_test_window(&window);
  }
}

TEST(compare_and_swap_implements_a_mutex) {
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, 2 * sizeof(int64_t));
    const int64_t unowned = 0, own_id = rank + 1;
    OK(MPI_Win_lock_all(0, window.win));
    for (int round = 0; round < ROUND_COUNT / 4; ++round) {
      for (int64_t owner = own_id; owner != unowned;) {
        OK(MPI_Compare_and_swap(&own_id, &unowned, &owner, MPI_INT64_T, 0,
                                get_word_displacement(&window, 0, 0), window.win));
        OK(MPI_Win_flush(0, window.win));
      }
      fetch_and_flush(&window, 0, 1, MPI_REPLACE, fetch_and_flush(&window, 0, 1, MPI_NO_OP, 0) + 1);
      assert_int_equal(fetch_and_flush(&window, 0, 0, MPI_REPLACE, unowned), own_id);
    }
    OK(MPI_Barrier(WORLD));
    assert_int_equal(fetch_and_flush(&window, 0, 1, MPI_NO_OP, 0), ROUND_COUNT / 4 * ranks);
    OK(MPI_Win_unlock_all(window.win));
    free_test_window(&window);
  }
}

// Writers increment all the words by a get and a put. Readers must never see them differ.
TEST(locks_exclude) {
  enum { WORDS = 40000, ITERATION_COUNT = 20 };  // more than a ring holds
  static int64_t words[WORDS];
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, sizeof words);
    for (int iteration = 0; iteration < 2 * ITERATION_COUNT; ++iteration) {
      const int is_writer = (iteration + rank) % 2;
      OK(MPI_Win_lock(is_writer ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window.win));
      OK(MPI_Get(words, WORDS, MPI_INT64_T, 0, window.starts[0], WORDS, MPI_INT64_T, window.win));
      if (is_writer) {
        OK(MPI_Win_flush_local(0, window.win));
        for (int i = 0; i < WORDS; ++i) ++words[i];
        OK(MPI_Put(words, WORDS, MPI_INT64_T, 0, window.starts[0], WORDS, MPI_INT64_T, window.win));
      }
      OK(MPI_Win_unlock(0, window.win));
      assert_int_equal(memcmp(words, words + 1, sizeof words - sizeof *words), 0);
    }
    OK(MPI_Barrier(WORLD));
    if (rank == 0) assert_int_equal(*(int64_t*)window.memory, ITERATION_COUNT * ranks);
    free_test_window(&window);
  }
}

// The first exclusive lock of a window meets readers that have locked all ranks at once, and later ones
// readers that have locked each. A writer increments two words, and a reader reads them in reverse order.
TEST(exclusive_locks_exclude_lock_all) {
  enum { WINDOWS = 10 * FLAVOR_COUNT, ITERATION_COUNT = 4 };
  for (int i = 0; i < WINDOWS; ++i) {
    Window window = create_test_window(i % FLAVOR_COUNT, 2 * sizeof(int64_t));
    const int is_writer = rank == i / FLAVOR_COUNT % ranks, target = i % ranks;
    for (int iteration = 0; iteration < ITERATION_COUNT; ++iteration) {
      OK(is_writer ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win)
                   : MPI_Win_lock_all(0, window.win));
      const int64_t first = fetch_and_flush(&window, target, !is_writer, MPI_SUM, is_writer);
      usleep(100);
      assert_int_equal(fetch_and_flush(&window, target, is_writer, MPI_SUM, is_writer), first);
      OK(is_writer ? MPI_Win_unlock(target, window.win) : MPI_Win_unlock_all(window.win));
    }
    free_test_window(&window);
  }
}

// All but the last rank poll under a lock, for a word that the last needs an exclusive lock to set.
TEST(pollers_do_not_starve_a_writer) {
  for (int variant = 0; variant < 2 * FLAVOR_COUNT; ++variant) {
    Window window = create_test_window(variant / 2, sizeof(int64_t));
    const int is_writer = rank == ranks - 1;
    for (int64_t observed = 0; observed == 0;) {
      OK(MPI_Win_lock(is_writer || variant % 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window.win));
      observed = fetch_and_flush(&window, 0, 0, MPI_SUM, is_writer);
      OK(MPI_Win_unlock(0, window.win));
    }
    free_test_window(&window);
  }
}

// Rank 0 keeps its shared lock until rank 2 has had one too, while rank 1 waits for an exclusive one.
TEST(a_waiting_writer_does_not_block_readers) {
  if (ranks < 3) return;
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, sizeof(int64_t));
    if (rank == 0) OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win));
    OK(MPI_Barrier(WORLD));
    if (rank == 2) usleep(10000);
    if (rank == 1 || rank == 2) {
      OK(MPI_Win_lock(rank == 1 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window.win));
      assert_int_equal(fetch_and_flush(&window, 0, 0, MPI_SUM, 1), rank == 1 ? 1 : 0);
      OK(MPI_Win_unlock(0, window.win));
    }
    if (rank == 2) OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD));
    if (rank == 0) {
      OK(MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE));
      OK(MPI_Win_unlock(0, window.win));
    }
    free_test_window(&window);
  }
}

// The unified memory model lets a program poll its window while the progress thread writes to it.
__attribute__((no_sanitize("thread"))) static int64_t poll_word(const Window* window) {
  return *(const volatile int64_t*)window->memory;
}

// A token passes around a ring. Each rank waits for it in a call that never blocks, on another window than
// the token's.
TEST(spinning_makes_progress) {
  Window token = create_test_window(CREATED, sizeof(int64_t)),
         idle = create_test_window(ALLOCATED, sizeof(int64_t));
  int64_t unused = 0;
  MPI_Request request;
  OK(MPI_Win_lock_all(0, token.win));
  OK(MPI_Win_lock_all(0, idle.win));
  for (int iteration = 1; iteration <= 5; ++iteration) {
    if (rank == 0) fetch_and_flush(&token, 1, 0, MPI_REPLACE, iteration);
    while (poll_word(&token) < iteration) {
      if (iteration == 1) OK(MPI_Win_sync(idle.win));
      if (iteration == 2) OK(MPI_Win_flush(rank, idle.win));
      if (iteration == 3) OK(MPI_Win_flush_local_all(idle.win));
      if (iteration == 4) OK(MPI_Fetch_and_op(NULL, &unused, MPI_INT64_T, rank, 0, MPI_NO_OP, idle.win));
      if (iteration == 5) OK(MPI_Rget(&unused, 1, MPI_INT64_T, rank, 0, 1, MPI_INT64_T, idle.win, &request));
      if (iteration == 5) OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    if (rank != 0) fetch_and_flush(&token, (rank + 1) % ranks, 0, MPI_REPLACE, iteration);
  }
  OK(MPI_Win_unlock_all(idle.win));
  OK(MPI_Win_unlock_all(token.win));
  free_test_window(&idle);
  free_test_window(&token);
}

// Ranks 0 and 1 are always on one node. The target makes no MPI call until the origin's epochs are over.
TEST(passive_epochs_on_a_node_need_no_target_progress) {
  for (int flavor = ALLOCATED; flavor <= SHARED; ++flavor) {
    Window window = create_test_window(flavor, sizeof(int64_t));
    if (rank == 1) {
      OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
      fetch_and_flush(&window, 0, 0, MPI_SUM, 1);
      OK(MPI_Win_unlock(0, window.win));
      OK(MPI_Win_lock_all(0, window.win));
      assert_int_equal(fetch_and_flush(&window, 0, 0, MPI_SUM, 1), 1);
      OK(MPI_Win_unlock_all(window.win));
    }
    while (rank == 0 && atomic_load((_Atomic int64_t*)window.memory) != 2) usleep(100);
    free_test_window(&window);
  }
}

// The target sleeps at first, so the origin reaches its limit of outstanding operations.
TEST(a_long_backlog_keeps_its_order) {
  enum { ACCESSES = 10000 };
  static int64_t values[ACCESSES], previous_values[ACCESSES];
  Window window = create_test_window(CREATED, sizeof(int64_t));
  if (rank == 0) usleep(10000);
  if (rank == ranks - 1) {
    OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window.win));
    for (int i = 0; i < ACCESSES; ++i) {
      values[i] = i + 1;
      OK(MPI_Fetch_and_op(&values[i], &previous_values[i], MPI_INT64_T, 0, 0, MPI_REPLACE, window.win));
    }
    OK(MPI_Win_unlock(0, window.win));
    for (int i = 0; i < ACCESSES; ++i) assert_int_equal(previous_values[i], i);
  }
  free_test_window(&window);
}

// More types than a target caches, used again after their eviction. Then types too large to be cached
// together.
TEST(evicted_types_are_sent_again) {
  enum { TYPES = 150, LARGE_TYPES = 3, BLOCKS = 600000 };
  const int next = (rank + 1) % ranks;
  Window window = create_test_window(CREATED, 2 * BLOCKS * sizeof(int));
  MPI_Datatype types[TYPES + LARGE_TYPES];
  int *indexes = malloc(BLOCKS * sizeof(int)), *received = malloc(BLOCKS * sizeof(int));
  uint64_t seed = 7;
  for (int i = 0; i < 2 * BLOCKS; ++i) ((int*)window.memory)[i] = i;
  for (int i = 0; i < BLOCKS; ++i) indexes[i] = random_below(&seed, 2 * BLOCKS);
  for (int t = 0; t < TYPES + LARGE_TYPES; ++t) {
    OK(MPI_Type_create_indexed_block(t < TYPES ? 3 : BLOCKS - t, 1, indexes + t, MPI_INT, &types[t]));
    OK(MPI_Type_commit(&types[t]));
  }
  OK(MPI_Barrier(WORLD));
  OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window.win));
  for (int use = 1; use <= 1000; ++use) {
    const int large = rank == 0 && use % 200 == 0;
    const int t = large ? TYPES + use / 200 % LARGE_TYPES : random_below(&seed, use % 2 ? TYPES : 10);
    const int count = large ? BLOCKS - t : 3;
    OK(MPI_Get(received, count, MPI_INT, next, 0, 1, types[t], window.win));
    OK(MPI_Win_flush(next, window.win));
    assert_int_equal(memcmp(received, indexes + t, count * sizeof(int)), 0);
  }
  OK(MPI_Win_unlock(next, window.win));
  for (int t = 0; t < TYPES + LARGE_TYPES; ++t) OK(MPI_Type_free(&types[t]));
  free(indexes);
  free(received);
  free_test_window(&window);
}

RUN_TESTS(cmocka_unit_test(arrays_and_words_are_mutually_atomic), cmocka_unit_test(threads_share_an_epoch),
          cmocka_unit_test(long_accumulates_reach_every_element_once),
          cmocka_unit_test(a_pair_may_have_an_index_of_its_values_type),
          cmocka_unit_test(compare_and_swap_implements_a_mutex), cmocka_unit_test(locks_exclude),
          cmocka_unit_test(exclusive_locks_exclude_lock_all),
          cmocka_unit_test(pollers_do_not_starve_a_writer),
          cmocka_unit_test(a_waiting_writer_does_not_block_readers),
          cmocka_unit_test(spinning_makes_progress),
          cmocka_unit_test(passive_epochs_on_a_node_need_no_target_progress),
          cmocka_unit_test(a_long_backlog_keeps_its_order), cmocka_unit_test(evicted_types_are_sent_again))
