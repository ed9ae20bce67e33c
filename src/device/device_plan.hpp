// The plan of a type's device variant.
#pragma once

#include <map>
#include <optional>

#include "datatype/cursor.hpp"
#include "device/accelerator.hpp"
#include "device/flat_plan.hpp"

namespace weft::device {

// A loop over single bytes, so a cursor passes any range to `move` in one call. It is not a run, so no caller
// takes its data for contiguous.
struct ByteLoopNode : PlanNode {
  ByteLoopNode(Count byte_count, KernelFunction pack, KernelFunction unpack);
};

// Its kernels accept packed data in any kind of memory, and return when the data has been moved.
class DevicePlan final : public ByteLoopNode {
 public:
  explicit DevicePlan(const PlanRef& host_plan);
  ~DevicePlan() override;

  // For a cursor over at least one byte of device memory.
  static const DevicePlan& get(const Cursor& cursor) {
    return static_cast<const DevicePlan&>(*cursor.get_node());
  }

  // The bytes [begin, begin + size) of the packed stream. `memory` is the plan's origin.
  struct Range {
    Direction direction;
    Byte *memory, *packed;
    Count begin, size;
  };

  bool is_run() const { return !host_node_; }

  // These are one operation of the device, so its kernels must be able to access the packed bytes.
  void start_move(DeviceContext& context, const Range& range, MemoryKind packed_kind) const;
  void move(DeviceContext& context, const Range& range, MemoryKind packed_kind) const {
    start_move(context, range, packed_kind);
    context.synchronize();
  }
  void move_staged(Direction direction, Byte* memory, const ScratchBuffer& staging, Count begin,
                   Count size) const {
    move(staging.get_context(), {direction, memory, staging.data(), begin, size}, staging.get_kind());
  }

 private:
  template <Direction direction>
  static void move_any(const PlanNode& node, Byte* memory, Byte* packed, Count begin, Count size);
  const Byte* get_uploaded_plan(DeviceContext& context) const;

  Ref<const PlanNode> host_node_;  // null for a run
  mutable std::optional<FlatPlan> flat_plan_;
  mutable std::map<DeviceContext*, const Byte*> uploaded_plans_;
};

PlanRef create_device_plan(const PlanRef& host_plan);

}  // namespace weft::device
