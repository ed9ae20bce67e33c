// A plain model of groups and communicators: the list of their members' ranks in MPI_COMM_WORLD.
#ifndef WEFT_TESTS_MEMBERS_H
#define WEFT_TESTS_MEMBERS_H

#include "harness.h"

enum { max_members = 32 };

typedef struct {
  int size;
  int at[max_members];
} Members;

static inline int find_index(const Members* members, int world_rank) {
  for (int i = 0; i < members->size; ++i) {
    if (members->at[i] == world_rank) return i;
  }
  return MPI_UNDEFINED;
}

// Some of the numbers below `limit`, in any order.
static inline Members draw_members(uint64_t* seed, int limit) {
  Members members = {random_below(seed, limit + 1), {0}};
  for (int i = 0; i < limit; ++i) {
    const int other = random_below(seed, i + 1);
    members.at[i] = members.at[other];
    members.at[other] = i;
  }
  return members;
}

static inline MPI_Group create_group(const Members* members) {
  MPI_Group world, group;
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Group_incl(world, members->size, members->at, &group));
  OK(MPI_Group_free(&world));
  return group;
}

// Frees the group.
static inline void expect_group(MPI_Group group, const Members* members) {
  MPI_Group world;
  int size = -1, own_rank = -1;
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Group_size(group, &size));
  OK(MPI_Group_rank(group, &own_rank));
  assert_int_equal(size, members->size);
  assert_int_equal(own_rank, find_index(members, rank));
  assert_true(size > 0 || group == MPI_GROUP_EMPTY);
  for (int i = 0; i < ranks; ++i) {
    int index = -1;
    OK(MPI_Group_translate_ranks(world, 1, &i, group, &index));
    assert_int_equal(index, find_index(members, i));
  }
  OK(MPI_Group_free(&world));
  OK(MPI_Group_free(&group));
}

// Checks the groups, and that every rank reaches every other by messages and by a collective. `remote` is
// null for an intracommunicator.
static inline void expect_communicator(MPI_Comm comm, const Members* local, const Members* remote) {
  const Members* peers = remote != NULL ? remote : local;
  if (find_index(local, rank) == MPI_UNDEFINED || peers->size == 0) {
    assert_true(comm == MPI_COMM_NULL);
    return;
  }
  int inter = -1, own_rank = -1, size = -1, received[max_members];
  MPI_Group group;
  MPI_Request sends[max_members];
  MPI_Status status;
  OK(MPI_Comm_test_inter(comm, &inter));
  OK(MPI_Comm_rank(comm, &own_rank));
  OK(MPI_Comm_size(comm, &size));
  assert_int_equal(inter, remote != NULL);
  assert_int_equal(own_rank, find_index(local, rank));
  assert_int_equal(size, local->size);
  OK(MPI_Comm_group(comm, &group));
  expect_group(group, local);
  if (remote != NULL) {
    OK(MPI_Comm_remote_size(comm, &size));
    assert_int_equal(size, remote->size);
    OK(MPI_Comm_remote_group(comm, &group));
    expect_group(group, remote);
  }
  for (int i = 0; i < peers->size; ++i) OK(MPI_Isend(&rank, 1, MPI_INT, i, 0, comm, &sends[i]));
  for (int i = 0; i < peers->size; ++i) {
    OK(MPI_Recv(received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status));
    assert_int_equal(received[0], peers->at[status.MPI_SOURCE]);
  }
  for (int i = 0; i < peers->size; ++i) OK(MPI_Wait(&sends[i], &status));
  OK(MPI_Allgather(&rank, 1, MPI_INT, received, 1, MPI_INT, comm));
  assert_memory_equal(received, peers->at, peers->size * sizeof(int));
}

static inline void expect_and_free(MPI_Comm comm, const Members* local, const Members* remote) {
  expect_communicator(comm, local, remote);
  if (comm != MPI_COMM_NULL) OK(MPI_Comm_free(&comm));
}

// The members of a color, by key and then in their old order. Colors and keys are indexed by rank in
// MPI_COMM_WORLD.
static inline Members model_split(const Members* parent, const int* colors, const int* keys, int color) {
  Members part = {0, {0}};
  for (int i = 0; i < parent->size && color != MPI_UNDEFINED; ++i) {
    const int member = parent->at[i];
    if (colors[member] != color) continue;
    int index = part.size++;
    for (; index > 0 && keys[part.at[index - 1]] > keys[member]; --index) part.at[index] = part.at[index - 1];
    part.at[index] = member;
  }
  return part;
}

static inline void draw_split_arguments(uint64_t* seed, int* colors, int* keys) {
  static const int color_choices[] = {0, 0, 0, 5, 5, INT32_MAX, MPI_UNDEFINED};
  static const int key_choices[] = {INT32_MIN, -1, 0, 0, 7, INT32_MAX};
  for (int i = 0; i < ranks; ++i) {
    colors[i] = color_choices[random_below(seed, 7)];
    keys[i] = key_choices[random_below(seed, 6)];
  }
}

static inline Members get_world_members(void) {
  Members world = {ranks, {0}};
  for (int i = 0; i < ranks; ++i) world.at[i] = i;
  return world;
}

// The members at these indexes.
static inline Members select_members(const Members* from, const Members* indexes) {
  Members part = {indexes->size, {0}};
  for (int i = 0; i < part.size; ++i) part.at[i] = from->at[indexes->at[i]];
  return part;
}

// A null value asserts that the key is not set.
static inline void expect_info(MPI_Info info, const char* key, const char* value) {
  char found[MPI_MAX_INFO_VAL + 1];
  int length = sizeof found, flag = -1;
  OK(MPI_Info_get_string(info, key, &length, found, &flag));
  assert_int_equal(flag, value != NULL);
  if (value != NULL) assert_string_equal(found, value);
}

static inline MPI_Info create_info(const char* key, const char* value) {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, key, value));
  return info;
}

#endif
