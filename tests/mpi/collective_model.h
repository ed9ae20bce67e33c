// One random collective call: its arguments, and its result according to a plain model.
//
// All data is a sequence of pairs, which are two unsigned numbers. Each rank lays them out in its own way.
#ifndef WEFT_TESTS_COLLECTIVE_MODEL_H
#define WEFT_TESTS_COLLECTIVE_MODEL_H

#include <stdbool.h>

#include "harness.h"

enum { max_ranks = 32, layout_count = 4, untouched = 0xee };

typedef struct {
  uint32_t scale, shift;
} Pair;

typedef struct {
  MPI_Datatype type;
  int elements_per_pair;      // elements of the type
  int stride, first, second;  // in numbers
} Layout;

static Layout layouts[layout_count];

static void create_layouts(void) {
  MPI_Datatype two, spaced, gapped, swapped;
  OK(MPI_Type_contiguous(2, MPI_UINT32_T, &two));
  OK(MPI_Type_create_indexed_block(2, 1, (int[]){1, 3}, MPI_UINT32_T, &spaced));
  OK(MPI_Type_create_resized(spaced, 0, 20, &gapped));
  OK(MPI_Type_free(&spaced));
  OK(MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_UINT32_T, &swapped));
  layouts[0] = (Layout){MPI_UINT32_T, 2, 2, 0, 1};
  layouts[1] = (Layout){two, 1, 2, 0, 1};
  layouts[2] = (Layout){gapped, 1, 5, 1, 3};
  layouts[3] = (Layout){swapped, 1, 2, 1, 0};
  for (int i = 1; i < layout_count; ++i) OK(MPI_Type_commit(&layouts[i].type));
}

static void store_pair(uint32_t* memory, const Layout* layout, int at, Pair pair) {
  memory[at * layout->stride + layout->first] = pair.scale;
  memory[at * layout->stride + layout->second] = pair.shift;
}

static Pair load_pair(const uint32_t* memory, const Layout* layout, int at) {
  return (Pair){memory[at * layout->stride + layout->first], memory[at * layout->stride + layout->second]};
}

// The composition of the maps x -> scale * x + shift, which does not commute.
static Pair compose(Pair a, Pair b) { return (Pair){a.scale * b.scale, a.shift * b.scale + b.shift}; }
static Pair add(Pair a, Pair b) { return (Pair){a.scale + b.scale, a.shift + b.shift}; }

typedef enum {
  BARRIER,
  BCAST,
  GATHER,
  GATHERV,
  SCATTER,
  SCATTERV,
  ALLGATHER,
  ALLGATHERV,
  ALLTOALL,
  ALLTOALLV,
  ALLTOALLW,
  REDUCE,
  ALLREDUCE,
  REDUCE_SCATTER_BLOCK,
  REDUCE_SCATTER,
  SCAN,
  EXSCAN,
  KIND_COUNT
} Kind;

static const struct {
  bool from_root, to_root, sends_blocks, receives_blocks, varies;
} traits[KIND_COUNT] = {
    [BCAST] = {.from_root = true},
    [GATHER] = {.to_root = true, .receives_blocks = true},
    [GATHERV] = {.to_root = true, .receives_blocks = true, .varies = true},
    [SCATTER] = {.from_root = true, .sends_blocks = true},
    [SCATTERV] = {.from_root = true, .sends_blocks = true, .varies = true},
    [ALLGATHER] = {.receives_blocks = true},
    [ALLGATHERV] = {.receives_blocks = true, .varies = true},
    [ALLTOALL] = {.sends_blocks = true, .receives_blocks = true},
    [ALLTOALLV] = {.sends_blocks = true, .receives_blocks = true, .varies = true},
    [ALLTOALLW] = {.sends_blocks = true, .receives_blocks = true, .varies = true},
    [REDUCE] = {.to_root = true},
    [REDUCE_SCATTER] = {.varies = true},
};

// What is sent or received: one block, or one for each rank.
typedef struct {
  const Layout* layout;
  uint32_t* memory;
  size_t bytes;
  int starts[max_ranks], lengths[max_ranks];  // in pairs
  int counts[max_ranks], displs[max_ranks];
  MPI_Count counts_c[max_ranks];
  MPI_Aint displs_c[max_ranks];
  MPI_Datatype types[max_ranks];
} TestBuffer;

typedef struct {
  uint64_t seed;
  Kind kind;
  int length;  // in pairs; the maximum, if it varies
  bool in_place, composes;

  // A process's id is its rank, plus max_ranks in the second group of an intercommunicator.
  int id, group, size, peer_group, peers, root_id;

  TestBuffer out, in;
  uint32_t *initial, *expected;  // of in.memory
} TestCase;

static uint64_t compute_hash(const TestCase* t, int a, int b, int c) {
  uint64_t state = t->seed ^ (uint64_t)a << 56 ^ (uint64_t)b << 48 ^ (uint64_t)c;
  return random_next(&state);
}

static Pair get_value(const TestCase* t, int from, int to, int at) {
  const uint64_t bits = compute_hash(t, from, traits[t->kind].sends_blocks ? to : 0, at);
  return (Pair){(uint32_t)bits | 1, (uint32_t)(bits >> 32)};
}

// A quarter of the lengths that vary are zero.
static int draw_block_length(const TestCase* t, int a, int b) {
  if (!traits[t->kind].varies) return t->length;
  const uint64_t bits = compute_hash(t, a, b, -1);
  return bits % 4 == 0 ? 0 : (int)(bits / 4 % (uint64_t)(t->length + 1));
}

static int get_block_length(const TestCase* t, int from, int to) {
  if (!traits[t->kind].sends_blocks) return draw_block_length(t, from, 0);
  return t->in_place && from < to ? draw_block_length(t, to, from) : draw_block_length(t, from, to);
}

// Blocks of varying length are in reverse order, with gaps.
static void allocate_blocks(const TestCase* t, TestBuffer* buffer, int blocks, bool gaps) {
  const Layout* layout = buffer->layout;
  int end = 0;
  for (int i = 0; i < blocks; ++i) {
    const int block = gaps ? blocks - 1 - i : i;
    buffer->starts[block] = end + gaps;
    end = buffer->starts[block] + buffer->lengths[block];
    buffer->counts_c[block] = buffer->counts[block] = buffer->lengths[block] * layout->elements_per_pair;
    buffer->displs_c[block] = buffer->displs[block] =
        buffer->starts[block] * (t->kind == ALLTOALLW ? 4 * layout->stride : layout->elements_per_pair);
    buffer->types[block] = layout->type;
  }
  buffer->bytes = (size_t)(end + 1) * (size_t)layout->stride * 4;
  buffer->memory = memset(malloc(buffer->bytes), untouched, buffer->bytes);
}

static uint32_t* copy_memory(const TestBuffer* buffer) {
  return memcpy(malloc(buffer->bytes), buffer->memory, buffer->bytes);
}

static void model_data_movement(TestCase* t) {
  const bool is_root = t->id == t->root_id,
             is_peer_of_root = t->root_id / max_ranks * max_ranks == t->peer_group;
  const bool from_root = traits[t->kind].from_root, to_root = traits[t->kind].to_root;
  const bool sends = from_root ? is_root : !to_root || is_peer_of_root;
  const bool receives = to_root ? is_root : !from_root || is_peer_of_root;
  const int targets = !sends ? 0 : traits[t->kind].sends_blocks ? t->peers : 1;
  const int sources = !receives ? 0 : traits[t->kind].receives_blocks ? t->peers : 1;
  const int first_source = from_root ? t->root_id : t->peer_group;
  for (int i = 0; i < targets; ++i) t->out.lengths[i] = get_block_length(t, t->id, t->peer_group + i);
  for (int i = 0; i < sources; ++i) t->in.lengths[i] = get_block_length(t, first_source + i, t->id);
  allocate_blocks(t, &t->out, targets, traits[t->kind].varies && traits[t->kind].sends_blocks);
  allocate_blocks(t, &t->in, sources, traits[t->kind].varies && traits[t->kind].receives_blocks);

  t->in_place = t->in_place && t->kind != BCAST && (is_root || (!from_root && !to_root));
  for (int i = 0; i < targets; ++i) {
    const TestBuffer* buffer = t->in_place && !from_root ? &t->in : &t->out;
    const int start = buffer->starts[buffer == &t->in && !traits[t->kind].sends_blocks ? t->id : i];
    for (int at = 0; at < t->out.lengths[i]; ++at)
      store_pair(buffer->memory, buffer->layout, start + at, get_value(t, t->id, t->peer_group + i, at));
  }
  t->expected = copy_memory(&t->in);
  if (from_root && is_root && (t->in_place || t->kind == BCAST)) return;
  for (int i = 0; i < sources; ++i) {
    for (int at = 0; at < t->in.lengths[i]; ++at)
      store_pair(t->expected, t->in.layout, t->in.starts[i] + at, get_value(t, first_source + i, t->id, at));
  }
}

static void model_reduction(TestCase* t) {
  const bool scatters = t->kind == REDUCE_SCATTER || t->kind == REDUCE_SCATTER_BLOCK,
             inter = t->group != t->peer_group;
  const int local_rank = t->id - t->group, block_count = scatters ? t->size : 1,
            block = scatters ? local_rank : 0;
  // The groups of an intercommunicator must have the same total.
  for (int i = 0; i < block_count; ++i)
    t->out.lengths[i] = scatters && inter ? t->length * t->peers : draw_block_length(t, i, 0);
  allocate_blocks(t, &t->out, block_count, false);
  const int total = t->out.starts[block_count - 1] + t->out.lengths[block_count - 1];
  t->in.lengths[0] = total;
  allocate_blocks(t, &t->in, 1, false);

  const bool has_result = t->kind != REDUCE || t->id == t->root_id;
  t->in_place = t->in_place && has_result;
  for (int at = 0; at < total; ++at)
    store_pair(t->in_place ? t->in.memory : t->out.memory, t->in.layout, at, get_value(t, t->id, 0, at));
  t->expected = copy_memory(&t->in);
  const int operands = t->kind == SCAN ? local_rank + 1 : t->kind == EXSCAN ? local_rank : t->peers;
  for (int at = 0; has_result && operands > 0 && at < t->out.lengths[block]; ++at) {
    Pair result = get_value(t, t->peer_group, 0, t->out.starts[block] + at);
    for (int i = 1; i < operands; ++i)
      result = (t->composes ? compose : add)(result,
                                             get_value(t, t->peer_group + i, 0, t->out.starts[block] + at));
    store_pair(t->expected, t->in.layout, at, result);
  }
}

#endif
