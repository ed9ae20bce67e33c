// Random layouts of the kinds in shapes.hpp, and distributed arrays. Together they use every constructor.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "draws.hpp"

namespace bench {

// Has the members that shapes.hpp describes. Where copies of a shape adjoin, its span is its type's extent.
struct DrawnShape {
  struct Block {
    size_t offset, length;
  };

  std::string name;
  std::function<MPI_Datatype()> type;
  std::vector<Block> blocks = {};
  size_t span = 0;
  int count = 1;
  bool is_predefined = false;

  template <class F>
  void for_each_block(F f) const {
    for (const Block& block : blocks) f(block.offset, block.length);
  }

  // Extends the type map by adjoining copies of `child`.
  void append(const DrawnShape& child, size_t offset, size_t copy_count = 1) {
    for (size_t i = 0; i < copy_count; ++i, offset += child.span) {
      for (const Block& block : child.blocks) {
        const bool adjoins =
            !blocks.empty() && blocks.back().offset + blocks.back().length == offset + block.offset;
        if (adjoins)
          blocks.back().length += block.length;
        else
          blocks.push_back({offset + block.offset, block.length});
      }
    }
    span = std::max(span, offset);
  }

  int get_size() const {
    size_t size = 0;
    for (const Block& block : blocks) size += block.length;
    return static_cast<int>(size);
  }
};

namespace drawn {

using Integers = std::vector<int>;
using Addresses = std::vector<MPI_Aint>;

inline std::string join(const Integers& values, const char* separator = "x") {
  std::string text;
  for (const int value : values) text += (text.empty() ? "" : separator) + std::to_string(value);
  return text;
}

inline DrawnShape make_element(const char* name, MPI_Datatype type, size_t size) {
  return {name, [type] { return type; }, {{0, size}}, size, 1, true};
}

inline DrawnShape draw_narrow_element() {
  return draw_boolean() ? make_element("byte", MPI_BYTE, 1) : make_element("short", MPI_SHORT, 2);
}

inline DrawnShape draw_wide_element() {
  const DrawnShape real = make_element("double", MPI_DOUBLE, 8);
  return draw_from({make_element("int", MPI_INT, 4), make_element("float", MPI_FLOAT, 4), real, real,
                    make_element("complex", MPI_C_DOUBLE_COMPLEX, 16)});
}

// A shape with no blocks yet, whose type `construct(old_type, &new_type)` makes from the type of `child`.
template <class Construct>
DrawnShape derive(const std::string& name, const DrawnShape& child, const Construct& construct) {
  const auto make_type = [construct, make_child = child.type, is_predefined = child.is_predefined] {
    MPI_Datatype old_type = make_child(), new_type;
    construct(old_type, &new_type);
    if (!is_predefined) MPI_Type_free(&old_type);
    return new_type;
  };
  return {name.empty() ? child.name : name + "." + child.name, make_type};
}

// `count` copies of `child`, which is resized to `extent`.
inline DrawnShape repeat(const DrawnShape& child, int count, size_t extent) {
  DrawnShape shape = derive(join({count}) + "-resized", child, [=](MPI_Datatype old, MPI_Datatype* type) {
    MPI_Type_create_resized(old, 0, static_cast<MPI_Aint>(extent), type);
  });
  for (int i = 0; i < count; ++i) shape.append(child, i * extent);
  shape.count = count;
  return shape;
}

inline DrawnShape draw_tuple() {
  const DrawnShape element = draw_wide_element();
  const int length = draw_integer(1, std::min(6, 48 / element.get_size()));
  DrawnShape shape = derive(length == 1 ? "dup" : "contiguous-" + join({length}), element,
                            [=](MPI_Datatype old, MPI_Datatype* type) {
                              length == 1 ? MPI_Type_dup(old, type) : MPI_Type_contiguous(length, old, type);
                            });
  shape.append(element, 0, length);
  return shape;
}

inline DrawnShape make_vector(const DrawnShape& child, int count, int length, int stride) {
  DrawnShape shape = derive(
      "vector-" + join({count, length, stride}, "-"), child,
      [=](MPI_Datatype old, MPI_Datatype* type) { MPI_Type_vector(count, length, stride, old, type); });
  for (size_t i = 0; i < size_t(count); ++i) shape.append(child, i * stride * child.span, length);
  return shape;
}

inline DrawnShape make_hvector(const DrawnShape& child, int count, int length, int byte_stride) {
  DrawnShape shape = derive("hvector-" + join({count, length, byte_stride}, "-"), child,
                            [=](MPI_Datatype old, MPI_Datatype* type) {
                              MPI_Type_create_hvector(count, length, byte_stride, old, type);
                            });
  for (size_t i = 0; i < size_t(count); ++i) shape.append(child, i * byte_stride, length);
  return shape;
}

inline DrawnShape draw_strided(const DrawnShape& element, int size) {
  const int length = draw_size({1, 3}), stride = length + draw_size({1, 5});
  const int count = size / (length * element.get_size());
  if (draw_boolean()) return make_vector(element, count, length, stride);
  return make_hvector(element, count, length, stride * element.get_size());
}

// The edges of a box of about `volume` cells.
inline Integers draw_edges(int dimension_count, int volume) {
  Integers edges;
  for (int remaining = dimension_count; remaining > 0; --remaining) {
    const int mean = static_cast<int>(std::pow(volume, 1.0 / remaining));
    edges.push_back(std::max(4, remaining == 1 ? volume : draw_integer(mean * 2 / 3, mean * 3 / 2)));
    volume /= edges.back();
  }
  return edges;
}

// Fills `shape` with those cells of an array whose index on each axis is selected.
inline void select_cells(DrawnShape& shape, const DrawnShape& element, const Integers& sizes, int order,
                         const std::function<bool(size_t axis, int index)>& is_selected) {
  std::vector<size_t> cells = {0};
  size_t volume = 1;
  for (size_t level = 0; level < sizes.size(); ++level) {  // from the slowest axis
    const size_t axis = order == MPI_ORDER_C ? level : sizes.size() - 1 - level;
    std::vector<size_t> indices, refined;
    for (int index = 0; index < sizes[axis]; ++index)
      if (is_selected(axis, index)) indices.push_back(index);
    for (const size_t cell : cells)
      for (const size_t index : indices) refined.push_back(cell * sizes[axis] + index);
    cells = std::move(refined);
    volume *= sizes[axis];
  }
  for (const size_t cell : cells) shape.append(element, cell * element.span);
  shape.span = volume * element.span;
}

inline std::string get_order_suffix(int order) { return order == MPI_ORDER_C ? "-c" : "-fortran"; }

// A thin layer of a grid of at most about `max_span` bytes. More often than not, it cuts the fastest axis.
inline DrawnShape draw_face(int size, int max_span) {
  const DrawnShape element = draw_wide_element();
  const int dimension_count = draw_from({2, 3, 3, 4}), depth = draw_integer(1, 3);
  const int order = draw_from<int>({MPI_ORDER_C, MPI_ORDER_FORTRAN}), ghost_count = draw_integer(0, 2);
  const int level = draw_boolean() ? 0 : draw_integer(0, dimension_count - 2);
  const int axis = order == MPI_ORDER_C ? dimension_count - 1 - level : level;
  Integers subsizes = draw_edges(dimension_count - 1, size / (depth * element.get_size())), sizes = subsizes;
  for (int& edge : sizes) edge += 2 * ghost_count;
  subsizes.insert(subsizes.begin() + axis, depth);
  sizes.insert(sizes.begin() + axis, depth * draw_size({4, std::clamp(max_span / size, 4, 64)}));
  const Integers starts(dimension_count, ghost_count);
  DrawnShape shape = derive("subarray-" + join(subsizes) + "-of-" + join(sizes) + get_order_suffix(order),
                            element, [=](MPI_Datatype old, MPI_Datatype* type) {
                              MPI_Type_create_subarray(dimension_count, sizes.data(), subsizes.data(),
                                                       starts.data(), order, old, type);
                            });
  select_cells(shape, element, sizes, order, [&](size_t cell_axis, int index) {
    return index >= ghost_count && index < ghost_count + subsizes[cell_axis];
  });
  return shape;
}

// One process's part of a distributed array.
inline DrawnShape draw_darray(int size) {
  const DrawnShape element = draw_wide_element();
  const int dimension_count = draw_integer(2, 3), order = draw_from<int>({MPI_ORDER_C, MPI_ORDER_FORTRAN});
  Integers sizes = draw_edges(dimension_count, size / element.get_size());
  Integers grid, coordinates, distributions, arguments, block_lengths;
  int process_count = 1, process = 0;
  for (int axis = 0; axis < dimension_count; ++axis) {
    const bool is_distributed = dimension_count == 2 || axis != 1;
    const bool is_cyclic = is_distributed && draw_boolean();
    grid.push_back(is_distributed ? draw_integer(2, 3) : 1);
    coordinates.push_back(draw_integer(0, grid[axis] - 1));
    block_lengths.push_back(is_cyclic ? draw_size({1, std::min(sizes[axis], 16)}) : sizes[axis]);
    distributions.push_back(is_cyclic        ? MPI_DISTRIBUTE_CYCLIC
                            : is_distributed ? MPI_DISTRIBUTE_BLOCK
                                             : MPI_DISTRIBUTE_NONE);
    arguments.push_back(is_cyclic ? block_lengths[axis] : MPI_DISTRIBUTE_DFLT_DARG);
    sizes[axis] *= grid[axis];
    process_count *= grid[axis];
    process = process * grid[axis] + coordinates[axis];
  }
  const std::string name =
      "darray-" + join(sizes) + "-by-" + join(block_lengths) + "-on-" + join(grid) + get_order_suffix(order);
  DrawnShape shape = derive(name, element, [=](MPI_Datatype old, MPI_Datatype* type) {
    MPI_Type_create_darray(process_count, process, dimension_count, sizes.data(), distributions.data(),
                           arguments.data(), grid.data(), order, old, type);
  });
  select_cells(shape, element, sizes, order, [&](size_t axis, int index) {
    return index / block_lengths[axis] % grid[axis] == coordinates[axis];
  });
  return shape;
}

// Some fields of an array of structs, of which there is at least one.
inline DrawnShape draw_records(int size) {
  DrawnShape record{"struct", {}};
  Integers lengths;
  Addresses offsets;
  std::vector<MPI_Datatype> types;
  size_t end = 0;
  for (int i = 0, field_count = draw_integer(3, 5); i < field_count; ++i) {
    const DrawnShape field = draw_integer(0, 3) == 0 ? draw_narrow_element() : draw_wide_element();
    const size_t alignment = std::min<size_t>(field.span, 8);
    if (i == 1 || (i > 1 && draw_boolean())) end += size_t{4} * draw_integer(1, 6);  // an omitted field
    end = (end + alignment - 1) / alignment * alignment;
    lengths.push_back(draw_size({1, 3}));
    offsets.push_back(static_cast<MPI_Aint>(end));
    types.push_back(field.type());
    record.append(field, end, lengths.back());
    end = record.span;
  }
  for (const auto& block : record.blocks)
    record.name += "-" + std::to_string(block.length) + "at" + std::to_string(block.offset);
  record.type = [=] {
    MPI_Datatype type;
    MPI_Type_create_struct(static_cast<int>(types.size()), lengths.data(), offsets.data(), types.data(),
                           &type);
    return type;
  };
  return repeat(record, std::max(1, size / record.get_size()), (end + 7) / 8 * 8);
}

// Runs of 1 to `max_length` copies of `child`, with random gaps.
inline DrawnShape draw_indexed(const DrawnShape& child, int size, int max_length) {
  const int count = 2 * size / ((max_length + 1) * child.get_size()), max_gap = draw_integer(3, 9);
  const bool in_bytes = draw_boolean(), is_ragged = max_length > 1;
  Integers lengths, starts;
  Addresses offsets;
  for (int i = 0, end = 0; i < count; ++i) {
    starts.push_back(end + draw_integer(is_ragged ? 1 : 0, max_gap));
    offsets.push_back(MPI_Aint{starts[i]} * child.get_size());
    lengths.push_back(draw_integer(1, max_length));
    end = starts[i] + lengths[i];
  }
  const std::string name = std::string(in_bytes ? "hindexed-" : "indexed-") +
                           (is_ragged ? join({count, max_length}, "-up-to-") : "block-" + join({count}));
  DrawnShape shape = derive(name, child, [=](MPI_Datatype old, MPI_Datatype* type) {
    if (is_ragged && in_bytes)
      MPI_Type_create_hindexed(count, lengths.data(), offsets.data(), old, type);
    else if (is_ragged)
      MPI_Type_indexed(count, lengths.data(), starts.data(), old, type);
    else if (in_bytes)
      MPI_Type_create_hindexed_block(count, 1, offsets.data(), old, type);
    else
      MPI_Type_create_indexed_block(count, 1, starts.data(), old, type);
  });
  for (int i = 0; i < count; ++i) shape.append(child, offsets[i], lengths[i]);
  return shape;
}

inline DrawnShape draw_transpose(int size) {
  const DrawnShape element = draw_wide_element();
  const Integers edges = draw_edges(2, size / element.get_size());
  return repeat(make_vector(element, edges[0], 1, edges[1]), edges[1], element.span);
}

// The same face of several arrays.
inline DrawnShape draw_field_halos(int size, int max_span) {
  constexpr int max_field_count = 6;
  const int field_count = draw_integer(2, max_field_count);
  const DrawnShape face = draw_face(size / field_count, max_span / field_count);
  const Integers lengths(field_count, 1);
  Addresses offsets = {0};
  while (offsets.size() < lengths.size())
    offsets.push_back(offsets.back() + static_cast<MPI_Aint>(face.span) + 16 * draw_integer(0, 64));
  DrawnShape shape = derive("struct-" + join({field_count}), face, [=](MPI_Datatype old, MPI_Datatype* type) {
    MPI_Datatype types[max_field_count];
    std::fill_n(types, field_count, old);
    MPI_Type_create_struct(field_count, lengths.data(), offsets.data(), types, type);
  });
  for (const MPI_Aint offset : offsets) shape.append(face, offset);
  return shape;
}

// Vectors of vectors of tuples.
inline DrawnShape draw_lattice(int size) {
  const DrawnShape site = draw_tuple();
  const int slab_count = draw_integer(2, 4);
  const Integers edges = draw_edges(2, size / (slab_count * site.get_size()));
  const DrawnShape slab = make_vector(site, edges[0], edges[1], edges[1] * draw_integer(2, 8));
  return make_hvector(slab, slab_count, 1, static_cast<int>(slab.span) + 16 * draw_integer(1, 64));
}

}  // namespace drawn

// Calls `visit(size_class, shape)` for one struct, and for a small and a large layout of each kind.
inline void draw_shapes(const std::function<void(const std::string&, const DrawnShape&)>& visit) {
  using namespace drawn;
  constexpr int max_span = 16 << 20;
  visit("tiny", draw_records(1));
  for (const bool is_large : {false, true}) {
    const char* const size_class = is_large ? "large" : "small";
    const SizeRange sizes = is_large ? SizeRange{256 << 10, 3 << 20} : SizeRange{2 << 10, 16 << 10};
    const auto visit_with_size = [&](auto draw_shape) { visit(size_class, draw_shape(draw_size(sizes))); };
    visit_with_size([](int size) { return draw_strided(draw_wide_element(), size); });
    visit_with_size([](int size) { return draw_strided(draw_narrow_element(), size / 2); });
    visit_with_size([](int size) { return draw_face(size, max_span); });
    visit_with_size(draw_records);
    visit_with_size([](int size) { return draw_indexed(draw_tuple(), size, 1); });
    visit_with_size([](int size) {
      const int max_length = draw_integer(3, 12);
      return draw_indexed(draw_wide_element(), size, max_length);
    });
    visit_with_size(draw_transpose);
    visit_with_size([](int size) { return draw_field_halos(size, max_span); });
    visit_with_size(draw_lattice);
    visit_with_size(draw_darray);
  }
}

}  // namespace bench
