// File manipulation and queries, file pointers, atomic mode, and large views.
// ranks: 1 3
// fabric: 2
// mixed: 3
#include <dirent.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "file_support.h"

static MPI_Offset get_size(MPI_File file) {
  MPI_Offset size = -1;
  OK(MPI_File_get_size(file, &size));
  return size;
}

static MPI_Offset get_position(int (*get)(MPI_File, MPI_Offset*), MPI_File file) {
  MPI_Offset position = -1;
  OK(get(file, &position));
  return position;
}

static int count_entries(const char* path) {
  DIR* directory = opendir(path);
  int count = 0;
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

static void assert_hint(MPI_File file, const char* key, const char* expected) {
  MPI_Info info;
  char value[100];
  int length = sizeof value, found = 0;
  OK(MPI_File_get_info(file, &info));
  OK(MPI_Info_get_string(info, key, &length, value, &found));
  assert_string_equal(found ? value : "nothing", expected);
  OK(MPI_Info_free(&info));
}

TEST(queries_return_open_arguments) {
  MPI_File file = open_file("UFS:" NAME, SCRATCH | MPI_MODE_UNIQUE_OPEN | MPI_MODE_EXCL);
  int amode = 0, relation = 0;
  MPI_Group group, world;
  assert_int_equal(access(NAME, F_OK), 0);
  OK(MPI_File_get_amode(file, &amode));
  assert_int_equal(amode, SCRATCH | MPI_MODE_UNIQUE_OPEN | MPI_MODE_EXCL);
  OK(MPI_File_get_group(file, &group));
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Group_compare(group, world, &relation));
  assert_int_equal(relation, MPI_IDENT);
  OK(MPI_Group_free(&group));
  OK(MPI_Group_free(&world));

  assert_hint(file, "filename", "UFS:" NAME);
  set_hint(file, "cb_buffer_size", rank == 0 ? " 8192\r\n" : "4096");
  set_hint(file, "cb_buffer_size", "many");
  set_hint(file, "unheard_of", "1");
  set_hint(file, "collective_buffering", "false");
  assert_hint(file, "cb_buffer_size", "8192");
  assert_hint(file, "unheard_of", "nothing");
  assert_hint(file, "romio_cb_write", "disable");

  const int directory = open(".", O_RDONLY);
  assert_int_equal(chdir("/"), 0);
  OK(MPI_File_close(&file));
  assert_int_equal(fchdir(directory), 0);
  close(directory);
  assert_true(file == MPI_FILE_NULL);
  assert_int_equal(access(NAME, F_OK), -1);
}

TEST(unknown_prefix_is_part_of_filename) {
  MPI_Info info;
  MPI_File file;
  struct stat attributes;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "file_perm", "0600"));
  OK(MPI_File_open(WORLD, "12:30.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &file));
  assert_int_equal(stat("12:30.dat", &attributes), 0);
  assert_int_equal(attributes.st_mode & 0777, 0600);
  OK(MPI_File_close(&file));
  if (rank == 0) OK(MPI_File_delete("nfs:12:30.dat", info));
  OK(MPI_Barrier(WORLD));
  assert_int_equal(access("12:30.dat", F_OK), -1);
  OK(MPI_Info_free(&info));
}

TEST(resize_preserves_data) {
  write_contents("abcdef", 6);
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_File_preallocate(file, 3));
  assert_int_equal(get_size(file), 6);
  OK(MPI_File_set_size(file, 4));
  assert_contents("abcd", 4);
  OK(MPI_File_preallocate(file, 7));
  OK(MPI_File_sync(file));
  assert_contents("abcd\0\0\0", 7);
  OK(MPI_File_set_size(file, 5LL << 30));
  assert_int_equal(get_size(file), 5LL << 30);
  OK(MPI_File_close(&file));
}

TEST(view_is_returned_and_defines_positions) {
  const char zeroes[50] = {0};
  write_contents(zeroes, sizeof zeroes);
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Datatype vector, etype, filetype;
  MPI_Offset offset = -1;
  MPI_Aint lb = 0, extent = 0;
  char datarep[MPI_MAX_DATAREP_STRING];
  OK(MPI_File_get_view(file, &offset, &etype, &filetype, datarep));
  assert_true(offset == 0 && etype == MPI_BYTE && filetype == MPI_BYTE);
  assert_string_equal(datarep, "native");

  OK(MPI_Type_vector(2, 1, 3, MPI_INT, &vector));  // ints at 8, 20, 24, 36, 40, 52...
  OK(MPI_Type_commit(&vector));
  OK(MPI_File_set_view(file, 8, MPI_INT, vector, "internal", MPI_INFO_NULL));
  OK(MPI_Type_free(&vector));
  OK(MPI_File_get_view(file, &offset, &etype, &filetype, datarep));
  OK(MPI_Type_get_extent(filetype, &lb, &extent));
  assert_true(offset == 8 && etype == MPI_INT && extent == 16);
  assert_string_equal(datarep, "internal");
  OK(MPI_File_set_view(file, offset, etype, filetype, datarep, MPI_INFO_NULL));
  OK(MPI_Type_free(&filetype));

  OK(MPI_File_get_byte_offset(file, 3, &offset));
  assert_int_equal(offset, 36);
  OK(MPI_File_seek(file, -1, MPI_SEEK_END));
  assert_int_equal(get_position(MPI_File_get_position, file), 4);
  OK(MPI_File_seek(file, -3, MPI_SEEK_CUR));
  FAILS(MPI_ERR_ARG, MPI_File_seek(file, -2, MPI_SEEK_CUR));
  assert_int_equal(get_position(MPI_File_get_position, file), 1);
  OK(MPI_File_seek_shared(file, 2, MPI_SEEK_END));
  OK(MPI_File_seek_shared(file, -1, MPI_SEEK_CUR));
  assert_int_equal(get_position(MPI_File_get_position_shared, file), 6);
  OK(MPI_File_close(&file));
}

TEST(read_view_may_overlap) {
  write_contents("abcdef", 6);
  MPI_File file = open_file(NAME, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
  MPI_Datatype overlapping;
  MPI_Status status;
  char actual[16] = {0};
  OK(MPI_Type_create_indexed_block(3, 1, (int[]){0, 0, 2}, MPI_CHAR, &overlapping));
  OK(MPI_Type_commit(&overlapping));
  OK(MPI_File_set_view(file, 0, MPI_CHAR, overlapping, "native", MPI_INFO_NULL));
  set_hint(file, "romio_cb_read", "enable");
  OK(MPI_File_read_all(file, actual, 15, MPI_CHAR, &status));
  assert_string_equal(actual, "aacddf");
  assert_int_equal(get_count(&status, MPI_CHAR), 6);
  OK(MPI_Type_free(&overlapping));
  OK(MPI_File_close(&file));
}

TEST(appending_and_sequential_modes) {
  char expected[100] = "log:";
  const char character = (char)('a' + rank);
  write_contents(expected, 4);
  MPI_File file = open_file(NAME, MPI_MODE_RDWR | MPI_MODE_APPEND);
  assert_int_equal(get_position(MPI_File_get_position, file), 4);
  assert_int_equal(get_position(MPI_File_get_position_shared, file), 4);
  OK(MPI_File_close(&file));

  file = open_file(NAME, MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
  OK(MPI_File_write_ordered(file, &character, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
  OK(MPI_File_write_ordered(file, &character, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_ARG, MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
  FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write(file, &character, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
  for (int i = 0; i < 2 * ranks; ++i) expected[4 + i] = (char)('a' + i % ranks);
  assert_contents(expected, 4 + 2 * (size_t)ranks);
  OK(MPI_File_close(&file));
}

enum { records = 200 };

static void* write_records(void* file) {
  for (int i = 0; i < records; ++i)
    OK(MPI_File_write_shared(*(MPI_File*)file, (int[]){rank, i}, 2, MPI_INT, MPI_STATUS_IGNORE));
  return NULL;
}

TEST(shared_pointer_updates_are_atomic) {
  const int entries = count_entries(".");
  OK(MPI_Barrier(WORLD));
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_Barrier(WORLD));
  assert_int_equal(count_entries("."), entries + 1);
  OK(MPI_Barrier(WORLD));
  pthread_t thread;
  pthread_create(&thread, NULL, write_records, &file);
  write_records(&file);
  pthread_join(thread, NULL);
  OK(MPI_Barrier(WORLD));
  int* occurrences = calloc((size_t)ranks * records, sizeof *occurrences);
  for (int record[2], i = 0; i < 2 * ranks * records; ++i) {
    OK(MPI_File_read(file, record, 2, MPI_INT, MPI_STATUS_IGNORE));
    assert_true(++occurrences[record[0] * records + record[1]] <= 2);
  }
  free(occurrences);
  assert_int_equal(get_size(file), 16 * ranks * records);
  OK(MPI_File_close(&file));
}

TEST(shared_pointer_needs_no_progress_on_rank_0) {
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_Barrier(WORLD));
  if (rank != 0) OK(MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
  for (struct stat attributes; rank == 0 && stat(NAME, &attributes) == 0 && attributes.st_size < ranks - 1;)
    usleep(1000);
  OK(MPI_Barrier(WORLD));
  assert_int_equal(get_position(MPI_File_get_position_shared, file), ranks - 1);
  OK(MPI_File_close(&file));
}

TEST(shared_pointer_works_in_read_only_directory) {
  MPI_File file = open_file("/proc/version", MPI_MODE_RDONLY);
  char character = 0;
  OK(MPI_File_read_ordered(file, &character, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  assert_int_equal(character, "Linux version"[rank]);
  for (int i = 0; i < 10; ++i) OK(MPI_File_read_shared(file, &character, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  OK(MPI_Barrier(WORLD));
  assert_int_equal(get_position(MPI_File_get_position_shared, file), 11 * ranks);
  OK(MPI_File_close(&file));
}

TEST(atomic_accesses_do_not_interleave) {
  enum { count = 64, stride = 5000 };  // each run takes a system call of its own
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Datatype strided;
  int flag = 1, values[count];
  OK(MPI_File_get_atomicity(file, &flag));
  assert_false(flag);
  OK(MPI_File_set_atomicity(file, 1));
  OK(MPI_File_get_atomicity(file, &flag));
  assert_true(flag);
  OK(MPI_Type_vector(count, 1, stride, MPI_INT, &strided));
  OK(MPI_Type_commit(&strided));
  OK(MPI_File_set_view(file, 0, MPI_INT, strided, "native", MPI_INFO_NULL));
  for (int round = 0; round < 200; ++round) {
    for (int i = 0; i < count; ++i) values[i] = round * ranks + rank;
    OK((round % 8 == 0 ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, values, count, MPI_INT,
                                                                    MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, values, count, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 1; i < count; ++i) assert_int_equal(values[i], values[0]);
  }
  OK(MPI_Type_free(&strided));
  OK(MPI_File_close(&file));
}

// A read-modify-write of the holes would overwrite other ranks' bytes.
TEST(concurrent_interleaved_writes_are_preserved) {
  enum { count = 20000 };
  MPI_File file = open_file(NAME, SCRATCH);
  char *local = malloc(count), *all = malloc((size_t)count * ranks);
  set_cyclic_view(file, MPI_CHAR, 1, 0, "native");
  for (int round = 0; round < 10; ++round) {
    memset(local, round * ranks + rank, count);
    OK(MPI_File_write_at(file, 0, local, count, MPI_CHAR, MPI_STATUS_IGNORE));
    for (int i = 0; i < count * ranks; ++i) all[i] = (char)(round * ranks + i % ranks);
    assert_contents(all, (size_t)count * ranks);
  }
  free(local);
  free(all);
  OK(MPI_File_close(&file));
}

// Short runs are written through a cached mapping, which must move with the writes and survive truncation.
TEST(cached_mapping_survives_truncation) {
  enum { COUNT = 3000, FAR_OFFSET = 3 << 20 };
  static int values[COUNT], actual[COUNT];
  const MPI_Offset offsets[] = {FAR_OFFSET, 0, 0, 1000, FAR_OFFSET, 2 * FAR_OFFSET, 0};
  MPI_File file = open_file(NAME, SCRATCH);
  set_cyclic_view(file, MPI_INT, 2, 2, "native");
  for (int round = 0; round < 7; ++round) {
    struct stat status;
    if (round % 3 == 2) OK(MPI_File_set_size(file, 0));
    if (rank == 0) assert_int_equal(utimes(NAME, (struct timeval[2]){{0, 0}, {0, 0}}), 0);
    OK(MPI_Barrier(WORLD));
    for (int i = 0; i < COUNT; ++i) values[i] = (round * COUNT + i) * ranks + rank;
    OK(MPI_File_write_at(file, offsets[round], values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, offsets[round], actual, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    assert_memory_equal(actual, values, sizeof values);
    assert_int_equal(stat(NAME, &status), 0);
    assert_true(status.st_mtime > 0);
    OK(MPI_Barrier(WORLD));
  }
  OK(MPI_File_close(&file));
}

// The mean gap is small enough for a mapping, but most of the span is a single hole.
TEST(large_hole_stays_unallocated) {
  enum { COUNT = 20000, HOLE = 64 << 20 };
  static int values[COUNT];
  MPI_Datatype cluster, clusters;
  struct stat status;
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_Type_vector(COUNT / 2, 1, ranks + 1, MPI_INT, &cluster));
  OK(MPI_Type_create_hvector(2, 1, HOLE, cluster, &clusters));
  OK(MPI_Type_commit(&clusters));
  OK(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, clusters, "native", MPI_INFO_NULL));
  OK(MPI_File_write(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_Barrier(WORLD));
  assert_int_equal(stat(NAME, &status), 0);
  assert_in_range(status.st_blocks * 512, 0, HOLE / 4);
  OK(MPI_File_close(&file));
  OK(MPI_Type_free(&cluster));
  OK(MPI_Type_free(&clusters));
}

TEST(pending_collectives_retain_their_view) {
  enum { count = 3000, parts = 4 };
  static int values[parts][count], actual[parts][count];
  MPI_Request requests[parts];
  MPI_File file = open_file(NAME, SCRATCH);
  set_hint(file, "cb_buffer_size", "4096");
  set_cyclic_view(file, MPI_INT, 3, 1, "native");
  for (int i = 0; i < parts * count; ++i) values[i / count][i % count] = i * ranks + rank;
  for (int i = 0; i < parts; ++i) OK(MPI_File_iwrite_all(file, values[i], count, MPI_INT, &requests[i]));
  set_cyclic_view(file, MPI_INT, 3, 1, "native");
  for (int i = parts; i-- > 0;) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  OK(MPI_File_read_all(file, actual, parts * count, MPI_INT, MPI_STATUS_IGNORE));
  assert_memory_equal(actual, values, sizeof values);
  OK(MPI_File_close(&file));
}

TEST(memory_use_is_independent_of_view_size) {
  enum { count = 1000 };
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Datatype types[2];
  struct rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  OK(MPI_Type_vector_c(1LL << 40, 1, ranks + 1, MPI_INT, &types[0]));
  OK(MPI_Type_create_hvector(count / 50, 50, 1LL << 35, MPI_INT, &types[1]));
  set_hint(file, "romio_cb_write", "enable");
  set_hint(file, "romio_cb_read", "enable");
  set_hint(file, "cb_buffer_size", "4096");
  for (int kind = 0; kind < 2; ++kind) {
    int values[count], actual[count];
    const MPI_Offset offset = kind == 0 ? 1LL << 33 : 0;
    for (int i = 0; i < count; ++i) values[i] = i * ranks + rank + kind;
    OK(MPI_Type_commit(&types[kind]));
    OK(MPI_File_set_view(file, rank * (kind == 0 ? 4 : 200), MPI_INT, types[kind], "native", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, offset, values, count, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, offset, actual, count, MPI_INT, MPI_STATUS_IGNORE));
    assert_memory_equal(actual, values, sizeof values);
    OK(MPI_File_read_at(file, offset, memset(actual, 0, sizeof actual), count, MPI_INT, MPI_STATUS_IGNORE));
    assert_memory_equal(actual, values, sizeof values);
    OK(MPI_Type_free(&types[kind]));
  }
  getrusage(RUSAGE_SELF, &after);
  assert_true(after.ru_maxrss - before.ru_maxrss < 32 << 10);
  OK(MPI_File_close(&file));
}

TEST(large_reads_work_at_any_page_offset) {
  enum { size = 600000 };
  static _Alignas(4096) char contents[size], actual[size + 100];
  for (int i = 0; i < size; ++i) contents[i] = (char)(1 + i % 251);
  write_contents(contents, size);
  MPI_File file = open_file(NAME, SCRATCH);
  for (int page_offset = 0; page_offset <= 32; page_offset += 16) {
    MPI_Status status;
    memset(actual, 0, sizeof actual);
    OK(MPI_File_read_at(file, 0, actual + page_offset, size + 9, MPI_CHAR, &status));
    assert_int_equal(get_count(&status, MPI_CHAR), size);
    assert_memory_equal(actual + page_offset, contents, size);
    assert_int_equal(actual[page_offset + size], 0);
  }
  OK(MPI_File_close(&file));
}

TEST(counts_exceed_32_bits) {
#ifdef __SANITIZE_THREAD__
  return;  // its shadow of the buffer would take several times 4 GiB
#endif
  const MPI_Count size = (1LL << 32) + 5;
  MPI_File file = open_file("/dev/null", MPI_MODE_WRONLY);
  MPI_Status status;
  char* buffer = calloc(1, (size_t)size);
  OK(MPI_File_set_size(file, 0));
  OK(MPI_File_write_all_c(file, buffer, size, MPI_CHAR, &status));
  assert_int_equal(get_count(&status, MPI_CHAR), size);
  assert_int_equal(get_position(MPI_File_get_position, file), size);
  free(buffer);
  OK(MPI_File_close(&file));
}

RUN_TESTS(cmocka_unit_test(queries_return_open_arguments),
          cmocka_unit_test(unknown_prefix_is_part_of_filename), cmocka_unit_test(resize_preserves_data),
          cmocka_unit_test(view_is_returned_and_defines_positions), cmocka_unit_test(read_view_may_overlap),
          cmocka_unit_test(appending_and_sequential_modes),
          cmocka_unit_test(shared_pointer_updates_are_atomic),
          cmocka_unit_test(shared_pointer_needs_no_progress_on_rank_0),
          cmocka_unit_test(shared_pointer_works_in_read_only_directory),
          cmocka_unit_test(atomic_accesses_do_not_interleave),
          cmocka_unit_test(concurrent_interleaved_writes_are_preserved),
          cmocka_unit_test(cached_mapping_survives_truncation),
          cmocka_unit_test(large_hole_stays_unallocated),
          cmocka_unit_test(pending_collectives_retain_their_view),
          cmocka_unit_test(memory_use_is_independent_of_view_size),
          cmocka_unit_test(large_reads_work_at_any_page_offset), cmocka_unit_test(counts_exceed_32_bits))
