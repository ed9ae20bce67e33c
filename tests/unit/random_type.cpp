#include <algorithm>
#include <cstdlib>

#include "type_model.hpp"

namespace weft::model {
namespace {

class Generator {
 public:
  Generator(Random& random, Count span) : random_(random), span_(span) {}

  TypeRef create_type(int depth, Count entries) {
    if (depth == 0 || entries < 4) return create_leaf();
    for (;;) {
      TypeRef type = create_derived(depth, entries);
      if (one_in(8)) type = with_large_counts(type);
      if (fits(type->get_layout(), entries)) return type;
    }
  }

 private:
  Count draw(Count min_value, Count max_value) { return random_between(random_, min_value, max_value); }
  bool one_in(Count chances) { return draw(1, chances) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[draw(0, std::ssize(choices) - 1)];
  }

  // Small, middling and large numbers are all common.
  Count draw_count(Count max_value) {
    if (one_in(40)) return 0;
    return draw(1, std::max<Count>(1, std::min(max_value, one_of<Count>({3, 12, 40, 150, max_value}))));
  }

  // Some gaps hold whole pages.
  Count draw_gap() { return draw(0, one_of<Count>({0, 1, 3, 8, 8, 40, 300, one_in(4) ? span_ / 16 : 9000})); }

  bool fits(const Layout& layout, Count entries) const {
    for (const Count bytes : {layout.lb, layout.ub, layout.get_extent(), layout.true_lb, layout.true_ub}) {
      if (std::abs(bytes) > span_) return false;
    }
    return layout.elements <= entries;
  }

  static TypeRef with_large_counts(const TypeRef& type) {
    Description description = type->get_description();
    description.large_count = description.combiner != Combiner::dup;
    return Datatype::create(description);
  }

  TypeRef create_leaf() {
    using enum PredefinedType;
    switch (draw(0, 19)) {
      case 0: {
        const Combiner combiner = one_of({Combiner::f90_integer, Combiner::f90_real, Combiner::f90_complex});
        const Count precision = combiner == Combiner::f90_integer ? unspecified : draw(1, 33);
        return Datatype::create({.combiner = combiner, .fortran = {precision, draw(1, 38)}});
      }
      case 1:
        return Datatype::create({.combiner = Combiner::value_index,
                                 .value_index = {named(one_of({int8, uint16, real4, uint64})).get(),
                                                 named(one_of({int8, int16, uint32, int64})).get()}});
      case 2:
      case 3:
        return named(static_cast<PredefinedType>(draw(static_cast<Count>(byte), predefined_type_count - 1)));
      default: return named(one_of({byte, char_, short_, int_, float_, double_, int64, c_double_complex}));
    }
  }

  TypeRef create_derived(int depth, Count entries) {
    const Count shape = draw(0, 17);
    if (shape < 3) return create_struct(depth, entries);
    const TypeRef old =
        create_type(static_cast<int>(draw(0, depth - 1)), one_in(2) ? entries / 4 : entries / 60);
    const Count capacity = std::min<Count>(entries / std::max<Count>(old->get_layout().elements, 1), entries);
    const Count max_copies = old->size() == 0 ? std::min<Count>(capacity, 20) : capacity;
    switch (shape) {
      case 3: return one_in(3) ? dup(old) : contiguous(draw_count(max_copies), old);
      case 4: return create_resized(old);
      case 5: return create_subarray(old, max_copies);
      case 6: return create_darray(old, max_copies);
      case 7:
      case 8: return create_columns(old, max_copies);
      case 9:
      case 10:
      case 11:
      case 12: return create_strided(old, max_copies);
      default: return create_indexed(old, max_copies);
    }
  }

  TypeRef create_resized(const TypeRef& old) {
    const Count lb = one_in(2) ? 0 : draw(-40, 40);
    const Count extent = one_in(4) ? draw(0, 24) : old->get_layout().get_true_extent() + draw_gap();
    return resized(lb, one_in(6) ? -extent : extent, old);
  }

  TypeRef create_strided(const TypeRef& old, Count capacity) {
    const Count length = one_in(2) ? 1 : draw_count(capacity / 2);
    const Count count = draw_count(capacity / std::max<Count>(length, 1));
    const Count sign = one_in(6) ? -1 : 1;
    if (one_in(2))
      return vector(count, length, sign * (one_in(10) ? draw(0, length) : length + draw(1, 3)), old);
    return hvector(count, length, sign * (length * old->get_extent() + draw_gap()), old);
  }

  // Columns of a matrix, one after another.
  TypeRef create_columns(const TypeRef& old, Count capacity) {
    const Count rows = draw(1, std::min<Count>(capacity, 70));
    const Count count = draw(1, std::min<Count>(capacity / rows, 70));
    const Count step = old->get_extent() * one_of<Count>({1, 1, 1, 2, -1});
    const TypeRef column = hvector(rows, 1, count * step + draw_gap(), old);
    return one_in(2) ? hvector(count, 1, step, column) : contiguous(count, resized(0, step, column));
  }

  TypeRef create_indexed(const TypeRef& old, Count capacity) {
    const bool equal = one_in(2);
    const bool in_bytes = one_in(2);
    const Count max_length = equal && one_in(2) ? 1 : draw_count(capacity / 4);
    const Count min_length =
        equal ? max_length : draw(0, one_in(3) ? max_length : std::min<Count>(max_length, 1));
    const Count max_gap = in_bytes ? draw_gap() : draw(0, 5);
    const bool regular = one_in(6);
    Counts lengths(draw_count(capacity / std::max<Count>(max_length, 1))), displacements;
    Count next = draw(-3, 3);
    for (Count& length : lengths) {
      length = draw(min_length, max_length);
      displacements.push_back(next);
      next += length * (in_bytes ? old->get_extent() : 1) + (regular ? max_gap : draw(0, max_gap));
      if (in_bytes && !regular && one_in(100)) next += draw_gap();
    }
    shuffle_blocks(lengths, displacements);
    if (equal) return (in_bytes ? hindexed_block : indexed_block)(max_length, displacements, old);
    return (in_bytes ? hindexed : indexed)(lengths, displacements, old);
  }

  // Sometimes swaps a few blocks, and more rarely makes two overlap.
  template <class... Others>
  void shuffle_blocks(Counts& lengths, Counts& displacements, Others&... others) {
    const Count last = std::ssize(lengths) - 1;
    if (last < 1) return;
    for (Count swaps = one_in(4) ? draw(1, last) : 0; swaps > 0; --swaps) {
      const Count a = draw(0, last), b = draw(0, last);
      const auto swap_in = [&](auto&... lists) { (std::swap(lists[a], lists[b]), ...); };
      swap_in(lengths, displacements, others...);
    }
    if (one_in(20)) displacements[draw(1, last)] = displacements[0];
  }

  TypeRef create_struct(int depth, Count entries) {
    Counts lengths(draw_count(std::min<Count>(entries / 2, one_in(5) ? 40 : 6))), displacements;
    std::vector<TypeRef> types;
    const bool flat = one_in(2);
    const Count max_gap = draw_gap();
    Count next = one_in(3) ? draw(-64, 64) : 0;
    for (Count& length : lengths) {
      length = one_in(2) ? 1 : draw(0, 4);
      if (one_in(25)) {
        types.push_back(named(one_of({PredefinedType::lb, PredefinedType::ub})));
      } else if (!types.empty() && one_in(4)) {
        types.push_back(types.back());
      } else {
        types.push_back(create_type(flat ? 0 : depth - 1, entries / std::ssize(lengths)));
      }
      displacements.push_back(next);
      next += length * std::abs(types.back()->get_extent()) + (one_in(3) ? 0 : draw(0, max_gap));
    }
    shuffle_blocks(lengths, displacements, types);
    return structure(lengths, displacements, types);
  }

  Counts draw_array_sizes(Count capacity) {
    Counts sizes(draw(1, 4));
    capacity *= 4;
    for (Count& size : sizes) capacity /= size = draw(1, std::min<Count>(capacity, 24));
    return sizes;
  }

  TypeRef create_subarray(const TypeRef& old, Count capacity) {
    const Counts sizes = draw_array_sizes(capacity);
    Counts subsizes, starts;
    for (const Count size : sizes) {
      subsizes.push_back(one_in(4) ? size : draw(one_in(20) ? 0 : 1, size));
      starts.push_back(draw(0, size - subsizes.back()));
    }
    return subarray(sizes, subsizes, starts, one_of({Order::c, Order::fortran}), old);
  }

  TypeRef create_darray(const TypeRef& old, Count capacity) {
    using enum Distribution;
    const Counts sizes = draw_array_sizes(capacity);
    std::vector<Distribution> distributions;
    Counts blocks, process_grid;
    Count process_count = 1;
    for (const Count size : sizes) {
      const Distribution distribution = one_of({none, block, cyclic, cyclic});
      distributions.push_back(distribution);
      process_grid.push_back(distribution == none ? 1 : draw(1, 3));
      const Count min_value = distribution == block ? divide_up(size, process_grid.back()) : 1;
      blocks.push_back(one_in(3) ? default_block_size : min_value + draw(0, 3));
      process_count *= process_grid.back();
    }
    const Count rank = draw(0, process_count - 1);
    return darray(rank, sizes, distributions, blocks, process_grid, one_of({Order::c, Order::fortran}), old);
  }

  Random& random_;
  Count span_;
};

}  // namespace

TypeRef random_type(Random& random, const Limits& limits) {
  return Generator(random, limits.span).create_type(limits.depth, limits.entries);
}

}  // namespace weft::model
