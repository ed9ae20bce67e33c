// Every traversal of a type at the nesting limit fits half of a 1 MiB thread stack.
// ranks: 1
// with: 1 WEFT_CHECK=1
#include <pthread.h>

#include "harness.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define STACK_SIZE (8 << 20)  // instrumented frames are several times larger
#else
#define STACK_SIZE (512 << 10)
#endif

enum { max_depth = 1000, element_count = max_depth + 1 };

// The elements are 8 bytes apart, in ascending or descending order. No two levels merge into one plan node.
static MPI_Datatype create_nested_type(int level_count, int ascending) {
  MPI_Datatype type = MPI_INT;
  for (int depth = 0; depth < level_count; ++depth) {
    MPI_Datatype inner = type, members[2];
    MPI_Aint displacements[2] = {0, 0};
    members[ascending] = inner;
    members[!ascending] = depth % 2 != 0 ? MPI_INT : MPI_FLOAT;
    displacements[ascending] = 8;
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, displacements, members, &type));
    if (depth > 0) OK(MPI_Type_free(&inner));
  }
  return type;
}

static void use_type(MPI_Datatype type) {
  static int memory[2 * element_count], packed[element_count], received[2 * element_count];
  for (int i = 0; i < 2 * element_count; ++i) memory[i] = i, received[i] = -1;
  int position = 0, count = 0;
  OK(MPI_Type_commit(&type));
  OK(MPI_Pack(memory, 1, type, packed, sizeof packed, &position, WORLD));
  for (int i = 0; i < element_count; ++i) assert_int_equal(packed[i], 2 * (max_depth - i));

  MPI_Status status;  // a partial message ends in the innermost level
  OK(MPI_Sendrecv(packed, 4, MPI_PACKED, 0, 0, received, 1, type, 0, 0, WORLD, &status));
  OK(MPI_Get_elements(&status, type, &count));
  assert_int_equal(count, 1);
  OK(MPI_Sendrecv(memory, 1, type, 0, 0, received, 1, type, 0, 0, WORLD, &status));
  for (int i = 0; i < 2 * element_count; ++i) assert_int_equal(received[i], i % 2 == 0 ? i : -1);
  FAILS(MPI_ERR_OP, MPI_Reduce_local(memory, received, 1, type, MPI_SUM));

  MPI_Aint external_position = 0;
  OK(MPI_Pack_external("external32", memory, 1, type, packed, sizeof packed, &external_position));
  assert_int_equal(__builtin_bswap32(packed[0]), 2 * max_depth);

  MPI_Count run_count = 0, size = 0;
  MPIX_Iov first_run;
  OK(MPIX_Type_iov_len(type, -1, &run_count, &size));
  assert_int_equal(run_count, element_count);
  OK(MPIX_Type_iov(type, 0, &first_run, 1, &run_count));
  assert_int_equal((MPI_Aint)first_run.iov_base, 8 * max_depth);
  OK(MPI_Type_free(&type));
}

static void use_as_filetype(MPI_Datatype type) {
  MPI_File file;
  MPI_Offset size = 0;
  OK(MPI_Type_commit(&type));
  OK(MPI_File_open(WORLD, "deep-view", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                   MPI_INFO_NULL, &file));
  OK(MPI_File_set_view(file, 0, MPI_BYTE, type, "external32", MPI_INFO_NULL));
  OK(MPI_File_write_at(file, 4 * (max_depth - 1), &(int){1}, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_get_size(file, &size));
  assert_int_equal(size, 8 * (max_depth - 1) + 4);
  OK(MPI_File_close(&file));
  OK(MPI_Type_free(&type));
}

static void* use_deepest_type(void* argument) {
  static char bytes[16 * max_depth];
  MPI_Datatype type = create_nested_type(max_depth, 0), copy;
  MPI_Count size = 0;
  FAILS(MPI_ERR_TYPE, MPI_Type_dup(type, &copy));
  OK(MPIX_Type_serialize(type, bytes, sizeof bytes, &size));
  OK(MPIX_Type_deserialize(bytes, size, &copy));
  use_type(type);
  use_type(copy);
  use_as_filetype(create_nested_type(max_depth - 1, 1));  // external32 adds a level
  return argument;
}

TEST(the_deepest_type_fits_a_small_stack) {
  pthread_t thread;
  pthread_attr_t attributes;
  assert_int_equal(pthread_attr_init(&attributes), 0);
  assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_SIZE), 0);
  assert_int_equal(pthread_create(&thread, &attributes, use_deepest_type, NULL), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
  assert_int_equal(pthread_attr_destroy(&attributes), 0);
}

RUN_TESTS(cmocka_unit_test(the_deepest_type_fits_a_small_stack))
