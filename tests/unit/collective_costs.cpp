// Runs the schedules at scale without communicating, and checks the manual's table of what they cost.
//
// This file defines the functions of collective/primitives.cpp and pof2_mapping.cpp, so the linker uses these
// in place of the library's.
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "collective/algorithms.hpp"
#include "collective/pof2_mapping.hpp"
#include "unit.hpp"

namespace weft {
namespace {

// Of one rank.
struct Costs {
  Count round_count = 0;  // if it sent one message, and received one, in each
  Count sent_size = 0, received_size = 0;
  Count pending_send_count = 0, pending_receive_count = 0;
} costs;

}  // namespace

void Collective::send(int, const Buffer& data) {
  ++costs.pending_send_count;
  costs.sent_size += data.size();
}

void Collective::receive(int, const Buffer& buffer) {
  ++costs.pending_receive_count;
  costs.received_size += buffer.size();
}

bool Collective::try_complete_round() {
  costs.round_count +=
      std::max(std::exchange(costs.pending_send_count, 0), std::exchange(costs.pending_receive_count, 0));
  return true;
}

Scratch Collective::allocate_scratch(Count) const { return {}; }
void Collective::copy(const Buffer&, const Buffer&) {}
void Collective::copy(Byte*, const Byte*, Count) {}
void Collective::combine(const Reduction&, Byte*, const Byte*, const Byte*, Count) {}
void reduce_operands(const Reduction&, Byte*, int, FunctionRef<const Byte*(int)>, Count) {}

}  // namespace weft

namespace {

using namespace weft;

// One rank's arguments. The buffers are never accessed.
struct Arguments {
  int ranks;
  Count size;

  Buffer get_data() const { return Buffer::bytes(this, size); }
  Buffer get_result() const { return Buffer::bytes(this + 1, size); }
  Buffer get_block() const { return Buffer::bytes(this + 1, size / ranks); }
  BlockList get_blocks() const { return BlockList::create_regular(get_data()); }
};

Reduction create_sum() { return {Operator::sum, PredefinedType::int64}; }

struct Case {
  const char* name;
  Count size;
  Schedule (*schedule)(Collective&, const Arguments&);
  Count (*get_min_bytes)(Count size, Count ranks);
  Count max_bytes_factor;  // over the lower bound; 0 if the algorithm minimizes rounds instead
};

Count one_block(Count size, Count) { return size; }
Count block_per_peer(Count size, Count ranks) { return size * (ranks - 1); }
Count all_but_one_block(Count size, Count ranks) { return size - size / ranks; }
Count twice_all_but_one_block(Count size, Count ranks) { return 2 * all_but_one_block(size, ranks); }

Schedule run_barrier(Collective& c, const Arguments&) { return barrier(c); }
Schedule run_bcast(Collective& c, const Arguments& a) { return broadcast(c, a.get_data(), 0); }
Schedule run_gather(Collective& c, const Arguments& a) {
  return gather(c, a.get_result(), a.get_blocks(), 0);
}
Schedule run_scatter(Collective& c, const Arguments& a) {
  return scatter(c, a.get_blocks(), a.get_result(), 0);
}
Schedule run_allgather(Collective& c, const Arguments& a) {
  return allgatherv(c, a.get_result(), a.get_blocks());
}
Schedule run_alltoall(Collective& c, const Arguments& a) {
  return alltoall(c, a.get_blocks(), a.get_blocks());
}
Schedule run_reduce(Collective& c, const Arguments& a) {
  return reduce(c, a.get_data(), a.get_result(), create_sum(), 0);
}
Schedule run_allreduce(Collective& c, const Arguments& a) {
  return allreduce(c, a.get_data(), a.get_result(), create_sum());
}
Schedule run_scan(Collective& c, const Arguments& a) {
  return scan(c, a.get_data(), a.get_result(), create_sum());
}
Schedule run_reduce_scatter(Collective& c, const Arguments& a) {
  return reduce_scatter(c, a.get_data(), a.get_block(), BlockList::create_repeated(a.get_block()),
                        create_sum());
}

constexpr Count kib = 1 << 10, mib = 1 << 20;
const Case cases[] = {
    {"Barrier", 0, run_barrier, one_block, 0},
    {"Bcast", 8, run_bcast, one_block, 0},
    {"Bcast", 8 * mib, run_bcast, one_block, 2},
    {"Gather", 8, run_gather, block_per_peer, 0},
    {"Gather", 64 * kib, run_gather, block_per_peer, 1},
    {"Scatter", 8, run_scatter, block_per_peer, 0},
    {"Scatter", 64 * kib, run_scatter, block_per_peer, 1},
    {"Allgather", 8, run_allgather, block_per_peer, 0},
    {"Allgather", 64 * kib, run_allgather, block_per_peer, 1},
    {"Alltoall", 8, run_alltoall, block_per_peer, 0},
    {"Alltoall", 64 * kib, run_alltoall, block_per_peer, 1},
    {"Reduce", 8, run_reduce, one_block, 0},
    {"Reduce", 8 * mib, run_reduce, one_block, 2},
    {"Allreduce", 8, run_allreduce, one_block, 0},
    {"Allreduce", 8 * mib, run_allreduce, twice_all_but_one_block, 1},
    {"Reduce_scatter", 8 * mib, run_reduce_scatter, all_but_one_block, 1},
    {"Scan", 8, run_scan, one_block, 0},
    {"Scan", 8 * mib, run_scan, one_block, 2},
};

// The maximum over the first ranks, the middle ones and the last ones.
std::pair<Count, Count> compute_rounds_and_bytes(const Case& test_case, int ranks, Count size) {
  static NoDestructor<ProgressContext> progress;
  const Channel channel(make<Context>(progress.value), make<Group>(), {}, 0);
  const Arguments arguments{ranks, size};
  Count rounds = 0, bytes = 0;
  for (const int rank : {0, 1, 2, 3, ranks / 2 - 1, ranks / 2, ranks - 2, ranks - 1}) {
    costs = {};
    Collective::run_blocking(channel, {rank, ranks}, 1, Subcontext::collective,
                             [&](Collective& c) { return test_case.schedule(c, arguments); });
    rounds = std::max(rounds, costs.round_count);
    bytes = std::max({bytes, costs.sent_size, costs.received_size});
  }
  return {rounds, bytes};
}

std::string format_size(Count bytes) {
  const char* const units[] = {"B", "KiB", "MiB", "GiB"};
  const int unit = bytes == 0 ? 0 : static_cast<int>(std::bit_width<std::uint64_t>(bytes) - 1) / 10;
  return format_text("{:.4g} {}", std::ldexp(static_cast<double>(bytes), -10 * unit), units[unit]);
}

std::string read_manual() {
  const char* source = std::getenv("srcdir");  // set by `make check`
  const std::ifstream file(format_text("{}/doc/collectives.md", source != nullptr ? source : "."));
  assert_true(file.is_open());
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

void the_manual_has_the_computed_table(void**) {
  std::string table;
  for (const Case& test_case : cases) {
    table += format_text("| {} | {} |", test_case.name, format_size(test_case.size));
    for (const int ranks : {1 << 10, 1 << 16}) {
      const auto [rounds, bytes] = compute_rounds_and_bytes(test_case, ranks, test_case.size);
      table += format_text(" {} | {} | {} |", rounds, format_size(bytes),
                           format_size(test_case.get_min_bytes(test_case.size, ranks)));
    }
    table += "\n";
  }
  if (read_manual().find(table) != std::string::npos) return;
  std::fputs(table.c_str(), stderr);
  assert_string_equal("doc/collectives.md", "a page with the table above");
}

// Large data is given enough for each rank's block to justify a message.
void small_data_takes_few_rounds_and_large_data_few_bytes(void**) {
  for (const Case& test_case : cases) {
    for (const int ranks : {17, 1000, 1 << 10, 1025, 60000, 1 << 16}) {
      const Count size = test_case.size < mib ? test_case.size : ranks * 64 * kib;
      const auto [rounds, bytes] = compute_rounds_and_bytes(test_case, ranks, size);
      if (test_case.max_bytes_factor == 0) {
        assert_in_range(rounds, 1, 2 * std::bit_width<unsigned>(ranks));
        continue;
      }
      // A scan at other sizes than powers of two first pairs some ranks up.
      const Count factor = test_case.max_bytes_factor +
                           (test_case.schedule == run_scan && !std::has_single_bit<unsigned>(ranks) ? 1 : 0);
      assert_in_range(bytes, test_case.get_min_bytes(size, ranks),
                      factor * test_case.get_min_bytes(size, ranks));
    }
  }
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(the_manual_has_the_computed_table),
      cmocka_unit_test(small_data_takes_few_rounds_and_large_data_few_bytes),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
