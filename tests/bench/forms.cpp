// Every collective in its blocking, nonblocking and persistent form. A step calls it once for each root, so
// that no rank runs ahead, and the figure is for one call.
#include <algorithm>
#include <numeric>
#include <string_view>

#include "harness.hpp"

namespace bench {
namespace {

// Buffers hold a block of `n` doubles for each rank. All of a block's elements are equal.
struct Arguments {
  Form form;
  int n, root;
  double *in, *out;
  const int *counts, *offsets, *byte_offsets;
  const MPI_Aint* addresses;
  const MPI_Datatype* types;
  MPI_Comm ordered;   // is reversed for every other root, but not for the last
  MPI_Comm complete;  // a graph in which every rank is a neighbor of every rank
  MPI_Comm inter;     // joins the even ranks to the odd
  MPI_Op user_sum;
  MPI_Request* request;
};

// What rank `from` puts in its block number `block`.
double get_input_value(int from, int block) { return from * ranks + block + 1; }

double sum_inputs(int block, int end, int first = 0, int step = 1) {
  double sum = 0;
  for (int from = first; from < end; from += step) sum += get_input_value(from, block);
  return sum;
}

struct Pattern {
  bool sends_to_all, receives_from_all;  // a block for each rank, or just one
  double (*expected)(int block);         // 0 where the standard leaves the result open
};
constexpr Pattern no_data{false, false, [](int) { return 0.0; }};
constexpr Pattern broadcast{false, false,
                            [](int) { return rank == ranks - 1 ? 0 : get_input_value(ranks - 1, 0); }};
constexpr Pattern gathered{false, true, [](int block) { return get_input_value(block, 0); }};
constexpr Pattern scattered{true, false, [](int) { return get_input_value(ranks - 1, rank); }};
constexpr Pattern transposed{true, true, [](int block) { return get_input_value(block, rank); }};
constexpr Pattern summed{false, false, [](int) { return sum_inputs(0, ranks); }};
constexpr Pattern sums_scattered{true, false, [](int) { return sum_inputs(rank, ranks); }};
constexpr Pattern scanned{false, false, [](int) { return sum_inputs(0, rank + 1); }};
constexpr Pattern exclusive_scanned{false, false, [](int) { return sum_inputs(0, rank); }};
constexpr Pattern remote_group_summed{false, false,
                                      [](int) { return sum_inputs(0, ranks, 1 - rank % 2, 2); }};

#ifdef BENCH_MPI_4
bool is_supported(Form) { return true; }
#define INIT(Name, ...) MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, a.request)
#else
bool is_supported(Form form) { return form != persistent; }
#define INIT(Name, ...) MPI_ERR_OTHER
#endif

#define CALL(Name, Iname, ...)                                             \
  [](const Arguments& a) {                                                 \
    if (a.form == blocking) return MPI_##Name(__VA_ARGS__);                \
    if (a.form == nonblocking) return MPI_##Iname(__VA_ARGS__, a.request); \
    return INIT(Name, __VA_ARGS__);                                        \
  }
#define EVEN(buffer) a.buffer, a.n, MPI_DOUBLE
#define VARIED(buffer) a.buffer, a.counts, a.offsets, MPI_DOUBLE
#define TYPED(buffer, displacements) a.buffer, a.counts, a.displacements, a.types
#define SUM a.in, a.out, a.n, MPI_DOUBLE, MPI_SUM

struct Collective {
  const char* name;
  const Pattern& pattern;
  int (*call)(const Arguments&);
};

const Collective collectives[] = {
    {"barrier", no_data, CALL(Barrier, Ibarrier, world)},
    {"bcast", broadcast, CALL(Bcast, Ibcast, rank == a.root ? a.in : a.out, a.n, MPI_DOUBLE, a.root, world)},
    {"gather", gathered, CALL(Gather, Igather, EVEN(in), EVEN(out), a.root, world)},
    {"gatherv", gathered, CALL(Gatherv, Igatherv, EVEN(in), VARIED(out), a.root, world)},
    {"scatter", scattered, CALL(Scatter, Iscatter, EVEN(in), EVEN(out), a.root, world)},
    {"scatterv", scattered, CALL(Scatterv, Iscatterv, VARIED(in), EVEN(out), a.root, world)},
    {"allgather", gathered, CALL(Allgather, Iallgather, EVEN(in), EVEN(out), world)},
    {"allgatherv", gathered, CALL(Allgatherv, Iallgatherv, EVEN(in), VARIED(out), world)},
    {"alltoall", transposed, CALL(Alltoall, Ialltoall, EVEN(in), EVEN(out), world)},
    {"alltoallv", transposed, CALL(Alltoallv, Ialltoallv, VARIED(in), VARIED(out), world)},
    {"alltoallw", transposed,
     CALL(Alltoallw, Ialltoallw, TYPED(in, byte_offsets), TYPED(out, byte_offsets), world)},
    {"reduce", summed, CALL(Reduce, Ireduce, SUM, a.root, world)},
    {"allreduce", summed, CALL(Allreduce, Iallreduce, SUM, world)},
    {"allreduce-user", summed, CALL(Allreduce, Iallreduce, a.in, EVEN(out), a.user_sum, world)},
    {"allreduce-inter", remote_group_summed, CALL(Allreduce, Iallreduce, SUM, a.inter)},
    {"reduce-scatter", sums_scattered,
     CALL(Reduce_scatter, Ireduce_scatter, a.in, a.out, a.counts, MPI_DOUBLE, MPI_SUM, world)},
    {"reduce-scatter-block", sums_scattered, CALL(Reduce_scatter_block, Ireduce_scatter_block, SUM, world)},
    {"scan", scanned, CALL(Scan, Iscan, SUM, a.ordered)},
    {"exscan", exclusive_scanned, CALL(Exscan, Iexscan, SUM, a.ordered)},
    {"neighbor-allgather", gathered,
     CALL(Neighbor_allgather, Ineighbor_allgather, EVEN(in), EVEN(out), a.complete)},
    {"neighbor-allgatherv", gathered,
     CALL(Neighbor_allgatherv, Ineighbor_allgatherv, EVEN(in), VARIED(out), a.complete)},
    {"neighbor-alltoall", transposed,
     CALL(Neighbor_alltoall, Ineighbor_alltoall, EVEN(in), EVEN(out), a.complete)},
    {"neighbor-alltoallv", transposed,
     CALL(Neighbor_alltoallv, Ineighbor_alltoallv, VARIED(in), VARIED(out), a.complete)},
    {"neighbor-alltoallw", transposed,
     CALL(Neighbor_alltoallw, Ineighbor_alltoallw, TYPED(in, addresses), TYPED(out, addresses), a.complete)},
};

// `variant.offsets` are those of the input and of the output.
void time_collective(const Collective& collective, int count, const Variant& variant, Arguments a,
                     MPI_Comm reversed) {
  a.n = count, a.form = variant.form;
  const size_t n = a.n;
  std::string name = collective.name + ("/" + (form_names[a.form] + ("/" + format_size(n * sizeof(double)))));
  if (seed != 0) name += "/" + variant.format_offsets() + "/" + std::to_string(ranks) + "-ranks";
  if (!is_supported(a.form) || !begin_case(name)) return;
  Doubles in(n * ranks, Doubles::allocator_type{variant.offsets[0]});
  Doubles out(n * ranks, -1, Doubles::allocator_type{variant.offsets[1]});
  std::vector<int> counts(ranks, a.n), offsets, byte_offsets;
  for (int r = 0; r < ranks; ++r) offsets.push_back(r * a.n), byte_offsets.push_back(r * a.n * 8);
  const std::vector<MPI_Aint> addresses(byte_offsets.begin(), byte_offsets.end());
  const std::vector<MPI_Datatype> types(ranks, MPI_DOUBLE);
  a.in = in.data(), a.out = out.data();
  a.counts = counts.data(), a.offsets = offsets.data(), a.byte_offsets = byte_offsets.data();
  a.addresses = addresses.data(), a.types = types.data();

  std::vector<MPI_Request> requests(ranks);
  std::vector<Arguments> calls(ranks, a);
  for (int root = 0; root < ranks; ++root) {
    calls[root].root = root;
    calls[root].ordered = (ranks - root) % 2 == 0 ? reversed : world;
    calls[root].request = &requests[root];
    if (a.form == persistent) collective.call(calls[root]);
  }
  const Pattern& pattern = collective.pattern;
  measure(ranks, [&] {
    for (const Arguments& call : calls) {
      for (int block = 0; block < (pattern.sends_to_all ? ranks : 1); ++block)
        std::fill_n(a.in + block * n, n, get_input_value(rank, block));
      require((a.form == persistent ? MPI_Start(call.request) : collective.call(call)) == MPI_SUCCESS);
      if (a.form != blocking) MPI_Wait(call.request, MPI_STATUS_IGNORE);
    }
  });
  for (int block = 0; block < (pattern.receives_from_all ? ranks : 1); ++block) {
    const double expected = pattern.expected(block);
    require(expected == 0 || std::count(a.out + block * n, a.out + (block + 1) * n, expected) == a.n);
  }
  if (a.form == persistent)
    for (MPI_Request& request : requests) MPI_Request_free(&request);
}

void time_all_collectives(const Arguments& a, MPI_Comm reversed) {
  for (const Collective& collective : collectives) {
    for (const int n : {1, 375, 37501}) {
      if (&collective.pattern == &no_data && n > 1) continue;
      for (const Form form : {blocking, nonblocking, persistent})  // misaligned for every vector width
        time_collective(collective, n, {.form = form, .offsets = {8, 24}}, a, reversed);
    }
  }
}

// For each case of collectives.cpp, a collective of the same family with a size of the same magnitude.
void time_drawn_collectives(const Arguments& a, MPI_Comm reversed) {
  const auto time_one_of = [&](std::initializer_list<std::string_view> names, SizeRange counts) {
    const Collective& collective = *std::ranges::find(collectives, draw_from(names), &Collective::name);
    const int count = draw_size(counts);
    time_collective(collective, count, draw_variant(sizeof(double)), a, reversed);
  };
  time_one_of({"barrier"}, {1, 1});
  for (const SizeRange counts : {SizeRange{1, 8}, {128, 8 << 10}, {32 << 10, 256 << 10}}) {
    time_one_of({"allreduce"}, counts);
    time_one_of({"allreduce-user", "reduce-scatter", "reduce-scatter-block"}, counts);
    time_one_of({"reduce", "reduce", "gather", "gatherv"}, counts);
    time_one_of({"scan", "exscan"}, counts);
    time_one_of({"bcast", "bcast", "scatter", "scatterv"}, counts);
    time_one_of({"allgather", "allgatherv", "neighbor-allgather"}, counts);
    time_one_of({"alltoall", "alltoallv", "alltoallw", "neighbor-alltoallv"}, counts);
    if (ranks > 2) return;  // like the group `crowded`
  }
  time_dup_and_split();
}

void add(void* in, void* inout, int* count, MPI_Datatype*) {
  for (int i = 0; i < *count; ++i) static_cast<double*>(inout)[i] += static_cast<const double*>(in)[i];
}

}  // namespace

void run(const std::string&) {
  Arguments a{};
  MPI_Comm reversed, half;
  MPI_Comm_split(world, 0, -rank, &reversed);
  MPI_Comm_split(world, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, world, 1 - rank % 2, 9, &a.inter);
  std::vector<int> all(ranks), weights(ranks, 1);
  std::iota(all.begin(), all.end(), 0);
  MPI_Dist_graph_create_adjacent(world, ranks, all.data(), weights.data(), ranks, all.data(), weights.data(),
                                 MPI_INFO_NULL, 0, &a.complete);
  MPI_Op_create(add, 1, &a.user_sum);
  (seed == 0 ? time_all_collectives : time_drawn_collectives)(a, reversed);
  MPI_Op_free(&a.user_sum);
  for (MPI_Comm* comm : {&reversed, &half, &a.inter, &a.complete}) MPI_Comm_free(comm);
}

}  // namespace bench
