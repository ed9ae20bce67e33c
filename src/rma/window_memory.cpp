#include "rma/window_memory.hpp"

#include <algorithm>

#include "collective/allgather_table.hpp"
#include "collective/blocking.hpp"
#include "collective/flat/algorithms.hpp"
#include "collective/propagate_error.hpp"
#include "device/classify.hpp"
#include "job/shared_heap.hpp"
#include "rma/lifecycle.hpp"

namespace weft::rma {

WindowMemory::WindowMemory(const Channel& channel, Flavor flavor, Byte* base)
    : flavor_(flavor),
      own_rank_(channel.get_rank()),
      rank_count_(channel.size()),
      base_(base),
      node_group_(channel, flavor == Flavor::shared) {
  if (flavor == Flavor::shared && !is_single_node())
    fail(ErrorClass::rma_shared, "comm has ranks on different hosts or in different jobs");
}

// Returns the size of the node's memory.
Count WindowMemory::compute_placements() {
  Count total_size = 0, end = 0, max_padding = 0;
  int first_node_rank = 0;
  for (int node_rank = 0; node_rank < node_group_.size(); ++node_rank) {
    const WindowInfo& info = infos_[node_group_.get_ranks()[node_rank]];
    if (info.alignment != 0) {
      first_node_rank = node_rank;
      end = checked_multiply(divide_up(total_size, get_page_size()), get_page_size());
      max_padding = info.alignment > get_page_size() ? info.alignment : 0;
    }
    placements_.push_back({end, first_node_rank});
    end = checked_add(end, info.size);
    total_size = checked_add(end, max_padding);
  }
  return total_size;
}

void WindowMemory::publish_own_state() {
  const int node_rank = node_group_.get_own_node_rank();
  SharedWindowState& state = node_group_.get_state(node_rank);
  if (flavor_ == Flavor::created)
    state.cma_descriptor = has_device_memory_ ? CmaDescriptor() : CmaDescriptor::create(base_);
  if (flavor_ == Flavor::created && has_device_memory_)
    state.device_descriptor = device::export_range(base_, size_).value_or(device::IpcDescriptor());
  if (is_mappable(own_rank_)) accumulate_lock_ = node_group_.get_accumulate_lock(node_rank);
  state.segment_offset = segment_offset_.value_or(0);
  if (!is_allocated()) return;
  Byte* const unpadded = node_group_.data() + placements_[node_rank].offset;
  state.alignment_padding = -to_integer(unpadded) & (std::max<Count>(infos_[own_rank_].alignment, 1) - 1);
  base_ = unpadded + state.alignment_padding;
}

void WindowMemory::offer_remote_access(const CollectiveComm& comm, WindowInfo& own_info,
                                       bool prefers_word_accumulates) const {
  if (is_dynamic() || is_single_node() || has_device_memory_) return;
  if (base_ != nullptr && device::may_be_in_use() && device::classify_pointer(base_) != MemoryKind::host)
    return;
  ProgressContext& progress = comm.get_progress();
  const Capabilities capabilities = progress.get_transports().get_network_capabilities();
  bool accepts_atomics = capabilities.atomics_policy == AtomicsPolicy::always ||
                         (capabilities.atomics_policy == AtomicsPolicy::on_hint && prefers_word_accumulates);
  // Not every rank of another job has a network address.
  for (int rank = 0; accepts_atomics && rank < rank_count_; ++rank)
    accepts_atomics = !progress.get_peers().is_foreign(comm.get_group().get_peer_index(rank));
  own_info.accepts_network_atomics = accepts_atomics ? 1 : 0;
  own_info.should_register =
      own_info.size >= (accepts_atomics ? 1 : capabilities.min_window_transfer_size) ? 1 : 0;
}

void WindowMemory::broadcast_in_node_group(CollectiveComm& comm, Count& value) const {
  if (is_single_node()) return broadcast(comm, Buffer::of(value), 0);
  const CompressedArray members(node_group_.get_ranks());
  Collective::run_blocking(comm, [&](Collective& c) {
    const Collective::SubgroupScope scope(c, {node_group_.get_own_node_rank(), members.size(), &members});
    return binomial_broadcast(c, Buffer::of(value), 0);  // which does not suspend, since it is blocking
  });
}

// Memory that the network refuses, as beyond the limit on locked memory, is left to active messages.
void WindowMemory::register_memory(CollectiveComm& comm) {
  has_network_atomics_ = std::ranges::all_of(infos_.get_records(), &WindowInfo::accepts_network_atomics);
  if (infos_[own_rank_].should_register != 0)
    region_ = comm.get_progress().get_transports().register_window(LocalRun(base_, size_));
  if (region_ && is_allocated()) region_->mark_stable();
  const std::vector<WindowRegistration> registrations = allgather_value(
      comm, WindowRegistration{region_ ? region_->runs[0] : RemoteRun(), to_integer(base_) % 8 == 0 ? 1 : 0});
  if (node_group_.get_own_node_rank() == 0) std::ranges::copy(registrations, registrations_.begin());
}

// Frames may arrive once every rank has entered the last collective, so each publishes its state before that.
void WindowMemory::initialize(CollectiveComm& comm, WindowInfo own_info, bool prefers_word_accumulates,
                              Lifecycle& lifecycle) {
  constexpr Count no_offset = -1;
  size_ = own_info.size;
  if (flavor_ == Flavor::created && size_ > 0)
    segment_offset_ = shared_heap::find_offset(node_group_.get_segment(), LocalRun(base_, size_));
  own_info.is_mappable =
      is_allocated() || segment_offset_ || (flavor_ == Flavor::created && size_ == 0) ? 1 : 0;
  offer_remote_access(comm, own_info, prefers_word_accumulates);
  Collective::run_blocking(comm, [&](Collective& c) {
    return allgather_table(c, own_info, [&](RankTable<WindowInfo> infos) { infos_ = std::move(infos); });
  });
  is_fully_mapped_ = is_single_node() && (rank_count_ == 1 || std::ranges::all_of(infos_.get_records(),
                                                                                  &WindowInfo::is_mappable));
  const bool is_leader = node_group_.get_own_node_rank() == 0;
  const bool is_registered = std::ranges::any_of(infos_.get_records(), &WindowInfo::should_register);
  const Count registrations_size = is_registered ? rank_count_ * Count{sizeof(WindowRegistration)} : 0;
  Count data_size = 0, offset = no_offset;
  CollectiveError error;
  error.attempt([&] {
    try {
      if (is_allocated()) data_size = compute_placements();
      data_size = checked_add(data_size, registrations_size + (-data_size & (cache_line_size - 1)));
      if (is_leader) offset = node_group_.allocate_region(data_size);
    } catch (const Error& cause) {  // which may be an overflow of the total size
      fail(ErrorClass::no_mem, "cannot allocate the window's memory: {}", cause.what());
    }
  });
  // The other nodes do not see a failure of this broadcast, so this rank goes on to the next collective.
  CollectiveError broadcast_error;
  broadcast_error.attempt([&] { broadcast_in_node_group(comm, offset); });
  // A rank attaches even if another node has failed, since the region is freed only when all have released
  // it.
  error.attempt([&] {
    broadcast_error.rethrow();
    if (offset == no_offset) return;
    if (!is_leader) node_group_.attach_region(offset, data_size);
    publish_own_state();
  });
  const auto propagate = [&] { error.propagate_and_throw(comm); };
  is_registered ? propagate() : lifecycle.finish_creation(propagate);
  base_ = get_base(own_rank_);  // now with the padding that its block's first rank has chosen
  if (!is_registered) return;
  registrations_ = {
      reinterpret_cast<WindowRegistration*>(node_group_.data() + data_size - registrations_size),
      static_cast<size_t>(rank_count_)};
  register_memory(comm);
  lifecycle.finish_creation([&] { barrier(comm); });
}

bool WindowMemory::is_mapped(int rank) const {
  return rank == own_rank_ || (is_mappable(rank) && node_group_.find_node_rank(rank) != no_rank);
}

Byte* WindowMemory::map_created_memory(int rank) const {
  if (infos_[rank].size == 0) return nullptr;
  const Count offset = node_group_.get_state(node_group_.find_node_rank(rank)).segment_offset;
  const Count start = offset % get_page_size();
  Mapping& mapping = mappings_[rank];
  if (mapping.data() == nullptr)
    mapping = node_group_.get_segment().map(offset - start, start + infos_[rank].size);
  return mapping.data() + start;
}

Byte* WindowMemory::get_base(int rank) const {
  if (!is_allocated()) return rank == own_rank_ ? base_ : map_created_memory(rank);
  const auto [offset, first_node_rank] = placements_[node_group_.find_node_rank(rank)];
  return node_group_.data() + offset + node_group_.get_state(first_node_rank).alignment_padding;
}

AccumulateLock WindowMemory::get_accumulate_lock(int rank) const {
  return is_mappable(rank) ? node_group_.get_accumulate_lock(node_group_.find_node_rank(rank))
                           : AccumulateLock();
}

Buffer WindowMemory::classify_slow(const Buffer& buffer) {
  return {
      buffer.get_address(), buffer.count(),
      device::classify_buffer(buffer.get_address(), buffer.count(), buffer.get_type(), "the target buffer")};
}

AttachedRegions& WindowMemory::get_attached_regions() {
  if (!is_dynamic()) fail(ErrorClass::rma_flavor, "win is not a dynamic window");
  return attached_regions_;
}

std::string WindowMemory::describe_range_error(int rank, const ByteRange& range) const {
  if (is_dynamic()) {
    return format_text(
        "the target buffer spans the addresses from {:#x} to {:#x}, but rank {} has not attached all of it",
        static_cast<std::uint64_t>(range.begin), static_cast<std::uint64_t>(range.end), rank);
  }
  const auto clamp = [](ByteRange::Offset offset) {
    return static_cast<Count>(std::clamp<ByteRange::Offset>(offset, -max_count, max_count));
  };
  return format_text(
      "target_disp and target_datatype give the bytes from {} to {}, but the window of rank {} has {}",
      clamp(range.begin), clamp(range.end), rank, infos_[rank].size);
}

}  // namespace weft::rma
