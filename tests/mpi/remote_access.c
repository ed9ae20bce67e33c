// Messages and windows whose data moves by the network's remote reads, writes and atomic operations.
//
// ranks: 2
// fabric: 2
// mixed: 4
// with: 2 WEFT_TRANSPORT=fabric WEFT_RDMA=always
// with: 2 WEFT_TRANSPORT=fabric WEFT_RDMA=never
// with: 4 WEFT_IMITATE_NODES=2 WEFT_RDMA=always FI_PROVIDER=tcp;ofi_rxm
// abis: mpich
#include <sys/mman.h>

#include "windows.h"

#define LAST (ranks - 1)  // on another node than rank 0, if any is
enum { SIZE = 3 << 19 };  // above every eager limit

static int is_set(const char* variable, const char* value) {
  return getenv(variable) != NULL && strcmp(getenv(variable), value) == 0;
}
static int uses_network(void) {
  return is_set("WEFT_TRANSPORT", "fabric") || getenv("WEFT_IMITATE_NODES") != NULL;
}
static int uses_rdma(void) { return uses_network() && !is_set("WEFT_RDMA", "never"); }
static int is_rdma_forced(void) { return uses_network() && is_set("WEFT_RDMA", "always"); }
// These two have no faster way for windows than active messages.
static int uses_rdma_for_windows(void) {
  return is_rdma_forced() ||
         (uses_rdma() && !is_set("FI_PROVIDER", "sockets") && !is_set("FI_PROVIDER", "shm"));
}
static int uses_rdma_for_any_size(void) {
  return is_rdma_forced() || (uses_rdma() && is_set("FI_PROVIDER", "verbs;ofi_rxm"));
}
// `net` and `tcp`, one of which is the default, have none.
static int uses_network_atomics(void) {
  return is_rdma_forced() && getenv("FI_PROVIDER") != NULL && !is_set("FI_PROVIDER", "net") &&
         !is_set("FI_PROVIDER", "tcp");
}

typedef struct {
  MPI_T_pvar_session session;
  MPI_T_pvar_handle handle;
} Counter;

static Counter start_counter(const char* name) {
  Counter counter;
  int provided = 0, index = 0, count = 0;
  OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
  OK(MPI_T_pvar_session_create(&counter.session));
  OK(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index));
  OK(MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count));
  OK(MPI_T_pvar_start(counter.session, counter.handle));
  return counter;
}

static int finish_counter(Counter counter) {
  unsigned long long value = 0;
  OK(MPI_T_pvar_read(counter.session, counter.handle, &value));
  OK(MPI_T_pvar_session_free(&counter.session));
  OK(MPI_T_finalize());
  return (int)value;
}

static void fill_words(void* memory, int size, int salt) {
  for (int i = 0; i < size / (int)sizeof(int); ++i) ((int*)memory)[i] = 1000 * i + salt;
}

static void assert_words(const void* memory, int size, int salt) {
  int index = 0;
  while (index < size / (int)sizeof(int) && ((const int*)memory)[index] == 1000 * index + salt) ++index;
  assert_int_equal(index, size / sizeof(int));
}

// The ways in which a program gets other pages at an address that a cached registration may still cover.
enum { HEAP, REMAPPED, DISCARDED, MOVED, GROWN, MPI_MEMORY, WINDOW_MEMORY, SOURCE_COUNT };

typedef struct {
  int source;
  char* memory;
  MPI_Win win;
} Buffer;

static char* map_pages(char* address) {
  char* pages = mmap(address, SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | (address != NULL ? MAP_FIXED : 0), -1, 0);
  assert_true(pages != MAP_FAILED);
  return pages;
}

static void allocate_buffer(Buffer* buffer) {
  if (buffer->source == HEAP) {
    buffer->memory = malloc(SIZE);
  } else if (buffer->source == MPI_MEMORY) {
    OK(MPI_Alloc_mem(SIZE, MPI_INFO_NULL, &buffer->memory));
  } else if (buffer->source == WINDOW_MEMORY) {
    OK(MPI_Win_allocate(SIZE, 1, MPI_INFO_NULL, WORLD, &buffer->memory, &buffer->win));
  } else {
    buffer->memory = map_pages(NULL);
  }
}

static void free_buffer(Buffer* buffer) {
  if (buffer->source == HEAP) {
    free(buffer->memory);
  } else if (buffer->source == MPI_MEMORY) {
    OK(MPI_Free_mem(buffer->memory));
  } else if (buffer->source == WINDOW_MEMORY) {
    OK(MPI_Win_free(&buffer->win));
  } else {
    assert_int_equal(munmap(buffer->memory, SIZE), 0);
  }
}

static void replace_pages(Buffer* buffer) {
  if (buffer->source == DISCARDED) {
    assert_int_equal(madvise(buffer->memory, SIZE, MADV_DONTNEED), 0);
  } else if (buffer->source == MOVED) {
    assert_ptr_equal(mremap(map_pages(NULL), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer->memory),
                     buffer->memory);
  } else if (buffer->source == GROWN) {  // as by realloc
    char* pages = mremap(buffer->memory, SIZE, 2 * (size_t)SIZE, MREMAP_MAYMOVE);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(pages[SIZE], 0);
    assert_int_equal(munmap(pages, SIZE), 0);
    buffer->memory = pages + SIZE;
  } else if (buffer->source == REMAPPED) {
    map_pages(buffer->memory);
  } else {
    free_buffer(buffer);
    allocate_buffer(buffer);
  }
}

// Each transfer has new data, which rank 0 and the last rank check in turn.
static void transfer_by_every_path(char* memory, int salt) {
  MPI_Win win;
  fill_words(memory, SIZE, rank == 0 ? salt : -1);
  if (rank == 0) OK(MPI_Send(memory, SIZE, MPI_BYTE, LAST, 0, WORLD));
  if (rank == LAST) OK(MPI_Recv(memory, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
  if (rank == LAST) assert_words(memory, SIZE, salt);
  OK(MPI_Win_create(memory, SIZE, 1, MPI_INFO_NULL, WORLD, &win));
  if (rank == LAST) fill_words(memory, SIZE, salt + 1);
  OK(MPI_Win_fence(0, win));
  if (rank == 0) OK(MPI_Get(memory, SIZE, MPI_BYTE, LAST, 0, SIZE, MPI_BYTE, win));
  OK(MPI_Win_fence(0, win));
  if (rank == 0) assert_words(memory, SIZE, salt + 1);
  if (rank == 0) fill_words(memory, SIZE, salt + 2);
  if (rank == 0) OK(MPI_Put(memory, SIZE, MPI_BYTE, LAST, 0, SIZE, MPI_BYTE, win));
  OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  if (rank == LAST) assert_words(memory, SIZE, salt + 2);
  OK(MPI_Win_free(&win));
}

TEST(buffers_may_be_freed_and_remapped_between_transfers) {
  for (int source = 0; source < SOURCE_COUNT; ++source) {
    Buffer buffer = {.source = source};
    allocate_buffer(&buffer);
    for (int round = 0; round < 3; ++round) {
      if (round > 0) replace_pages(&buffer);
      transfer_by_every_path(buffer.memory, 3 * round);
    }
    free_buffer(&buffer);
  }
}

TEST(only_memory_that_mpi_owns_stays_registered) {
  static const int sources[] = {HEAP, MPI_MEMORY, WINDOW_MEMORY};
  Window window = create_test_window(CREATED, SIZE);
  for (int i = 0; i < 3; ++i) {
    Buffer buffer = {.source = sources[i]};
    int counts[2];
    allocate_buffer(&buffer);
    for (int round = 0; round < 2; ++round) {
      const Counter registrations = start_counter("fabric_registrations");
      fill_words(buffer.memory, SIZE, rank == 0 ? round : -1);
      if (rank == 0) {
        OK(MPI_Send(buffer.memory, SIZE, MPI_BYTE, LAST, 0, WORLD));
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, LAST, 0, window.win));
        OK(MPI_Put(buffer.memory, SIZE, MPI_BYTE, LAST, 0, SIZE, MPI_BYTE, window.win));
        OK(MPI_Win_flush(LAST, window.win));
        OK(MPI_Get(memset(buffer.memory, 0, SIZE), SIZE, MPI_BYTE, LAST, 0, SIZE, MPI_BYTE, window.win));
        OK(MPI_Win_unlock(LAST, window.win));
      }
      if (rank == LAST) OK(MPI_Recv(buffer.memory, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
      if (rank == 0 || rank == LAST) assert_words(buffer.memory, SIZE, round);
      counts[round] = finish_counter(registrations);
    }
    // A window that is not registered itself has no cache.
    const int is_cached = sources[i] == WINDOW_MEMORY ? uses_rdma_for_windows() : sources[i] == MPI_MEMORY;
    if (rank == 0) assert_int_equal(counts[0] > 0, uses_rdma());
    assert_int_equal(counts[1], is_cached ? 0 : counts[0]);
    free_buffer(&buffer);
  }
  free_test_window(&window);
}

TEST(read_only_memory_can_be_sent) {
  char* memory = map_pages(NULL);
  fill_words(memory, SIZE, rank);
  if (rank == 0) assert_int_equal(mprotect(memory, SIZE, PROT_READ), 0);
  if (rank == 0) OK(MPI_Send(memory, SIZE, MPI_BYTE, LAST, 0, WORLD));
  if (rank == LAST) OK(MPI_Recv(memory, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
  if (rank == LAST) assert_words(memory, SIZE, 0);
  assert_int_equal(munmap(memory, SIZE), 0);
}

enum { MAX_RUNS = 300, GAP = 24, SPAN = SIZE + MAX_RUNS * GAP };

// SIZE bytes in runs of random sizes, in descending order of address.
static MPI_Datatype create_runs_type(uint64_t* seed, int run_count) {
  int sizes[MAX_RUNS];
  MPI_Aint offsets[MAX_RUNS], end = SPAN;
  MPI_Datatype type;
  for (int i = 0, remaining = SIZE; i < run_count; remaining -= sizes[i++]) {
    sizes[i] = i == run_count - 1 ? remaining : 1 + random_below(seed, remaining / (run_count - i) * 3 / 2);
    offsets[i] = end - sizes[i];
    end = offsets[i] - GAP;
  }
  OK(MPI_Type_create_hindexed(run_count, sizes, offsets, MPI_BYTE, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

// Unpacks the words of `salt` into memory whose gaps are 0.
static void fill_runs(char* memory, MPI_Datatype type, int salt) {
  static int packed[SIZE / sizeof(int)];
  int position = 0;
  fill_words(packed, SIZE, salt);
  OK(MPI_Unpack(packed, SIZE, &position, memset(memory, 0, SPAN), 1, type, WORLD));
}

static void assert_runs(const char* memory, MPI_Datatype type, int salt) {
  static char expected[SPAN];
  fill_runs(expected, type, salt);
  assert_int_equal(memcmp(memory, expected, SPAN), 0);
}

TEST(long_runs_are_read_and_written_in_place) {
  static const int run_counts[][2] = {{1, 1},   {1, 7},        {9, 1},       {5, 11},
                                      {100, 3}, {MAX_RUNS, 1}, {1, MAX_RUNS}};
  static char buffer[SPAN];
  Window window = create_test_window(CREATED, SPAN);
  uint64_t seed = 1;
  for (int i = 0; i < (int)(sizeof run_counts / sizeof *run_counts); ++i) {
    MPI_Datatype first = create_runs_type(&seed, run_counts[i][0]),
                 last = create_runs_type(&seed, run_counts[i][1]);
    const int max_run_count = run_counts[i][run_counts[i][1] > run_counts[i][0]];
    const int has_long_runs = uses_rdma() && max_run_count <= (is_rdma_forced() ? 100 : 11);
    const Counter reads = start_counter("fabric_reads"), writes = start_counter("fabric_writes");
    fill_runs(buffer, rank == 0 ? first : last, rank == 0 ? i : -1);
    memset(window.memory, 0, SPAN);
    OK(MPI_Barrier(WORLD));
    if (rank == LAST) {
      OK(MPI_Recv(buffer, 1, last, 0, 0, WORLD, MPI_STATUS_IGNORE));
      assert_runs(buffer, last, i);
    } else if (rank == 0) {
      OK(MPI_Send(buffer, 1, first, LAST, 0, WORLD));
      OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, LAST, 0, window.win));
      OK(MPI_Put(buffer, 1, first, LAST, 0, 1, last, window.win));
      OK(MPI_Win_flush(LAST, window.win));
      OK(MPI_Get(memset(buffer, 0, SPAN), 1, first, LAST, 0, 1, last, window.win));
      OK(MPI_Win_unlock(LAST, window.win));
      assert_runs(buffer, first, i);
    }
    OK(MPI_Barrier(WORLD));
    if (rank == LAST) assert_runs(window.memory, last, i);
    const int is_window_in_place = has_long_runs && uses_rdma_for_windows();
    assert_int_equal(finish_counter(reads), rank == LAST ? has_long_runs : rank == 0 && is_window_in_place);
    assert_int_equal(finish_counter(writes), rank == 0 && is_window_in_place);
    OK(MPI_Type_free(&first));
    OK(MPI_Type_free(&last));
  }
  free_test_window(&window);
}

TEST(a_registered_send_can_be_cancelled_and_restarted) {
  char* memory = map_pages(NULL);
  fill_words(memory, SIZE, rank);
  if (rank == 0) {
    MPI_Request request;
    MPI_Status status;
    int is_cancelled = 0;
    OK(MPI_Send_init(memory, SIZE, MPI_BYTE, LAST, 0, WORLD, &request));
    OK(MPI_Start(&request));
    OK(MPI_Cancel(&request));
    OK(MPI_Wait(&request, &status));
    OK(MPI_Test_cancelled(&status, &is_cancelled));
    assert_true(is_cancelled);
    fill_words(map_pages(memory), SIZE, 77);
    OK(MPI_Send(NULL, 0, MPI_BYTE, LAST, 1, WORLD));
    OK(MPI_Start(&request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Request_free(&request));
  } else if (rank == LAST) {
    OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Recv(memory, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
    assert_words(memory, SIZE, 77);
  }
  assert_int_equal(munmap(memory, SIZE), 0);
}

TEST(empty_messages_are_injected) {
  const Counter injects = start_counter("fabric_injects");
  for (int round = 0; round < 10 && (rank == 0 || rank == LAST); ++round)
    OK(MPI_Sendrecv(NULL, 0, MPI_BYTE, LAST - rank, 0, NULL, 0, MPI_BYTE, LAST - rank, 0, WORLD,
                    MPI_STATUS_IGNORE));
  const int is_expected = uses_network() && !is_set("FI_PROVIDER", "sockets"),
            count = finish_counter(injects);
  if (rank == 0) assert_int_equal(count > 0, is_expected);
}

// The origin maps the target's memory too, through a shared window, and so sees it with no MPI call.
TEST(a_flush_means_remote_completion) {
  Window shared = create_test_window(SHARED, SIZE);
  static int data[SIZE / sizeof(int)];
  const int one = 1;
  int* target_memory = NULL;
  int disp_unit = 0;
  MPI_Aint size = 0;
  MPI_Win win;
  OK(MPI_Win_shared_query(shared.win, LAST, &size, &disp_unit, &target_memory));
  OK(MPI_Win_create(shared.memory, SIZE, 1, MPI_INFO_NULL, WORLD, &win));
  OK(MPI_Win_lock_all(0, win));
  const Counter writes = start_counter("fabric_writes");
  for (int round = 0; round < 40 && rank == 0; ++round) {
    const int length = round % 4 == 0 ? SIZE : 8 << round % 11;
    fill_words(data, length, round);
    OK(MPI_Put(data, length, MPI_BYTE, LAST, 0, length, MPI_BYTE, win));
    OK(MPI_Win_flush(LAST, win));
    assert_memory_equal(target_memory + length / 4 - 1, data + length / 4 - 1, sizeof(int));
    OK(MPI_Accumulate(&one, 1, MPI_INT, LAST, 0, 1, MPI_INT, MPI_SUM, win));
    OK(MPI_Win_flush(LAST, win));
    assert_int_equal(*target_memory, round + 1);
  }
  const int write_count = finish_counter(writes);
  if (rank == 0 && uses_rdma_for_any_size()) assert_int_equal(write_count, 40);
  OK(MPI_Win_unlock_all(win));
  OK(MPI_Win_free(&win));
  free_test_window(&shared);
}

// Between two ranks, a fence does not wait until the target has executed an active message.
TEST(a_remote_read_follows_the_active_messages_of_earlier_epochs) {
  enum { COUNT = 1 << 14 };
  static double ones[COUNT], result[COUNT];
  Window window = create_test_window(ALLOCATED, sizeof ones);
  for (int i = 0; i < COUNT; ++i) ones[i] = 1;
  for (int round = 1; round <= 20; ++round) {
    OK(MPI_Win_fence(0, window.win));
    OK(MPI_Accumulate(ones, COUNT, MPI_DOUBLE, LAST - rank, 0, COUNT, MPI_DOUBLE, MPI_SUM, window.win));
    OK(MPI_Win_fence(0, window.win));
    OK(MPI_Get(result, COUNT, MPI_DOUBLE, LAST - rank, 0, COUNT, MPI_DOUBLE, window.win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win));
    assert_int_equal(result[COUNT - 1], round);
  }
  free_test_window(&window);
}

// Every rank updates rank 0, itself too. The second word is unaligned, so no NIC can take it. MPI_PROD and
// MPI_MAX take compare-and-swap loops, and here they keep each value.
TEST(accumulates_of_every_operator_and_alignment_are_mutually_atomic) {
  enum { ROUND_COUNT = 50 };
  const MPI_Aint offsets[] = {0, 11, 24};
  const int64_t ones[] = {1, 1, 1}, zeroes[] = {0, 0, 0};
  MPI_Datatype words;
  OK(MPI_Type_create_hindexed_block(3, 1, offsets, MPI_INT64_T, &words));
  OK(MPI_Type_commit(&words));
  for (int flavor = CREATED; flavor <= ALLOCATED; ++flavor) {
    Window window = create_test_window(flavor, 32);
    const Counter atomics = start_counter("fabric_atomics");
    int64_t previous[3], fetched = 0;
    OK(MPI_Win_lock_all(0, window.win));
    for (int round = 0; round < ROUND_COUNT; ++round) {
      OK(MPI_Accumulate(ones, 3, MPI_INT64_T, 0, 0, 1, words, MPI_SUM, window.win));
      OK(MPI_Accumulate(ones, 3, MPI_INT64_T, 0, 0, 1, words, MPI_PROD, window.win));
      OK(MPI_Get_accumulate(zeroes, 3, MPI_INT64_T, previous, 3, MPI_INT64_T, 0, 0, 1, words, MPI_MAX,
                            window.win));
      OK(MPI_Fetch_and_op(ones, &fetched, MPI_INT64_T, 0, offsets[round % 2], MPI_SUM, window.win));
      OK(MPI_Win_flush_local(0, window.win));
      assert_true(previous[2] > round && fetched >= previous[round % 2]);
    }
    OK(MPI_Win_unlock_all(window.win));
    OK(MPI_Barrier(WORLD));
    for (int i = 0; i < 3 && rank == 0; ++i) {
      memcpy(&fetched, window.memory + offsets[i], sizeof fetched);
      assert_int_equal(fetched, ranks * (ROUND_COUNT + (i < 2 ? ROUND_COUNT / 2 : 0)));
    }
    assert_int_equal(finish_counter(atomics) > 0, uses_network_atomics());
    free_test_window(&window);
  }
  OK(MPI_Type_free(&words));
}

RUN_TESTS(cmocka_unit_test(buffers_may_be_freed_and_remapped_between_transfers),
          cmocka_unit_test(only_memory_that_mpi_owns_stays_registered),
          cmocka_unit_test(read_only_memory_can_be_sent),
          cmocka_unit_test(long_runs_are_read_and_written_in_place),
          cmocka_unit_test(a_registered_send_can_be_cancelled_and_restarted),
          cmocka_unit_test(empty_messages_are_injected), cmocka_unit_test(a_flush_means_remote_completion),
          cmocka_unit_test(a_remote_read_follows_the_active_messages_of_earlier_epochs),
          cmocka_unit_test(accumulates_of_every_operator_and_alignment_are_mutually_atomic))
