// Packs by loading data and gaps together and shuffling the gaps out. Unpacking cannot: it would write them.
#include <algorithm>

#include "base/simd.hpp"
#include "base/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/kernels/shuffle.cpp"
#include <hwy/foreach_target.h>

#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

#if WEFT_VECTORS
constexpr Count block = 16;
constexpr Count max_loads = 6;
constexpr Count max_group_size = max_loads * block;

// How to pack a group of neighboring items. Either each load has a store, or they all share one.
struct Table {
  std::uint8_t indices[max_loads][block];  // for each byte stored, its index in the load
  std::int32_t from[max_loads], to[max_loads];
  Count items;
  Count loads;
};

template <Count loads, bool shares_store>
void pack_shuffled(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  const Table& table = *reinterpret_cast<const Table*>(node.shuffles.data());
  Count from[loads], to[loads];
  hn::Vec<Vector128Tag> indices[loads];
#pragma GCC unroll 6
  for (Count i = 0; i < loads; ++i) {
    indices[i] = hn::LoadU(Vector128Tag(), table.indices[i]);
    from[i] = table.from[i];
    to[i] = i == 0 ? 0 : table.to[i];
  }
  const Count group_size = table.items * node.item.size;
  const Count items = table.items;
  const Byte* last = add_offset(packed, count * node.item.size - (table.to[loads - 1] + block));
  const Byte* group = memory + first * node.stride;
  const Count stride = items * node.stride;
  Count done = 0;
#pragma GCC unroll 2
  for (; packed <= last; done += items, group = add_offset(group, stride), packed += group_size) {
    hide_from_optimizer(group), hide_from_optimizer(packed);
    auto merged = hn::Zero(Vector128Tag());
#pragma GCC unroll 6
    for (Count i = 0; i < loads; ++i) {
      const auto bytes = hn::TableLookupBytesOr0(load_with_gaps(Vector128Tag(), group + from[i]), indices[i]);
      if (shares_store) {
        merged = hn::Or(merged, bytes);
      } else {
        store(Vector128Tag(), packed + to[i], bytes);
      }
    }
    if (shares_store) store(Vector128Tag(), packed, merged);
  }
  if (done < count)
    node.get_kernel(Direction::pack).remainder(node, memory, packed, first + done, count - done);
}

// Fills a table with the runs of a group, in packed order. A byte that the last load does not hold starts a
// new load, which stays within the group's data.
class TableBuilder {
 public:
  TableBuilder(Table& table, Count low, Count high, bool shares_store, bool is_backwards)
      : table_(table), low_(low), high_(high), shares_store_(shares_store), is_backwards_(is_backwards) {}

  // Returns false if the run needs too many loads.
  HWY_INLINE bool add_run(Count offset, Count size) {
    const Vector128Tag tag;
    for (const Count end = offset + size; offset < end;) {
      if (table_.loads == 0 || offset < from_ || offset >= from_ + block || size_ == to_ + block) {
        if (table_.loads == max_loads) return false;
        from_ = std::clamp(is_backwards_ ? end - block : offset, std::max(low_, offset - block + 1),
                           std::min(offset, high_ - block));
        to_ = shares_store_ ? 0 : size_;
        table_.from[table_.loads] = static_cast<std::int32_t>(from_);
        table_.to[table_.loads++] = static_cast<std::int32_t>(to_);
        indices_ = hn::Set(tag, 0x80);
      }
      const Count length = std::min({end - offset, from_ + block - offset, to_ + block - size_});
      const auto steps = hn::Sub(hn::Iota(tag, 0), hn::Set(tag, static_cast<std::uint8_t>(size_ - to_)));
      const auto is_in_run =
          hn::Eq(steps, hn::Min(steps, hn::Set(tag, static_cast<std::uint8_t>(length - 1))));
      indices_ = hn::IfThenElse(
          is_in_run, hn::Add(steps, hn::Set(tag, static_cast<std::uint8_t>(offset - from_))), indices_);
      hn::StoreU(indices_, tag, table_.indices[table_.loads - 1]);
      offset += length, size_ += length;
    }
    return true;
  }

 private:
  Table& table_;
  const Count low_, high_;  // the bounds of the group's data
  const bool shares_store_, is_backwards_;
  Count size_ = 0, from_ = 0, to_ = 0;
  hn::Vec<Vector128Tag> indices_ = hn::Zero(Vector128Tag());  // of the last load
};

// The runs of the group must lie so close together that no page fits between them.
bool try_fill_table(Table& table, const PlanNode& node, const ItemRuns& runs, bool shares_store) {
  Count low = 0, high = 0;
  for (const auto [offset, size] : runs) low = std::min(low, offset), high = std::max(high, offset + size);
  const Count last_item = (table.items - 1) * node.stride;
  if (high - low > min_page_size - std::abs(last_item)) return false;
  (last_item < 0 ? low : high) += last_item;
  if (high - low < block) return false;
  TableBuilder builder(table, low, high, shares_store, last_item < 0);
  for (Count item = 0; item < table.items; ++item) {
    for (const auto [offset, size] : runs) {
      if (!builder.add_run(item * node.stride + offset, size)) return false;
    }
  }
  return true;
}

template <bool shares_store>
KernelFunction select_shuffle_kernel(Count loads) {
  switch (loads) {
    case 1: return pack_shuffled<1, true>;
    case 2: return pack_shuffled<2, shares_store>;
    case 3: return pack_shuffled<3, shares_store>;
    case 4: return pack_shuffled<4, shares_store>;
    case 5: return pack_shuffled<5, shares_store>;
    default: return pack_shuffled<max_loads, shares_store>;
  }
}

// Every other item of an array has an instruction of its own.
template <class Lane>
HWY_INLINE void pack_even_lanes(const Byte*& from, Byte*& packed) {
  const hn::Repartition<Lane, VectorTag> lanes;
  const auto low = hn::BitCast(lanes, load_with_gaps(VectorTag(), from));
  const auto high = hn::BitCast(lanes, load_with_gaps(VectorTag(), from + vector_size));
  store(VectorTag(), packed, hn::BitCast(VectorTag(), hn::ConcatEven(lanes, high, low)));
  from += 2 * vector_size;
  packed += vector_size;
}

template <class Lane>
void pack_alternate(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  constexpr Count width = sizeof(Lane), lookahead = 16 * cache_line_size;
  const Byte* from = memory + first * node.stride;
  const Byte* end = packed + count * width;
  while (end - packed > 4 * lookahead) {  // shorter arrays are likely in the cache already
    __builtin_prefetch(from + lookahead);
    pack_even_lanes<Lane>(from, packed);
  }
#pragma GCC unroll 4
  for (Count vectors = (end - packed - 1) / vector_size; vectors > 0; --vectors) {
    pack_even_lanes<Lane>(from, packed);  // never the last item, whose gap may not exist
  }
  for (; packed < end; from += 2 * width, packed += width) copy_fixed<width>(packed, from);
}

void add_shuffle(PlanNode& node, const ItemRuns& runs, Count moves_per_item) {
  const Count size = node.item.size;
  if (size > max_group_size) return;
  Kernel& kernel = node.get_kernel(Direction::pack);
  if (is_alternating(node)) {
    return override_kernel(kernel, "alternate",
                           size == 4 ? pack_alternate<std::uint32_t> : pack_alternate<std::uint64_t>);
  }
  constexpr Count max_stride = TuningProfile::Datatypes::max_shuffled_stride;
  const bool is_small = node.stride != 0 && node.stride >= -max_stride && node.stride <= max_stride;
  const Count items =
      is_small && 2 * size <= block ? std::min(block / size, 4 * block / std::abs(node.stride)) : 1;
  const Count plain_moves = items * moves_per_item;
  if (plain_moves < (node.item.is_run() ? 3 : 2)) return;

  Table table;
  table.items = items, table.loads = 0;
  const bool shares_store = items * size <= block;
  if (!try_fill_table(table, node, runs, shares_store) || table.loads >= plain_moves) return;
  node.shuffles = Array<Byte>(sizeof table);
  std::memcpy(node.shuffles.data(), &table, sizeof table);
  override_kernel(
      kernel, "shuffle",
      shares_store ? select_shuffle_kernel<true>(table.loads) : select_shuffle_kernel<false>(table.loads));
}
#else
void add_shuffle(PlanNode&, const ItemRuns&, Count) {}
#endif

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void weft::add_shuffle_kernel(PlanNode& node, const ItemRuns& runs, Count moves_per_item) {
  WEFT_DISPATCH(add_shuffle)(node, runs, moves_per_item);
}
#endif
