// ranks: 1 2 6
// fabric: 2
// mixed: 3
// with: 2 WEFT_SPIN_TIME=0
#include <malloc.h>
#include <pthread.h>

#include "members.h"

static void expect_comparison(MPI_Comm a, MPI_Comm b, int expected) {
  int comparison = -1;
  OK(MPI_Comm_compare(a, b, &comparison));
  assert_int_equal(comparison, expected);
}

// Makes the ranks' next context ids differ.
static void skew_context_ids(void) {
  MPI_Comm temporary;
  for (int i = 0; i < rank; ++i) {
    OK(MPI_Comm_dup(MPI_COMM_SELF, &temporary));
    OK(MPI_Comm_free(&temporary));
  }
}

static void expect_duplicates(MPI_Comm comm, const Members* local, const Members* remote) {
  MPI_Comm copies[3];
  MPI_Request requests[2];
  OK(MPI_Comm_idup(comm, &copies[0], &requests[0]));
  OK(MPI_Comm_dup(comm, &copies[1]));
  OK(MPI_Comm_idup_with_info(comm, MPI_INFO_NULL, &copies[2], &requests[1]));
  for (int i = 2; i-- > 0;) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  for (int i = 0; i < 3; ++i) {
    expect_comparison(comm, copies[i], MPI_CONGRUENT);
    expect_and_free(copies[i], local, remote);
  }
}

// Splits again and again, and tries the other constructors at each depth.
static void split_recursively(MPI_Comm comm, const Members* members, uint64_t seed, int depth) {
  int colors[max_members], keys[max_members];
  MPI_Comm created;
  skew_context_ids();
  expect_duplicates(comm, members, NULL);

  const Members indexes = draw_members(&seed, members->size), chosen = select_members(members, &indexes);
  MPI_Group group = create_group(&chosen);
  OK(MPI_Comm_create(comm, group, &created));
  expect_and_free(created, &chosen, NULL);
  OK(MPI_Comm_create_group(comm, group, depth, &created));
  expect_and_free(created, &chosen, NULL);
  OK(MPI_Comm_create_from_group(group, "descend", MPI_INFO_NULL, MPI_ERRORS_RETURN, &created));
  expect_and_free(created, &chosen, NULL);
  OK(MPI_Group_free(&group));

  draw_split_arguments(&seed, colors, keys);
  const Members part = model_split(members, colors, keys, colors[rank]);
  group = create_group(&part);  // disjoint groups in one call
  OK(MPI_Comm_create(comm, group, &created));
  expect_and_free(created, &part, NULL);
  OK(MPI_Group_free(&group));
  OK(MPI_Comm_split(comm, colors[rank], keys[rank], &created));
  if (created != MPI_COMM_NULL && depth > 0) split_recursively(created, &part, seed, depth - 1);
  expect_and_free(created, &part, NULL);
}

TEST(intracommunicators_follow_the_model) {
  const Members world = get_world_members();
  for (uint64_t seed = 0; seed < 12; ++seed) split_recursively(WORLD, &world, seed, 2);
}

static void expect_constructors_of(MPI_Comm inter, const Members* sides, int side, uint64_t* seed) {
  const Members *local = &sides[side], *remote = &sides[1 - side];
  int colors[max_members], keys[max_members];
  MPI_Comm created;
  expect_duplicates(inter, local, remote);

  draw_split_arguments(seed, colors, keys);
  const Members parts[] = {model_split(local, colors, keys, colors[rank]),
                           model_split(remote, colors, keys, colors[rank])};
  OK(MPI_Comm_split(inter, colors[rank], keys[rank], &created));
  expect_and_free(created, &parts[0], &parts[1]);

  Members chosen[2];
  for (int i = 0; i < 2; ++i) {
    const Members indexes = draw_members(seed, sides[i].size);
    chosen[i] = select_members(&sides[i], &indexes);
  }
  MPI_Group group = create_group(&chosen[side]);
  OK(MPI_Comm_create(inter, group, &created));
  expect_and_free(created, &chosen[side], &chosen[1 - side]);
  OK(MPI_Group_free(&group));

  const int high = random_below(seed, 2);
  Members merged = sides[1 - high];
  for (int i = 0; i < sides[high].size; ++i) merged.at[merged.size++] = sides[high].at[i];
  OK(MPI_Intercomm_merge(inter, side == high ? 7 : 0, &created));
  expect_and_free(created, &merged, NULL);
}

TEST(intercommunicators_follow_the_model) {
  const Members world = get_world_members();
  uint64_t seed = 3;
  for (int round = 0; round < 20 && ranks > 1; ++round) {
    int side_by_rank[max_members], keys[max_members];
    draw_split_arguments(&seed, side_by_rank, keys);
    for (int i = 0; i < ranks; ++i) side_by_rank[i] = i < 2 ? (i + round) % 2 : random_below(&seed, 2);
    const Members sides[] = {model_split(&world, side_by_rank, keys, 0),
                             model_split(&world, side_by_rank, keys, 1)};
    const int leaders[] = {random_below(&seed, sides[0].size), random_below(&seed, sides[1].size)};
    const int side = side_by_rank[rank], other = 1 - side, is_leader = sides[side].at[leaders[side]] == rank;
    MPI_Comm half, inter, from_groups;
    MPI_Group groups[] = {create_group(&sides[0]), create_group(&sides[1])};
    skew_context_ids();
    OK(MPI_Comm_split(WORLD, side, keys[rank], &half));
    OK(MPI_Intercomm_create(half, leaders[side], is_leader ? WORLD : MPI_COMM_NULL,
                            is_leader ? sides[other].at[leaders[other]] : -9, round, &inter));
    OK(MPI_Intercomm_create_from_groups(groups[side], leaders[side], groups[other], leaders[other], "tag",
                                        MPI_INFO_NULL, MPI_ERRORS_RETURN, &from_groups));
    expect_comparison(inter, from_groups, MPI_CONGRUENT);
    expect_comparison(inter, half, MPI_UNEQUAL);
    OK(MPI_Comm_free(&half));
    expect_constructors_of(round % 2 == 0 ? inter : from_groups, sides, side, &seed);
    expect_and_free(inter, &sides[side], &sides[other]);
    expect_and_free(from_groups, &sides[side], &sides[other]);
    for (int i = 0; i < 2; ++i) OK(MPI_Group_free(&groups[i]));
  }
}

TEST(comparisons_names_and_hints) {
  MPI_Comm comm, copy;
  char name[MPI_MAX_OBJECT_NAME], long_name[2 * MPI_MAX_OBJECT_NAME] = {0};
  int length = -1;
  OK(MPI_Comm_split(WORLD, 0, -rank, &comm));
  expect_comparison(WORLD, WORLD, MPI_IDENT);
  expect_comparison(WORLD, comm, ranks > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
  expect_comparison(WORLD, MPI_COMM_SELF, ranks > 1 ? MPI_UNEQUAL : MPI_CONGRUENT);

  OK(MPI_Comm_get_name(WORLD, name, &length));
  assert_string_equal(name, "MPI_COMM_WORLD");
  OK(MPI_Comm_get_name(MPI_COMM_NULL, name, &length));
  assert_string_equal(name, "MPI_COMM_NULL");
  OK(MPI_Comm_set_name(comm, (char*)memset(long_name, 'x', sizeof long_name - 1)));
  OK(MPI_Comm_get_name(comm, name, &length));
  assert_int_equal(length, MPI_MAX_OBJECT_NAME - 1);
  OK(MPI_Comm_set_name(comm, " a b  "));
  OK(MPI_Comm_get_name(comm, name, &length));
  assert_string_equal(name, " a b");

  MPI_Info input = create_info("mpi_assert_no_any_tag", "true"), used;
  OK(MPI_Info_set(input, "unknown", "1"));
  OK(MPI_Comm_set_info(comm, input));
  OK(MPI_Comm_get_info(comm, &used));
  expect_info(used, "mpi_assert_no_any_tag", "true");
  expect_info(used, "mpi_assert_no_any_source", "false");
  expect_info(used, "unknown", NULL);
  for (int with_info = 0; with_info < 2; ++with_info) {
    OK(MPI_Info_free(&used));
    OK(with_info ? MPI_Comm_dup_with_info(WORLD, input, &copy) : MPI_Comm_dup(comm, &copy));
    OK(MPI_Comm_get_info(copy, &used));
    expect_info(used, "mpi_assert_no_any_tag", with_info ? "true" : "false");
    OK(MPI_Comm_get_name(copy, name, &length));
    assert_int_equal(length, 0);
    OK(MPI_Comm_disconnect(&copy));
  }
  OK(MPI_Info_free(&used));
  OK(MPI_Info_free(&input));
  OK(MPI_Comm_free(&comm));
}

static void* construct_with_own_tags(void* number) {
  const Members world = get_world_members();
  const int tag = *(int*)number;
  const char stringtag[] = {(char)('a' + tag), '\0'};
  for (int round = 0; round < 10; ++round) {
    MPI_Comm comm;
    MPI_Group group = create_group(&world);
    OK(MPI_Comm_create_group(WORLD, group, tag, &comm));
    expect_and_free(comm, &world, NULL);
    OK(MPI_Comm_create_from_group(group, stringtag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    expect_and_free(comm, &world, NULL);
    OK(MPI_Group_free(&group));
  }
  return NULL;
}

TEST(tags_separate_concurrent_constructors) {
  pthread_t threads[3];
  int tags[] = {0, 1, 2};
  for (int i = 0; i < 3; ++i)
    assert_int_equal(pthread_create(&threads[i], NULL, construct_with_own_tags, &tags[i]), 0);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}

static size_t get_heap_usage(void) {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(many_communicators_use_little_memory) {
  const Members world = get_world_members();
  const int count = ranks == 1 ? 200000 : 1000;
  MPI_Comm* comms = (MPI_Comm*)malloc(count * sizeof(MPI_Comm));
  const size_t before = get_heap_usage();
  for (int i = 0; i < count; ++i) OK(MPI_Comm_dup(i > 0 ? comms[i - 1] : WORLD, &comms[i]));
  if (ranks == 1) assert_in_range((get_heap_usage() - before) / count, 0, 900);
  expect_communicator(comms[count - 1], &world, NULL);
  for (int i = 0; i < count; ++i) OK(MPI_Comm_free(&comms[i]));
  free(comms);
}

TEST(errors_are_inherited_and_reach_the_whole_group) {
  MPI_Comm comm, other = WORLD;
  MPI_Group world, remote;
  OK(MPI_Comm_split(WORLD, 0, 0, &comm));
  OK(MPI_Comm_group(comm, &world));
  FAILS(MPI_ERR_COMM, MPI_Comm_remote_group(comm, &remote));
  FAILS(MPI_ERR_COMM, MPI_Comm_free(&other));
  FAILS(MPI_ERR_COMM, MPI_Intercomm_merge(comm, 0, &other));
  FAILS(MPI_ERR_ARG, MPI_Comm_split(comm, -5, 0, &other));
  FAILS(MPI_ERR_TAG, MPI_Comm_create_group(comm, world, -3, &other));
  if (ranks > 1) FAILS(MPI_ERR_GROUP, MPI_Comm_create(MPI_COMM_SELF, world, &other));
  assert_message(MPI_Intercomm_create(comm, 0, WORLD, rank == 0 ? 99 : 0, 0, &other), "remote_leader is 99");
  assert_message(MPI_Intercomm_create(comm, 0, WORLD, 0, 0, &other), "is also in the remote group");
  OK(MPI_Group_free(&world));
  OK(MPI_Comm_free(&comm));
}

RUN_TESTS(cmocka_unit_test(intracommunicators_follow_the_model),
          cmocka_unit_test(intercommunicators_follow_the_model),
          cmocka_unit_test(comparisons_names_and_hints),
          cmocka_unit_test(tags_separate_concurrent_constructors),
          cmocka_unit_test(many_communicators_use_little_memory),
          cmocka_unit_test(errors_are_inherited_and_reach_the_whole_group))
