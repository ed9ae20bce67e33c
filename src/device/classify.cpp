#include "device/classify.hpp"

#include "datatype/plan_item.hpp"
#include "device/device_plan.hpp"

namespace weft::device {
namespace {

// cuPointerGetAttributes and its constants. They are declared here so that a build without the CUDA toolkit
// also recognizes device pointers.
using GetPointerAttributes = int (*)(unsigned count, const int* attributes, void** values,
                                     std::uintptr_t pointer);
constexpr int memory_type_attribute = 2, is_managed_attribute = 8;
constexpr unsigned device_memory_type = 2;

GetPointerAttributes get_pointer_attributes = nullptr;

bool is_driver_loaded() {
  if (get_pointer_attributes != nullptr) return true;
  if (void* function = cuda_driver_watch.find_function("cuPointerGetAttributes"))
    get_pointer_attributes = reinterpret_cast<GetPointerAttributes>(function);
  return get_pointer_attributes != nullptr;
}

// A query for each run would cost more than packing it. So this checks the lowest and the highest byte, and
// the blocks of a type with absolute addresses, which are often separate allocations.
bool has_only_kind(const Buffer& buffer, MemoryKind kind) {
  if (buffer.is_contiguous()) return true;
  const Datatype& type = buffer.get_type();
  for (const Count element : {Count{0}, buffer.count() - 1}) {
    const Byte* origin = buffer.slice(element, 1).get_address();
    if (classify_pointer(add_offset(origin, type.get_layout().true_lb)) != kind ||
        classify_pointer(add_offset(origin, type.get_layout().true_ub - 1)) != kind)
      return false;
    if (buffer.count() == 1) break;
  }
  const PlanRef& plan = type.get_plan();
  if (buffer.get_address() != nullptr || plan.is_run() || plan.node->kind == PlanNode::Kind::loop)
    return true;
  for (Count i = 0; i < plan.node->count; ++i) {
    if (classify_pointer(add_offset(nullptr, plan.offset + get_item(*plan.node, i).offset)) != kind)
      return false;
  }
  return true;
}

MemoryKind find_memory_kind(const void* address, Count count, const Datatype& type, const char* name) {
  if (!is_driver_loaded() || count <= 0 || type.size() == 0) return MemoryKind::host;
  const Buffer buffer(address, count, type);
  const MemoryKind kind = classify_pointer(buffer.get_first_byte());
  if (!has_only_kind(buffer, kind))
    fail(ErrorClass::buffer, "{} has data both inside and outside CUDA device memory", name);
  return kind;
}

}  // namespace

// The query needs no context. It fails if the driver is not initialized, and then no device memory exists.
MemoryKind classify_pointer(const Byte* pointer) {
  if (!is_driver_loaded()) return MemoryKind::host;
  constexpr int attributes[] = {memory_type_attribute, is_managed_attribute};
  unsigned memory_type = 0, is_managed = 0;
  void* values[] = {&memory_type, &is_managed};
  const int result = get_pointer_attributes(2, attributes, values, reinterpret_cast<std::uintptr_t>(pointer));
  return result == 0 && memory_type == device_memory_type && is_managed == 0 ? MemoryKind::device
                                                                             : MemoryKind::host;
}

const Datatype& classify_buffer(const void* address, Count count, const Datatype& type, const char* name) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a datatype is never a temporary
  if (find_memory_kind(address, count, type, name) == MemoryKind::host) return type;
  load_accelerator(name);
  return type.get_device_variant(create_device_plan);
}

}  // namespace weft::device
