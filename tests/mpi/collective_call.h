// Calls any collective in any form, with the random arguments of collective_model.h.
#ifndef WEFT_TESTS_COLLECTIVE_CALL_H
#define WEFT_TESTS_COLLECTIVE_CALL_H

#include "collective_model.h"
#include "mirror.h"

typedef enum { BLOCKING, NONBLOCKING, PERSISTENT } Form;

typedef struct {
  MPI_Comm comm;  // null on the ranks that are not members
  int sizes[2];   // the second is 0 for an intracommunicator
  int group;
  bool has_fixed_root;  // rank 0
  const int* length;    // of every call, in pairs; null for a random one
} TestComm;

typedef struct {
  TestCase test_case;
  MPI_Comm comm;
  Form form;
  int root;
  MPI_Op op;
  MPI_Request request;
} Call;

static MPI_Op composition, addition;

static void apply_operation(Pair (*operation)(Pair, Pair), const void* in, void* inout, int length,
                            MPI_Datatype type) {
  const Layout* layout = &layouts[1];
  while (layout->type != type) ++layout;
  for (int at = 0; at < length; ++at)
    store_pair(inout, layout, at, operation(load_pair(in, layout, at), load_pair(inout, layout, at)));
}
static void compose_all(void* in, void* inout, int* length, MPI_Datatype* type) {
  apply_operation(compose, in, inout, *length, *type);
}
static void add_all(void* in, void* inout, MPI_Count* length, MPI_Datatype* type) {
  apply_operation(add, in, inout, (int)*length, *type);
}

static void create_types_and_operations(void) {
  create_layouts();
  OK(MPI_Op_create(compose_all, 0, &composition));
  OK(MPI_Op_create_c(add_all, 1, &addition));
}

static void free_types_and_operations(void) {
  for (int i = 1; i < layout_count; ++i) OK(MPI_Type_free(&layouts[i].type));
  OK(MPI_Op_free(&composition));
  OK(MPI_Op_free(&addition));
}

// Calls a collective in the form that was drawn. WIDE is nothing, or _c.
#define IN_FORM(WIDE, Name, name, ...)                                          \
  (call->form == BLOCKING      ? MPI_##Name##WIDE(__VA_ARGS__)                  \
   : call->form == NONBLOCKING ? MPI_I##name##WIDE(__VA_ARGS__, &call->request) \
                               : MPI_##Name##_init##WIDE(__VA_ARGS__, MPI_INFO_NULL, &call->request))
#define BLOCK(buffer) t->buffer.counts[0], t->buffer.layout->type
#define BLOCKS(WIDE, buffer) t->buffer.counts##WIDE, t->buffer.displs##WIDE

#define DEFINE_START(WIDE)                                                                                   \
  static int start##WIDE(Call* call) {                                                                       \
    const TestCase* t = &call->test_case;                                                                    \
    void* out = t->in_place && !traits[t->kind].from_root ? MPI_IN_PLACE : get_mirror(t->out.memory);        \
    void* in = t->in_place && traits[t->kind].from_root ? MPI_IN_PLACE : get_mirror(t->in.memory);           \
    MPI_Datatype sent = t->out.layout->type, received = t->in.layout->type;                                  \
    MPI_Comm comm = call->comm;                                                                              \
    const int root = call->root;                                                                             \
    switch (t->kind) {                                                                                       \
      case BARRIER: return IN_FORM(, Barrier, barrier, comm);                                                \
      case BCAST:                                                                                            \
        if (t->id == t->root_id) return IN_FORM(WIDE, Bcast, bcast, out, BLOCK(out), root, comm);            \
        return IN_FORM(WIDE, Bcast, bcast, in, BLOCK(in), root, comm);                                       \
      case GATHER: return IN_FORM(WIDE, Gather, gather, out, BLOCK(out), in, BLOCK(in), root, comm);         \
      case GATHERV:                                                                                          \
        return IN_FORM(WIDE, Gatherv, gatherv, out, BLOCK(out), in, BLOCKS(WIDE, in), received, root, comm); \
      case SCATTER: return IN_FORM(WIDE, Scatter, scatter, out, BLOCK(out), in, BLOCK(in), root, comm);      \
      case SCATTERV:                                                                                         \
        return IN_FORM(WIDE, Scatterv, scatterv, out, BLOCKS(WIDE, out), sent, in, BLOCK(in), root, comm);   \
      case ALLGATHER: return IN_FORM(WIDE, Allgather, allgather, out, BLOCK(out), in, BLOCK(in), comm);      \
      case ALLGATHERV:                                                                                       \
        return IN_FORM(WIDE, Allgatherv, allgatherv, out, BLOCK(out), in, BLOCKS(WIDE, in), received, comm); \
      case ALLTOALL: return IN_FORM(WIDE, Alltoall, alltoall, out, BLOCK(out), in, BLOCK(in), comm);         \
      case ALLTOALLV:                                                                                        \
        return IN_FORM(WIDE, Alltoallv, alltoallv, out, BLOCKS(WIDE, out), sent, in, BLOCKS(WIDE, in),       \
                       received, comm);                                                                      \
      case ALLTOALLW:                                                                                        \
        return IN_FORM(WIDE, Alltoallw, alltoallw, out, BLOCKS(WIDE, out), t->out.types, in,                 \
                       BLOCKS(WIDE, in), t->in.types, comm);                                                 \
      case REDUCE: return IN_FORM(WIDE, Reduce, reduce, out, in, BLOCK(out), call->op, root, comm);          \
      case ALLREDUCE: return IN_FORM(WIDE, Allreduce, allreduce, out, in, BLOCK(out), call->op, comm);       \
      case REDUCE_SCATTER_BLOCK:                                                                             \
        return IN_FORM(WIDE, Reduce_scatter_block, reduce_scatter_block, out, in, BLOCK(out), call->op,      \
                       comm);                                                                                \
      case REDUCE_SCATTER:                                                                                   \
        return IN_FORM(WIDE, Reduce_scatter, reduce_scatter, out, in, t->out.counts##WIDE, sent, call->op,   \
                       comm);                                                                                \
      case SCAN: return IN_FORM(WIDE, Scan, scan, out, in, BLOCK(out), call->op, comm);                      \
      default: return IN_FORM(WIDE, Exscan, exscan, out, in, BLOCK(out), call->op, comm);                    \
    }                                                                                                        \
  }
DEFINE_START()
DEFINE_START(_c)

// Most calls are small, and some take several steps of a shared buffer, or wrap around a ring.
static int draw_length(uint64_t* seed, Kind kind, int size) {
  const bool for_each_rank = traits[kind].sends_blocks || traits[kind].receives_blocks ||
                             kind == REDUCE_SCATTER || kind == REDUCE_SCATTER_BLOCK;
  const int limits[] = {2, 4, 9, 70, 70, 600, 3000, for_each_rank ? 60000 / size : 30000};
  return random_below(seed, limits[random_below(seed, 8)]);
}

// An intercommunicator has no scans.
static inline int get_kind_count(const TestComm* test_comm) {
  return test_comm->sizes[1] > 0 ? SCAN : KIND_COUNT;
}

// Draws the other arguments from the seed, and returns the call's error code. A persistent call is not
// started.
static int issue_call(Call* call, const TestComm* test_comm, Kind kind, Form form, uint64_t seed) {
  const bool inter = test_comm->sizes[1] > 0;
  const int peer_group = inter ? !test_comm->group : 0, root_group = inter ? random_below(&seed, 2) : 0;
  const int root = random_below(&seed, test_comm->has_fixed_root ? 1 : test_comm->sizes[root_group]);
  *call = (Call){.comm = test_comm->comm, .form = form, .request = MPI_REQUEST_NULL};
  TestCase* t = &call->test_case;
  t->seed = random_next(&seed);
  t->kind = kind;
  t->length = draw_length(&seed, t->kind,
                          inter ? test_comm->sizes[0] * test_comm->sizes[1] + 1 : test_comm->sizes[0]);
  if (test_comm->length != NULL) t->length = *test_comm->length;
  t->in_place = random_below(&seed, 3) == 0 && !inter;
  t->group = test_comm->group * max_ranks, t->size = test_comm->sizes[test_comm->group];
  t->peer_group = peer_group * max_ranks, t->peers = test_comm->sizes[peer_group];
  OK(MPI_Comm_rank(test_comm->comm, &t->id));
  t->id += t->group;
  t->root_id = root_group * max_ranks + root;
  call->root = root_group == peer_group ? root : t->id == t->root_id ? MPI_ROOT : MPI_PROC_NULL;

  const MPI_Op ops[] = {MPI_SUM, composition, addition};
  call->op = ops[random_below(&seed, 3)];
  t->composes = call->op == composition;
  const Layout* common = &layouts[1 + random_below(&seed, layout_count - 1)];
  seed += (uint64_t)rank;  // from here on, each rank draws its own
  t->out.layout = &layouts[random_below(&seed, layout_count)];
  t->in.layout = &layouts[random_below(&seed, layout_count)];
  if (t->kind >= REDUCE) t->in.layout = t->out.layout = call->op == MPI_SUM ? t->out.layout : common;
  t->kind >= REDUCE ? model_reduction(t) : model_data_movement(t);
  if (t->kind == BARRIER) memcpy(t->expected, t->in.memory, t->in.bytes);
  t->initial = copy_memory(&t->in);
  create_mirror(t->out.memory, t->out.bytes), create_mirror(t->in.memory, t->in.bytes);
  return random_below(&seed, 2) ? start(call) : start_c(call);
}

static void assert_result(const Call* call) {
  const TestCase* t = &call->test_case;
  copy_from_mirror(t->in.memory);
  if (memcmp(t->in.memory, t->expected, t->in.bytes) == 0) return;
  fprintf(stderr, "id %d of %d, %d peers: kind %d, form %d, length %d, root %d, in place %d\n", t->id,
          t->size, t->peers, t->kind, call->form, t->length, t->root_id, t->in_place);
  assert_memory_equal(t->in.memory, t->expected, t->in.bytes);
}

static void start_persistent_call(Call* call) {
  memcpy(call->test_case.in.memory, call->test_case.initial, call->test_case.in.bytes);
  copy_to_mirror(call->test_case.in.memory);
  OK(MPI_Start(&call->request));
}

static void free_call(Call* call) {
  if (call->form == PERSISTENT) OK(MPI_Request_free(&call->request));
  free_mirror(call->test_case.out.memory), free_mirror(call->test_case.in.memory);
  free(call->test_case.out.memory), free(call->test_case.in.memory);
  free(call->test_case.initial), free(call->test_case.expected);
}

#endif
