// Transposes of items of 1, 2, 4, 8 or 16 bytes, in registers.
#include <algorithm>

#include "base/simd.hpp"
#include "base/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/kernels/tile.cpp"
#include <hwy/foreach_target.h>

#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

#if WEFT_VECTORS
struct Matrix {
  HWY_INLINE Byte* row(Count index) const { return corner + index * stride; }
  HWY_INLINE Matrix from(Count top, Count bytes) const { return {row(top) + bytes, stride}; }

  Byte* corner;
  Count stride;
};

// The unit of transposition: some squares, each with rows of one 16-byte block. A vector holds
// rows of squares that lie one above the other. Wide items write whole cache lines, and narrow ones would not
// fit.
template <Count width>
struct Tile {
  static constexpr Count side = 16 / width, height = vector_size / width;
  static constexpr Count columns = std::max<Count>(side, 4),
                         rows = width >= 4 ? cache_line_size / width : height;
  using Vector = hn::Vec<VectorTag>;

  // Interleaving a square's halves once for each bit of its side transposes it.
  static HWY_INLINE void store_transposed(Matrix to, Vector (&squares)[side]) {
    const hn::Repartition<hwy::UnsignedFromSize<std::min<Count>(width, 8)>, VectorTag> lanes;
#pragma GCC unroll 4
    for (Count bit = 1; bit < side; bit *= 2) {
      Vector interleaved[side];
#pragma GCC unroll 8
      for (Count i = 0; i < side / 2; ++i) {
        const auto upper = hn::BitCast(lanes, squares[i]), lower = hn::BitCast(lanes, squares[i + side / 2]);
        interleaved[2 * i] = hn::BitCast(VectorTag(), hn::InterleaveLower(lanes, upper, lower));
        interleaved[2 * i + 1] = hn::BitCast(VectorTag(), hn::InterleaveUpper(lanes, upper, lower));
      }
#pragma GCC unroll 16
      for (Count i = 0; i < side; ++i) squares[i] = interleaved[i];
    }
#pragma GCC unroll 16
    for (Count i = 0; i < side; ++i) store(VectorTag(), to.row(i), squares[i]);
  }

  // Where the tile is wide enough, whole vectors are loaded, and give two columns of squares.
  static constexpr bool in_pairs = vector_size == 32 && columns >= 2 * side;

  static HWY_INLINE void transpose_squares(Matrix to, Matrix from) {
    Vector left[side], right[side];
#pragma GCC unroll 16
    for (Count i = 0; i < side; ++i) {
      if constexpr (in_pairs) {
        const Vector upper = load(VectorTag(), from.row(i)), lower = load(VectorTag(), from.row(i + side));
        left[i] = hn::ConcatLowerLower(VectorTag(), lower, upper);
        right[i] = hn::ConcatUpperUpper(VectorTag(), lower, upper);
      } else {
        left[i] = load_blocks(from.row(i), from.row(i + side));
      }
    }
    store_transposed(to, left);
    if constexpr (in_pairs) store_transposed(to.from(side, 0), right);
  }

  static HWY_INLINE void transpose(Matrix to, Matrix from) {
    hide_from_optimizer(to.corner), hide_from_optimizer(to.stride), hide_from_optimizer(from.corner),
        hide_from_optimizer(from.stride);  // or offsets are spilled
#pragma GCC unroll 4
    for (Count left = 0; left < columns; left += in_pairs ? 2 * side : side) {
#pragma GCC unroll 4
      for (Count top = 0; top < rows; top += height) {
        transpose_squares(to.from(left, top * width), from.from(top, left * width));
      }
    }
  }
};

// Row r, column c of `from` goes to row c, column r of `to`. The last tiles overlap their neighbors.
template <Count width>
HWY_NOINLINE void transpose(Matrix to, Matrix from, Count rows, Count columns) {
  using Tile = Tile<width>;
  using Tuning = TuningProfile::Datatypes;
  Count band = 2 * cache_line_size / width;
  if (to.stride % Tuning::conflicting_stride == 0) {
    band = std::max(Tile::columns, Tuning::max_conflicting_row_count);
  } else if (rows * columns * width <= Tuning::max_unbanded_transpose_size) {
    band = columns;
  }
  for (Count left = 0; left < columns; left += band) {
    const Count right = std::min(left + band, columns);
    for (Count next_top = 0; next_top < rows; next_top += Tile::rows) {
      const Count top = std::min(next_top, rows - Tile::rows);
      for (Count next_column = left; next_column < right; next_column += Tile::columns) {
        const Count column = std::min(next_column, columns - Tile::columns);
        Tile::transpose(to.from(column, top * width), from.from(top, column * width));
      }
    }
  }
}

template <Count width, Direction direction>
void move_tiles(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  const PlanNode& column = *node.item.node;
  const Matrix matrix{memory + first * width, column.stride}, stream{packed, column.size};
  if (count < (direction == Direction::pack ? Tile<width>::columns : Tile<width>::rows)) {
    node.get_kernel(direction).remainder(node, memory, packed, first, count);
  } else if (direction == Direction::pack) {
    transpose<width>(stream, matrix, column.count, count);
  } else {
    transpose<width>(matrix, stream, count, column.count);
  }
}

template <Count width = 1>
void add_tiles_of_width(PlanNode& node) {
  if (node.stride == width) {
    const Count height = node.item.node->count;
    if (height >= Tile<width>::rows)
      override_kernel(node.get_kernel(Direction::pack), "tiles", move_tiles<width, Direction::pack>);
    if (height >= Tile<width>::columns)
      override_kernel(node.get_kernel(Direction::unpack), "tiles", move_tiles<width, Direction::unpack>);
  } else if constexpr (width < 16) {
    add_tiles_of_width<2 * width>(node);
  }
}

void add_tiles(PlanNode& node) {
  if (node.stride == node.item.node->item.size) add_tiles_of_width(node);
}
#else
void add_tiles(PlanNode&) {}
#endif

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void weft::add_tile_kernels(PlanNode& node) { WEFT_DISPATCH(add_tiles)(node); }
#endif
