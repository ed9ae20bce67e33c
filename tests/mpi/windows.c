// Creating and querying windows, and every error that their calls report.
// ranks: 1 2 3
// fabric: 2
#include "windows.h"

#define NEXT ((rank + 1) % ranks)

static void* get_attribute(MPI_Win win, int keyval) {
  void* value = NULL;
  int flag = 0;
  OK(MPI_Win_get_attr(win, keyval, &value, &flag));
  assert_true(flag);
  return value;
}

static MPI_Info create_info(const char* key, const char* value) {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, key, value));
  return info;
}

static void assert_hint(MPI_Win win, const char* key, const char* expected) {
  char value[64] = "absent";
  int length = sizeof value, flag = 0;
  MPI_Info used;
  OK(MPI_Win_get_info(win, &used));
  OK(MPI_Info_get_string(used, key, &length, value, &flag));
  OK(MPI_Info_free(&used));
  assert_string_equal(value, expected);
}

TEST(predefined_attributes_match_the_window) {
  const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED,
                         MPI_WIN_FLAVOR_DYNAMIC};
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, 24 + rank);
    assert_ptr_equal(get_attribute(window.win, MPI_WIN_BASE), flavor == DYNAMIC ? NULL : window.memory);
    assert_int_equal(*(MPI_Aint*)get_attribute(window.win, MPI_WIN_SIZE), flavor == DYNAMIC ? 0 : 24 + rank);
    assert_int_equal(*(int*)get_attribute(window.win, MPI_WIN_DISP_UNIT), 1);
    assert_int_equal(*(int*)get_attribute(window.win, MPI_WIN_CREATE_FLAVOR), flavors[flavor]);
    assert_int_equal(*(int*)get_attribute(window.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    free_test_window(&window);
  }
}

TEST(a_window_has_its_communicators_ranks_and_each_targets_unit) {
  MPI_Comm reversed;
  MPI_Group group, expected;
  MPI_Win win;
  int words[16] = {0}, comparison = 0;
  const int own = ranks - 1 - rank, next = (own + 1) % ranks;
  OK(MPI_Comm_split(WORLD, 0, own, &reversed));
  OK(MPI_Win_create_c(words, sizeof words, (own + 1) * sizeof(int), MPI_INFO_NULL, reversed, &win));
  OK(MPI_Comm_group(reversed, &expected));
  OK(MPI_Comm_free(&reversed));
  OK(MPI_Win_get_group(win, &group));
  OK(MPI_Group_compare(group, expected, &comparison));
  assert_int_equal(comparison, MPI_IDENT);
  const int value = 100 + next;
  OK(MPI_Win_fence(0, win));
  OK(MPI_Put(&value, 1, MPI_INT, next, 2, 1, MPI_INT, win));
  OK(MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE, win));
  assert_int_equal(words[2 * (own + 1)], 100 + own);
  OK(MPI_Group_free(&group));
  OK(MPI_Group_free(&expected));
  OK(MPI_Win_free(&win));
}

TEST(names_and_hints_are_stored) {
  MPI_Info info = create_info("accumulate_ordering", "none");
  MPI_Win win;
  char name[MPI_MAX_OBJECT_NAME];
  int length = -1;
  OK(MPI_Win_create_dynamic(info, WORLD, &win));
  OK(MPI_Win_get_name(win, name, &length));
  assert_int_equal(length, 0);
  OK(MPI_Win_set_name(win, " halo  "));
  OK(MPI_Win_get_name(win, name, &length));
  assert_string_equal(name, " halo");
  OK(MPI_Win_get_name(MPI_WIN_NULL, name, &length));
  assert_string_equal(name, "MPI_WIN_NULL");
  assert_hint(win, "accumulate_ordering", "none");
  assert_hint(win, "no_locks", "false");
  OK(MPI_Info_set(info, "no_locks", "true"));
  OK(MPI_Info_set(info, "same_size", "true"));
  OK(MPI_Info_set(info, "color", "red"));
  OK(MPI_Win_set_info(win, info));
  assert_hint(win, "no_locks", "true");
  assert_hint(win, "same_size", "false");
  assert_hint(win, "color", "absent");
  OK(MPI_Info_free(&info));
  OK(MPI_Win_free(&win));
}

static int count_deletion(MPI_Win win, int keyval, void* value, void* total) {
  (void)keyval;
  assert_int_equal(*(int*)get_attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
  *(intptr_t*)total += (intptr_t)value;
  return MPI_SUCCESS;
}

TEST(attributes_are_deleted) {
  Window window = create_test_window(ALLOCATED, 8);
  intptr_t total = 0;
  int keyval;
  OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, &total));
  OK(MPI_Win_set_attr(window.win, keyval, (void*)1));
  assert_ptr_equal(get_attribute(window.win, keyval), (void*)1);
  OK(MPI_Win_delete_attr(window.win, keyval));
  assert_int_equal(total, 1);
  OK(MPI_Win_set_attr(window.win, keyval, (void*)10));
  FAILS(MPI_ERR_KEYVAL, MPI_Win_set_attr(window.win, MPI_WIN_BASE, NULL));
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, keyval, NULL));
  OK(MPI_Win_free_keyval(&keyval));
  free_test_window(&window);
  assert_int_equal(total, 11);
}

TEST(shared_memory_is_contiguous) {
  char *own, *first, *other;
  MPI_Aint size, unit;
  MPI_Win win;
  OK(MPI_Win_allocate_shared_c(3 * rank, rank + 1, MPI_INFO_NULL, WORLD, &own, &win));
  if (rank > 0) memset(own, rank, 3 * rank);
  OK(MPI_Win_fence(0, win));
  OK(MPI_Win_shared_query_c(win, MPI_PROC_NULL, &size, &unit, &first));
  assert_int_equal(size, ranks > 1 ? 3 : 0);
  for (int r = 1; r < ranks; first += size, ++r) {
    OK(MPI_Win_shared_query_c(win, r, &size, &unit, &other));
    assert_ptr_equal(other, first);
    assert_int_equal(size, 3 * r);
    assert_int_equal(unit, r + 1);
    assert_int_equal(other[size - 1], r);
  }
  OK(MPI_Win_free(&win));
}

TEST(shared_query_returns_only_mapped_memory) {
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, 8);
    char* base;
    MPI_Aint size;
    int unit;
    FAILS(flavor == DYNAMIC ? MPI_ERR_RMA_FLAVOR : MPI_SUCCESS,
          MPI_Win_shared_query(window.win, rank, &size, &unit, &base));
    if (flavor != DYNAMIC) assert_true(base == window.memory && size == 8);
    if (flavor == CREATED && ranks > 1) {
      OK(MPI_Win_shared_query(window.win, NEXT, &size, &unit, &base));
      assert_int_equal(size, 0);
      OK(MPI_Win_shared_query(window.win, MPI_PROC_NULL, &size, &unit, &base));
      assert_int_equal(size, rank == 0 ? 8 : 0);
    }
    free_test_window(&window);
  }
}

TEST(memory_has_the_requested_alignment) {
  MPI_Info info = create_info("mpi_minimum_memory_alignment", "1048576");
  for (int variant = 0; variant < 3; ++variant) {
    int *own, observed = -1;
    MPI_Win win;
    if (variant == 2) OK(MPI_Info_set(info, "alloc_shared_noncontig", "true"));
    OK((variant == 0 ? MPI_Win_allocate_c : MPI_Win_allocate_shared_c)(4, 4, info, WORLD, &own, &win));
    assert_int_equal((uintptr_t)own % 1048576 == 0 || (variant == 1 && rank > 0), 1);
    *own = rank;
    OK(MPI_Win_fence(0, win));
    OK(MPI_Get(&observed, 1, MPI_INT, NEXT, 0, 1, MPI_INT, win));
    OK(MPI_Win_fence(0, win));
    assert_int_equal(observed, NEXT);
    OK(MPI_Win_free(&win));
  }
  OK(MPI_Info_free(&info));
}

// Each window but the first of a size gets the memory of the one before, which held data, locks and counts.
TEST(reused_window_memory_is_reset) {
  const MPI_Aint sizes[] = {1, 5000, 300000};
  for (int round = 0; round < 9; ++round) {
    const MPI_Aint size = sizes[round % 3];
    char *own, observed = 0;
    MPI_Win win;
    OK(MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &own, &win));
    assert_true(own[0] == 0 && memcmp(own, own + 1, size - 1) == 0);
    memset(own, 1 + round + rank, size);
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, 0, win));
    OK(MPI_Get(&observed, 1, MPI_CHAR, NEXT, size - 1, 1, MPI_CHAR, win));
    OK(MPI_Win_unlock(NEXT, win));
    assert_int_equal(observed, 1 + round + NEXT);
    OK(MPI_Win_free(&win));
  }
}

// More windows than a rank caches, freed in another order than they were created.
TEST(many_windows_have_their_own_memory) {
  enum { WINDOWS = 150 };
  static Window windows[WINDOWS];
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < WINDOWS; ++i) {
      windows[i] = create_test_window(ALLOCATED, sizeof(int));
      *(int*)windows[i].memory = i;
    }
    for (int i = 0; i < WINDOWS; ++i) {
      const int next = i * 7 % WINDOWS;
      assert_int_equal(*(int*)windows[next].memory, next);
      free_test_window(&windows[next]);
    }
  }
}

TEST(creation_checks_its_arguments) {
  MPI_Win win;
  void* base;
  FAILS(MPI_ERR_SIZE, MPI_Win_create(&base, -1, 1, MPI_INFO_NULL, WORLD, &win));
  FAILS(MPI_ERR_DISP, MPI_Win_allocate(8, 0, MPI_INFO_NULL, WORLD, &base, &win));
  FAILS(MPI_ERR_ARG, MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, NULL, &win));
  FAILS(MPI_ERR_NO_MEM,
        MPI_Win_allocate(rank == ranks - 1 ? (MPI_Aint)1 << 46 : 8, 1, MPI_INFO_NULL, WORLD, &base, &win));
  FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(INTPTR_MAX, 1, MPI_INFO_NULL, WORLD, &base, &win));
  assert_true(win == MPI_WIN_NULL);
  FAILS(MPI_ERR_WIN, MPI_Win_free(&win));
}

static void assert_no_epoch_can_open(MPI_Win win, MPI_Group group) {
  FAILS(MPI_ERR_RMA_SYNC, MPI_Win_start(group, 0, win));
  FAILS(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
  FAILS(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, win));
  FAILS(MPI_ERR_RMA_SYNC, MPI_Win_free(&win));
}

TEST(epochs_must_match) {
  MPI_Group self = create_world_subgroup(1, &rank);
  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    Window window = create_test_window(flavor, 8);
    const MPI_Win win = window.win;
    int word = 0;
#define GET_FROM(target) MPI_Get(&word, 1, MPI_INT, target, window.starts[target], 1, MPI_INT, win)
    FAILS(MPI_ERR_RMA_SYNC, GET_FROM(NEXT));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_complete(win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_wait(win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_test(win, &word));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_unlock(NEXT, win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_flush(NEXT, win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_flush_local_all(win));
    FAILS(MPI_ERR_LOCKTYPE, MPI_Win_lock(-7, 0, 0, win));
    FAILS(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win));
    FAILS(MPI_ERR_ASSERT, MPI_Win_lock_all(MPI_MODE_NOPUT, win));
    FAILS(MPI_ERR_ASSERT, MPI_Win_fence(MPI_MODE_NOCHECK, win));

    OK(MPI_Win_fence(0, win));
    OK(GET_FROM(NEXT));
    assert_no_epoch_can_open(win, self);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_post(self, 0, win));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    FAILS(MPI_ERR_RMA_SYNC, GET_FROM(NEXT));

    OK(MPI_Win_post(self, 0, win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_post(self, 0, win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, win));
    OK(MPI_Win_start(self, 0, win));
    assert_no_epoch_can_open(win, self);
    if (ranks > 1) FAILS(MPI_ERR_RMA_SYNC, GET_FROM(NEXT));
    OK(MPI_Win_test(win, &word));
    assert_false(word);
    OK(MPI_Win_complete(win));
    OK(MPI_Win_wait(win));
    OK(MPI_Barrier(WORLD));

    OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    assert_no_epoch_can_open(win, self);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, win));
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(win));
    if (ranks > 1) FAILS(MPI_ERR_RMA_SYNC, GET_FROM(NEXT));
    OK(MPI_Win_unlock(rank, win));

    OK(MPI_Win_lock_all(0, win));
    assert_no_epoch_can_open(win, self);
    FAILS(MPI_ERR_RMA_SYNC, MPI_Win_unlock(rank, win));
    OK(MPI_Win_unlock_all(win));
    free_test_window(&window);
  }
  OK(MPI_Group_free(&self));
}

TEST(groups_must_be_within_the_window) {
  if (ranks == 1) return;
  const int next = NEXT;
  MPI_Group outside_group = create_world_subgroup(1, &next);
  MPI_Win win;
  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win));
  OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  FAILS(MPI_ERR_GROUP, MPI_Win_post(outside_group, 0, win));
  FAILS(MPI_ERR_GROUP, MPI_Win_start(outside_group, 0, win));
  OK(MPI_Group_free(&outside_group));
  OK(MPI_Win_free(&win));
}

static void user_function(void* in, void* inout, int* length, MPI_Datatype* type) {
  (void)in, (void)inout, (void)length, (void)type;
  fail();
}

TEST(accesses_check_their_arguments) {
  MPI_Datatype backwards;
  MPI_Op user;
  MPI_Request request;
  OK(MPI_Type_vector(2, 1, -1, MPI_INT, &backwards));
  OK(MPI_Type_commit(&backwards));
  OK(MPI_Op_create(user_function, 1, &user));
  for (int flavor = CREATED; flavor <= SHARED; ++flavor) {
    Window window = create_test_window(flavor, 16);
    const MPI_Win win = window.win;
    int in[8] = {1, 1, 1, 1, 1, 1, 1, 1}, out[8];
    OK(MPI_Win_lock_all(0, win));
    const int code = MPI_Put(in, 2, MPI_INT, NEXT, 9, 2, MPI_INT, win);
    FAILS(MPI_ERR_RMA_RANGE, code);
    assert_message(code, "from 9 to 17");
    FAILS(MPI_ERR_RMA_RANGE, MPI_Get(out, 2, MPI_INT, NEXT, 0, 1, backwards, win));
    FAILS(MPI_ERR_RMA_RANGE, MPI_Fetch_and_op(in, out, MPI_INT, NEXT, INTPTR_MAX, MPI_SUM, win));
    FAILS(MPI_ERR_RMA_RANGE, MPI_Compare_and_swap(in, in, out, MPI_INT, NEXT, 16, win));
    FAILS(MPI_ERR_DISP, MPI_Put(in, 1, MPI_INT, NEXT, -4, 1, MPI_INT, win));
    FAILS(MPI_ERR_RANK, MPI_Put(in, 1, MPI_INT, ranks, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_COUNT, MPI_Put(in, 1, MPI_INT, NEXT, 0, -1, MPI_INT, win));
    FAILS(MPI_ERR_BUFFER, MPI_Put(NULL, 1, MPI_INT, NEXT, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_TRUNCATE, MPI_Put(in, 2, MPI_INT, NEXT, 0, 1, MPI_INT, win));
    FAILS(MPI_ERR_TRUNCATE, MPI_Get(out, 1, MPI_INT, NEXT, 0, 2, MPI_INT, win));
    FAILS(MPI_ERR_OP, MPI_Accumulate(in, 1, MPI_INT, NEXT, 0, 1, MPI_INT, user, win));
    FAILS(MPI_ERR_OP, MPI_Accumulate(in, 1, MPI_INT, NEXT, 0, 1, MPI_INT, MPI_NO_OP, win));
    FAILS(MPI_ERR_OP, MPI_Accumulate(in, 1, MPI_FLOAT, NEXT, 0, 1, MPI_FLOAT, MPI_BXOR, win));
    FAILS(MPI_ERR_TYPE, MPI_Accumulate(in, 1, MPI_FLOAT, NEXT, 0, 1, MPI_INT, MPI_SUM, win));
    FAILS(MPI_ERR_TYPE, MPI_Fetch_and_op(in + 1, out + 1, backwards, NEXT, 4, MPI_SUM, win));
    FAILS(MPI_ERR_TYPE, MPI_Compare_and_swap(in, in, out, MPI_FLOAT, NEXT, 0, win));

    OK(MPI_Put(in, 0, MPI_INT, NEXT, 99, 0, MPI_INT, win));
    OK(MPI_Accumulate(in, 0, MPI_BYTE, NEXT, 0, 0, MPI_BYTE, MPI_SUM, win));
    OK(MPI_Rput(in, 1, MPI_INT, MPI_PROC_NULL, 99, 1, MPI_INT, win, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Win_flush(MPI_PROC_NULL, win));
    OK(MPI_Accumulate(in, 1, MPI_INT32_T, NEXT, 4, 1, backwards, MPI_SUM,
                      win));  // less than the target holds
    OK(MPI_Get_accumulate(NULL, -1, MPI_DATATYPE_NULL, out, 4, MPI_INT, NEXT, 0, 4, MPI_INT, MPI_NO_OP, win));
    OK(MPI_Win_unlock_all(win));
    assert_memory_equal(out, ((int[]){0, 1, 0, 0}), 4 * sizeof(int));
    free_test_window(&window);
  }
  OK(MPI_Op_free(&user));
  OK(MPI_Type_free(&backwards));
}

// An origin learns of a bad access to itself at once, and of any other when it next synchronizes.
#define REJECTED(access, synchronize)                                \
  do {                                                               \
    FAILS(ranks == 1 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS, access);     \
    FAILS(ranks > 1 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS, synchronize); \
  } while (0)

TEST(dynamic_windows_expose_only_what_is_attached) {
  static int words[8], many[100000];
  const int values[] = {7, 8, 9};
  const MPI_Aint own = (MPI_Aint)words;
  MPI_Aint starts[MAX_RANKS];
  MPI_Datatype ends;
  MPI_Request request = MPI_REQUEST_NULL;
  Window window = create_test_window(DYNAMIC, 8), fixed = create_test_window(CREATED, 8);
  const MPI_Win win = window.win;
  FAILS(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(fixed.win, words, 4));
  FAILS(MPI_ERR_RMA_FLAVOR, MPI_Win_detach(fixed.win, words));
  OK(MPI_Win_attach(win, words, 4));
  OK(MPI_Win_attach(win, words + 1, 4));
  OK(MPI_Win_attach(win, words + 6, 8));
  OK(MPI_Win_attach(win, words + 7, 0));
  FAILS(MPI_ERR_RMA_ATTACH, MPI_Win_attach(win, words + 5, 8));
  FAILS(MPI_ERR_SIZE, MPI_Win_attach(win, words + 3, -1));
  FAILS(MPI_ERR_RMA_ATTACH, MPI_Win_detach(win, words + 3));
  OK(MPI_Win_detach(win, words + 7));
  OK(MPI_Allgather(&own, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD));
  OK(MPI_Type_create_indexed_block(3, 1, (int[]){0, 1, 7}, MPI_INT, &ends));
  OK(MPI_Type_commit(&ends));

  OK(MPI_Win_lock_all(0, win));
  OK(MPI_Put(values, 3, MPI_INT, NEXT, starts[NEXT], 1, ends, win));
  REJECTED(MPI_Put(values, 3, MPI_INT, NEXT, starts[NEXT], 3, MPI_INT, win), MPI_Win_flush(NEXT, win));
  REJECTED(MPI_Put(values, 3, MPI_INT, NEXT, starts[NEXT] - 4, 1, ends, win), MPI_Win_flush_all(win));
  REJECTED(MPI_Put(many, 100000, MPI_INT, NEXT, 64, 100000, MPI_INT, win), MPI_Win_flush(NEXT, win));
  REJECTED(MPI_Rget(many, 1, MPI_INT, NEXT, -8, 1, MPI_INT, win, &request),
           MPI_Wait(&request, MPI_STATUS_IGNORE));
  FAILS(ranks > 1 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS, MPI_Win_unlock_all(win));
  OK(MPI_Win_fence(0, win));
  assert_memory_equal(words, ((int[]){7, 8, 0, 0, 0, 0, 0, 9}), sizeof words);
  OK(MPI_Win_detach(win, words));
  OK(MPI_Win_fence(0, win));
  REJECTED(MPI_Put(values, 1, MPI_INT, NEXT, starts[NEXT], 1, MPI_INT, win), MPI_Win_fence(0, win));
  MPI_Group next = create_world_subgroup(1, (int[]){NEXT}),
            previous = create_world_subgroup(1, (int[]){(rank + ranks - 1) % ranks});
  OK(MPI_Win_post(previous, 0, win));
  OK(MPI_Win_start(next, 0, win));
  REJECTED(MPI_Put(values, 1, MPI_INT, NEXT, starts[NEXT], 1, MPI_INT, win), MPI_Win_complete(win));
  OK(MPI_Win_wait(win));
  OK(MPI_Barrier(WORLD));
  OK(MPI_Win_lock(MPI_LOCK_SHARED, NEXT, 0, win));
  REJECTED(MPI_Compare_and_swap(values, values, many, MPI_INT, NEXT, starts[NEXT], win),
           MPI_Win_flush(NEXT, win));
  REJECTED(MPI_Fetch_and_op(values, many, MPI_INT, NEXT, starts[NEXT], MPI_SUM, win),
           MPI_Win_unlock(NEXT, win));
  OK(MPI_Group_free(&next));
  OK(MPI_Group_free(&previous));
  OK(MPI_Type_free(&ends));
  free_test_window(&fixed);
  free_test_window(&window);
}

// MPICH and Open MPI accept these erroneous calls too.
TEST(harmless_errors_are_tolerated) {
  MPI_Info info = create_info("mpi_minimum_memory_alignment", "48");
  MPI_Win win;
  void* base;
  OK(MPI_Win_allocate(8, 1, info, WORLD, &base, &win));
  assert_hint(win, "mpi_minimum_memory_alignment", "absent");
  OK(MPI_Win_free(&win));
  OK(MPI_Info_free(&info));

  for (int flavor = 0; flavor < FLAVOR_COUNT; ++flavor) {
    const int operands[] = {3, 4};
    int result[2] = {-1, -1};
    Window window = create_test_window(flavor, sizeof operands);
    const MPI_Aint start = window.starts[NEXT];
    win = window.win;
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, 0, win));
    OK(MPI_Accumulate(operands, 2, MPI_INT, NEXT, start, 2, MPI_INT, MPI_SUM, win));
    OK(MPI_Get_accumulate(operands, 1, MPI_INT, result, 2, MPI_INT, NEXT, start, 2, MPI_INT, MPI_SUM, win));
    OK(MPI_Win_flush(rank, win));  // not locked, unless it is NEXT
    OK(MPI_Win_flush(NEXT, win));
    assert_memory_equal(result, operands, sizeof result);
    OK(MPI_Get_accumulate(operands, 2, MPI_INT, result, sizeof result, MPI_BYTE, NEXT, start, 2, MPI_INT,
                          MPI_SUM, win));
    OK(MPI_Win_unlock(NEXT, win));
    assert_memory_equal(result, ((int[]){6, 4}), sizeof result);
    free_test_window(&window);
  }
}

RUN_TESTS(
    cmocka_unit_test(harmless_errors_are_tolerated), cmocka_unit_test(predefined_attributes_match_the_window),
    cmocka_unit_test(a_window_has_its_communicators_ranks_and_each_targets_unit),
    cmocka_unit_test(names_and_hints_are_stored), cmocka_unit_test(attributes_are_deleted),
    cmocka_unit_test(shared_memory_is_contiguous), cmocka_unit_test(shared_query_returns_only_mapped_memory),
    cmocka_unit_test(memory_has_the_requested_alignment), cmocka_unit_test(reused_window_memory_is_reset),
    cmocka_unit_test(many_windows_have_their_own_memory), cmocka_unit_test(creation_checks_its_arguments),
    cmocka_unit_test(epochs_must_match), cmocka_unit_test(groups_must_be_within_the_window),
    cmocka_unit_test(accesses_check_their_arguments),
    cmocka_unit_test(dynamic_windows_expose_only_what_is_attached))
