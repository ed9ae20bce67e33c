// Random views, memory types, offsets and hints in every form of access, against a plain model of the file.
// ranks: 1 2 18 3
// fabric: 2
// mixed: 4
#include "file_support.h"
#include "mirror.h"

enum { max_cells = 1500, max_file_size = 1 << 18, untouched = 0xee };
enum { at, individual, shared, at_all, individual_all, ordered, pointer_kinds };
enum { blocking, nonblocking, split };

// The file consists of tiles of cells, each owned by at most one rank. All ranks generate the same tiling.
typedef struct {
  int cell, cells, displacement;
  int owner[max_cells];
  int period, width;  // 0 unless the distribution is block-cyclic
  int external;       // the cells are big-endian
} Tiling;

typedef struct {
  int first, count;  // in cells
} Part;

static void generate_tiling(Tiling* tiling, uint64_t* seed) {
  tiling->cell = 1 << random_below(seed, 4);
  tiling->displacement = random_below(seed, 2) * random_below(seed, 300);
  tiling->external = random_below(seed, 4) == 0;
  const int holes = random_below(seed, 2);
  tiling->period = tiling->width = 0;
  if (random_below(seed, 2) == 0) {
    tiling->width = 1 + random_below(seed, random_below(seed, 2) ? 3 : 40);
    tiling->period = ranks * tiling->width + holes * (1 + random_below(seed, 9));
    tiling->cells = tiling->period * (1 + random_below(seed, max_cells / tiling->period));
    for (int i = 0; i < tiling->cells; ++i) tiling->owner[i] = i % tiling->period / tiling->width;
    return;
  }
  const int max_run = 1 << random_below(seed, 7);
  tiling->cells = 1 + random_below(seed, random_below(seed, 2) ? 20 : max_cells);
  for (int i = 0; i < tiling->cells;) {
    const int owner = random_below(seed, ranks + holes);
    for (int run = 1 + random_below(seed, max_run); run > 0 && i < tiling->cells; --run)
      tiling->owner[i++] = owner;
  }
}

static int get_cells(const Tiling* tiling, int owner_rank, int* cells) {
  int count = 0;
  for (int i = 0; i < tiling->cells; ++i) {
    if (tiling->owner[i] == owner_rank) cells[count++] = i;
  }
  return count;
}

static MPI_Datatype get_cell_type(const Tiling* tiling) {
  const int size = tiling->cell;
  return size == 1 ? MPI_BYTE : size == 2 ? MPI_INT16_T : size == 4 ? MPI_INT32_T : MPI_INT64_T;
}

static void set_view(MPI_File file, const Tiling* tiling, int view_rank, MPI_Info info) {
  MPI_Datatype etype = get_cell_type(tiling), cells, filetype;
  if (tiling->period > 0) {
    const int sizes[] = {tiling->cells / tiling->period, tiling->period}, part[] = {sizes[0], tiling->width};
    const int starts[] = {0, view_rank * tiling->width};
    OK(MPI_Type_create_subarray(2, sizes, part, starts, MPI_ORDER_C, etype, &cells));
  } else {
    int offsets[max_cells];
    const int count = get_cells(tiling, view_rank, offsets);
    OK(MPI_Type_create_indexed_block(count, 1, offsets, etype, &cells));
  }
  OK(MPI_Type_create_resized(cells, 0, (MPI_Aint)tiling->cells * tiling->cell, &filetype));
  OK(MPI_Type_commit(&filetype));
  OK(MPI_File_set_view(file, tiling->displacement, etype, filetype,
                       tiling->external ? "external32" : "native", info));
  OK(MPI_Type_free(&cells));
  OK(MPI_Type_free(&filetype));
}

static MPI_Info generate_hints(uint64_t* seed) {
  const char *windows[] = {"200", "1000", "4096", "30000", "1048576"},
             *choices[] = {"automatic", "enable", "disable"};
  const char* aggregators[] = {"1", "2", "3", "100"};
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "cb_buffer_size",
                  windows[ranks > 3 ? 2 + random_below(seed, 3) : random_below(seed, 5)]));
  OK(MPI_Info_set(info, "cb_nodes", aggregators[random_below(seed, 4)]));
  OK(MPI_Info_set(info, "romio_cb_write", choices[random_below(seed, 5) % 3]));
  OK(MPI_Info_set(info, "romio_cb_read", choices[random_below(seed, 5) % 3]));
  OK(MPI_Info_set(info, "romio_ds_read", choices[random_below(seed, 4) % 3]));
  return info;
}

// The forms of one direction, with int counts or large ones.
#define CALL(name, ...) \
  OK(large ? MPI_File_##name##_c(file, __VA_ARGS__) : MPI_File_##name(file, __VA_ARGS__))
#define DATA buffer, count, type
#define DEFINE_ACCESS(verb)                                                                                 \
  static void verb##_in_form(MPI_File file, int kind, int form, int large, MPI_Offset offset, void* buffer, \
                             int count, MPI_Datatype type, MPI_Status* status) {                            \
    MPI_Request request = MPI_REQUEST_NULL;                                                                 \
    if (form == split && kind >= at_all) {                                                                  \
      if (kind == at_all) CALL(verb##_at_all_begin, offset, DATA);                                          \
      if (kind == individual_all) CALL(verb##_all_begin, DATA);                                             \
      if (kind == ordered) CALL(verb##_ordered_begin, DATA);                                                \
      OK((kind == at_all           ? MPI_File_##verb##_at_all_end                                           \
          : kind == individual_all ? MPI_File_##verb##_all_end                                              \
                                   : MPI_File_##verb##_ordered_end)(file, buffer, status));                 \
    } else if (form == nonblocking && kind != ordered) {                                                    \
      if (kind == at) CALL(i##verb##_at, offset, DATA, &request);                                           \
      if (kind == individual) CALL(i##verb, DATA, &request);                                                \
      if (kind == shared) CALL(i##verb##_shared, DATA, &request);                                           \
      if (kind == at_all) CALL(i##verb##_at_all, offset, DATA, &request);                                   \
      if (kind == individual_all) CALL(i##verb##_all, DATA, &request);                                      \
      OK(MPI_Wait(&request, status));                                                                       \
    } else {                                                                                                \
      if (kind == at) CALL(verb##_at, offset, DATA, status);                                                \
      if (kind == individual) CALL(verb, DATA, status);                                                     \
      if (kind == shared) CALL(verb##_shared, DATA, status);                                                \
      if (kind == at_all) CALL(verb##_at_all, offset, DATA, status);                                        \
      if (kind == individual_all) CALL(verb##_all, DATA, status);                                           \
      if (kind == ordered) CALL(verb##_ordered, DATA, status);                                              \
    }                                                                                                       \
  }
DEFINE_ACCESS(read)
DEFINE_ACCESS(write)

typedef struct {
  unsigned char bytes[max_file_size];
  int size;
} Model;

// Returns the file offset of a byte of a rank's data, given the cells of its view in each tile.
static int get_offset(const Tiling* tiling, const int* cells, int count, int first, int byte) {
  const int cell = first + byte / tiling->cell, within = byte % tiling->cell;
  return tiling->displacement + (cell / count * tiling->cells + cells[cell % count]) * tiling->cell +
         (tiling->external ? tiling->cell - 1 - within : within);
}

static unsigned char get_data_byte(int trial, int owner_rank, int byte) {
  return (unsigned char)(trial + owner_rank * 59 + byte * 7 + byte / 251);
}

static void run_trial(MPI_File file, Model* model, int trial) {
  static Tiling tiling;
  static unsigned char memory[3 * max_file_size], expected[3 * max_file_size];
  uint64_t seed = (uint64_t)trial;
  generate_tiling(&tiling, &seed);
  const int writing = random_below(&seed, 2), kind = random_below(&seed, pointer_kinds + 3);
  const int pointer = kind < pointer_kinds ? kind : at_all;
  const int form = random_below(&seed, 3), large = random_below(&seed, 2);
  const int common_view =
      pointer == shared || pointer == ordered || (!writing && random_below(&seed, 5) == 0);
  const int uses_shared_pointer = pointer == shared || pointer == ordered;

  // Initial contents, of random size.
  const int access_span = 1 << (6 + random_below(&seed, 11));
  memset(model->bytes, 0, sizeof model->bytes);
  model->size = random_below(&seed, 2 * access_span);
  for (int i = 0; i < model->size; ++i) model->bytes[i] = (unsigned char)(i * 13 + i / 256 + 1);
  write_contents(model->bytes, (size_t)model->size);
  OK(MPI_File_set_atomicity(file, random_below(&seed, 8) == 0));
  MPI_Info info = generate_hints(&seed);
  set_view(file, &tiling, common_view ? 0 : rank, info);
  OK(MPI_Info_free(&info));

  // The memory type has a stride of `stride_factor` cells.
  const int stride_factor = 1 + random_below(&seed, 3), cell = tiling.cell;
  Part local = {0, 0};
  int transferred = 0, start = 0, next = 0;
  for (int owner_rank = 0; owner_rank < ranks; ++owner_rank) {
    int cells[max_cells];
    const int count = get_cells(&tiling, common_view ? 0 : owner_rank, cells);
    const int max_count = (int)((long)access_span * count / tiling.cells / cell);
    Part part = {random_below(&seed, max_count / 4 + 1),
                 random_below(&seed, max_count / (uses_shared_pointer ? ranks : 1) + 1)};
    if (random_below(&seed, 8) == 0) part.count = 0;
    if (uses_shared_pointer && owner_rank == 0) start = next = part.first;
    if (uses_shared_pointer) part.first = next;
    next = part.first + part.count;
    const int size = part.count * cell;
    if (owner_rank == rank) {
      local = part;
      memset(memory, untouched, (size_t)size * stride_factor + 1);
      memset(expected, untouched, (size_t)size * stride_factor + 1);
    }
    for (int byte = 0; byte < size && (writing || owner_rank == rank); ++byte) {
      const int offset = get_offset(&tiling, cells, count, part.first, byte);
      const int index = byte / cell * cell * stride_factor + byte % cell;
      if (writing) {
        model->bytes[offset] = get_data_byte(trial, owner_rank, byte);
        if (offset >= model->size) model->size = offset + 1;
        if (owner_rank == rank) memory[index] = expected[index] = get_data_byte(trial, owner_rank, byte);
      } else if (offset < model->size) {  // a converted cell is read whole or not at all: byte 0 is last
        expected[index] = model->bytes[offset];
      } else {
        break;
      }
      if (owner_rank == rank) ++transferred;
    }
  }

  MPI_Datatype element, type;
  OK(MPI_Type_create_resized(get_cell_type(&tiling), 0, (MPI_Aint)cell * stride_factor, &element));
  const int is_single_element = random_below(&seed, 2);
  OK(MPI_Type_contiguous(is_single_element ? local.count : 1, element, &type));
  OK(MPI_Type_commit(&type));
  if (pointer == individual || pointer == individual_all) OK(MPI_File_seek(file, local.first, MPI_SEEK_SET));
  if (uses_shared_pointer) OK(MPI_File_seek_shared(file, start, MPI_SEEK_SET));
  MPI_Status status;
  void* buffer = create_mirror(memory, (size_t)local.count * cell * stride_factor + 1);
  for (int active_rank = 0; active_rank < (pointer == shared ? ranks : 1); ++active_rank) {
    if (pointer != shared || active_rank == rank) {
      (writing ? write_in_form : read_in_form)(file, pointer, form, large, local.first, buffer,
                                               is_single_element ? 1 : local.count, type, &status);
    }
    if (pointer == shared) OK(MPI_Barrier(WORLD));
  }
  copy_from_mirror(memory);
  free_mirror(memory);
  OK(MPI_Type_free(&element));
  OK(MPI_Type_free(&type));

  if (get_count(&status, MPI_BYTE) != transferred)
    fail_msg("trial %d moved %d bytes", trial, (int)get_count(&status, MPI_BYTE));
  if (memcmp(memory, expected, (size_t)local.count * cell * stride_factor + 1) != 0)
    fail_msg("trial %d left wrong memory", trial);
  MPI_Offset position = -1;
  OK(MPI_File_get_position(file, &position));
  assert_int_equal(position,
                   pointer == individual || pointer == individual_all ? local.first + local.count : 0);
  OK(MPI_File_get_position_shared(file, &position));
  assert_int_equal(position, uses_shared_pointer ? next : 0);
  assert_contents(model->bytes, (size_t)model->size);
}

TEST(accesses_match_the_model) {
  static Model model;
  const char* requested = getenv("TRIALS");
  const int trials = requested != NULL ? atoi(requested) : ranks > 3 ? 300 / ranks : 250;
  MPI_File file = open_file(NAME, SCRATCH);
  for (int trial = 0; trial < trials; ++trial) run_trial(file, &model, ranks * 100000 + trial);
  OK(MPI_File_close(&file));
}

RUN_TESTS(cmocka_unit_test(accesses_match_the_model))
