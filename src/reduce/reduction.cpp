#include "reduce/reduction.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/tuning.hpp"
#include "datatype/cursor.hpp"

namespace weft {
namespace {

constexpr Count batch_size = TuningProfile::Reduce::batch_size;

// Storage for elements in their own layout, aligned as they would be from an aligned address.
class ElementStorage {
 public:
  ElementStorage(const Datatype& type, Count count) : type_(type) {
    constexpr Count alignment = alignof(std::max_align_t);
    const Layout& layout = type.get_layout();
    const Count last = checked_multiply(count - 1, type.get_extent());
    // A function may assign whole structures, padding included.
    const Count low = checked_add(std::min({layout.true_lb, layout.lb, layout.ub}), std::min<Count>(last, 0));
    const Count high =
        checked_add(std::max({layout.true_ub, layout.lb, layout.ub}), std::max<Count>(last, 0));
    memory_ = Array<Byte>(checked_subtract(high, low & -alignment));
    origin_ = add_offset(memory_.data(), -(low & -alignment));
  }

  Byte* get_origin() const { return origin_; }
  Cursor make_cursor(Count count) const { return Cursor(Buffer(origin_, count, type_)); }

 private:
  const Datatype& type_;
  Array<Byte> memory_;
  Byte* origin_;
};

}  // namespace

void Reduction::invoke_user_function(Byte* result, const Byte* left, const Byte* right, Count size) const {
  if (size == 0) return;
  const Layout& layout = type_->get_layout();
  const Count count = size / layout.size;
  if (type_->is_dense() && layout.true_lb % layout.alignment == 0 && result != left) {
    if (result != right) copy_bytes(result, right, size);
    return operation_->invoke(add_offset(left, -layout.true_lb), add_offset(result, -layout.true_lb), count,
                              *type_, *handle_);
  }
  const Count batch =
      std::clamp<Count>(batch_size / std::max(std::abs(layout.get_extent()), layout.size), 1, count);
  const ElementStorage in(*type_, batch), inout(*type_, batch);
  for (Count done = 0; done < count; done += batch) {
    const Count part = std::min(batch, count - done), at = done * layout.size, length = part * layout.size;
    in.make_cursor(part).unpack(left + at, length);
    inout.make_cursor(part).unpack(right + at, length);
    operation_->invoke(in.get_origin(), inout.get_origin(), part, *type_, *handle_);
    inout.make_cursor(part).pack(result + at, length);
  }
}

void Reduction::apply(const Buffer& in, const Buffer& inout) const {
  if (in.size() == 0) return;
  if (!kernel_)
    return operation_->invoke(in.get_address(), inout.get_address(), in.count(), *type_, *handle_);
  if (in.is_contiguous())
    return kernel_(inout.get_first_byte(), in.get_first_byte(), inout.get_first_byte(), in.size());
  Byte left[batch_size], right[batch_size];
  for (Cursor from(in), to(inout); from.get_remaining() > 0;) {
    const Count length = std::min(batch_size / get_unit_size() * get_unit_size(), from.get_remaining());
    from.pack(left, length);
    Cursor(to).pack(right, length);
    kernel_(right, left, right, length);
    to.unpack(right, length);
  }
}

}  // namespace weft
