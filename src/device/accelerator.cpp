#include "device/accelerator.hpp"

#include "base/module.hpp"
#include "device/loader_lock.hpp"

namespace weft::device {
namespace {

Accelerator* accelerator = nullptr;

}  // namespace

Accelerator& load_accelerator(const char* parameter, const char* reason) try {
  if (accelerator != nullptr) return *accelerator;
  void* entry_point = nullptr;
  run_unlocked([&] { entry_point = load_module("cuda", "weft_get_accelerator"); });
  accelerator = reinterpret_cast<Accelerator* (*)()>(entry_point)();
  return *accelerator;
} catch (const Error& error) {
  fail(ErrorClass::buffer, "{} {}, which needs a Weft that was built with nvcc: {}", parameter, reason,
       error.what());
}

DeviceContext& get_context(const void* device_pointer) { return accelerator->get_context(device_pointer); }

Ref<ScratchBuffer> ScratchBuffer::try_create(DeviceContext& context, Count size) try {
  return make<ScratchBuffer>(context, MemoryKind::device, size);
} catch (const Error&) {
  return nullptr;
}

}  // namespace weft::device
