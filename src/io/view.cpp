#include "io/view.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/check.hpp"
#include "datatype/cursor.hpp"

namespace weft::io {
namespace {

// Throws if the displacements of a type map decrease, and notes whether any of its elements overlap.
class OrderCheck {
 public:
  explicit OrderCheck(ErrorClass error_class) : error_class_(error_class) {}

  // The displacement of the last element of a type that has data.
  Count find_last_element(const Datatype& type) {
    if (type.is_leaf()) return 0;
    if (const auto cached = last_elements_.find(&type); cached != last_elements_.end()) return cached->second;
    const Blocks blocks = type.get_blocks();
    Element last{};
    bool has_previous = false;
    for (Count i = 0; i < blocks.count; ++i) {
      if (i == 2 && blocks.is_regular()) i = blocks.count - 1;  // the blocks between are like block 1
      const Datatype& oldtype = blocks.get_type(i);
      if (blocks.get_length(i) == 0 || oldtype.size() == 0) continue;
      const Layout& layout = oldtype.get_layout();
      const Element inner{find_last_element(oldtype), layout.true_ub};
      if (blocks.get_length(i) > 1) check_order(inner, oldtype.get_extent() + layout.true_lb);
      if (std::exchange(has_previous, true)) check_order(last, blocks.get_displacement(i) + layout.true_lb);
      const Count last_copy = blocks.get_displacement(i) + (blocks.get_length(i) - 1) * oldtype.get_extent();
      last = {last_copy + inner.begin, last_copy + inner.end};
    }
    return last_elements_[&type] = last.begin;
  }

  bool overlaps = false;

 private:
  using Element = Range;

  void check_order(Element previous, Count next) {
    if (next < previous.begin) {
      fail(error_class_, "the displacements of filetype must not decrease, but {} follows {}", next,
           previous.begin);
    }
    overlaps |= next < previous.end;
  }

  ErrorClass error_class_;
  std::unordered_map<const Datatype*, Count> last_elements_;
};

}  // namespace

View::View(Count displacement, const Datatype& etype, const Datatype& filetype,
           const Representation& representation, ViewErrorClasses error_classes)
    : error_classes_(error_classes),
      displacement_(displacement),
      representation_(&representation),
      etype_size_(representation.get_type_size(etype)),
      tile_(representation.make_file_type(filetype)) {
  if (displacement < 0) fail(ErrorClass::arg, "disp is {}, which is negative", displacement);
  const Layout& tile = tile_->get_layout();
  if (etype_size_ == 0) {
    // A rank without data may pass its empty filetype as the etype too.
    if (tile.size > 0) fail(ErrorClass::type, "etype has size 0, but filetype has size {}", tile.size);
    report_tolerated("MPI_File_set_view: etype has size 0");
    etype_size_ = 1;
  }
  if (tile.size % etype_size_ != 0)
    fail(error_classes.partial_filetype,
         "filetype has size {}, which is not a multiple of the etype's size {}", tile.size, etype_size_);
  if (tile.true_lb < 0)
    fail(error_classes.negative_displacement, "filetype has the negative displacement {}", tile.true_lb);
  if (tile.true_ub > max_count - displacement)
    fail(ErrorClass::arg, "disp is {}, so filetype exceeds the maximum file offset", displacement);
  if (tile.size == 0) return;

  OrderCheck order(error_classes.decreasing_displacement);
  order.find_last_element(*tile_);
  overlaps_ = order.overlaps;
  tiles_overlap_ = tile.get_extent() < tile.get_true_extent();
  const Count remaining = max_count - displacement - tile.true_ub;
  const Count tile_count =
      tile.get_extent() > 0 ? std::min(remaining / tile.get_extent() + 1, max_count / tile.size) : 1;
  tile_->get_plan();
  tiles_ = Buffer(nullptr, tile_count, *tile_);
  contiguous_ = tiles_.is_contiguous();
  if (!contiguous_) mean_run_size_ = tile.size / RunIndex::create(*tile_)->get_run_count();
}

Count View::get_offset(Count position) const {
  if (contiguous_) return displacement_ + tile_->get_layout().true_lb + position;
  Count offset = displacement_;
  if (position >= get_limit()) return get_limit() > 0 ? get_offset(get_limit() - 1) + 1 : offset;
  visit({position, position + 1}, [&](const StridedRun& strided_run) {
    offset = strided_run.offset;
    return false;
  });
  return offset;
}

Count View::find_position(Count offset, Range positions) const {
  if (positions.empty()) return positions.end;
  // The view cannot contain more bytes up to `offset` than the file does.
  const Count distance = offset - get_offset(positions.begin);
  Count low = positions.begin;
  Count high = low + std::clamp<Count>(distance, 0, positions.size());
  if (contiguous_ || low == high || get_offset(high - 1) < offset) return high;
  while (low < high) {
    const Count middle = low + (high - low) / 2;
    if (get_offset(middle) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void View::extract(Range positions, const Byte* file_data, Count offset, Byte* packed) const {
  Cursor cursor(Buffer(add_offset(file_data, displacement_ - offset), tiles_.count(), *tile_));
  cursor.seek(positions.begin);
  cursor.pack(packed, positions.size());
}

}  // namespace weft::io
