// Lustre's striping hints. The test interposes on system calls to model a Lustre client, which keeps a
// file's layout in the attribute "lustre.lov". Only rank 0 should set or read it.
//
// ranks: 3
// mixed: 4
// abis: mpich
#undef _FORTIFY_SOURCE  // it defines open inline
#include <errno.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "file_support.h"

enum { kib = 1 << 10, mib = 1 << 20, target_count = 8, default_target = 5 };
enum { plain_magic = 0x0bd10bd0, pooled_magic = 0x0bd30bd0, composite_magic = 0x0bd60bd0 };

static struct {
  bool is_disabled;
  unsigned char layout[1024];
  size_t layout_size;  // 0 if the file has no layout
  int write_count;
  long write_alignment;
} mock;

static void store_field(size_t offset, size_t size, uint64_t value) {
  memcpy(mock.layout + offset, &value, size);
  if (mock.layout_size < offset + size) mock.layout_size = offset + size;
}

static uint64_t load_field(const void* record, size_t offset, size_t size) {
  uint64_t value = 0;
  memcpy(&value, (const char*)record + offset, size);
  return value;
}

// Stores a lov_user_md at `offset`, which has no objects if `first_target` is negative.
static void store_plain_layout(size_t offset, uint32_t magic, uint64_t size, int count, int first_target) {
  store_field(offset, 4, magic);
  store_field(offset + 4, 4, 1);
  store_field(offset + 24, 4, size);
  store_field(offset + 28, 2, (uint64_t)count);
  store_field(offset + 30, 2, 3);  // the generation, which is not the first target
  offset += magic == pooled_magic ? 48 : 32;
  for (int stripe = 0; first_target >= 0 && stripe < count; ++stripe, offset += 24) {
    store_field(offset, 8, 1000);
    store_field(offset + 20, 4, (uint64_t)(first_target + stripe) % target_count);
  }
}

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const int permissions = va_arg(arguments, int);
  va_end(arguments);
  const bool delays_layout = (flags & (O_NOCTTY | O_ASYNC)) == (O_NOCTTY | O_ASYNC);
  if (strcmp(path, NAME) == 0 && mock.layout_size == 0 && !delays_layout)
    store_plain_layout(0, plain_magic, mib, 1, default_target);
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags, permissions);
}

int fstatfs(int descriptor, struct statfs* file_system) {
  const int result = (int)syscall(SYS_fstatfs, descriptor, file_system);
  if (!mock.is_disabled) file_system->f_type = 0x0bd00bd0;
  return result;
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (request != _IOW('f', 154, long)) return (int)syscall(SYS_ioctl, descriptor, request, argument);
  assert_false(mock.is_disabled);
  assert_int_equal(rank, 0);
  assert_int_equal(load_field(argument, 0, 4), plain_magic);
  assert_int_equal(load_field(argument, 4, 4), 1);
  const uint64_t size = load_field(argument, 24, 4);
  const int count = (int)load_field(argument, 28, 2), first_target = (int)load_field(argument, 30, 2);
  const bool is_valid = size % (64L * kib) == 0 && (first_target < target_count || first_target == 0xffff);
  if (mock.layout_size > 0 || !is_valid) {
    errno = is_valid ? EEXIST : EINVAL;
    return -1;
  }
  const int available_count = count < target_count ? count : target_count;
  store_plain_layout(0, plain_magic, size > 0 ? size : mib, count > 0 ? available_count : 1,
                     first_target == 0xffff ? default_target : first_target);
  return 0;
}

ssize_t fgetxattr(int descriptor __attribute__((unused)), const char* name, void* value, size_t size) {
  assert_false(mock.is_disabled);
  assert_int_equal(rank, 0);
  assert_string_equal(name, "lustre.lov");
  assert_true(size >= mock.layout_size);
  memcpy(value, mock.layout, mock.layout_size);
  errno = ENODATA;
  return mock.layout_size > 0 ? (ssize_t)mock.layout_size : -1;
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) {
  ++mock.write_count;
  if (mock.write_alignment > 0) assert_int_equal(offset % mock.write_alignment, 0);
  return syscall(SYS_pwrite64, descriptor, data, size, offset);
}

static void clear_layout(void) {
  memset(mock.layout, 0, sizeof mock.layout);
  mock.layout_size = 0;
}

// `hints` alternates keys and values, and ends with NULL. Only those of rank 0 count.
static MPI_File open_with_hints(const char* const* hints) {
  MPI_Info info;
  MPI_File file;
  OK(MPI_Info_create(&info));
  for (; rank == 0 && *hints != NULL; hints += 2) OK(MPI_Info_set(info, hints[0], hints[1]));
  OK(MPI_File_open(WORLD, NAME, SCRATCH, info, &file));
  OK(MPI_Info_free(&info));
  return file;
}
#define OPEN_WITH(...) open_with_hints((const char* const[]){__VA_ARGS__, NULL})

enum { absent = -99 };

static long get_hint(MPI_File file, const char* key) {
  char value[32];
  int length = sizeof value, is_present = 0;
  MPI_Info info;
  OK(MPI_File_get_info(file, &info));
  OK(MPI_Info_get_string(info, key, &length, value, &is_present));
  OK(MPI_Info_free(&info));
  return is_present ? atol(value) : absent;
}

// Also closes the file, and deletes its layout.
static void assert_striping(MPI_File file, long size, long count, long first_target) {
  assert_int_equal(get_hint(file, "striping_unit"), size);
  assert_int_equal(get_hint(file, "striping_factor"), count);
  assert_int_equal(get_hint(file, "start_iodevice"), first_target);
  assert_int_equal(get_hint(file, "romio_lustre_start_iodevice"), first_target);
  OK(MPI_File_close(&file));
  clear_layout();
}

TEST(a_new_file_gets_the_requested_layout) {
  assert_striping(OPEN_WITH("striping_unit", "2097152", "striping_factor", "4", "start_iodevice", "2"),
                  2L * mib, 4, 2);
  assert_striping(OPEN_WITH("romio_lustre_start_iodevice", "0"), mib, 1, 0);
  assert_striping(OPEN_WITH("striping_unit", "100000"), 128L * kib, 1, default_target);
  assert_striping(OPEN_WITH("striping_unit", "99999999999"), 4096L * mib - 64L * kib, 1, default_target);
  assert_striping(OPEN_WITH("striping_factor", "-1"), mib, target_count, default_target);
  assert_striping(OPEN_WITH("striping_factor", "65538"), mib, target_count, default_target);
}

TEST(without_valid_hints_a_file_gets_the_default_layout) {
  assert_striping(open_file(NAME, SCRATCH), mib, 1, default_target);
  assert_striping(OPEN_WITH("striping_unit", "-1", "striping_factor", "many", "start_iodevice", "70000"), mib,
                  1, default_target);
  assert_striping(OPEN_WITH("striping_factor", "2", "start_iodevice", "100"), mib, 1, default_target);
}

TEST(an_existing_layout_is_kept_and_reported) {
  store_plain_layout(0, pooled_magic, 4L * mib, 3, 7);
  MPI_File file = OPEN_WITH("striping_unit", "65536", "striping_factor", "2");
  set_hint(file, "striping_factor", "6");
  assert_striping(file, 4L * mib, 3, 7);
}

TEST(other_file_systems_get_no_lustre_calls) {
  mock.is_disabled = true;
  assert_striping(OPEN_WITH("start_iodevice", "1"), absent, absent, absent);
  mock.is_disabled = false;
}

// Two components and an extension component, of which only the first has objects.
static void store_composite_layout(void) {
  store_field(0, 4, composite_magic);
  store_field(14, 2, 3);
  for (size_t index = 0; index < 3; ++index) {
    const size_t entry = 32 + 48 * index, offset = 176 + 56 * index;
    store_field(entry + 4, 4, index == 2 ? 0x40 : 0);
    store_field(entry + 8, 8, index << 30);
    store_field(entry + 24, 4, offset);
    store_field(entry + 28, 4, index == 0 ? 56 : 32);
    store_plain_layout(offset, plain_magic, (index + 1) * mib, index == 0 ? 1 : -1, index == 0 ? 4 : -1);
  }
}

TEST(a_composite_layout_reports_its_last_component) {
  store_composite_layout();
  assert_striping(open_file(NAME, SCRATCH), 2L * mib, -1, absent);
}

TEST(any_attribute_gives_a_usable_block_size) {
  uint64_t seed = 1;
  for (int trial = 0; trial < 100; ++trial) {
    trial % 2 ? store_composite_layout() : store_plain_layout(0, pooled_magic, mib, 2, 1);
    for (int i = random_below(&seed, 30); i > 0; --i)
      mock.layout[random_below(&seed, (int)mock.layout_size)] = (unsigned char)random_next(&seed);
    if (trial % 3 == 0) mock.layout_size = 1 + (size_t)random_below(&seed, (int)mock.layout_size);
    MPI_File file = open_file(NAME, SCRATCH);
    assert_in_range(get_hint(file, "cb_buffer_size"), 64 * kib, 1024 * mib);
    OK(MPI_File_close(&file));
    clear_layout();
  }
}

TEST(aggregators_write_whole_stripes) {
  enum { stripe_size = 192 * kib, count = 250000, width = 10 };
  static int data[count];
  int* expected = malloc(sizeof data * ranks);
  for (int i = 0; i < count * ranks; ++i) expected[i] = i;
  for (int i = 0; i < count; ++i) data[i] = (i / width * ranks + rank) * width + i % width;
  MPI_File file = OPEN_WITH("striping_unit", "196608");
  assert_int_equal(get_hint(file, "cb_buffer_size") % stripe_size, 0);
  set_hint(file, "cb_buffer_size", "200000");
  assert_int_equal(get_hint(file, "cb_buffer_size"), 2 * stripe_size);
  set_cyclic_view(file, MPI_INT, width, 0, "native");
  mock.write_alignment = stripe_size;
  mock.write_count = 0;
  OK(MPI_File_write_all(file, data, count, MPI_INT, MPI_STATUS_IGNORE));
  mock.write_alignment = 0;
  OK(MPI_Allreduce(MPI_IN_PLACE, &mock.write_count, 1, MPI_INT, MPI_SUM, WORLD));
  assert_int_equal(mock.write_count, (sizeof data * ranks - 1) / (2L * stripe_size) + 1);
  assert_contents(expected, sizeof data * ranks);
  assert_striping(file, stripe_size, 1, default_target);
  free(expected);

  file = OPEN_WITH("striping_unit", "1073741824", "cb_buffer_size", "3145728");
  assert_int_equal(get_hint(file, "cb_buffer_size"), mib);
  assert_striping(file, 1024L * mib, 1, default_target);
}

RUN_TESTS(cmocka_unit_test(a_new_file_gets_the_requested_layout),
          cmocka_unit_test(without_valid_hints_a_file_gets_the_default_layout),
          cmocka_unit_test(an_existing_layout_is_kept_and_reported),
          cmocka_unit_test(other_file_systems_get_no_lustre_calls),
          cmocka_unit_test(a_composite_layout_reports_its_last_component),
          cmocka_unit_test(any_attribute_gives_a_usable_block_size),
          cmocka_unit_test(aggregators_write_whole_stripes))
