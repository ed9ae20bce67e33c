// User memory that is registered for remote access.
#pragma once

#include <optional>

#include "transport/fabric/operation.hpp"

namespace weft::fabric {

struct FabricContext;

// It is in its context's list until either is destroyed: a program may finalize without freeing a window.
class FabricMemoryRegion final : public MemoryRegion, public ListNode<> {
 public:
  // For a message to `reader`, or without one for a window. Returns null if the provider refuses.
  static std::unique_ptr<MemoryRegion> create(FabricContext& context, std::span<const LocalRun> memory,
                                              std::optional<ProcessId> reader, int device = no_device);

  FabricMemoryRegion(FabricContext& context, std::optional<ProcessId> reader)
      : context_(context), reader_(reader) {}
  ~FabricMemoryRegion() override;

  void mark_stable() override;
  bool is_accessible_to(ProcessId peer) const { return !reader_ || *reader_ == peer; }
  // Ends all remote access, except by a cached registration.
  void close();

 private:
  FabricContext& context_;
  const std::optional<ProcessId> reader_;
  std::vector<SharedRegistration> registrations_;
  LocalRun window_memory_;
  bool is_stable_ = false;
};

}  // namespace weft::fabric
