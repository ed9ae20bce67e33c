// The memory of a window: this rank's own, the size of every rank's, and the address of those that it maps.
#pragma once

#include <map>

#include "collective/collective_comm.hpp"
#include "rma/attached_regions.hpp"
#include "rma/byte_range.hpp"
#include "rma/node_group.hpp"
#include "rma/protocol.hpp"

namespace weft::rma {

class Lifecycle;

enum class Flavor : std::uint8_t { created, allocated, shared, dynamic };

// What each rank sends to all others when a window is created.
struct WindowInfo {
  Count size, disp_unit;
  Count alignment;  // of allocated memory; 0 to follow the previous rank's without a gap
  WindowId window;
  std::uint8_t should_register = 0, accepts_network_atomics = 0;
  std::uint16_t is_mappable = 0;  // by the other ranks of its node
};

// What each rank sends to all others if any has registered its memory with the network.
struct WindowRegistration {
  RemoteRun run;         // empty if it has not
  Count is_aligned = 0;  // for any word
};

// A response that is still reading the memory keeps this alive.
class WindowMemory final : public Object {
 public:
  // Only a created window has a `base`.
  WindowMemory(const Channel& channel, Flavor flavor, Byte* base);

  // Collective. Exchanges the ranks' infos, and allocates what each node shares.
  void initialize(CollectiveComm& comm, WindowInfo own_info, bool prefers_word_accumulates,
                  Lifecycle& lifecycle);

  Flavor get_flavor() const { return flavor_; }
  bool is_dynamic() const { return flavor_ == Flavor::dynamic; }
  int get_own_rank() const { return own_rank_; }
  const WindowInfo& get_info(int rank) const { return infos_[rank]; }
  NodeGroup& get_node_group() { return node_group_; }
  bool is_single_node() const { return node_group_.size() == rank_count_; }

  // Whether this process maps the memory of `rank`, and whether every rank maps that of every other.
  bool is_mapped(int rank) const;
  bool is_fully_mapped() const { return is_fully_mapped_; }
  // These two are for a rank that is mapped. The first may throw.
  Byte* get_base(int rank) const;
  AccumulateLock get_accumulate_lock(int rank) const;

  // Empty unless the memory of `rank` can be read and written remotely.
  RemoteRun get_remote_run(int rank) const {
    return registrations_.empty() ? RemoteRun() : registrations_[rank].run;
  }
  // Whether accumulates on the integer words of `rank` go through the network; see network_atomics.hpp.
  bool uses_network_atomics(int rank) const {
    return has_network_atomics_ && get_remote_run(rank).size > 0 && registrations_[rank].is_aligned != 0;
  }

  // The rest is for this rank's own memory. A dynamic window has a null base, so its offsets are addresses.
  Byte* get_own_base() const { return base_; }
  const AccumulateLock& get_own_accumulate_lock() const { return accumulate_lock_; }
  AttachedRegions& get_attached_regions();

  // Only this process accesses its device memory, through buffers that classify() has given their kind.
  void add_device_memory() { has_device_memory_ = true; }
  bool has_device_memory() const { return has_device_memory_; }
  Buffer classify(const Buffer& buffer) const { return has_device_memory_ ? classify_slow(buffer) : buffer; }

  // Whether all data of a nonempty buffer is in the window.
  bool contains(Count offset, Count count, const Datatype& type) const {
    return is_dynamic() ? attached_regions_.contains(offset, count, type)
                        : ByteRange(offset, count, type).is_within(size_);
  }
  bool contains(Count offset, Count size) const {
    if (offset < 0 || offset > (is_dynamic() ? max_count : size_) - size) return false;
    return !is_dynamic() || attached_regions_.contains(offset, offset + size);
  }
  std::string describe_range_error(int rank, const ByteRange& range) const;

 private:
  // A rank's memory either begins a block on a new page, or follows that of the previous rank. For an
  // alignment above a page, the block's first rank chooses a padding that precedes the block.
  struct Placement {
    Count offset;
    int first_node_rank;
  };

  bool is_allocated() const { return flavor_ == Flavor::allocated || flavor_ == Flavor::shared; }
  bool is_mappable(int rank) const { return infos_[rank].is_mappable != 0; }
  Byte* map_created_memory(int rank) const;
  Count compute_placements();
  void publish_own_state();
  void offer_remote_access(const CollectiveComm& comm, WindowInfo& own_info,
                           bool prefers_word_accumulates) const;
  void broadcast_in_node_group(CollectiveComm& comm, Count& value) const;
  void register_memory(CollectiveComm& comm);
  static Buffer classify_slow(const Buffer& buffer);

  Flavor flavor_;
  bool is_fully_mapped_ = false, has_device_memory_ = false;
  int own_rank_, rank_count_;
  Byte* base_;
  Count size_ = 0;
  AccumulateLock accumulate_lock_;
  NodeGroup node_group_;
  AttachedRegions attached_regions_;
  RankTable<WindowInfo> infos_;
  std::optional<Count> segment_offset_;      // of created memory that is in the shared heap
  mutable std::map<int, Mapping> mappings_;  // of such memory of other ranks
  std::vector<Placement> placements_;        // by node rank, if the memory is allocated
  // They differ from rank to rank, so the node group shares one copy, which follows the data in its region.
  std::span<WindowRegistration> registrations_;
  bool has_network_atomics_ = false;
  // It must end before the node group's memory is unmapped or has its pages discarded.
  std::unique_ptr<MemoryRegion> region_;
};

}  // namespace weft::rma
