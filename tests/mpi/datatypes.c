// The datatype chapter, call by call. Random types are in type_exchange.cpp and in the core's own tests.
// ranks: 1 2
#include <limits.h>
#include <sys/mman.h>

#include "harness.h"

#define SELF MPI_COMM_SELF
#define GIB ((MPI_Count)1 << 30)

static void assert_layout(MPI_Datatype type, MPI_Count size, MPI_Count lb, MPI_Count extent,
                          MPI_Count true_lb, MPI_Count true_extent) {
  const MPI_Count expected[] = {size, lb, extent, true_lb, true_extent};
  MPI_Count large[5], x[5];
  MPI_Aint plain[4];
  int small = 0;
  OK(MPI_Type_size_c(type, &large[0]));
  OK(MPI_Type_get_extent_c(type, &large[1], &large[2]));
  OK(MPI_Type_get_true_extent_c(type, &large[3], &large[4]));
  OK(MPI_Type_size_x(type, &x[0]));
  OK(MPI_Type_get_extent_x(type, &x[1], &x[2]));
  OK(MPI_Type_get_true_extent_x(type, &x[3], &x[4]));
  OK(MPI_Type_size(type, &small));
  OK(MPI_Type_get_extent(type, &plain[0], &plain[1]));
  OK(MPI_Type_get_true_extent(type, &plain[2], &plain[3]));
  assert_memory_equal(large, expected, sizeof expected);
  assert_memory_equal(x, expected, sizeof expected);
  assert_memory_equal(plain, expected + 1, sizeof plain);
  assert_int_equal(small, size <= INT_MAX ? size : MPI_UNDEFINED);
}

static MPI_Datatype create_committed_struct(int count, const int* lengths, const MPI_Aint* displacements,
                                            const MPI_Datatype* types) {
  MPI_Datatype type;
  OK(MPI_Type_create_struct(count, lengths, displacements, types, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

// Two doubles and a char.
static MPI_Datatype create_padded_struct(void) {
  return create_committed_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 16},
                                 (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR});
}

TEST(bounds_follow_padding_markers_and_negative_strides) {
  MPI_Datatype padded = create_padded_struct(), backwards, shrunk, twice;
  assert_layout(padded, 17, 0, 24, 0, 17);
  assert_layout(MPI_DOUBLE_INT, 12, 0, 16, 0, 12);
  OK(MPI_Type_vector(3, 1, -2, padded, &backwards));
  assert_layout(backwards, 51, -96, 120, -96, 113);
  OK(MPI_Type_create_resized(MPI_INT, 3, -9, &shrunk));
  OK(MPI_Type_contiguous(2, shrunk, &twice));
  assert_layout(twice, 8, -6, 0, -9, 13);
  OK(MPI_Type_free(&padded));
  OK(MPI_Type_free(&backwards));
  OK(MPI_Type_free(&shrunk));
  OK(MPI_Type_free(&twice));
  assert_true(twice == MPI_DATATYPE_NULL);
}

TEST(absolute_addresses_work_with_mpi_bottom) {
  static int far = 7;
  double near = 2.5;
  MPI_Aint displacements[2];
  OK(MPI_Get_address(&far, &displacements[0]));
  OK(MPI_Get_address(&near, &displacements[1]));
  assert_true(MPI_Aint_add(displacements[0], MPI_Aint_diff(displacements[1], displacements[0])) ==
              (MPI_Aint)&near);
  MPI_Datatype type =
      create_committed_struct(2, (int[]){1, 1}, displacements, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE});
  char packed[20];
  int position = 3, size = 0;
  OK(MPI_Pack_size(1, type, WORLD, &size));
  assert_int_equal(size, 12);
  OK(MPI_Pack(MPI_BOTTOM, 1, type, packed, sizeof packed, &position, WORLD));
  assert_int_equal(position, 15);
  far = 0, near = 0, position = 3;
  OK(MPI_Unpack(packed, 15, &position, MPI_BOTTOM, 1, type, WORLD));
  assert_true(far == 7 && near == 2.5 && position == 15);
  OK(MPI_Type_free(&type));
}

TEST(packing_stays_inside_its_buffer) {
  int values[4] = {1, 2, 3, 4}, packed[4] = {0}, position = 4;
  FAILS(MPI_ERR_TRUNCATE, MPI_Pack(values, 4, MPI_INT, packed, sizeof packed, &position, WORLD));
  FAILS(MPI_ERR_TRUNCATE, MPI_Unpack(packed, sizeof packed, &position, values, 4, MPI_INT, WORLD));
  FAILS(MPI_ERR_BUFFER, MPI_Pack(values, 1, MPI_INT, NULL, 16, &position, WORLD));
  assert_true(position == 4 && packed[1] == 0 && values[0] == 1);
  position = -4;
  assert_message(MPI_Pack(values, 1, MPI_INT, packed, sizeof packed, &position, WORLD), "position is -4");
  MPI_Datatype uncommitted;
  OK(MPI_Type_contiguous(2, MPI_INT, &uncommitted));
  position = 0;
  FAILS(MPI_ERR_TYPE, MPI_Pack(values, 1, uncommitted, packed, sizeof packed, &position, WORLD));
  OK(MPI_Type_free(&uncommitted));
}

TEST(invalid_constructor_arguments_are_named) {
  MPI_Datatype type = MPI_INT, big;
  const int one[] = {1, 1}, block[] = {MPI_DISTRIBUTE_BLOCK};
  FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
  FAILS(MPI_ERR_TYPE, MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type));
  assert_message(MPI_Type_indexed(2, (int[]){1, -5}, one, MPI_INT, &type), "array_of_blocklengths[1] is -5");
  assert_message(MPI_Type_indexed(2, one, NULL, MPI_INT, &type), "array_of_displacements is a null pointer");
  assert_message(
      MPI_Type_create_struct(2, one, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_DATATYPE_NULL}, &type),
      "array_of_types[1] is the null datatype");
  assert_message(MPI_Type_create_subarray(1, one, one, one, MPI_ORDER_C, MPI_INT, &type),
                 "array_of_starts[0] is 1");
  assert_message(MPI_Type_create_subarray(1, one, one, (int[]){0}, 999, MPI_INT, &type), "order is 999");
  FAILS(MPI_ERR_DIMS, MPI_Type_create_subarray(-1, one, one, one, MPI_ORDER_C, MPI_INT, &type));
  assert_message(MPI_Type_create_darray(1, 0, 1, one, (int[]){999}, one, one, MPI_ORDER_C, MPI_INT, &type),
                 "array_of_distribs[0] is 999");
  assert_message(MPI_Type_create_darray(1, 0, 1, one, block, (int[]){-7}, one, MPI_ORDER_C, MPI_INT, &type),
                 "array_of_dargs[0] is -7");
  OK(MPI_Type_contiguous_c(GIB * GIB, MPI_INT, &big));
  assert_message(MPI_Type_contiguous(2, big, &type), "overflows");
  assert_message(MPI_Type_vector(2, 1, 4, big, &type), "overflows");
  assert_true(type == BY_ABI(MPI_DATATYPE_NULL, MPI_INT, MPI_INT));
  type = MPI_INT;
  FAILS(MPI_ERR_TYPE, MPI_Type_free(&type));
  type = big;
  OK(MPI_Type_free(&big));
  assert_message(MPI_Type_commit(&type), "has been freed");
}

TEST(a_duplicate_keeps_the_commit_but_not_the_name) {
  MPI_Datatype original = create_padded_struct(), duplicate, inner;
  char name[MPI_MAX_OBJECT_NAME], too_long[2 * MPI_MAX_OBJECT_NAME] = "";
  int length = 0, counts[3], combiner = 0;
  OK(MPI_Type_get_name(MPI_UINT16_T, name, &length));
  assert_string_equal(name, "MPI_UINT16_T");
  OK(MPI_Type_get_name(MPI_DATATYPE_NULL, name, &length));
  assert_string_equal(name, "MPI_DATATYPE_NULL");
  OK(MPI_Type_set_name(original, " particle  "));
  OK(MPI_Type_get_name(original, name, &length));
  assert_string_equal(name, " particle");
  OK(MPI_Type_dup(original, &duplicate));
  OK(MPI_Type_free(&original));
  OK(MPI_Type_get_name(duplicate, name, &length));
  assert_string_equal(name, BY_ABI("", "Dup  particle", ""));
  OK(MPI_Type_set_name(duplicate, memset(too_long, 'x', sizeof too_long - 1)));
  OK(MPI_Type_get_name(duplicate, name, &length));
  assert_int_equal(length, MPI_MAX_OBJECT_NAME - 1);
  OK(MPI_Send(name, 1, duplicate, MPI_PROC_NULL, 0, WORLD));

  OK(MPI_Type_get_envelope(duplicate, &counts[0], &counts[1], &counts[2], &combiner));
  assert_true(combiner == MPI_COMBINER_DUP && counts[0] == 0 && counts[1] == 0 && counts[2] == 1);
  assert_message(MPI_Type_get_contents(duplicate, 0, 0, 0, NULL, NULL, &inner), "max_datatypes is 0");
  FAILS(MPI_ERR_TYPE, MPI_Type_get_contents(MPI_INT, 0, 0, 1, NULL, NULL, &inner));
  OK(MPI_Type_get_contents(duplicate, 0, 0, 1, NULL, NULL, &inner));
  OK(MPI_Type_free(&duplicate));
  assert_layout(inner, 17, 0, 24, 0, 17);
  OK(MPI_Type_free(&inner));
}

// Checks a type that has no name, cannot be freed, and is the same wherever it is met again.
static void assert_unnamed(MPI_Datatype type, int combiner, int integers, const int* expected, int size) {
  int counts[3], found = 0, contents[2];
  MPI_Datatype members[2], outer, same_type = type;
  OK(MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &found));
  assert_true(found == combiner && counts[0] == integers && counts[1] == 0);
  OK(MPI_Type_get_contents(type, 2, 0, 2, contents, NULL, members));
  for (int i = 0; i < integers; ++i) assert_int_equal(contents[i], expected[i]);
  OK(MPI_Type_size(type, &found));
  assert_int_equal(found, size);
  FAILS(MPI_ERR_TYPE, MPI_Type_free(&same_type));
  OK(MPI_Send(counts, 1, type, MPI_PROC_NULL, 0, WORLD));
  OK(MPI_Type_dup(type, &outer));
  OK(MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &same_type));
  assert_true(same_type == type);
  OK(MPI_Type_free(&outer));
  char bytes[64];
  MPI_Count length = 0;
  OK(MPIX_Type_serialize(type, bytes, sizeof bytes, &length));
  OK(MPIX_Type_deserialize(bytes, length, &outer));
  assert_true(outer == type);
}

TEST(fortran_types_are_predefined) {
  MPI_Datatype type, same_type;
  OK(MPI_Type_create_f90_integer(10, &type));
  assert_unnamed(type, MPI_COMBINER_F90_INTEGER, 1, (int[]){10}, 8);
  OK(MPI_Type_create_f90_complex(MPI_UNDEFINED, 37, &type));
  assert_unnamed(type, MPI_COMBINER_F90_COMPLEX, 2, (int[]){MPI_UNDEFINED, 37}, 8);
  OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type));
  assert_unnamed(type, MPI_COMBINER_F90_REAL, 2, (int[]){7, MPI_UNDEFINED}, 8);
  OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &same_type));
  assert_true(same_type == type);
  OK(MPI_Type_create_f90_real(8, MPI_UNDEFINED, &same_type));
  assert_true(same_type != type);
  FAILS(MPI_ERR_ARG, MPI_Type_create_f90_real(34, 1, &type));
  FAILS(MPI_ERR_ARG, MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type));

  OK(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 2, &type));
  assert_true(type == MPI_INTEGER2);
  OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type));
  assert_true(type == MPI_REAL8);
  OK(MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 32, &type));
  assert_true(type == MPI_COMPLEX32);
  FAILS(MPI_ERR_ARG, MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type));
}

TEST(items_that_span_all_addresses_are_planned) {
  MPI_Datatype wide, close;
  OK(MPI_Type_create_hvector(2, 1, INT64_MAX - 1, MPI_BYTE, &wide));
  OK(MPI_Type_create_resized(wide, 0, 1, &close));
  OK(MPI_Type_commit(&close));
  MPI_Count runs = 0, bytes = 0;
  OK(MPIX_Type_iov_len(close, -1, &runs, &bytes));
  assert_true(runs == 2 && bytes == 2);
  OK(MPI_Type_free(&wide));
  OK(MPI_Type_free(&close));
}

TEST(value_index_pairs_are_predefined) {
  MPI_Datatype pair, same_type;
  OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &pair));
  assert_true(pair == MPI_DOUBLE_INT);
  OK(MPI_Type_get_value_index(MPI_REAL, MPI_REAL, &pair));
  assert_true(pair == MPI_2REAL);
  OK(MPI_Type_get_value_index(MPI_INT, MPI_FLOAT, &pair));
  assert_true(pair == MPI_DATATYPE_NULL);
  OK(MPI_Type_get_value_index(MPI_INT16_T, MPI_UINT64_T, &pair));
  OK(MPI_Type_get_value_index(MPI_INT16_T, MPI_UINT64_T, &same_type));
  assert_true(pair == same_type);
#ifdef WEFT_ABI_MPICH
  assert_true(pair == MPI_DATATYPE_NULL);
#else
  assert_unnamed(pair, MPI_COMBINER_VALUE_INDEX, 0, NULL, 10);
  assert_layout(pair, 10, 0, 16, 0, 16);
#endif
}

static void assert_counts(const MPI_Status* status, MPI_Datatype type, MPI_Count copies, MPI_Count elements) {
  int small = 0;
  MPI_Count large = 0;
  OK(MPI_Get_count(status, type, &small));
  OK(MPI_Get_count_c(status, type, &large));
  assert_true(large == copies && small == (copies <= INT_MAX ? copies : MPI_UNDEFINED));
  OK(MPI_Get_elements(status, type, &small));
  OK(MPI_Get_elements_c(status, type, &large));
  assert_true(large == elements && small == (elements <= INT_MAX ? elements : MPI_UNDEFINED));
  OK(MPI_Get_elements_x(status, type, &large));
  assert_int_equal(large, elements);
}

TEST(a_partial_receive_counts_its_elements) {
  MPI_Datatype type = create_padded_struct(), empty;
  char sent[34] = "", received[48];
  MPI_Status status;
  const int cases[][3] = {{0, 0, 0},
                          {8, MPI_UNDEFINED, 1},
                          {17, 1, 3},
                          {20, MPI_UNDEFINED, MPI_UNDEFINED},
                          {33, MPI_UNDEFINED, 5},
                          {34, 2, 6}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    OK(MPI_Sendrecv(sent, cases[i][0], MPI_PACKED, 0, 0, received, 2, type, 0, 0, SELF, &status));
    assert_counts(&status, type, cases[i][1], cases[i][2]);
  }
  OK(MPI_Type_contiguous(0, MPI_INT, &empty));
  assert_counts(&status, empty, MPI_UNDEFINED, MPI_UNDEFINED);

  OK(MPI_Status_set_elements(&status, empty, 0));
  assert_counts(&status, empty, 0, 0);

  int cancelled = 0;
  OK(MPI_Status_set_cancelled(&status, 1));
  OK(MPI_Status_set_elements(&status, MPI_SHORT_INT, 3));
  assert_counts(&status, MPI_SHORT_INT, MPI_UNDEFINED, 3);
  assert_counts(&status, MPI_BYTE, 8, 8);
  OK(MPI_Status_set_elements_c(&status, type, 12 * GIB));
  assert_counts(&status, type, 4 * GIB, 12 * GIB);
  OK(MPI_Status_set_elements_x(&status, type, 3 * GIB + 1));
  assert_counts(&status, MPI_BYTE, 17 * GIB + 8, 17 * GIB + 8);
  OK(MPI_Test_cancelled(&status, &cancelled));
  assert_true(cancelled);
  FAILS(MPI_ERR_COUNT, MPI_Status_set_elements_x(&status, type, -1));
  FAILS(MPI_ERR_COUNT, MPI_Status_set_elements_c(&status, type, INT64_MAX));
  FAILS(MPI_ERR_ARG, MPI_Get_count(MPI_STATUS_IGNORE, type, &cancelled));
  OK(MPI_Type_free(&type));
  OK(MPI_Type_free(&empty));
}

TEST(a_freed_type_lasts_until_its_messages_end) {
  enum { N = 100000 };
  static int sent[2 * N], received[2 * N];
  for (int i = 0; i < 2 * N; ++i) sent[i] = i, received[i] = -1;
  MPI_Datatype type;
  MPI_Request requests[2];
  OK(MPI_Type_vector(N, 1, 2, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Recv_init(received + 1, 1, type, (rank + 1) % ranks, 0, WORLD, &requests[0]));
  OK(MPI_Issend(sent, 1, type, (rank + 1) % ranks, 0, WORLD, &requests[1]));
  OK(MPI_Type_free(&type));
  OK(MPI_Type_vector(3, 5, 7, MPI_CHAR, &type));  // would take the freed memory
  OK(MPI_Type_commit(&type));
  OK(MPI_Start(&requests[0]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < 2 * N; ++i) assert_int_equal(received[i], i % 2 == 1 ? i - 1 : -1);
  OK(MPI_Request_free(&requests[0]));
  OK(MPI_Type_free(&type));
}

TEST(displacements_and_positions_exceed_4_gib) {
  char* sparse =
      mmap(NULL, 11 * GIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_true(sparse != MAP_FAILED);
  MPI_Datatype type;
  OK(MPI_Type_indexed_c(3, (MPI_Count[]){1, 2, 1}, (MPI_Count[]){10 * GIB, 0, 5 * GIB}, MPI_CHAR, &type));
  OK(MPI_Type_commit(&type));
  assert_layout(type, 4, 0, 10 * GIB + 1, 0, 10 * GIB + 1);
  sparse[10 * GIB] = 'w', sparse[0] = 'e', sparse[1] = 'f', sparse[5 * GIB] = 't';
  MPI_Count position = 6 * GIB, size = 0;
  OK(MPI_Pack_c(sparse, 1, type, sparse, 7 * GIB, &position, WORLD));
  assert_string_equal(sparse + 6 * GIB, "weft");
  position = 6 * GIB;
  OK(MPI_Unpack_c(sparse, 7 * GIB, &position, sparse + 8, 1, type, WORLD));
  assert_true(position == 6 * GIB + 4 && sparse[10 * GIB + 8] == 'w' && sparse[5 * GIB + 8] == 't');
  int small = 0;
  OK(MPI_Pack_size(INT_MAX, type, WORLD, &small));
  OK(MPI_Pack_size_c(5 * GIB, type, WORLD, &size));
  assert_true(small == MPI_UNDEFINED && size == 20 * GIB);
  OK(MPI_Type_free(&type));
  munmap(sparse, 11 * GIB);
}

TEST(the_removed_calls_still_work) {
#ifdef MPI_UB
  MPI_Datatype strided, listed, marked;
  MPI_Aint value = 0;
  OK(MPI_Address(&strided, &value));
  assert_true(value == (MPI_Aint)&strided);
  OK(MPI_Type_hvector(2, 1, 12, MPI_INT, &strided));
  OK(MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){4, 40}, strided, &listed));
  assert_layout(listed, 24, 4, 68, 4, 68);
  OK(MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, listed, MPI_UB},
                     &marked));
  OK(MPI_Type_lb(marked, &value));
  assert_int_equal(value, -3);
  OK(MPI_Type_ub(marked, &value));
  assert_int_equal(value, 6);
  OK(MPI_Type_extent(marked, &value));
  assert_int_equal(value, 9);
  OK(MPI_Type_free(&strided));
  OK(MPI_Type_free(&listed));
  OK(MPI_Type_free(&marked));
#else
  skip();
#endif
}

// The receiver collects the chunks into bands of columns. A message may end inside a column, or be too long.
TEST(a_large_message_is_received_transposed) {
  enum { row_count = 300, column_count = 512, count = row_count * column_count };
  static int sent[count + 1000], matrix[row_count][column_count];
  for (int i = 0; i < count + 1000; ++i) sent[i] = i;
  MPI_Datatype strided, column;
  OK(MPI_Type_vector(row_count, 1, column_count, MPI_INT, &strided));
  OK(MPI_Type_create_resized(strided, 0, sizeof(int), &column));
  OK(MPI_Type_commit(&column));
  const int sent_counts[] = {count, count - 12345, count + 1000};
  for (int trial = 0; trial < 3; ++trial) {
    const int sent_count = sent_counts[trial];
    memset(matrix, -1, sizeof matrix);
    FAILS(sent_count > count ? MPI_ERR_TRUNCATE : MPI_SUCCESS,
          MPI_Sendrecv(sent, sent_count, MPI_INT, ranks - 1 - rank, 0, matrix, column_count, column,
                       ranks - 1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < count; ++i)
      assert_int_equal(matrix[i % row_count][i / row_count], i < sent_count ? i : -1);
  }
  OK(MPI_Type_free(&strided));
  OK(MPI_Type_free(&column));
}

RUN_TESTS(cmocka_unit_test(bounds_follow_padding_markers_and_negative_strides),
          cmocka_unit_test(absolute_addresses_work_with_mpi_bottom),
          cmocka_unit_test(packing_stays_inside_its_buffer),
          cmocka_unit_test(invalid_constructor_arguments_are_named),
          cmocka_unit_test(a_duplicate_keeps_the_commit_but_not_the_name),
          cmocka_unit_test(fortran_types_are_predefined),
          cmocka_unit_test(a_large_message_is_received_transposed),
          cmocka_unit_test(items_that_span_all_addresses_are_planned),
          cmocka_unit_test(value_index_pairs_are_predefined),
          cmocka_unit_test(a_partial_receive_counts_its_elements),
          cmocka_unit_test(a_freed_type_lasts_until_its_messages_end),
          cmocka_unit_test(displacements_and_positions_exceed_4_gib),
          cmocka_unit_test(the_removed_calls_still_work))
