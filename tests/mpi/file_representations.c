// external32 and user-defined data representations, checked against the expected file contents.
// ranks: 1 3
#include "file_support.h"

#define IGNORE MPI_STATUS_IGNORE

typedef struct {
  char character;
  long number;
  double real;
} Record;

static MPI_Datatype create_record_type(void) {
  const MPI_Aint offsets[] = {offsetof(Record, character), offsetof(Record, number), offsetof(Record, real)};
  MPI_Datatype type;
  OK(MPI_Type_create_struct(3, (int[]){1, 1, 1}, offsets, (MPI_Datatype[]){MPI_CHAR, MPI_LONG, MPI_DOUBLE},
                            &type));
  OK(MPI_Type_commit(&type));
  return type;
}

static MPI_Aint get_file_extent(MPI_File file, MPI_Datatype type) {
  MPI_Aint extent = -1;
  MPI_Count large = -1;
  OK(MPI_File_get_type_extent(file, type, &extent));
  OK(MPI_File_get_type_extent_c(file, type, &large));
  assert_int_equal(extent, large);
  return extent;
}

TEST(external32_has_the_standard_bytes) {
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Datatype type = create_record_type();
  MPI_Status status;
  MPI_Count elements = 0;
  const Record record = {'w', -2, 1.5};
  Record actual[2] = {{0, 0, 0}, {0, 0, 7}};
  OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
  OK(MPI_File_write_all(file, &record, 1, type, &status));
  assert_int_equal(get_count(&status, type), 1);
  assert_contents("w\xff\xff\xff\xfe\x3f\xf8\0\0\0\0\0\0", 13);

  write_contents("w\xff\xff\xff\xfe\x3f\xf8\0\0\0\0\0\0x\0\0\1\2\x3f\xf8", 20);  // it ends inside a double
  OK(MPI_File_read_at_all(file, 0, actual, 2, type, &status));
  OK(MPI_Get_elements_c(&status, type, &elements));
  assert_int_equal(elements, 5);
  assert_true(actual[0].character == 'w' && actual[0].number == -2 && actual[0].real == 1.5);
  assert_true(actual[1].character == 'x' && actual[1].number == 258 && actual[1].real == 7);

  const long too_large = rank == 0 ? 1L << 40 : 0;
  FAILS(MPI_ERR_CONVERSION, MPI_File_write_all(file, &too_large, 1, MPI_LONG, IGNORE));
  OK(MPI_Type_free(&type));
  OK(MPI_File_close(&file));
}

TEST(only_element_displacements_are_scaled) {
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Datatype in_elements, in_bytes;
  OK(MPI_Type_vector(2, 1, 2, MPI_LONG, &in_elements));
  OK(MPI_Type_create_hvector(2, 1, 16, MPI_LONG, &in_bytes));
  assert_int_equal(get_file_extent(file, in_elements), 24);
  OK(MPI_Type_commit(&in_elements));
  OK(MPI_File_set_view(file, 1, MPI_LONG, in_elements, "external32", MPI_INFO_NULL));
  assert_int_equal(get_file_extent(file, in_elements), 12);
  assert_int_equal(get_file_extent(file, in_bytes), 20);
  assert_int_equal(get_file_extent(file, MPI_DOUBLE_INT), 12);
  write_contents("..................", 18);
  OK(MPI_File_write_all(file, (long[]){1, 2, 3}, 3, MPI_LONG, IGNORE));
  assert_contents(".\0\0\0\1....\0\0\0\2\0\0\0\3.", 18);
  OK(MPI_Type_free(&in_elements));
  OK(MPI_Type_free(&in_bytes));
  OK(MPI_File_close(&file));
}

// Stores an int as seven decimal digits.
enum { digits = 7 };
static int marker;

static int get_digits_extent(MPI_Datatype type, MPI_Aint* extent, void* state) {
  assert_ptr_equal(state, &marker);
  *extent = digits;
  return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int write_digits_c(void* memory, MPI_Datatype type, MPI_Count count, void* file, MPI_Offset position,
                          void* state) {
  int size = 0;
  OK(MPI_Type_size(type, &size));  // a function may call MPI, and the handle is valid
  assert_true(state == &marker && size % sizeof(int) == 0);
  for (MPI_Count i = 0; i < count; ++i) {
    int value = ((int*)memory)[position + i];
    if (value < 0) return MPI_ERR_OTHER;
    for (int digit = digits; digit-- > 0; value /= 10)
      ((char*)file)[i * digits + digit] = (char)('0' + value % 10);
  }
  return MPI_SUCCESS;
}

static int read_digits_c(void* memory, MPI_Datatype type, MPI_Count count, void* file, MPI_Offset position,
                         void* state) {
  assert_true(state == &marker && type == MPI_INT);
  for (MPI_Count i = 0; i < count; ++i) {
    int value = 0;
    for (int digit = 0; digit < digits; ++digit) value = value * 10 + ((char*)file)[i * digits + digit] - '0';
    ((int*)memory)[position + i] = value;
  }
  return MPI_SUCCESS;
}

static int write_digits(void* memory, MPI_Datatype type, int count, void* file, MPI_Offset position,
                        void* state) {
  return write_digits_c(memory, type, count, file, position, state);
}
static int read_digits(void* memory, MPI_Datatype type, int count, void* file, MPI_Offset position,
                       void* state) {
  return read_digits_c(memory, type, count, file, position, state);
}

static void check_digits_datarep(const char* datarep) {
  enum { count = 40000 };
  static int values[count], actual[count + 1];
  char* expected = malloc((size_t)count * ranks * digits + 16);
  MPI_File file = open_file(NAME, SCRATCH);
  MPI_Datatype all;
  MPI_Request request;
  MPI_Status status;
  for (int i = 0; i < count; ++i) values[i] = i * ranks + rank;
  for (int i = 0; i < count * ranks; ++i) sprintf(expected + i * digits, "%07d", i);
  set_hint(file, "cb_buffer_size", "50000");
  set_hint(file, "romio_cb_read", "enable");
  set_cyclic_view(file, MPI_INT, 1, 0, datarep);
  assert_int_equal(get_file_extent(file, MPI_INT), digits);
  OK(MPI_Type_contiguous(count, MPI_INT, &all));
  OK(MPI_Type_commit(&all));
  OK(MPI_File_iwrite_all(file, values, 1, all, &request));
  OK(MPI_Type_free(&all));
  OK(MPI_Wait(&request, &status));
  assert_int_equal(get_count(&status, MPI_INT), count);
  assert_contents(expected, (size_t)count * ranks * digits);
  for (int collective = 0; collective < 2; ++collective) {
    memset(actual, 0, sizeof actual);
    OK((collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, actual, count + 1, MPI_INT, &status));
    assert_int_equal(get_count(&status, MPI_INT), count);
    assert_memory_equal(actual, values, sizeof values);
  }

  if (rank == 0) values[count - 1] = -1;
  FAILS(MPI_ERR_CONVERSION, MPI_File_write_at_all(file, 0, values, count, MPI_INT, IGNORE));
  FAILS(MPI_ERR_CONVERSION, MPI_File_write_at(file, 0, values, 1, MPI_FLOAT, IGNORE));
  assert_contents(expected, (size_t)count * ranks * digits);
  free(expected);
  OK(MPI_File_close(&file));
}

TEST(user_conversion_functions_are_applied) {
  OK(MPI_Register_datarep("digits", read_digits, write_digits, get_digits_extent, &marker));
  OK(MPI_Register_datarep_c("large digits", read_digits_c, write_digits_c, get_digits_extent, &marker));
  check_digits_datarep("digits");
  check_digits_datarep("large digits");
  FAILS(MPI_ERR_DUP_DATAREP,
        MPI_Register_datarep("digits", read_digits, write_digits, get_digits_extent, NULL));
  FAILS(MPI_ERR_DUP_DATAREP,
        MPI_Register_datarep("native", read_digits, write_digits, get_digits_extent, NULL));
  FAILS(MPI_ERR_ARG, MPI_Register_datarep("other", read_digits, write_digits, NULL, NULL));
}

static int get_four_byte_extent(MPI_Datatype type __attribute__((unused)), MPI_Aint* extent,
                                void* state __attribute__((unused))) {
  *extent = 4;
  return MPI_SUCCESS;
}

TEST(null_conversion_functions_copy_data) {
  const int value = 0x01020304;
  int actual = 0;
  OK(MPI_Register_datarep("plain", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, get_four_byte_extent,
                          NULL));
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "plain", MPI_INFO_NULL));
  OK(MPI_File_write_all(file, &value, 1, MPI_INT, IGNORE));
  OK(MPI_File_read_at(file, 0, &actual, 1, MPI_INT, IGNORE));
  assert_int_equal(actual, value);
  FAILS(MPI_ERR_CONVERSION, MPI_File_write(file, (double[]){1}, 1, MPI_DOUBLE, IGNORE));
  assert_contents(&value, sizeof value);
  OK(MPI_File_close(&file));
}

static MPI_Offset converted_count;

static int count_elements(void* memory __attribute__((unused)), MPI_Datatype type __attribute__((unused)),
                          int count, void* file, MPI_Offset position, void* state __attribute__((unused))) {
  assert_int_equal(position, converted_count);
  memset(file, 0, 4 * (size_t)count);
  converted_count += count;
  return MPI_SUCCESS;
}

TEST(wide_struct_is_converted_in_batches) {
  enum { member_count = 200000 };
  static MPI_Datatype types[member_count];
  static MPI_Aint offsets[member_count];
  static int lengths[member_count];
  static uint32_t values[2 * member_count], actual[2 * member_count], expected[2 * member_count];
  MPI_Datatype wide, pair;
  for (int i = 0; i < member_count; ++i) {
    types[i] = i % 3 == 0 ? MPI_FLOAT : MPI_INT;
    offsets[i] = 4L * i;
    lengths[i] = 1;
  }
  for (uint32_t i = 0; i < 2 * member_count; ++i) expected[i] = __builtin_bswap32(values[i] = i);
  OK(MPI_Type_create_struct(member_count, lengths, offsets, types, &wide));
  OK(MPI_Type_contiguous(2, wide, &pair));
  OK(MPI_Type_commit(&pair));
  MPI_File file = open_file(NAME, SCRATCH);
  OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
  OK(MPI_File_write_all(file, values, 1, pair, IGNORE));
  assert_contents(expected, sizeof expected);
  OK(MPI_File_read_at(file, 0, actual, 1, pair, IGNORE));
  assert_memory_equal(actual, values, sizeof values);

  OK(MPI_Register_datarep("counted", MPI_CONVERSION_FN_NULL, count_elements, get_four_byte_extent, NULL));
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "counted", MPI_INFO_NULL));
  OK(MPI_File_write(file, values, 1, pair, IGNORE));
  assert_int_equal(converted_count, 2 * member_count);
  OK(MPI_Type_free(&wide));
  OK(MPI_Type_free(&pair));
  OK(MPI_File_close(&file));
}

TEST(filetype_at_the_nesting_limit_is_scaled) {
  enum { max_depth = 1000 };
  MPI_Datatype type, outer;
  OK(MPI_Type_vector(2, 1, 2, MPI_LONG, &type));
  for (int depth = 1; depth < max_depth; ++depth) {
    OK(MPI_Type_contiguous(1, type, &outer));
    OK(MPI_Type_free(&type));
    type = outer;
  }
  FAILS(MPI_ERR_TYPE, MPI_Type_contiguous(1, type, &outer));
  OK(MPI_Type_commit(&type));
  MPI_File file = open_file(NAME, SCRATCH);
  write_contents("............", 12);
  OK(MPI_File_set_view(file, 0, MPI_LONG, type, "external32", MPI_INFO_NULL));
  assert_int_equal(get_file_extent(file, type), 12);
  OK(MPI_File_write_all(file, (long[]){1, 0, 2}, 1, type, IGNORE));
  assert_contents("\0\0\0\1....\0\0\0\2", 12);
  OK(MPI_Type_free(&type));
  OK(MPI_File_close(&file));
}

RUN_TESTS(cmocka_unit_test(wide_struct_is_converted_in_batches),
          cmocka_unit_test(filetype_at_the_nesting_limit_is_scaled),
          cmocka_unit_test(external32_has_the_standard_bytes),
          cmocka_unit_test(only_element_displacements_are_scaled),
          cmocka_unit_test(user_conversion_functions_are_applied),
          cmocka_unit_test(null_conversion_functions_copy_data))
