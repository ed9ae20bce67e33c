// Datatypes with the list of their bytes, and buffers for them in any kind of memory.
#pragma once

#include <algorithm>

#include "../mpi/type_generator.hpp"
#include "driver.h"

// A copy of some bytes in memory of the given kind.
class Allocation {
 public:
  Allocation(MemoryKind kind, const Bytes& bytes)
      : kind_(kind), size_(bytes.size()), data_(static_cast<char*>(allocate_memory(kind, size_))) {
    copy_with_driver(data_, bytes.data(), size_);
  }
  Allocation(const Allocation&) = delete;
  ~Allocation() { free_memory(kind_, data_); }

  char* data() const { return data_; }
  Bytes download() const {
    Bytes bytes(size_);
    copy_with_driver(bytes.data(), data_, size_);
    return bytes;
  }

 private:
  MemoryKind kind_;
  size_t size_;
  char* data_;
};

// `count` elements of a type. A byte's value follows from its offset, so overlapping entries agree.
struct Layout {
  Layout(const Recipe& element, int element_count) : type(element.type), count(element_count) {
    OK(MPI_Type_commit(&type));
    Recipe all;
    all.append_offsets(element, 0, count);
    offsets = std::move(all.offsets);
    const auto [low, high] = std::ranges::minmax(offsets.empty() ? Aints{0} : offsets);
    origin = (std::max<MPI_Aint>(-low, 0) / 16 + 1) * 16;
    span = origin + std::max<MPI_Aint>(high, 0) + 17;
  }

  static char get_value(MPI_Aint offset, int seed) {
    return static_cast<char>(offset * 7 + offset / 251 + seed);
  }

  // The first `size` packed bytes have values from `seed`, and all other bytes from `gap_seed`.
  Bytes create_memory(int seed, int gap_seed, size_t size = SIZE_MAX) const {
    Bytes bytes(span);
    for (MPI_Aint i = 0; i < span; ++i) bytes[i] = get_value(i - origin, gap_seed);
    for (size_t i = 0; i < std::min(size, offsets.size()); ++i)
      bytes[origin + offsets[i]] = get_value(offsets[i], seed);
    return bytes;
  }

  // The packed bytes at `position`, between zeros.
  Bytes create_packed(int seed, int position) const {
    Bytes bytes(position + offsets.size() + 16);
    for (size_t i = 0; i < offsets.size(); ++i) bytes[position + i] = get_value(offsets[i], seed);
    return bytes;
  }

  MPI_Datatype type;
  int count;
  Aints offsets;
  MPI_Aint origin, span;
};

inline Recipe create_run(int size) {
  Recipe recipe;
  OK(MPI_Type_contiguous(size, MPI_BYTE, &recipe.type));
  recipe.combiner = MPI_COMBINER_CONTIGUOUS;
  for (int i = 0; i < size; ++i) recipe.offsets.push_back(i);
  return recipe;
}

inline Recipe create_vector(int count, MPI_Aint stride, const Recipe& old) {
  Recipe recipe;
  OK(MPI_Type_create_hvector(count, 1, stride, old.type, &recipe.type));
  recipe.combiner = MPI_COMBINER_HVECTOR;
  recipe.children = {old};
  for (int i = 0; i < count; ++i) recipe.append_offsets(old, i * stride);
  return recipe;
}

// Blocks of 1 to `max_length` elements, with random gaps.
inline Recipe create_list(int count, int max_length, const Recipe& old) {
  uint64_t seed = count;
  Recipe recipe;
  Ints lengths, displacements;
  for (int i = 0, end = 0; i < count; ++i, end = displacements.back() + lengths.back()) {
    displacements.push_back(end + 1 + random_below(&seed, 3));
    lengths.push_back(1 + random_below(&seed, max_length));
    recipe.append_offsets(old, displacements.back() * old.get_extent(), lengths.back());
  }
  OK(MPI_Type_indexed(count, lengths.data(), displacements.data(), old.type, &recipe.type));
  recipe.combiner = MPI_COMBINER_INDEXED;
  recipe.children = {old};
  return recipe;
}

inline Recipe create_transpose(int row_count, int column_count, int width) {
  return create_vector(column_count, width,
                       create_vector(row_count, MPI_Aint{column_count} * width, create_run(width)));
}
