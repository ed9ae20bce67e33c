// Prefix reductions.
#include "collective/flat/algorithms.hpp"
#include "collective/pof2_mapping.hpp"

namespace weft {
namespace {

// `operands.in` is the total of this rank's aligned group of `bit` pof2 ranks. The result is the total of all
// lower groups, if there are any. Two adjacent groups each take half of the data to the next level.
Schedule exscan_groups(Collective& c, const Pof2Mapping& mapping, Operands operands, int bit) {
  if (bit == mapping.size()) co_return;
  const Reduction& reduction = operands.reduction;
  const int pof2_rank = mapping.get_pof2_rank(c.get_rank()), peer = mapping.get_active_rank(pof2_rank ^ bit);
  const int half = (pof2_rank & bit) != 0 ? 1 : 0;
  const Partition halves(operands.size, 2, reduction.get_unit_size());
  const Count length = halves.get_size(half);
  const Scratch remote = c.allocate_scratch(length), sum = c.allocate_scratch(length);
  const Byte* local = add_offset(operands.in, halves.get_offset(half));
  c.send(peer, halves.slice(operands.in, 1 - half));
  c.receive(peer, Buffer::bytes(remote.data(), length));
  co_await c.complete_round();
  combine_in_rank_order(c, reduction, sum.data(), local, peer, remote.data(), length);

  Byte* prefix = add_offset(operands.out, halves.get_offset(half));
  const Operands next_level{sum.data(), prefix, length, reduction};
  co_await exscan_groups(c, mapping, next_level, 2 * bit);

  // The lower group's prefix is that of the pair, and the upper group's includes the lower group too.
  const bool has_prefix = pof2_rank >= 2 * bit;
  if (half == 1 || has_prefix) c.receive(peer, halves.slice(operands.out, 1 - half));
  if (half == 0) {
    if (has_prefix) c.combine(reduction, sum.data(), prefix, local, length);
    c.send(peer, Buffer::bytes(has_prefix ? sum.data() : local, length));
  } else if (has_prefix) {
    c.send(peer, Buffer::bytes(prefix, length));
  }
  co_await c.complete_round();
  if (half == 0) co_return;
  has_prefix ? c.combine(reduction, prefix, prefix, remote.data(), length)
             : c.copy(prefix, remote.data(), length);
}

}  // namespace

// Groups of ranks that double in size exchange their totals, and the upper one adds the lower one's to its
// prefix.
Schedule recursive_doubling_scan(Collective& c, Operands operands, bool is_inclusive) {
  const Count size = operands.size;
  const Scratch remote = c.allocate_scratch(size), sum = c.allocate_scratch(c.size() > 2 ? size : 0);
  const Byte *total = operands.in, *prefix = operands.in;
  bool has_prefix = is_inclusive;
  for (Count bit = 1; bit < c.size(); bit *= 2) {
    const int peer = static_cast<int>(c.get_rank() ^ bit);
    if (peer >= c.size()) continue;
    const bool is_upper = peer < c.get_rank(), needs_total = (c.get_rank() | (2 * bit - 1)) < c.size() - 1;
    if (!is_upper || needs_total) c.send(peer, Buffer::bytes(total, size));
    if (is_upper || needs_total) c.receive(peer, Buffer::bytes(remote.data(), size));
    co_await c.complete_round();
    if (needs_total) {
      combine_in_rank_order(c, operands.reduction, sum.data(), total, peer, remote.data(), size);
      total = sum.data();
    }
    if (!is_upper) continue;
    has_prefix ? c.combine(operands.reduction, operands.out, remote.data(), prefix, size)
               : c.copy(operands.out, remote.data(), size);
    has_prefix = true;
    prefix = operands.out;
  }
  if (has_prefix) c.copy(operands.out, prefix, size);
}

Schedule recursive_halving_scan(Collective& c, Operands operands, bool is_inclusive) {
  const Pof2Mapping mapping(c.size());
  const Reduction& reduction = operands.reduction;
  const Count size = operands.size;
  const int partner = mapping.get_partner(c.get_rank());
  const Scratch prefix = c.allocate_scratch(size),
                pair_sum = c.allocate_scratch(partner > c.get_rank() ? size : 0);
  if (!mapping.is_active(c.get_rank())) {
    c.send(partner, operands.get_input());
    c.receive(partner, Buffer::bytes(prefix.data(), size));
  } else if (partner == no_rank) {
    const Operands group{operands.in, prefix.data(), size, reduction};
    co_await exscan_groups(c, mapping, group, 1);
  } else {
    c.receive(partner, Buffer::bytes(pair_sum.data(), size));
    co_await c.complete_round();
    c.combine(reduction, pair_sum.data(), operands.in, pair_sum.data(), size);
    const Operands group{pair_sum.data(), prefix.data(), size, reduction};
    co_await exscan_groups(c, mapping, group, 1);
    if (c.get_rank() > 0) c.combine(reduction, pair_sum.data(), prefix.data(), operands.in, size);
    c.send(partner, Buffer::bytes(c.get_rank() > 0 ? pair_sum.data() : operands.in, size));
  }
  co_await c.complete_round();
  if (is_inclusive && c.get_rank() > 0) {
    c.combine(reduction, operands.out, prefix.data(), operands.in, size);
  } else if (is_inclusive || c.get_rank() > 0) {
    c.copy(operands.out, is_inclusive ? operands.in : prefix.data(), size);
  }
}

}  // namespace weft
