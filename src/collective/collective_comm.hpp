// The part of a communicator that collectives need.
#pragma once

#include "collective/node/node_hierarchy.hpp"
#include "message/channel.hpp"

namespace weft {

class Collective;
class ShmCollectiveBuffer;

// Collectives that every rank starts in the same order, and that use one shared buffer in that order.
struct CollectiveQueue {
  List<Collective, CollectiveQueue> running;
  Ref<ShmCollectiveBuffer> shm_buffer;
  Count missed_use_count = 0;  // of a shared buffer, while there is none
};

class CollectiveComm : public ErrorScope, public Channel {
 public:
  explicit CollectiveComm(Channel channel)
      : ErrorScope(Kind::communicator, channel.get_progress().get_index()), Channel(std::move(channel)) {}

  // Every rank starts its collectives in the same order, so a counter separates their messages. Blocking
  // collectives have a counter of their own, since mpi4py lets the two kinds overtake each other.
  [[gnu::always_inline]] int allocate_tag(bool is_blocking = true) {
    const int tag = get_next_tag(is_blocking);
    ++(is_blocking ? blocking_count_ : nonblocking_count_);
    return tag;
  }
  [[gnu::always_inline]] int get_next_tag(bool is_blocking) const {
    return static_cast<int>((is_blocking ? 2 * blocking_count_ : 2 * nonblocking_count_ + 1) & 0x7fffffff);
  }

  // In a fault-tolerant job, called when a collective has lost its data.
  virtual void on_collective_failure(int /*tag*/) {}
  int get_next_blocking_tag() const { return get_next_tag(true); }

  NodeLayout get_layout() {
    if (layout_ == NodeLayout::unknown) [[unlikely]]
      layout_ = NodeHierarchy::get_layout(get_progress().get_job(), get_group());
    return layout_;
  }
  const NodeHierarchy& get_hierarchy() const {
    return *get_group().hierarchy;
  }  // if the layout is hierarchical

  CollectiveQueue blocking_queue, nonblocking_queue;

 private:
  std::uint32_t blocking_count_ = 0, nonblocking_count_ = 0;
  NodeLayout layout_ = NodeLayout::unknown;
};

// Call this after each blocking collective. Ranks that run in lockstep on a shared buffer never wait long
// enough to serve other ranks.
inline void poll_periodically(ProgressContext& progress, int tag) {
  if (tag % 64 == 0) [[unlikely]]
    progress.make_progress();
}

}  // namespace weft
