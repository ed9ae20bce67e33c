// The argument checks and the slow paths of puts, gets, accumulates and atomics.
#include "base/check.hpp"
#include "device/copy.hpp"
#include "rma/window.hpp"

namespace weft {
namespace {

using namespace rma;

[[noreturn, gnu::cold, gnu::noinline]] void fail_range(const Window::TargetSpec& spec,
                                                       const WindowMemory& memory) {
  if (spec.displacement < 0 && !memory.is_dynamic())
    fail(ErrorClass::disp, "target_disp is {}, which is negative", spec.displacement);
  const ByteRange::Offset offset =
      ByteRange::Offset{spec.displacement} * memory.get_info(spec.rank).disp_unit;
  throw Error(ErrorClass::rma_range, memory.describe_range_error(spec.rank, {offset, spec.count, spec.type}));
}

[[gnu::always_inline]] inline void require_capacity(const Buffer& destination, const char* destination_name,
                                                    const Buffer& source, const char* source_name) {
  if (source.size() > destination.size()) [[unlikely]] {
    fail(ErrorClass::truncate, "the {} buffer has {} bytes, but the {} buffer holds {}", source_name,
         source.size(), destination_name, destination.size());
  }
}

// Types with the same representation, such as MPI_INT and MPI_INT32_T, count as the same.
bool has_same_element_type(const Buffer& buffer, const Datatype& target_type) {
  const Layout &layout = buffer.get_type().get_layout(), &target_layout = target_type.get_layout();
  if (buffer.size() == 0) return true;
  if (layout.has_mixed_types != target_layout.has_mixed_types) return false;
  if (layout.basic_type == target_layout.basic_type) return true;
  const PredefinedTypeInfo &first = get_type_info(layout.basic_type),
                           &second = get_type_info(target_layout.basic_type);
  return first.number_format == second.number_format && first.size == second.size &&
         first.family != TypeFamily::pair;
}

std::string describe_type_mismatch(const char* parameter, const Datatype& type, const Datatype& target_type) {
  const auto get_element_name = [](const Layout& layout) {
    return layout.has_mixed_types ? "several types" : get_type_info(layout.basic_type).name;
  };
  return format_text("{} consists of {}, but target_datatype of {}", parameter,
                     get_element_name(type.get_layout()), get_element_name(target_type.get_layout()));
}

bool supports_compare_and_swap(const Datatype& type) {
  const PredefinedTypeInfo& element = get_type_info(type.get_layout().basic_type);
  return !type.get_layout().has_mixed_types && type.size() == element.size && element.size > 0 &&
         element.family != TypeFamily::floating && element.family != TypeFamily::complex &&
         element.family != TypeFamily::pair;
}

}  // namespace

// Checks the bounds, waits until the epoch admits the operation, and returns the target buffer.
[[gnu::always_inline]] inline Buffer Window::resolve_target(const TargetSpec& spec, TargetState& target) {
  const TargetAccess& access = target.access;
  const ByteRange::Offset offset = ByteRange::Offset{spec.displacement} * access.get_disp_unit();
  const Buffer buffer(add_offset(access.get_base(), static_cast<Count>(offset)), spec.count, spec.type);
  if (!memory_->is_dynamic()) [[likely]] {
    const bool fits = buffer.size() == 0 || ByteRange(offset, spec.count, spec.type).is_within(access.size());
    if (!fits || spec.displacement < 0) [[unlikely]]
      fail_range(spec, *memory_);
  } else if (access.is_direct() && buffer.size() > 0 &&
             !memory_->contains(spec.displacement, spec.count, spec.type)) {
    fail_range(spec, *memory_);
  }
  epochs_.admit(target);
  return access.is_direct() ? memory_->classify(buffer) : buffer;
}

Ref<Request> Window::put_slow(const Byte* address, Count count, const Datatype& type,
                              const TargetSpec& spec) {
  const Buffer origin(address, count, type);
  TargetState& target = targets_.get(spec.rank);
  const Buffer target_buffer = resolve_target(spec, target);
  require_capacity(target_buffer, "target", origin, "origin");
  return target.access.put(target_buffer, origin);
}

Ref<Request> Window::get_slow(const Byte* address, Count count, const Datatype& type,
                              const TargetSpec& spec) {
  const Buffer origin(address, count, type);
  TargetState& target = targets_.get(spec.rank);
  const Buffer target_buffer = resolve_target(spec, target);
  require_capacity(origin, "origin", target_buffer, "target");
  Ref<Request> request = target.access.get(target_buffer, origin);
  if (!request) epochs_.poll_periodically();
  return request;
}

Ref<Request> Window::accumulate(const Buffer& origin, const Buffer* result, const TargetSpec& spec,
                                const Operation& operation) {
  const AccumulateOp op = select_accumulate_op(operation, spec.count, spec.type);
  const bool is_read_only = operation.get_operator() == Operator::no_op;
  if (is_read_only && result == nullptr)
    fail(ErrorClass::op, "op is MPI_NO_OP, which is valid only in a call that has a result buffer");
  if (result == nullptr && &origin.get_type() == &spec.type && spec.count == 1 &&
      op.is_single_element(spec.type)) {
    if (const FastTarget target = try_resolve_fast(spec, origin.size()); target.access != nullptr) {
      target.access->accumulate_fast(target.address, op, origin.get_first_byte(), nullptr);
      return nullptr;
    }
  }
  TargetState& target = targets_.get(spec.rank);
  const Buffer target_buffer = resolve_target(spec, target);
  require_capacity(target_buffer, "target", origin, "origin");
  if (target_buffer.size() == 0) return nullptr;
  if (!has_same_element_type(origin, spec.type))
    throw Error(ErrorClass::type, describe_type_mismatch("origin_datatype", origin.get_type(), spec.type));
  if (spec.type.get_layout().has_mixed_types && origin.size() % op.kernel.element_size != 0)
    fail(ErrorClass::type, "origin_datatype does not consist of the pairs of target_datatype");
  if (result == nullptr) return target.access.accumulate(target_buffer, op, origin, nullptr, origin.size());

  require_capacity(*result, "result", target_buffer, "target");
  if (!has_same_element_type(*result, spec.type)) [[unlikely]] {
    report_tolerated("{}; the result gets the target's bytes",
                     describe_type_mismatch("result_datatype", result->get_type(), spec.type));
  }
  if (!is_read_only && origin.size() < target_buffer.size()) [[unlikely]] {
    report_tolerated(
        "the origin buffer of MPI_Get_accumulate has {} bytes, and the target buffer {}; the rest is only "
        "read",
        origin.size(), target_buffer.size());
    // The replies are ordered, so that of the update overwrites the start of this one.
    Ref<Request> read = accumulate({}, result, spec, Operation::get_predefined(Operator::no_op));
    if (origin.size() == 0) return read;
  }
  Ref<Request> request = target.access.accumulate(target_buffer, op, origin, result,
                                                  is_read_only ? target_buffer.size() : origin.size());
  if (!request) epochs_.poll_periodically();
  return request;
}

void Window::fetch_and_op_slow(const void* origin, void* result, const TargetSpec& spec,
                               const Operation& operation) {
  const Datatype& type = spec.type;
  const AccumulateOp op = select_accumulate_op(operation, spec.count, type);
  if (type.size() != op.kernel.element_size || type.size() == 0)
    fail(ErrorClass::type, "datatype is not one element of a predefined type");
  const Buffer result_buffer(result, 1, type);
  accumulate(op.op == Operator::no_op ? Buffer() : Buffer(origin, 1, type), &result_buffer, spec, operation);
}

void Window::compare_and_swap(const void* origin, const void* expected, void* result,
                              const TargetSpec& spec) {
  if (!supports_compare_and_swap(spec.type))
    fail(ErrorClass::type, "datatype is not a predefined integer, logical or byte type");
  TargetState& target = targets_.get(spec.rank);
  const Buffer target_buffer = resolve_target(spec, target);
  const Count lower_bound = spec.type.get_layout().true_lb;
  device::update_on_host(target_buffer, [&](Byte* element) {
    target.access.compare_and_swap(element, spec.type, add_offset(origin, lower_bound),
                                   add_offset(expected, lower_bound), add_offset(result, lower_bound));
  });
  if (target.access.is_direct()) epochs_.poll_periodically();
}

void Window::compare_and_swap(const Buffer& origin, const Buffer& expected, const Buffer& result,
                              const TargetSpec& spec) {
  const device::BytesOnHost origin_bytes(origin), expected_bytes(expected);
  origin_bytes.load();
  expected_bytes.load();
  const auto get_address = [&](Byte* data) { return add_offset(data, -spec.type.get_layout().true_lb); };
  device::update_on_host(result, [&](Byte* result_bytes) {
    compare_and_swap(get_address(origin_bytes.data()), get_address(expected_bytes.data()),
                     get_address(result_bytes), spec);
    if (const Error* error = targets_.get_busy_targets().complete_all(Completion::local)) throw Error(*error);
  });
}

}  // namespace weft
