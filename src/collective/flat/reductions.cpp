// Reduce, allreduce and reduce-scatter. All combine in the order of Pof2Mapping.
#include "collective/flat/algorithms.hpp"
#include "collective/pof2_mapping.hpp"

namespace weft {
namespace {

// One rank's steps in a reduction over pof2 ranks. Its partial result is first its input, and then in `work`.
class Pof2Reducer {
 public:
  Pof2Reducer(Collective& c, const Operands& operands, Byte* work, int root)
      : mapping(c.size(), std::max(root, 0)),
        pof2_rank(mapping.get_pof2_rank(c.get_rank())),
        partner(mapping.get_partner(c.get_rank())),
        is_active(mapping.is_active(c.get_rank())),
        c_(c),
        reduction_(operands.reduction),
        size_(operands.size),
        is_allreduce_(root == all_ranks),
        bits_unlike_root_(pof2_rank ^ mapping.get_pof2_rank(std::max(root, 0))),
        partial_result_(operands.in),
        scratch_(work == nullptr && is_active ? c.allocate_scratch(size_) : Scratch()),
        work_(work != nullptr ? work : scratch_.data()) {}

  Schedule combine_pair() {
    if (!is_active) {
      c_.send(partner, Buffer::bytes(partial_result_, size_));
      co_await c_.complete_round();
    } else if (partner != no_rank) {
      co_await receive_and_combine(partner, 0, size_);
    }
  }

  // For one root, only the half of the messages that leads to it is sent: a binomial tree.
  Schedule run_recursive_doubling() {
    for (int bit = 1; bit < mapping.size(); bit *= 2) {
      if (is_allreduce_ || is_last_step(bit)) c_.send(get_peer(bit), Buffer::bytes(partial_result_, size_));
      if (is_last_step(bit)) break;
      co_await receive_and_combine(get_peer(bit), 0, size_);
    }
    co_await c_.complete_round();
  }

  // Starts with the nearest peer, and so ends with the block reverse_bits(pof2_rank).
  Schedule run_recursive_halving(Partition partition) {
    for (int bit = 1, first = 0, count = mapping.size() / 2; count > 0; bit *= 2, count /= 2) {
      if ((pof2_rank & bit) != 0) first += count;
      c_.send(get_peer(bit), partition.slice(partial_result_, first ^ count, count));
      co_await receive_and_combine(get_peer(bit), partition.get_offset(first),
                                   partition.get_size(first, count));
    }
  }

  // The reverse of recursive halving, to all pof2 ranks or to the root.
  Schedule gather_blocks(Partition partition) {
    for (int bit = mapping.size() / 2, count = 1; bit > 0; bit /= 2, count *= 2) {
      const int first = reverse_bits(pof2_rank) & -count;
      if (is_allreduce_ || is_last_step(bit)) c_.send(get_peer(bit), partition.slice(work_, first, count));
      if (!is_last_step(bit)) c_.receive(get_peer(bit), partition.slice(work_, first ^ count, count));
      co_await c_.complete_round();
      if (is_last_step(bit)) break;
    }
  }

  // Maps a pof2 rank to its block, and back.
  int reverse_bits(int index) const {
    int reversed = 0;
    for (int bit = 1; bit < mapping.size(); bit *= 2) reversed = 2 * reversed + ((index & bit) != 0 ? 1 : 0);
    return reversed;
  }

  void set_input(const Byte* data) { partial_result_ = data; }

  const Pof2Mapping mapping;
  const int pof2_rank, partner;
  const bool is_active;

 private:
  int get_peer(int bit) const { return mapping.get_active_rank(pof2_rank ^ bit); }
  bool is_last_step(int bit) const { return !is_allreduce_ && (bits_unlike_root_ & bit) != 0; }

  // Combines a range of the partial result with the same range of the peer's.
  Schedule receive_and_combine(int peer, Count offset, Count length) {
    const bool is_work_in_use = partial_result_ == work_;
    const Scratch scratch = is_work_in_use ? c_.allocate_scratch(length) : Scratch();
    Byte* remote = is_work_in_use ? scratch.data() : add_offset(work_, offset);
    c_.receive(peer, Buffer::bytes(remote, length));
    co_await c_.complete_round();
    combine_in_rank_order(c_, reduction_, add_offset(work_, offset), add_offset(partial_result_, offset),
                          peer, remote, length);
    partial_result_ = work_;
  }

  Collective& c_;
  Reduction reduction_;
  Count size_;
  bool is_allreduce_;
  int bits_unlike_root_;
  const Byte* partial_result_;
  Scratch scratch_;
  Byte* work_;
};

Schedule pof2_reduce(Collective& c, Operands operands, int root, bool uses_halving) {
  Pof2Reducer reducer(c, operands, operands.out, root);
  if (reducer.partner != no_rank) co_await reducer.combine_pair();
  if (reducer.is_active && uses_halving) {
    const Partition partition(operands.size, reducer.mapping.size(), operands.reduction.get_unit_size());
    co_await reducer.run_recursive_halving(partition);
    co_await reducer.gather_blocks(partition);
  } else if (reducer.is_active) {
    co_await reducer.run_recursive_doubling();
  }
  if (root != all_ranks || reducer.partner == no_rank) co_return;
  reducer.is_active ? c.send(reducer.partner, operands.get_output())
                    : c.receive(reducer.partner, operands.get_output());
  co_await c.complete_round();
}

// reduce_operands() for device memory, where each step covers whole operands. A partial result goes into the
// slot of its lowest rank.
void combine_slots(Collective& c, const Operands& operands, const BlockList& slots) {
  std::vector<const Byte*> partial_results(c.size());
  for (int rank = 0; rank < c.size(); ++rank)
    partial_results[rank] = rank == c.get_rank() ? operands.in : slots[rank].get_address();
  const auto combine_ranks = [&](int left, int right, bool is_last) {
    Byte* target = is_last ? operands.out : slots[left].get_address();
    c.combine(operands.reduction, target, partial_results[left], partial_results[right], operands.size);
    partial_results[left] = target;
  };
  const Pof2Mapping mapping(c.size());
  for (int rank = 0; mapping.get_partner(rank) != no_rank; rank += 2) combine_ranks(rank, rank + 1, false);
  for (int distance = 1; distance < mapping.size(); distance *= 2) {
    for (int left = 0; left < mapping.size(); left += 2 * distance)
      combine_ranks(mapping.get_first_rank(left), mapping.get_first_rank(left + distance),
                    2 * distance == mapping.size());
  }
}

}  // namespace

Schedule single_rank_reduce(Collective& c, const Operands& operands) {
  c.copy(operands.out, operands.in, operands.size);
  return {};
}

Schedule recursive_doubling_reduce(Collective& c, const Operands& operands, int root) {
  return pof2_reduce(c, operands, root, false);
}

Schedule recursive_halving_reduce(Collective& c, const Operands& operands, int root) {
  return pof2_reduce(c, operands, root, true);
}

// A linear reduce-scatter, and then a gather or an allgather.
Schedule linear_reduce(Collective& c, Operands operands, int root) {
  const Partition partition(operands.size, c.size(), operands.reduction.get_unit_size());
  Byte* const result = operands.out;
  const Scratch scratch = c.allocate_scratch(result == nullptr ? partition.get_size(c.get_rank()) : 0);
  operands.out = result == nullptr ? scratch.data() : add_offset(result, partition.get_offset(c.get_rank()));
  co_await linear_reduce_scatter(c, operands, partition);
  if (root == all_ranks) {
    co_await bruck_allgather_packed(c, result, partition);
  } else {
    const Buffer local = Buffer::bytes(operands.out, partition.get_size(c.get_rank()));
    const BlockList all =
        c.get_rank() == root ? BlockList::create_partitioned(result, c.size(), partition) : BlockList();
    co_await linear_gather(c, local, all, root);
  }
}

// Each rank first reorders the blocks, so that recursive halving ends with its own.
Schedule recursive_halving_reduce_scatter(Collective& c, Operands operands, Partition partition) {
  const Scratch work = c.allocate_scratch(operands.size);
  Pof2Reducer reducer(c, operands, work.data(), all_ranks);
  const Pof2Mapping& mapping = reducer.mapping;
  const Array<Count> offsets(mapping.size() + 1);
  offsets[0] = 0;
  for (int block = 0; block < mapping.size(); ++block) {
    const int pof2_rank = reducer.reverse_bits(block), first = mapping.get_first_rank(pof2_rank);
    const Buffer data = partition.slice(operands.in, first, mapping.get_first_rank(pof2_rank + 1) - first);
    c.copy(add_offset(work.data(), offsets[block]), data.get_address(), data.size());
    offsets[block + 1] = offsets[block] + data.size();
  }
  reducer.set_input(work.data());
  co_await reducer.combine_pair();
  const Count length = partition.get_size(c.get_rank());
  if (reducer.is_active) {
    co_await reducer.run_recursive_halving(Partition(offsets));
    const Byte* result = add_offset(work.data(), offsets[reducer.reverse_bits(reducer.pof2_rank)]);
    if (reducer.partner != no_rank)
      c.send(reducer.partner, Buffer::bytes(add_offset(result, length), partition.get_size(reducer.partner)));
    c.copy(operands.out, result, length);
  } else {
    c.receive(reducer.partner, Buffer::bytes(operands.out, length));
  }
  co_await c.complete_round();
}

// Each rank receives every operand of its block. No byte moves twice, on any number of ranks.
Schedule linear_reduce_scatter(Collective& c, Operands operands, Partition partition) {
  const Count length = partition.get_size(c.get_rank());
  const Scratch received = c.allocate_scratch(checked_multiply(length, c.size()));
  const BlockList send_blocks = BlockList::create_partitioned(operands.in, c.size(), partition);
  const BlockList receive_blocks = BlockList::create_regular(Buffer::bytes(received.data(), length));
  co_await linear_exchange(c, send_blocks, receive_blocks);
  if (c.get_device_context() != nullptr) [[unlikely]]
    co_return combine_slots(
        c, {send_blocks[c.get_rank()].get_address(), operands.out, length, operands.reduction},
        receive_blocks);
  const auto get_operand = [&](int rank) -> const Byte* {
    return (rank == c.get_rank() ? send_blocks : receive_blocks)[rank].get_address();
  };
  if (!c.has_invalid_data()) reduce_operands(operands.reduction, operands.out, c.size(), get_operand, length);
}

}  // namespace weft
