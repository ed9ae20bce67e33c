// Each ABI has the datatype bounds of the MPI that it stands for. The expected values are those that
// MPICH 5.0.2 and Open MPI 5.0.11 return, and for the standard ABI those of the standard.
// ranks: 2
// fabric: 2
#include "harness.h"

static void assert_bounds(MPI_Datatype type, MPI_Aint expected_lb, MPI_Aint expected_ub) {
  MPI_Aint lb = 0, extent = 0;
  OK(MPI_Type_get_extent(type, &lb, &extent));
  assert_int_equal(lb, expected_lb);
  assert_int_equal(lb + extent, expected_ub);
}

// Also checks a duplicate and a deserialized copy.
static void assert_bounds_and_free(MPI_Datatype type, MPI_Aint lb, MPI_Aint ub) {
  MPI_Datatype duplicate, copy;
  char bytes[4096];
  MPI_Count size = 0;
  OK(MPI_Type_dup(type, &duplicate));
  OK(MPIX_Type_serialize(duplicate, bytes, sizeof bytes, &size));
  OK(MPIX_Type_deserialize(bytes, size, &copy));
  MPI_Datatype types[] = {type, duplicate, copy};
  for (int i = 0; i < 3; ++i) {
    assert_bounds(types[i], lb, ub);
    OK(MPI_Type_free(&types[i]));
  }
}

static MPI_Datatype create_pair(MPI_Datatype first, MPI_Datatype second, MPI_Aint second_displacement) {
  MPI_Datatype type;
  OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, second_displacement},
                            (MPI_Datatype[]){first, second}, &type));
  return type;
}

TEST(misaligned_blocks_are_padded_by_abi) {
  MPI_Datatype type, inner;
  OK(MPI_Type_create_hvector(2, 1, 5, MPI_INT, &type));
  assert_bounds_and_free(type, 0, BY_ABI(9, 12, 12));
  OK(MPI_Type_create_hindexed_block(3, 1, (MPI_Aint[]){21, 14, 5}, MPI_SHORT, &type));
  assert_bounds_and_free(type, 5, BY_ABI(23, 25, 23));
  OK(MPI_Type_create_hvector(2, 1, 3, MPI_SHORT, &inner));
  OK(MPI_Type_create_hvector(2, 1, 7, inner, &type));
  assert_bounds_and_free(type, 0, BY_ABI(12, 14, 14));
  OK(MPI_Type_free(&inner));
}

TEST(structs_are_padded_by_abi) {
  MPI_Datatype member;
  assert_bounds_and_free(create_pair(MPI_DOUBLE, MPI_CHAR, 8), 0, 16);
  assert_bounds_and_free(create_pair(MPI_DOUBLE, MPI_DOUBLE, 30), 0, BY_ABI(38, 40, 40));
  OK(MPI_Type_dup(MPI_DOUBLE, &member));
  assert_bounds_and_free(create_pair(MPI_DOUBLE, member, 30), 0, BY_ABI(38, 40, 40));
  OK(MPI_Type_free(&member));
  OK(MPI_Type_create_resized(MPI_INT, 0, 6, &member));
  assert_bounds_and_free(create_pair(member, MPI_CHAR, 9), 0, BY_ABI(12, 6, 6));
  OK(MPI_Type_free(&member));
}

TEST(empty_types_have_bounds_by_abi) {
  MPI_Datatype empty, resized, type;
  OK(MPI_Type_vector(3, 0, 5, MPI_INT, &type));
  assert_bounds_and_free(type, 0, BY_ABI(40, 0, 0));
  OK(MPI_Type_contiguous(0, MPI_INT, &empty));
  assert_bounds_and_free(create_pair(MPI_INT, empty, 20), 0, BY_ABI(20, 20, 4));
  OK(MPI_Type_create_resized(empty, 0, 6, &resized));
  OK(MPI_Type_contiguous(2, resized, &type));
  assert_bounds_and_free(type, 0, BY_ABI(0, 0, 12));
  OK(MPI_Type_free(&resized));
  OK(MPI_Type_free(&empty));
}

TEST(the_last_marker_sets_the_bound_in_mpich) {
#ifdef WEFT_ABI_MPICH
  MPI_Datatype type;
  OK(MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 20, 9},
                            (MPI_Datatype[]){MPI_INT, MPI_UB, MPI_UB}, &type));
  assert_bounds_and_free(type, 0, 9);
#else
  skip();
#endif
}

TEST(a_window_target_uses_the_bounds_of_the_origin) {
  unsigned char memory[32] = {0};
  const int values[] = {0x01010101, 0x02020202, 0x03030303, 0x04040404}, extent = BY_ABI(9, 12, 12);
  MPI_Datatype type;
  MPI_Win window;
  OK(MPI_Type_create_hvector(2, 1, 5, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &window));
  OK(MPI_Win_fence(0, window));
  OK(MPI_Put(values, 4, MPI_INT, 1 - rank, 0, 2, type, window));
  OK(MPI_Win_fence(0, window));
  for (int i = 0; i < 4; ++i) assert_memory_equal(&memory[i / 2 * extent + i % 2 * 5], &values[i], 4);
  OK(MPI_Win_free(&window));
  OK(MPI_Type_free(&type));
}

static uint64_t seed = 1, digest;

static int draw(int min_value, int max_value) {
  return min_value + random_below(&seed, max_value - min_value + 1);
}
static int draw_length(void) { return draw(0, 9) == 0 ? 0 : draw(1, 3); }

static void free_if_derived(MPI_Datatype type) {
  int count = 0, combiner = 0;
  OK(MPI_Type_get_envelope(type, &count, &count, &count, &combiner));
  if (combiner != MPI_COMBINER_NAMED) OK(MPI_Type_free(&type));
}

// Adds the bounds of every part to `digest`.
static MPI_Datatype create_random_type(int depth) {
  const MPI_Datatype leaves[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT, MPI_C_COMPLEX};
  if (depth == 0) return leaves[draw(0, 5)];
  MPI_Datatype children[3], type;
  int lengths[3], indices[3];
  MPI_Aint displacements[3], lb = 0, extent = 0;
  for (int i = 0; i < 3; ++i) {
    children[i] = create_random_type(draw(0, depth - 1));
    lengths[i] = draw_length();
    displacements[i] = indices[i] = draw(-20, 30);
  }
  // Open MPI mistakes a stride of -1 byte for a contiguous one.
  const int count = draw_length(), stride = indices[0] == -1 ? -2 : indices[0];
  switch (draw(0, 10)) {
    case 0: OK(MPI_Type_contiguous(count, children[0], &type)); break;
    case 1: OK(MPI_Type_vector(count, lengths[0], stride, children[0], &type)); break;
    case 2: OK(MPI_Type_create_hvector(count, lengths[0], stride, children[0], &type)); break;
    case 3: OK(MPI_Type_indexed(count, lengths, indices, children[0], &type)); break;
    case 4: OK(MPI_Type_create_hindexed(count, lengths, displacements, children[0], &type)); break;
    case 5: OK(MPI_Type_create_indexed_block(count, lengths[0], indices, children[0], &type)); break;
    case 6: OK(MPI_Type_create_hindexed_block(count, lengths[0], displacements, children[0], &type)); break;
    case 7: OK(MPI_Type_create_resized(children[0], indices[0], indices[1], &type)); break;
    default: OK(MPI_Type_create_struct(count, lengths, displacements, children, &type));
  }
  for (int i = 0; i < 3; ++i) free_if_derived(children[i]);
  OK(MPI_Type_get_extent(type, &lb, &extent));
  digest = (digest * 1000003 + lb) * 1000003 + extent;
  return type;
}

TEST(random_types_have_the_bounds_of_the_other_mpi) {
  if (BY_ABI(0, 0, 1)) skip();  // tests/unit/datatype_moves.cpp checks the standard's rule against a model
  for (int i = 0; i < 2000; ++i) free_if_derived(create_random_type(1 + i % 3));
  assert_int_equal(digest, BY_ABI(0x2d2e13bca82bd1cf, 0xc3f7989a61a6eddd, 0));
}

RUN_TESTS(cmocka_unit_test(misaligned_blocks_are_padded_by_abi), cmocka_unit_test(structs_are_padded_by_abi),
          cmocka_unit_test(empty_types_have_bounds_by_abi),
          cmocka_unit_test(the_last_marker_sets_the_bound_in_mpich),
          cmocka_unit_test(a_window_target_uses_the_bounds_of_the_origin),
          cmocka_unit_test(random_types_have_the_bounds_of_the_other_mpi))
