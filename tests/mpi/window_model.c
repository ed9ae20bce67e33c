// Random operations, in every window flavor and synchronization mode, against a model of all windows.
// ranks: 1 2 3
// fabric: 2
// mixed: 4
// with: 4 WEFT_IMITATE_NODES=2 WEFT_RDMA=always FI_PROVIDER=tcp;ofi_rxm
#include "windows.h"

// In an epoch, each origin has a few cells of every target to itself. Which ones changes with each epoch.
enum { MAX_LENGTH = 2500, MAX_STRIDE = 3, CELL = MAX_LENGTH * MAX_STRIDE, CELLS_PER_ORIGIN = 2 };
enum { MAX_CHAIN_LENGTH = 3, MAX_OPERATIONS = CELLS_PER_ORIGIN * MAX_RANKS * MAX_CHAIN_LENGTH };
enum { FENCE, POST_START, LOCK, LOCK_ALL, MODE_COUNT };
enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, OPCODE_COUNT };
enum { REPLACE, NO_OP, SUM, MAX, BXOR, MAXLOC };

typedef struct {
  MPI_Datatype type;
  int extent, value_size;
  int index_offset;  // 0 unless it is a pair
  int real;
} Element;

typedef struct {
  int64_t value;
  int index;
} Value;

// `length` elements, of which number i is at `indexes[i]`, counted in extents.
typedef struct {
  int length, count, start;
  MPI_Datatype type;
  int indexes[MAX_LENGTH];
} Layout;

// The origin's memory for one access, and what it must hold at the end.
typedef struct {
  char *operands, *result, *expected;
  size_t size;
} Access;

static uint64_t seed;
static Element element;
static Window window;
static char* model[MAX_RANKS];
static Access accesses[MAX_OPERATIONS];
static MPI_Request requests[MAX_OPERATIONS];
static int access_count, max_length;

static int draw_below(int limit) { return random_below(&seed, limit); }

static Value read_element(const char* memory, int index) {
  const char* at = memory + (size_t)index * element.extent;
  Value found = {0, 0};
  double real;
  memcpy(&found.value, at, element.value_size);
  memcpy(&real, &found.value, sizeof real);
  const int unused_bits = 64 - 8 * element.value_size;
  found.value = element.real ? (int64_t)real : (int64_t)((uint64_t)found.value << unused_bits) >> unused_bits;
  if (element.index_offset != 0) memcpy(&found.index, at + element.index_offset, sizeof(int));
  return found;
}

static void write_element(char* memory, int index, Value value) {
  char* at = memory + (size_t)index * element.extent;
  const double real = (double)value.value;
  memcpy(at, element.real ? (const void*)&real : &value.value, element.value_size);
  if (element.index_offset != 0) memcpy(at + element.index_offset, &value.index, sizeof(int));
}

static Value combine_values(int op, Value old, Value operand) {
  switch (op) {
    case REPLACE: return operand;
    case SUM: return (Value){old.value + operand.value, 0};
    case BXOR: return (Value){old.value ^ operand.value, 0};
    case MAX: return operand.value > old.value ? operand : old;
    case MAXLOC:
      return (operand.value == old.value ? operand.index < old.index : operand.value > old.value) ? operand
                                                                                                  : old;
    default: return old;
  }
}

static int draw_op(int fetches) {
  if (draw_below(4) == 0) return fetches && draw_below(2) ? NO_OP : REPLACE;
  return element.index_offset != 0 ? MAXLOC : SUM + draw_below(element.real ? 2 : 3);
}

// Only the origin builds the type. `simple` selects the predefined one.
static void draw_layout(Layout* layout, int length, int simple, int build) {
  const int shape = simple ? 0 : draw_below(7), stride = 2 + draw_below(MAX_STRIDE - 1);
  const MPI_Aint extent = element.extent;
  layout->length = length;
  layout->count = 1;
  layout->start = shape == 4 && length > 0 ? (length - 1) * stride : 0;
  for (int i = 0; i < length; ++i)
    layout->indexes[i] = shape <= 2 ? i : shape == 4 ? layout->start - i * stride : i * stride;
  for (int i = 1; shape == 5 && i < length; ++i) {
    const int other = draw_below(i + 1), index = layout->indexes[i];
    layout->indexes[i] = layout->indexes[other];
    layout->indexes[other] = index;
  }
  layout->type = element.type;
  if (shape <= 1 || shape == 6) layout->count = length;
  if (!build || shape <= 1) return;
  if (shape == 2) OK(MPI_Type_contiguous(length, element.type, &layout->type));
  if (shape == 3) OK(MPI_Type_vector(length, 1, stride, element.type, &layout->type));
  if (shape == 4) OK(MPI_Type_vector(length, 1, -stride, element.type, &layout->type));
  if (shape == 5) OK(MPI_Type_create_indexed_block(length, 1, layout->indexes, element.type, &layout->type));
  if (shape == 6) OK(MPI_Type_create_resized(element.type, 0, stride * extent, &layout->type));
  OK(MPI_Type_commit(&layout->type));
}

static void free_layout(Layout* layout) {
  if (layout->type != element.type) OK(MPI_Type_free(&layout->type));
}

static void issue_operation(int opcode, int op_number, int form, const Access* access,
                            const Layout* origin_layout, const Layout* result_layout, int target, int first,
                            const Layout* at, MPI_Request* request) {
  const MPI_Op ops[] = {MPI_REPLACE, MPI_NO_OP, MPI_SUM, MPI_MAX, MPI_BXOR, MPI_MAXLOC};
  const MPI_Op op = ops[op_number];
  const MPI_Aint disp = window.starts[target] + (MPI_Aint)(first + at->start) * element.extent;
  const char* operands =
      (char*)create_mirror(access->operands, access->size) + (size_t)origin_layout->start * element.extent;
  char* result =
      (char*)create_mirror(access->result, access->size) + (size_t)result_layout->start * element.extent;
#define ORIGIN operands, origin_layout->count, origin_layout->type
#define RESULT result, result_layout->count, result_layout->type
#define TARGET target, disp, at->count, at->type
#define ANY_FORM(Name, name, ...)                                \
  OK(form == 0   ? MPI_##Name(__VA_ARGS__, window.win)           \
     : form == 1 ? MPI_##Name##_c(__VA_ARGS__, window.win)       \
     : form == 2 ? MPI_R##name(__VA_ARGS__, window.win, request) \
                 : MPI_R##name##_c(__VA_ARGS__, window.win, request))
  *request = MPI_REQUEST_NULL;
  if (opcode == PUT) ANY_FORM(Put, put, ORIGIN, TARGET);
  if (opcode == GET) ANY_FORM(Get, get, RESULT, TARGET);
  if (opcode == ACCUMULATE) ANY_FORM(Accumulate, accumulate, ORIGIN, TARGET, op);
  if (opcode == GET_ACCUMULATE) ANY_FORM(Get_accumulate, get_accumulate, ORIGIN, RESULT, TARGET, op);
  if (opcode == FETCH_AND_OP)
    OK(MPI_Fetch_and_op(operands, result, element.type, target, disp, op, window.win));
  if (opcode == COMPARE_AND_SWAP)
    OK(MPI_Compare_and_swap(operands, operands + element.extent, result, element.type, target, disp,
                            window.win));
}

// Every rank draws the access and applies it to its model. The origin also issues it.
static void run_operation(int opcode, int origin, int target, int cell, int passive) {
  static Layout origin_layout, result_layout, at;
  const int single = opcode >= FETCH_AND_OP, is_origin = origin == rank;
  const int fetches = opcode != PUT && opcode != ACCUMULATE;
  const int length = single ? 1 : draw_below(6) == 0 ? 1 + draw_below(max_length) : draw_below(12);
  const int op = opcode == PUT || opcode == COMPARE_AND_SWAP ? REPLACE
                 : opcode == GET                             ? NO_OP
                                                             : draw_op(fetches);
  const int first = cell * CELL + (length < 12 ? draw_below(3) : 0), form = draw_below(passive ? 4 : 2);
  draw_layout(&origin_layout, length, single, is_origin);
  draw_layout(&result_layout, length, single, is_origin);
  draw_layout(&at, length, single, is_origin);
  Access access = {.size = (size_t)(length + 1) * MAX_STRIDE * element.extent};
  if (is_origin) {
    access.operands = memset(malloc(3 * access.size), 0x5a, 3 * access.size);
    access.result = access.operands + access.size;
    access.expected = access.result + access.size;
  }
  for (int i = 0; i < length; ++i) {
    const Value old = read_element(model[target], first + at.indexes[i]);
    const Value operand = {draw_below(200) - 100, draw_below(4)};
    const int differs = opcode == COMPARE_AND_SWAP && draw_below(2);
    write_element(model[target], first + at.indexes[i], differs ? old : combine_values(op, old, operand));
    if (!is_origin) continue;
    write_element(access.operands, origin_layout.indexes[i], operand);
    if (opcode == COMPARE_AND_SWAP) write_element(access.operands, 1, (Value){old.value + differs, 0});
    if (fetches) write_element(access.expected, result_layout.indexes[i], old);
  }
  if (!is_origin) return;
  issue_operation(opcode, op, form, &access, &origin_layout, &result_layout, target, first, &at,
                  &requests[access_count]);
  accesses[access_count++] = access;
  free_layout(&origin_layout);
  free_layout(&result_layout);
  free_layout(&at);
}

// A put or a get has its cell to itself. Accumulates may overlap, since they keep their order.
static void use_cell(int origin, int target, int cell, int passive) {
  const int comparable = !element.real && element.index_offset == 0;
  const int opcode = draw_below(4);
  if (opcode <= GET) return run_operation(opcode, origin, target, cell, passive);
  for (int remaining = draw_below(MAX_CHAIN_LENGTH + 1); remaining > 0; --remaining)
    run_operation(ACCUMULATE + draw_below(OPCODE_COUNT - ACCUMULATE - !comparable), origin, target, cell,
                  passive);
}

// The origin's buffers must be locally complete: they are checked, overwritten and freed.
static void verify_origin_buffers(void) {
  OK(MPI_Waitall(access_count, requests, MPI_STATUSES_IGNORE));
  for (; access_count > 0; --access_count) {
    const Access* access = &accesses[access_count - 1];
    copy_from_mirror(access->result);
    assert_int_equal(memcmp(access->result, access->expected, access->size), 0);
    explicit_bzero(access->operands, access->size);
    free_mirror(access->operands), free_mirror(access->result);
    free(access->operands);
  }
}

static void begin_post_start(int is_connected[MAX_RANKS][MAX_RANKS]) {
  int origins[MAX_RANKS], targets[MAX_RANKS], origin_count = 0, target_count = 0;
  for (int other = 0; other < ranks; ++other) {
    if (is_connected[other][rank]) origins[origin_count++] = other;
    if (is_connected[rank][other]) targets[target_count++] = other;
  }
  MPI_Group origin_group = create_world_subgroup(origin_count, origins),
            target_group = create_world_subgroup(target_count, targets);
  const int assertion = draw_below(4) == 0 ? MPI_MODE_NOCHECK : 0;
  OK(MPI_Win_post(origin_group, assertion, window.win));
  if (assertion != 0) OK(MPI_Barrier(WORLD));
  OK(MPI_Win_start(target_group, assertion, window.win));
  OK(MPI_Group_free(&origin_group));
  OK(MPI_Group_free(&target_group));
}

static void run_epoch(int mode) {
  const MPI_Win win = window.win;
  const int rotation = draw_below(ranks), completion_variant = draw_below(4),
            nocheck_mode = draw_below(4) == 0 ? MPI_MODE_NOCHECK : 0;
  int is_connected[MAX_RANKS][MAX_RANKS], done = 0;
  for (int pair = 0; pair < ranks * ranks; ++pair)
    is_connected[pair / ranks][pair % ranks] = draw_below(4) != 0;
  if (mode == POST_START) begin_post_start(is_connected);
  if (mode == LOCK_ALL) OK(MPI_Win_lock_all(nocheck_mode, win));
  for (int pair = 0; pair < ranks * ranks; ++pair) {
    const int origin = pair / ranks, target = pair % ranks, locks = mode == LOCK && origin == rank;
    const int lock_type = draw_below(2) && !nocheck_mode ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
    if (!is_connected[origin][target]) continue;
    if (locks) OK(MPI_Win_lock(lock_type, target, nocheck_mode, win));
    for (int cell = 0; cell < CELLS_PER_ORIGIN; ++cell)
      use_cell(origin, target, (origin + rotation) % ranks * CELLS_PER_ORIGIN + cell, mode >= LOCK);
    if (!locks) continue;
    if (completion_variant < 2)
      OK(completion_variant == 0 ? MPI_Win_flush(target, win) : MPI_Win_flush_local(target, win));
    if (completion_variant < 2) verify_origin_buffers();
    OK(MPI_Win_unlock(target, win));
    verify_origin_buffers();
  }
  if (mode == FENCE) OK(MPI_Win_fence(0, win));
  if (mode == POST_START) {
    OK(MPI_Win_complete(win));
    verify_origin_buffers();
    while (completion_variant == 0 && !done) OK(MPI_Win_test(win, &done));
    if (!done) OK(MPI_Win_wait(win));
  }
  if (mode == LOCK_ALL) {
    if (completion_variant < 2)
      OK(completion_variant == 0 ? MPI_Win_flush_all(win) : MPI_Win_flush_local_all(win));
    if (completion_variant < 2) verify_origin_buffers();
    OK(MPI_Win_unlock_all(win));
  }
  verify_origin_buffers();
  if (mode >= LOCK) OK(MPI_Barrier(WORLD));
}

static void check_flavor(int flavor) {
  const Element elements[] = {{MPI_INT, 4, 4, 0, 0},       {MPI_DOUBLE, 8, 8, 0, 1},
                              {MPI_INT64_T, 8, 8, 0, 0},   {MPI_INT8_T, 1, 1, 0, 0},
                              {MPI_SHORT_INT, 8, 2, 4, 0}, {MPI_DOUBLE_INT, 16, 8, 8, 1},
                              {MPI_2INT, 8, 4, 4, 0}};
  max_length = get_int_setting("TEST_MAX_LENGTH", MAX_LENGTH);
  assert_in_range(max_length, 1, MAX_LENGTH);
  const char* seed_text = getenv("SEED");
  seed = (seed_text != NULL ? strtoull(seed_text, NULL, 0) : 1) * FLAVOR_COUNT + flavor;
  for (size_t e = 0; e < sizeof elements / sizeof *elements; ++e) {
    element = elements[e];
    const size_t size = (size_t)ranks * CELLS_PER_ORIGIN * CELL * element.extent;
    window = create_test_window(flavor, (MPI_Aint)size);
    for (int other = 0; other < ranks; ++other) model[other] = calloc(1, size);
    for (int mode = 0; mode < MODE_COUNT; ++mode) {
      if (mode == FENCE) OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win));
      for (int epochs = get_int_setting("TEST_EPOCHS", 6); epochs > 0; --epochs) run_epoch(mode);
      OK(MPI_Win_sync(window.win));
      if (flavor == CREATED || flavor == DYNAMIC) copy_from_mirror(window.memory);
      assert_int_equal(memcmp(window.memory, model[rank], size), 0);
      OK(MPI_Barrier(WORLD));
    }
    for (int other = 0; other < ranks; ++other) free(model[other]);
    free_test_window(&window);
  }
}

TEST(created_windows_follow_the_model) { check_flavor(CREATED); }
TEST(windows_on_the_heap_follow_the_model) { check_flavor(CREATED_ON_HEAP); }
TEST(allocated_windows_follow_the_model) { check_flavor(ALLOCATED); }
TEST(shared_windows_follow_the_model) { check_flavor(SHARED); }
TEST(dynamic_windows_follow_the_model) { check_flavor(DYNAMIC); }

RUN_TESTS(cmocka_unit_test(created_windows_follow_the_model),
          cmocka_unit_test(windows_on_the_heap_follow_the_model),
          cmocka_unit_test(allocated_windows_follow_the_model),
          cmocka_unit_test(shared_windows_follow_the_model),
          cmocka_unit_test(dynamic_windows_follow_the_model))
