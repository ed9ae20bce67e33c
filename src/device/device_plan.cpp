#include "device/device_plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/tuning.hpp"
#include "device/classify.hpp"

namespace weft::device {
namespace {

// Whether consecutive items of the root are adjacent in memory, and the words of one item are not.
bool is_transpose(const FlatNode& root) {
  return root.kind == FlatNode::Kind::loop && root.child != FlatNode::no_child &&
         std::abs(root.stride) <= max_word_size;
}

// Arranges the kernel's threads, and returns the number of blocks. Tiles would break up writes to the host.
Count arrange_threads(PackArguments& arguments, MemoryKind packed_kind) {
  const FlatNode& root = arguments.inline_nodes[0];
  const Count size = arguments.end - arguments.begin, words_per_item = root.item_size / arguments.word_size;
  if (packed_kind == MemoryKind::host || !is_transpose(root) || words_per_item < tile_word_count ||
      size / root.item_size < tile_item_count)
    return divide_up(size / arguments.word_size, threads_per_block);
  arguments.tiles_per_item = divide_up(words_per_item, tile_word_count);
  const Count item_count = divide_up(arguments.end, root.item_size) - arguments.begin / root.item_size;
  return divide_up(item_count, tile_item_count) * arguments.tiles_per_item;
}

}  // namespace

ByteLoopNode::ByteLoopNode(Count byte_count, KernelFunction pack, KernelFunction unpack)
    : PlanNode(Kind::loop, byte_count, byte_count) {
  item.size = 1;
  get_kernel(Direction::pack) = {"device", pack};
  get_kernel(Direction::unpack) = {"device", unpack};
}

DevicePlan::DevicePlan(const PlanRef& host_plan)
    : ByteLoopNode(host_plan.size, move_any<Direction::pack>, move_any<Direction::unpack>),
      host_node_(host_plan.node) {}

DevicePlan::~DevicePlan() {
  for (const auto& [context, plan] : uploaded_plans_) context->release_uploaded(plan);
}

template <Direction direction>
void DevicePlan::move_any(const PlanNode& node, Byte* memory, Byte* packed, Count begin, Count size) {
  const auto& plan = static_cast<const DevicePlan&>(node);
  DeviceContext& context = get_context(memory);
  const MemoryKind packed_kind = classify_pointer(packed);
  if (packed_kind == MemoryKind::device && &get_context(packed) == &context)
    return plan.move(context, {direction, memory, packed, begin, size}, packed_kind);

  const ScratchBuffer staging(context, MemoryKind::host,
                              std::min(size, TuningProfile::Device::max_staging_size));
  const auto copy_chunk = [&](Byte* target, const Byte* source, Count chunk) {
    packed_kind == MemoryKind::host ? copy_bytes(target, source, chunk)
                                    : get_context(packed).copy(target, source, chunk);
  };
  for (Count offset = 0; offset < size; offset += staging.size()) {
    const Count chunk = std::min(size - offset, staging.size());
    if (direction == Direction::unpack) copy_chunk(staging.data(), packed + offset, chunk);
    plan.move_staged(direction, memory, staging, begin + offset, chunk);
    if (direction == Direction::pack) copy_chunk(packed + offset, staging.data(), chunk);
  }
}

void DevicePlan::start_move(DeviceContext& context, const Range& range, MemoryKind packed_kind) const {
  const bool is_pack = range.direction == Direction::pack;
  if (is_run()) {
    Byte* run = range.memory + range.begin;
    return context.start_copy(is_pack ? range.packed : run, is_pack ? run : range.packed, range.size);
  }
  if (!flat_plan_) flat_plan_.emplace(*host_node_);
  const std::vector<FlatNode>& nodes = flat_plan_->nodes;
  const Count alignment_bits = flat_plan_->alignment_bits | range.begin | range.size | max_word_size |
                               reinterpret_cast<Count>(range.memory) | reinterpret_cast<Count>(range.packed);
  PackArguments arguments{};
  arguments.memory = reinterpret_cast<char*>(range.memory);
  arguments.packed = reinterpret_cast<char*>(range.packed);
  arguments.begin = range.begin;
  arguments.end = range.begin + range.size;
  arguments.word_size = 1 << std::countr_zero(static_cast<std::uint64_t>(alignment_bits));
  arguments.is_pack = is_pack;
  std::copy_n(nodes.begin(), std::min<size_t>(nodes.size(), PackArguments::max_inline_nodes),
              arguments.inline_nodes);
  if (nodes.size() > PackArguments::max_inline_nodes || !flat_plan_->lists.empty()) {
    arguments.nodes = reinterpret_cast<const FlatNode*>(get_uploaded_plan(context));
    arguments.lists = reinterpret_cast<const std::int64_t*>(arguments.nodes + nodes.size());
  }
  const Count block_count = arrange_threads(arguments, packed_kind);
  context.start_kernel(KernelId::pack, &arguments, block_count);
}

// The nodes, and then the lists.
const Byte* DevicePlan::get_uploaded_plan(DeviceContext& context) const {
  if (const auto found = uploaded_plans_.find(&context); found != uploaded_plans_.end()) return found->second;
  std::vector<Byte> image;
  for (const auto part :
       {std::as_bytes(std::span(flat_plan_->nodes)), std::as_bytes(std::span(flat_plan_->lists))})
    image.insert(image.end(), part.begin(), part.end());
  return uploaded_plans_.emplace(&context, context.upload(image)).first->second;
}

PlanRef create_device_plan(const PlanRef& host_plan) {
  return {host_plan.offset, host_plan.size, make<DevicePlan>(host_plan)};
}

}  // namespace weft::device
