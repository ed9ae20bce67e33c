// Random types of every combiner, each with the offsets of its packed bytes.
#pragma once

#include <vector>

#include "harness.h"

using Bytes = std::vector<char>;
using Ints = std::vector<int>;
using Aints = std::vector<MPI_Aint>;
using Counts = std::vector<MPI_Count>;

// A type, the contents that the standard prescribes for it, and where its packed bytes lie.
struct Recipe {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  int combiner = MPI_COMBINER_NAMED;
  bool large = false;
  Ints integers;
  Aints addresses;
  Counts large_counts;
  std::vector<Recipe> children;
  Aints offsets;

  void add_ints(const Ints& values) { integers.insert(integers.end(), values.begin(), values.end()); }
  void add_counts(const Counts& values) { large ? append(large_counts, values) : append(integers, values); }
  void add_addresses(const Counts& values) {
    large ? append(large_counts, values) : append(addresses, values);
  }

  MPI_Aint get_extent() const {
    MPI_Aint lb = 0, bytes = 0;
    OK(MPI_Type_get_extent(type, &lb, &bytes));
    return bytes;
  }
  void append_offsets(const Recipe& old, MPI_Aint displacement, MPI_Count copies = 1) {
    for (MPI_Count i = 0; i < copies; ++i, displacement += old.get_extent()) {
      for (const MPI_Aint offset : old.offsets) offsets.push_back(displacement + offset);
    }
  }
  void free() {
    if (combiner != MPI_COMBINER_NAMED) OK(MPI_Type_free(&type));
    for (Recipe& old : children) old.free();
  }

 private:
  template <class List>
  static void append(List& list, const Counts& values) {
    list.insert(list.end(), values.begin(), values.end());
  }
};

// Becomes whichever array a constructor's form takes.
struct List : Counts {
  using Counts::Counts;
  operator const MPI_Count*() const { return data(); }
  operator const int*() { return (ints = Ints(begin(), end())).data(); }
  operator const MPI_Aint*() { return (aints = Aints(begin(), end())).data(); }
  Ints ints;
  Aints aints;
};
#define BUILD(constructor, ...) \
  OK(recipe.large ? constructor##_c(__VA_ARGS__, &recipe.type) : constructor(__VA_ARGS__, &recipe.type))

class Generator {
 public:
  explicit Generator(uint64_t seed) : seed_(seed) {}

  Recipe create_type(int depth) {
    Recipe recipe;
    if (depth == 0) return create_leaf();
    recipe.large = draw(0, 2) == 0;
    recipe.children.push_back(create_type(draw(0, depth - 1)));
    const bool in_bytes = draw(0, 1) == 0;
    switch (draw(0, 8)) {
      case 0: contiguous(recipe); break;
      case 1: vector(recipe, in_bytes); break;
      case 2: indexed(recipe, in_bytes); break;
      case 3: indexed_block(recipe, in_bytes); break;
      case 4: subarray(recipe); break;
      case 5: darray(recipe); break;
      case 6: resized(recipe); break;
      default: structure(recipe, depth);
    }
    return recipe;
  }

 private:
  int draw(int min_value, int max_value) {
    return min_value + random_below(&seed_, max_value - min_value + 1);
  }
  List draw_list(int count, int min_value, int max_value) {
    List list(count);
    for (MPI_Count& value : list) value = draw(min_value, max_value);
    return list;
  }

  Recipe create_leaf() {
    const std::pair<MPI_Datatype, int> choices[] = {
        {MPI_CHAR, 1}, {MPI_SHORT, 2}, {MPI_FLOAT, 4}, {MPI_LONG, 8}, {MPI_DOUBLE_INT, 12}};
    const auto [type, size] = choices[draw(0, 4)];
    Recipe recipe;
    recipe.type = type;
    for (int byte = 0; byte < size; ++byte) recipe.offsets.push_back(byte);
    return recipe;
  }

  void contiguous(Recipe& recipe) {
    const int count = draw(0, 5);
    BUILD(MPI_Type_contiguous, count, recipe.children[0].type);
    recipe.combiner = MPI_COMBINER_CONTIGUOUS;
    recipe.add_counts({count});
    recipe.append_offsets(recipe.children[0], 0, count);
  }

  void vector(Recipe& recipe, bool in_bytes) {
    const Recipe& old = recipe.children[0];
    const int count = draw(1, 5), length = draw(1, 3), stride = in_bytes ? draw(-300, 300) : draw(-6, 6);
    if (in_bytes) BUILD(MPI_Type_create_hvector, count, length, stride, old.type);
    if (!in_bytes) BUILD(MPI_Type_vector, count, length, stride, old.type);
    recipe.combiner = in_bytes ? MPI_COMBINER_HVECTOR : MPI_COMBINER_VECTOR;
    recipe.add_counts({count, length});
    in_bytes ? recipe.add_addresses({stride}) : recipe.add_counts({stride});
    for (MPI_Aint i = 0; i < count; ++i)
      recipe.append_offsets(old, i * stride * (in_bytes ? 1 : old.get_extent()), length);
  }

  static void append_blocks(Recipe& recipe, const List& lengths, const List& displacements, bool in_bytes) {
    in_bytes ? recipe.add_addresses(displacements) : recipe.add_counts(displacements);
    for (size_t i = 0; i < displacements.size(); ++i) {
      const Recipe& old = recipe.children[i % recipe.children.size()];
      recipe.append_offsets(old, displacements.at(i) * (in_bytes ? 1 : old.get_extent()), lengths.at(i));
    }
  }

  void indexed(Recipe& recipe, bool in_bytes) {
    const int count = draw(0, 10);
    List lengths = draw_list(count, 0, 2), displacements = draw_list(count, -50, 500);
    if (in_bytes) BUILD(MPI_Type_create_hindexed, count, lengths, displacements, recipe.children[0].type);
    if (!in_bytes)
      BUILD(MPI_Type_indexed, count, lengths, displacements = draw_list(count, -9, 40),
            recipe.children[0].type);
    recipe.combiner = in_bytes ? MPI_COMBINER_HINDEXED : MPI_COMBINER_INDEXED;
    recipe.add_counts({count});
    recipe.add_counts(lengths);
    append_blocks(recipe, lengths, displacements, in_bytes);
  }

  void indexed_block(Recipe& recipe, bool in_bytes) {
    const int count = draw(0, 10), length = draw(1, 2);
    List displacements = draw_list(count, -9, in_bytes ? 500 : 40);
    if (in_bytes)
      BUILD(MPI_Type_create_hindexed_block, count, length, displacements, recipe.children[0].type);
    if (!in_bytes)
      BUILD(MPI_Type_create_indexed_block, count, length, displacements, recipe.children[0].type);
    recipe.combiner = in_bytes ? MPI_COMBINER_HINDEXED_BLOCK : MPI_COMBINER_INDEXED_BLOCK;
    recipe.add_counts({count, length});
    append_blocks(recipe, List(count, length), displacements, in_bytes);
  }

  void structure(Recipe& recipe, int depth) {
    const int count = draw(1, 4);
    std::vector<MPI_Datatype> types = {recipe.children[0].type};
    while (std::ssize(types) < count)
      types.push_back(recipe.children.emplace_back(create_type(draw(0, depth - 1))).type);
    List lengths = draw_list(count, 0, 3), displacements = draw_list(count, -100, 900);
    BUILD(MPI_Type_create_struct, count, lengths, displacements, types.data());
    recipe.combiner = MPI_COMBINER_STRUCT;
    recipe.add_counts({count});
    recipe.add_counts(lengths);
    append_blocks(recipe, lengths, displacements, true);
  }

  template <class Holds>
  static void append_matrix(Recipe& recipe, const List& sizes, int order, Holds holds) {
    for (MPI_Count n = 0; n < sizes.at(0) * sizes.at(1); ++n) {
      const bool held = order == MPI_ORDER_C ? holds(0, n / sizes.at(1)) && holds(1, n % sizes.at(1))
                                             : holds(0, n % sizes.at(0)) && holds(1, n / sizes.at(0));
      if (held) recipe.append_offsets(recipe.children[0], n * recipe.children[0].get_extent());
    }
    recipe.add_ints({order});
  }

  void subarray(Recipe& recipe) {
    List sizes = draw_list(2, 5, 7), subsizes = draw_list(2, 1, 3), starts = draw_list(2, 0, 2);
    const int order = draw(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    BUILD(MPI_Type_create_subarray, 2, sizes, subsizes, starts, order, recipe.children[0].type);
    recipe.combiner = MPI_COMBINER_SUBARRAY;
    recipe.add_ints({2});
    for (const List* list : {&sizes, &subsizes, &starts}) recipe.add_counts(*list);
    append_matrix(recipe, sizes, order,
                  [&](int d, MPI_Count i) { return i >= starts.at(d) && i < starts.at(d) + subsizes.at(d); });
  }

  void darray(Recipe& recipe) {
    List sizes = draw_list(2, 2, 6);
    const bool split = draw(0, 1) == 0;
    const Ints distributions = {MPI_DISTRIBUTE_CYCLIC, split ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_NONE};
    const Ints blocks = {draw(1, 2), MPI_DISTRIBUTE_DFLT_DARG}, grid = {2, split ? 2 : 1};
    const int size = 2 * grid[1], owner = draw(0, size - 1),
              order = draw(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    BUILD(MPI_Type_create_darray, size, owner, 2, sizes, distributions.data(), blocks.data(), grid.data(),
          order, recipe.children[0].type);
    recipe.combiner = MPI_COMBINER_DARRAY;
    recipe.add_ints({size, owner, 2});
    recipe.add_counts(sizes);
    for (const Ints* list : {&distributions, &blocks, &grid}) recipe.add_ints(*list);
    append_matrix(recipe, sizes, order, [&](int d, MPI_Count i) {
      return d == 0 ? i / blocks[0] % 2 == owner / grid[1]
                    : !split || i / ((sizes.at(1) + 1) / 2) == owner % 2;
    });
  }

  void resized(Recipe& recipe) {
    const int lb = draw(-20, 20), extent = draw(-30, 100);
    BUILD(MPI_Type_create_resized, recipe.children[0].type, lb, extent);
    recipe.combiner = MPI_COMBINER_RESIZED;
    recipe.add_addresses({lb, extent});
    recipe.append_offsets(recipe.children[0], 0);
  }

  uint64_t seed_;
};
