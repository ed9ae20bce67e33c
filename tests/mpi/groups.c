// ranks: 1 7
#include "members.h"

// Appends those of `from` that are in `other`, or those that are not.
static Members append_selected(Members result, const Members* from, const Members* other, int in_other) {
  for (int i = 0; i < from->size; ++i) {
    if ((find_index(other, from->at[i]) != MPI_UNDEFINED) == in_other) result.at[result.size++] = from->at[i];
  }
  return result;
}

static const Members no_members = {0, {0}};

TEST(set_operations_follow_the_model) {
  uint64_t seed = 1;
  for (int round = 0; round < 500; ++round) {
    const Members a = draw_members(&seed, ranks), b = round % 9 == 0 ? a : draw_members(&seed, ranks);
    const Members either = append_selected(a, &b, &a, 0), both = append_selected(no_members, &a, &b, 1);
    const Members only_a = append_selected(no_members, &a, &b, 0);
    MPI_Group first = create_group(&a), second = create_group(&b), result;
    OK(MPI_Group_union(first, second, &result));
    expect_group(result, &either);
    OK(MPI_Group_intersection(first, second, &result));
    expect_group(result, &both);
    OK(MPI_Group_difference(first, second, &result));
    expect_group(result, &only_a);
    int comparison = -1;
    OK(MPI_Group_compare(first, second, &comparison));
    if (either.size != both.size) {
      assert_int_equal(comparison, MPI_UNEQUAL);
    } else {
      assert_int_equal(comparison, memcmp(a.at, b.at, a.size * sizeof(int)) == 0 ? MPI_IDENT : MPI_SIMILAR);
    }
    expect_group(first, &a);
    expect_group(second, &b);
  }
}

TEST(ranks_and_ranges_are_included_and_excluded) {
  uint64_t seed = 2;
  for (int round = 0; round < 1000; ++round) {
    const Members all = draw_members(&seed, ranks);
    if (all.size == 0) continue;
    int ranges[3][3], repeats = 0;
    const int count = random_below(&seed, 4);
    Members indexes = no_members;
    for (int i = 0; i < count; ++i) {
      const int first = ranges[i][0] = random_below(&seed, all.size);
      const int last = ranges[i][1] = random_below(&seed, all.size);
      const int stride = ranges[i][2] = (1 + random_below(&seed, 4)) * (last < first ? -1 : 1);
      for (int step = 0; step <= (last - first) / stride; ++step) {
        repeats += find_index(&indexes, first + step * stride) != MPI_UNDEFINED;
        indexes.at[indexes.size++] = first + step * stride;
      }
    }
    MPI_Group group = create_group(&all), result;
    if (repeats > 0) {
      FAILS(MPI_ERR_RANK, MPI_Group_range_incl(group, count, ranges, &result));
      FAILS(MPI_ERR_RANK, MPI_Group_incl(group, indexes.size, indexes.at, &result));
    } else {
      const Members included = select_members(&all, &indexes),
                    excluded = append_selected(no_members, &all, &included, 0);
      OK(MPI_Group_incl(group, indexes.size, indexes.at, &result));
      expect_group(result, &included);
      OK(MPI_Group_range_incl(group, count, ranges, &result));
      expect_group(result, &included);
      OK(MPI_Group_excl(group, indexes.size, indexes.at, &result));
      expect_group(result, &excluded);
      OK(MPI_Group_range_excl(group, count, ranges, &result));
      expect_group(result, &excluded);
    }
    OK(MPI_Group_free(&group));
  }
}

TEST(edge_cases_and_errors) {
  MPI_Group world, again, result;
  int translated = 0, size = -1;
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Comm_group(WORLD, &again));
  OK(MPI_Group_free(&again));
  assert_true(again == MPI_GROUP_NULL);
  OK(MPI_Group_translate_ranks(world, 1, (int[]){MPI_PROC_NULL}, MPI_GROUP_EMPTY, &translated));
  assert_int_equal(translated, MPI_PROC_NULL);
  OK(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT32_MAX - 1, INT32_MAX}}, &result));
  expect_group(result, &(Members){1, {0}});

  FAILS(MPI_ERR_RANK, MPI_Group_translate_ranks(world, 1, &ranks, world, &translated));
  FAILS(MPI_ERR_RANK, MPI_Group_incl(world, 1, (int[]){-7}, &result));
  FAILS(MPI_ERR_RANK, MPI_Group_range_excl(world, 1, (int[][3]){{0, INT32_MAX, 1}}, &result));
  FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &result));
  FAILS(MPI_ERR_ARG, MPI_Group_incl(world, -1, &rank, &result));
  FAILS(MPI_ERR_GROUP, MPI_Group_size(MPI_GROUP_NULL, &size));
  OK(MPI_Group_free(&world));
}

RUN_TESTS(cmocka_unit_test(set_operations_follow_the_model),
          cmocka_unit_test(ranks_and_ranges_are_included_and_excluded),
          cmocka_unit_test(edge_cases_and_errors))
