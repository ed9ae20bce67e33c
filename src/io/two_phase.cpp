// Two-phase I/O (collective buffering): ranks whose data interleaves in the file exchange it with
// aggregators, which read or write it in long runs.
//
// The file is divided into blocks of cb_buffer_size bytes, assigned to the aggregators round-robin. In each
// cycle every aggregator handles one block. A client sends it a header with the size of its part of that
// block, then the strided runs of that part, and then the data is exchanged. Memory use is therefore bounded
// by one cycle, regardless of the size of the views.
#include <algorithm>

#include "base/tuning.hpp"
#include "collective/algorithms.hpp"
#include "io/access.hpp"
#include "io/access_pattern.hpp"
#include "io/collective_buffer.hpp"

namespace weft::io {
namespace {

// Sent by a client to an aggregator in each cycle in which their ranges overlap.
struct RequestHeader {
  Range span;
  Count size = 0, strided_run_count = 0;
};

class TwoPhaseAccess {
 public:
  TwoPhaseAccess(Collective& c, Access& access, const AccessPattern& pattern)
      : c_(c),
        access_(access),
        view_(*access.view),
        pattern_(pattern),
        span_(pattern.get_span()),
        remaining_(access.positions),
        buffer_(access.get_posix_file(), access.workspace),
        local_parts_(c.size()),
        client_parts_(c.size()) {
    if (access.error.has_error()) valid_end_ = 0;
    if (is_read()) {
      span_.end = std::min(span_.end, pattern.get_file_size());
      remaining_.end = view_.find_position(span_.end, remaining_);
    }
  }

  Schedule run() {
    const Count cycle_size = access_.hints.cb_buffer_size * access_.hints.aggregator_count;
    for (Count offset = span_.begin; offset < span_.end;) {
      cycle_.begin = offset - offset % cycle_size;
      cycle_.end = cycle_.begin + std::min(cycle_size, span_.end - cycle_.begin);
      co_await run_cycle();
      offset = cycle_.end;
      if (!pattern_.is_sparse()) continue;
      // Skip to the next cycle in which any rank has data.
      offset = remaining_.empty() ? max_count : view_.get_offset(remaining_.begin);
      co_await allreduce_value(c_, offset, Operator::min);
      c_.require_valid_data();
    }
    if (is_read()) attempt(cycle_.begin, [&] { access_.data.finish_reading(); });
    co_await access_.error.propagate(c_);
    if (access_.error.has_error()) co_await allreduce_value(c_, valid_end_, Operator::min);
    c_.require_valid_data();
    access_.transferred = view_.find_position(valid_end_, {access_.positions.begin, remaining_.begin}) -
                          access_.positions.begin;
  }

 private:
  // One rank's data in one block. The parts for different peers are consecutive in memory.
  struct Part {
    RequestHeader header;
    Count first_strided_run = 0;
    Byte* data = nullptr;
  };

  bool is_read() const { return access_.kind == AccessKind::read; }

  // If `operation` fails, the data is valid up to `offset`, which `operation` may advance.
  template <class Operation>
  void attempt(const Count& offset, const Operation& operation) {
    if (access_.error.has_error()) return;
    access_.error.attempt(operation);
    if (access_.error.has_error()) valid_end_ = offset;
  }

  // The same for an operation of the aggregator on its block of the file.
  template <class Operation>
  Schedule attempt_on_block(Operation operation) {
    Count valid_end = block_span_.begin;
    const auto step = [&] { attempt(valid_end, [&] { operation(valid_end); }); };
    co_await access_.run_step(c_, block_span_.size(), step);
  }

  Schedule run_cycle() {
    const Range positions = compute_local_parts();
    Byte* const data = stage_local_data(positions);
    for (int index = 0; index < access_.hints.aggregator_count; ++index) {
      const int rank = access_.get_aggregator(index);
      if (rank != c_.get_rank() && get_block(index).overlaps(pattern_.get_span(c_.get_rank())))
        c_.send(rank, Buffer::of(local_parts_[rank].header));
    }
    for (int rank = 0; rank < c_.size() && !local_block_.empty(); ++rank) {
      client_parts_[rank].header = rank == c_.get_rank() ? local_parts_[rank].header : RequestHeader{};
      if (rank != c_.get_rank() && local_block_.overlaps(pattern_.get_span(rank)))
        c_.receive(rank, Buffer::of(client_parts_[rank].header));
    }
    co_await c_.complete_round();
    c_.require_valid_data();

    const bool is_aggregator = begin_block();
    if (is_aggregator && is_read()) co_await attempt_on_block([this](Count&) { buffer_.load(); });
    constexpr int batch_size = TuningProfile::Io::clients_per_batch;
    for (int step = 0; step < c_.size(); step += batch_size)
      co_await run_batch(step, std::min(step + batch_size, c_.size()), is_aggregator);
    if (is_read()) {
      attempt(cycle_.begin, [&] { access_.data.unpack_next(data, positions.size()); });
    } else if (is_aggregator) {
      co_await attempt_on_block([this](Count& valid_end) { buffer_.store(valid_end); });
    }
  }

  Range get_block(int index) const {
    const Count size = access_.hints.cb_buffer_size;
    const Count begin = cycle_.begin + std::min(index * size, cycle_.size());
    return {begin, begin + std::min(size, cycle_.end - begin)};
  }

  // Computes this rank's part of each block of the cycle. Returns the view positions of all the parts.
  Range compute_local_parts() {
    const Count first = remaining_.begin;
    local_strided_runs_.clear();
    local_block_ = {};
    for (int index = 0; index < access_.hints.aggregator_count; ++index) {
      const int rank = access_.get_aggregator(index);
      const Range range = get_block(index);
      if (rank == c_.get_rank()) local_block_ = range;
      Part& part = local_parts_[rank] = {{}, std::ssize(local_strided_runs_)};
      const Range positions{remaining_.begin, view_.find_position(range.end, remaining_)};
      if (positions.empty()) continue;
      view_.visit(positions, [&](const StridedRun& strided_run) {
        local_strided_runs_.push_back(BlockRun::from_file_run(strided_run, range.begin));
        return true;
      });
      part.header = {view_.get_span(positions), positions.size(),
                     std::ssize(local_strided_runs_) - part.first_strided_run};
      remaining_.begin = positions.end;
    }
    return {first, remaining_.begin};
  }

  // Assigns memory to this rank's parts. A rank that fails to pack its data sends empty parts.
  Byte* stage_local_data(Range positions) {
    Byte* data = nullptr;
    StagingBuffer& staging = access_.workspace.packed;
    if (is_read()) {
      data = access_.data.get_read_buffer(positions.size(), staging);
    } else {
      attempt(cycle_.begin, [&] { data = add_offset(access_.data.pack_next(positions.size(), staging), 0); });
    }
    Byte* next = data;
    for (int index = 0; index < access_.hints.aggregator_count; ++index) {
      Part& part = local_parts_[access_.get_aggregator(index)];
      if (!is_read() && access_.error.has_error()) part.header = {};
      part.data = std::exchange(next, add_offset(next, part.header.size));
    }
    return data;
  }

  // Returns false unless this rank aggregates a block with data in this cycle.
  bool begin_block() {
    block_span_ = {};
    for (int rank = 0; rank < c_.size() && !local_block_.empty(); ++rank)
      block_span_ = get_hull(block_span_, client_parts_[rank].header.span);
    if (block_span_.empty()) return false;
    buffer_.begin(access_.kind, local_block_.begin, block_span_);
    return true;
  }

  // In step k, a rank is the client of aggregator rank + k, and the aggregator of client rank - k.
  Schedule run_batch(int first_step, int end_step, bool is_aggregator) {
    std::vector<int> clients;
    std::vector<int> aggregators;
    for (int step = std::max(first_step, 1); step < end_step; ++step) {
      const int client = (c_.get_rank() + c_.size() - step) % c_.size();
      const int aggregator = (c_.get_rank() + step) % c_.size();
      if (is_aggregator && client_parts_[client].header.size > 0) clients.push_back(client);
      if (local_parts_[aggregator].header.size > 0) aggregators.push_back(aggregator);
    }
    allocate_client_parts(clients);
    for (const int rank : clients) {
      c_.receive(rank, as_buffer(get_strided_runs(client_strided_runs_, client_parts_[rank])));
      if (!is_read()) c_.receive(rank, get_data_buffer(client_parts_[rank]));
    }
    for (const int rank : aggregators) {
      c_.send(rank, as_buffer(get_strided_runs(local_strided_runs_, local_parts_[rank])));
      if (!is_read()) c_.send(rank, get_data_buffer(local_parts_[rank]));
    }
    co_await c_.complete_round();
    c_.require_valid_data();

    if (first_step == 0 && is_aggregator) copy_part(local_strided_runs_, local_parts_[c_.get_rank()]);
    for (const int rank : clients) copy_part(client_strided_runs_, client_parts_[rank]);
    if (!is_read()) co_return;
    for (const int rank : aggregators) c_.receive(rank, get_data_buffer(local_parts_[rank]));
    for (const int rank : clients) c_.send(rank, get_data_buffer(client_parts_[rank]));
    co_await c_.complete_round();
    c_.require_valid_data();
  }

  void allocate_client_parts(const std::vector<int>& clients) {
    Count run_count = 0;
    Count size = 0;
    for (const int rank : clients) size += client_parts_[rank].header.size;
    Byte* next = access_.workspace.client_data.reserve(size);
    for (const int rank : clients) {
      Part& part = client_parts_[rank];
      part.first_strided_run = std::exchange(run_count, run_count + part.header.strided_run_count);
      part.data = std::exchange(next, next + part.header.size);
    }
    client_strided_runs_.resize(run_count);
  }

  void copy_part(const std::vector<BlockRun>& strided_runs, const Part& part) {
    is_read() ? buffer_.extract(get_strided_runs(strided_runs, part), part.data)
              : buffer_.insert(get_strided_runs(strided_runs, part), part.data);
  }

  static std::span<const BlockRun> get_strided_runs(const std::vector<BlockRun>& all, const Part& part) {
    return std::span(all).subspan(part.first_strided_run, part.header.strided_run_count);
  }
  static Buffer as_buffer(std::span<const BlockRun> strided_runs) {
    return Buffer::bytes(strided_runs.data(), static_cast<Count>(strided_runs.size_bytes()));
  }
  static Buffer get_data_buffer(const Part& part) { return Buffer::bytes(part.data, part.header.size); }

  Collective& c_;
  Access& access_;
  const View& view_;
  const AccessPattern& pattern_;
  Range span_;
  Range remaining_;  // this rank's view positions that no cycle has processed yet
  Count valid_end_ = max_count;

  Range cycle_, local_block_;
  Range block_span_;  // the part of the local block that clients access
  CollectiveBuffer buffer_;
  std::vector<Part> local_parts_, client_parts_;  // indexed by aggregator rank, and by client rank
  std::vector<BlockRun> local_strided_runs_, client_strided_runs_;
};

}  // namespace

Schedule try_two_phase(Collective& c, Access& access, bool& aggregated) {
  AccessPattern pattern;
  co_await pattern.gather(c, access);
  const auto reserve_blocks = [&] {
    access.error.attempt([&] { access.get_posix_file().reserve_blocks(pattern.get_span()); });
  };
  if (access.kind == AccessKind::write && pattern.is_dense() && c.get_rank() == 0)
    co_await access.run_step(c, pattern.get_span().size(), reserve_blocks);
  aggregated = pattern.should_aggregate(access);
  if (!aggregated) co_return;
  TwoPhaseAccess two_phase(c, access, pattern);
  co_await two_phase.run();
}

}  // namespace weft::io
