#include "device/device_reduction.hpp"

#include "device/copy.hpp"

namespace weft::device {
namespace {

std::optional<ElementFormat> find_scalar_format(NumberFormat number_format) {
  using enum ElementFormat::Number;
  constexpr auto scalar = ElementFormat::Shape::scalar;
  switch (number_format) {
    case NumberFormat::i8: return ElementFormat{signed_integer, scalar, 1};
    case NumberFormat::i16: return ElementFormat{signed_integer, scalar, 2};
    case NumberFormat::i32: return ElementFormat{signed_integer, scalar, 4};
    case NumberFormat::i64: return ElementFormat{signed_integer, scalar, 8};
    case NumberFormat::u8: return ElementFormat{unsigned_integer, scalar, 1};
    case NumberFormat::u16: return ElementFormat{unsigned_integer, scalar, 2};
    case NumberFormat::u32: return ElementFormat{unsigned_integer, scalar, 4};
    case NumberFormat::u64: return ElementFormat{unsigned_integer, scalar, 8};
    case NumberFormat::f32: return ElementFormat{floating, scalar, 4};
    case NumberFormat::f64: return ElementFormat{floating, scalar, 8};
    default: return std::nullopt;
  }
}

// Returns false if there is no such kernel, or no device memory for the packed copies.
bool try_combine_on_device(const Reduction& reduction, const Buffer& result, const Buffer& left,
                           const Buffer& right) {
  const std::optional<DeviceReduction> kernel = DeviceReduction::find(reduction, reduction.get_type());
  if (!kernel) return false;
  DeviceContext& context = get_context((is_on_device(result) ? result : left).get_first_byte());
  const PackedOnDevice packed_left(context, left, kernel->get_alignment()),
      packed_right(context, right, kernel->get_alignment()),
      packed_result(context, result, kernel->get_alignment());
  if (!packed_left || !packed_right || !packed_result) return false;
  packed_left.pack();
  packed_right.pack();
  kernel->run(context, packed_result.data(), packed_left.data(), packed_right.data(), result.size());
  packed_result.unpack();
  return true;
}

}  // namespace

std::optional<DeviceReduction> DeviceReduction::find(const Reduction& reduction, const Datatype& type) {
  const Operator operator_kind = reduction.get_operation().get_operator();
  const Layout& layout = type.get_layout();
  if (operator_kind > Operator::minloc || layout.has_mixed_types) return std::nullopt;
  const PredefinedTypeInfo& element = get_type_info(layout.basic_type);
  const bool is_pair = element.family == TypeFamily::pair;
  std::optional<ElementFormat> format =
      find_scalar_format((is_pair ? get_type_info(element.value) : element).number_format);
  if (!format || (is_pair && get_type_info(element.index).number_format != NumberFormat::i32))
    return std::nullopt;
  // A complex sum is that of its parts.
  if (element.family == TypeFamily::complex && operator_kind == Operator::prod) {
    format->shape = ElementFormat::Shape::complex;
  } else if (is_pair) {
    format->shape = ElementFormat::Shape::pair;
  }
  const bool is_scalar = format->shape == ElementFormat::Shape::scalar;
  return DeviceReduction(operator_kind, *format, is_scalar ? format->number_size : reduction.get_unit_size());
}

void DeviceReduction::run(DeviceContext& context, Byte* result, const Byte* left, const Byte* right,
                          Count size) const {
  const ReduceArguments arguments{reinterpret_cast<char*>(result),
                                  reinterpret_cast<const char*>(left),
                                  reinterpret_cast<const char*>(right),
                                  size / element_size_,
                                  format_,
                                  operator_};
  context.start_kernel(KernelId::reduce, &arguments,
                       divide_up(arguments.element_count, Count{threads_per_block} * elements_per_thread));
  context.synchronize();
}

void combine(const Reduction& reduction, const Buffer& result, const Buffer& left, const Buffer& right) {
  const Count size = result.size();
  if (size == 0) return;
  if (result.is_contiguous() && left.is_contiguous() && right.is_contiguous())
    return reduction(result.get_first_byte(), left.get_first_byte(), right.get_first_byte(), size);
  if (int{is_on_device(result)} + int{is_on_device(left)} + int{is_on_device(right)} >= 2 &&
      try_combine_on_device(reduction, result, left, right))
    return;
  const Array<Byte> packed_left(size), packed_right(size);
  Cursor(left).pack(packed_left.data(), size);
  Cursor(right).pack(packed_right.data(), size);
  reduction(packed_right.data(), packed_left.data(), packed_right.data(), size);
  Cursor(result).unpack(packed_right.data(), size);
}

}  // namespace weft::device
