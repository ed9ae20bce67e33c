#include "tools/weft/layout_picture.hpp"

#include <algorithm>
#include <cmath>

#include "datatype/plan_node.hpp"
#include "datatype/runs.hpp"
#include "datatype/walk.hpp"

namespace weft {
namespace {

constexpr Count max_columns = 64, max_lines = 32;

// A type with more runs or mixed elements than this is drawn from this many sampled bytes.
constexpr Count max_samples = 1 << 19;

// Of the loops that lead to the first byte, the stride that makes the squarest picture; 0 if there is none.
Count choose_row_stride(const PlanRef& plan, double span) {
  const auto get_aspect_error = [&](Count stride) {
    return std::abs(std::log(stride / std::sqrt(8 * span)));
  };
  Count best = 0;
  for (const PlanNode* node = plan.node.get(); node != nullptr;) {
    const Count stride = node->kind == PlanNode::Kind::loop ? std::abs(node->stride) : 0;
    if (stride > 0 && (best == 0 || get_aspect_error(stride) < get_aspect_error(best))) best = stride;
    node = (node->kind == PlanNode::Kind::sequence ? node->parts[0].plan : node->item).node.get();
  }
  return best;
}

}  // namespace

LayoutPicture::LayoutPicture(const Datatype& type) {
  const Layout& layout = type.get_layout();
  const auto [low, high] = layout.size > 0
                               ? std::minmax({layout.lb, layout.ub, layout.true_lb, layout.true_ub})
                               : std::minmax({layout.lb, layout.ub});
  first_ = low;
  span_ = Wide{high} - low;
  choose_grid(type);
  sampled_ =
      count_runs(type.get_plan()) > max_samples || (!get_uniform_type(type) && layout.elements > max_samples);
  if (sampled_) {
    paint_samples(type);
  } else {
    paint_all(type);
  }
}

void LayoutPicture::choose_grid(const Datatype& type) {
  const auto count_units = [](Wide size, Wide unit) { return std::max<Wide>((size + unit - 1) / unit, 1); };
  const auto round_up_to_power_of_two = [](Wide min_value) {
    Wide power = 1;
    while (power < min_value) power *= 2;
    return power;
  };
  if (const Count stride = choose_row_stride(type.get_plan(), static_cast<double>(span_)); stride > 0) {
    row_bytes_ = stride * std::min(count_units(span_, stride * Wide{max_lines}),
                                   std::max<Wide>(max_columns / stride, 1));
  } else {
    row_bytes_ = max_columns * round_up_to_power_of_two(count_units(span_, Wide{max_columns} * max_lines));
  }
  cell_bytes_ = round_up_to_power_of_two(count_units(row_bytes_, max_columns));
  rows_per_line_ = count_units(count_units(span_, row_bytes_), max_lines);
  for (Wide start = 0; start < span_; start += get_line_bytes()) {
    lines_.emplace_back(count_units(std::min(row_bytes_, span_ - start), cell_bytes_));
  }
}

// The last line and the last column may be cut short.
LayoutPicture::Wide LayoutPicture::get_cell_size(Wide line, Wide column) const {
  const Wide size = std::min(get_line_bytes(), span_ - line * get_line_bytes());
  const Wide left = column * cell_bytes_, width = std::min(cell_bytes_, row_bytes_ - left);
  return size / row_bytes_ * width + std::clamp<Wide>(size % row_bytes_ - left, 0, width);
}

int LayoutPicture::get_kind_index(PredefinedType basic_type) {
  const auto index = std::find(kinds_.begin(), kinds_.end(), basic_type) - kinds_.begin();
  if (index == std::ssize(kinds_)) kinds_.push_back(basic_type);
  return static_cast<int>(index);
}

void LayoutPicture::paint_all(const Datatype& type) {
  Count position = 0;
  visit_elements(type, 0, type.size(), [&](PredefinedType basic_type, Count count) {
    const int kind = get_kind_index(basic_type);
    const Count begin = std::exchange(position, position + count * get_type_info(basic_type).size);
    visit_runs({nullptr, 1, type}, begin, position, [&](Run run) {
      add_range(run.offset, run.size, kind, 1);
      return true;
    });
  });
}

// Samples one byte from each equal interval of the stream. Golden-ratio offsets avoid aliasing with any
// stride.
void LayoutPicture::paint_samples(const Datatype& type) {
  const std::optional<PredefinedType> basic_type = get_uniform_type(type);
  const int kind = basic_type ? get_kind_index(*basic_type) : mixed_kind;
  for (Count share = 0; share < max_samples; ++share) {
    const auto begin = static_cast<Count>(Wide{type.size()} * share / max_samples);
    const auto size = static_cast<Count>(Wide{type.size()} * (share + 1) / max_samples) - begin;
    const std::uint64_t fraction = static_cast<std::uint64_t>(share) * 0x9e3779b97f4a7c15;
    const Count byte = begin + static_cast<Count>(Wide{size} * fraction >> 64);
    visit_runs({nullptr, 1, type}, byte, byte + 1, [&](Run run) {
      add_range(run.offset, 1, kind, static_cast<double>(size));
      return true;
    });
  }
}

// Takes a part of one row at a time, or else all the whole rows that fall on one line.
void LayoutPicture::add_range(Count offset, Count size, int kind, double weight) {
  for (Wide at = offset - first_, end = at + size; at < end;) {
    const Wide row = at / row_bytes_, line = row / rows_per_line_;
    const Wide left = at % row_bytes_, right = std::min(row_bytes_, left + end - at);
    const Wide rows = right - left < row_bytes_
                          ? 1
                          : std::min((end - at) / row_bytes_, rows_per_line_ - row % rows_per_line_);
    for (Wide column = left / cell_bytes_; column * cell_bytes_ < right; ++column) {
      const Wide width = std::min(right, (column + 1) * cell_bytes_) - std::max(left, column * cell_bytes_);
      Cell& cell = lines_[line][column];
      cell.kind = cell.empty() || cell.kind == kind ? kind : mixed_kind;
      cell.filled +=
          weight * static_cast<double>(rows * width) / static_cast<double>(get_cell_size(line, column));
      mixed_cells_ |= cell.kind == mixed_kind;
    }
    at += rows * (right - left);
  }
}

std::string LayoutPicture::describe_scale() const {
  std::string text = format_text("A cell is {}{} wide, and a line is ", get_cell_bytes(),
                                 cell_bytes_ == 1 ? " byte" : " bytes");
  if (rows_per_line_ > 1) text += format_text("{} rows of ", static_cast<Count>(rows_per_line_));
  text += format_text("{} bytes.", static_cast<Count>(row_bytes_));
  return sampled_ ? text + " Drawn from a sample." : text;
}

}  // namespace weft
