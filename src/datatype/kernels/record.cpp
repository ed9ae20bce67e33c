// Items of several runs, such as structs. Each run is split into moves of 1 to 16 bytes, and there is a loop
// for every combination of a few widths, which keeps the moves' offsets in registers as a user's own loop
// would.
#include <algorithm>
#include <bit>
#include <cstring>

#include "base/tuning.hpp"
#include "datatype/kernels/families.hpp"

namespace weft {
namespace {

constexpr Count max_move_width = 16;

// Iterators over items. One serves both directions of a loop, whose two sides differ only in numbers.
struct StridedIterator {
  static constexpr int max_moves = RecordPass::max_moves;
  StridedIterator(const RecordSide& source, const RecordSide& target, const Offset32*)
      : from(source.first), to(target.first), from_stride(source.stride), to_stride(target.stride) {}
  Byte* source() const { return from; }
  Byte* target() const { return to; }
  void advance() {
    from = add_offset(from, from_stride), to = add_offset(to, to_stride);
    asm("" : "+r"(from), "+r"(to));  // or each move gets pointers of its own to advance
  }

  Byte* from;
  Byte* to;
  Count from_stride, to_stride;
};

template <Direction direction>
struct GatherIterator {
  static constexpr int max_moves = 2;
  static constexpr bool packs = direction == Direction::pack;
  GatherIterator(const RecordSide& source, const RecordSide& target, const Offset32* list)
      : memory((packs ? source : target).first), packed(packs ? target : source), offsets(list) {}
  Byte* source() const { return packs ? memory + *offsets : packed.first; }
  Byte* target() const { return packs ? packed.first : memory + *offsets; }
  void advance() { packed.first += packed.stride, ++offsets; }

  Byte* memory;
  RecordSide packed;
  const Offset32* offsets;
};

template <class Iterator, int... widths>
void run_pass(RecordSide source, RecordSide target, Count count, const RecordPass& pass,
              const Offset32* offsets) {
  Iterator iterator(source, target, offsets);
  Count loads[sizeof...(widths)] = {}, stores[sizeof...(widths)] = {};
#pragma GCC unroll 4
  for (size_t i = 1; i < sizeof...(widths); ++i) loads[i] = pass.from[i], stores[i] = pass.to[i];
  do {
    const Byte* from = iterator.source();
    Byte* to = iterator.target();
    int i = 0;
    ((std::memcpy(to + stores[i], from + loads[i], widths), ++i), ...);
    iterator.advance();
  } while (--count != 0);
}

struct Move {
  Count width, in_memory, in_packed;
};

// The loop for `count` moves, widest first, after those in `chosen`. None of them is wider than `width`.
template <class Iterator, int width, int... chosen>
[[gnu::always_inline]] inline RecordPass::Loop find_loop(const Move* moves, Count count) {
  if constexpr (sizeof...(chosen) < Iterator::max_moves) {
    if constexpr (width > 1) {
      if (moves->width < width) return find_loop<Iterator, width / 2, chosen...>(moves, count);
    }
    if (count > 1) return find_loop<Iterator, width, chosen..., width>(moves + 1, count - 1);
    return run_pass<Iterator, chosen..., width>;
  }
  return nullptr;
}

// The passes run in sequence on a batch of items, which is small enough to stay in the cache between them.
template <Direction direction>
void move_records(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  const Count passes = node.passes.size() / 2;
  const RecordPass* pass = node.passes.data() + (direction == Direction::pack ? 0 : passes);
  const Count batch = passes == 1                                                   ? count
                      : node.stride % 512 == 0 && node.kind == PlanNode::Kind::loop ? 8
                                                                                    : 32;
  for (Count done = 0; done < count; done += batch) {
    const Offset32* offsets = node.kind == PlanNode::Kind::gather ? &node.offsets[first + done] : nullptr;
    for (Count i = 0; i < passes; ++i) {
      RecordSide source{add_offset(memory, (first + done) * node.stride + pass[i].in_memory), node.stride};
      RecordSide target{packed + done * node.item.size + pass[i].in_packed, node.item.size};
      if (direction == Direction::unpack) std::swap(source, target);
      pass[i].loop(source, target, std::min(batch, count - done), pass[i], offsets);
    }
  }
}

// The last move of a run may overlap the one before it.
Count split_into_moves(const ItemRuns& runs, Move* moves) {
  Move* next = moves;
  Count start = 0;
  for (const auto [offset, size] : runs) {
    const auto head = static_cast<Count>(std::bit_floor<std::uint64_t>(std::min(size, max_move_width)));
    Count done = 0;
    for (; done + head <= size; done += head) *next++ = {head, offset + done, start + done};
    if (done < size) {
      const auto tail = static_cast<Count>(std::bit_ceil<std::uint64_t>(size - done));
      *next++ = {tail, offset + size - tail, start + size - tail};
    }
    start += size;
  }
  return next - moves;
}

// An insertion sort, which keeps moves of one width in packed order.
void sort_widest_first(Move* moves, Count count) {
  for (Count i = 1; i < count; ++i) {
    for (Count j = i; j > 0 && moves[j].width > moves[j - 1].width; --j) std::swap(moves[j], moves[j - 1]);
  }
}

template <class PackIterator, class UnpackIterator>
void plan_passes(PlanNode& node, Move* moves, Count total) {
  const Count passes = divide_up(total, PackIterator::max_moves);
  node.passes = Array<RecordPass>(2 * passes);
  for (Count i = 0; i < passes; ++i) {
    const Count count = std::min<Count>(total - i * PackIterator::max_moves, PackIterator::max_moves);
    sort_widest_first(moves, count);
    RecordPass& packing = node.passes[i];
    RecordPass& unpacking = node.passes[passes + i];
    packing.loop = find_loop<PackIterator, max_move_width>(moves, count);
    unpacking.loop = std::is_same_v<PackIterator, UnpackIterator>
                         ? packing.loop
                         : find_loop<UnpackIterator, max_move_width>(moves, count);
    packing.in_memory = unpacking.in_memory = moves[0].in_memory;
    packing.in_packed = unpacking.in_packed = moves[0].in_packed;
    for (Count move = 0; move < count; ++move) {
      packing.from[move] = unpacking.to[move] = moves[move].in_memory - moves[0].in_memory;
      packing.to[move] = unpacking.from[move] = moves[move].in_packed - moves[0].in_packed;
    }
    moves += count;
  }
}

}  // namespace

Count use_record_kernels(PlanNode& node, const ItemRuns& runs) {
  if (runs.size() > TuningProfile::Datatypes::max_record_runs ||
      node.item.size > max_move_width * (8 + 2 * runs.size()))
    return 0;
  Move moves[8 + 4 * TuningProfile::Datatypes::max_record_runs];
  const Count total = split_into_moves(runs, moves);
  const bool is_list = node.kind == PlanNode::Kind::gather;
  if (is_list) {
    plan_passes<GatherIterator<Direction::pack>, GatherIterator<Direction::unpack>>(node, moves, total);
  } else {
    plan_passes<StridedIterator, StridedIterator>(node, moves, total);
  }
  const char* name = is_list ? "gathered record" : "record";
  node.get_kernel(Direction::pack) = {name, move_records<Direction::pack>};
  node.get_kernel(Direction::unpack) = {name, move_records<Direction::unpack>};
  return total;
}

}  // namespace weft
