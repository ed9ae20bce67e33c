#include "transport/fabric/memory_region.hpp"

#include "transport/fabric/context.hpp"

namespace weft::fabric {

std::unique_ptr<MemoryRegion> FabricMemoryRegion::create(FabricContext& context,
                                                         std::span<const LocalRun> memory,
                                                         std::optional<ProcessId> reader, int device) {
  auto region = std::make_unique<FabricMemoryRegion>(context, reader);
  Count size = 0;
  for (const LocalRun run : memory) {
    // Nobody may write to a window that has been freed, so its registration is not cached.
    const SharedRegistration& registration = region->registrations_.emplace_back(
        reader ? context.acquire_registration(run, FI_REMOTE_READ, device)
               : context.endpoint.register_memory(run, FI_REMOTE_READ | FI_REMOTE_WRITE));
    if (!registration) return nullptr;
    region->runs.push_back(context.endpoint.get_remote_run(*registration, run));
    size += std::ssize(run);
  }
  if (!reader) region->window_memory_ = memory.front();
  context.regions.push_back(*region);
  // A provider that emulates the read serves it only while it is polled.
  if (reader) context.begin_transfer(size);
  return region;
}

FabricMemoryRegion::~FabricMemoryRegion() {
  if (is_linked()) close();
}

void FabricMemoryRegion::mark_stable() {
  is_stable_ = context_.endpoint.get_registration_cache().try_add_stable_memory(window_memory_);
}

void FabricMemoryRegion::close() {
  registrations_.clear();
  if (is_stable_) context_.endpoint.get_registration_cache().remove_stable_memory(window_memory_.data());
  if (reader_) context_.end_transfer();
  unlink();
}

}  // namespace weft::fabric
