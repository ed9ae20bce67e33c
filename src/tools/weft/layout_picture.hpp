// A datatype's memory as a small grid of cells, and two ways to draw that.
#pragma once

#include <string>
#include <vector>

#include "datatype/datatype.hpp"

namespace weft {

// Memory is divided into rows, as long as one of the type's strides if it has any, so that a matrix looks
// like one. A line of the picture is `rows_per_line` of those laid over each other.
class LayoutPicture {
 public:
  static constexpr int mixed_kind = -1;

  struct Cell {
    double filled = 0;  // the fraction of its bytes that hold data
    int kind = 0;       // in get_kinds(), or `mixed_kind`

    bool empty() const { return filled == 0; }
  };

  explicit LayoutPicture(const Datatype& type);

  const std::vector<std::vector<Cell>>& get_lines() const { return lines_; }
  const std::vector<PredefinedType>& get_kinds() const { return kinds_; }
  Count get_line_offset(size_t line) const { return static_cast<Count>(first_ + line * get_line_bytes()); }
  Count get_cell_bytes() const { return static_cast<Count>(cell_bytes_); }
  bool is_full(const Cell& cell) const { return cell.filled > (sampled_ ? 0.95 : 1 - 1e-12); }
  bool has_mixed_cells() const { return mixed_cells_; }

  // A caption that gives the sizes of a cell and a line.
  std::string describe_scale() const;

 private:
  using Wide = __int128_t;  // from a lower bound to a true upper one may be more than 63 bits

  Wide get_line_bytes() const { return row_bytes_ * rows_per_line_; }
  Wide get_cell_size(Wide line, Wide column) const;
  int get_kind_index(PredefinedType basic_type);
  void choose_grid(const Datatype& type);
  void paint_all(const Datatype& type);
  void paint_samples(const Datatype& type);
  void add_range(Count offset, Count size, int kind, double weight);

  Wide first_, span_;
  Wide row_bytes_ = 1, rows_per_line_ = 1, cell_bytes_ = 1;
  bool sampled_ = false, mixed_cells_ = false;
  std::vector<PredefinedType> kinds_;
  std::vector<std::vector<Cell>> lines_;
};

std::string draw_in_text(const LayoutPicture& picture);
std::string draw_in_svg(const LayoutPicture& picture, const std::vector<std::string>& captions);

}  // namespace weft
