// The state that a window has for each of its ranks, and the dispatch of frames and peer failures to it.
#pragma once

#include "base/sparse_array.hpp"
#include "rma/lifecycle.hpp"
#include "rma/target_access.hpp"
#include "rma/target_handler.hpp"

namespace weft::rma {

// Created when this rank first communicates with the other, or accesses its own window.
struct TargetState {
  TargetState(WindowMemory& memory, BusyTargets& busy_targets, Peer& peer, int target_rank);

  TargetAccess access;
  int rank;

  // As a target of this rank's access epoch.
  bool is_in_epoch = false;      // it is in the group of MPI_Win_start, or its lock has been requested
  bool is_open = false;          // it has posted, or its lock is held
  bool is_nocheck = false;       // it needs no lock of its own
  WindowRwLock* lock = nullptr;  // null if it is not in the node group
  LockRequest lock_request;

  // The sync messages that it has sent, and that no call has consumed.
  int post_count = 0, complete_count = 0, fence_count = 0;

  std::unique_ptr<TargetHandler> handler;
};

class TargetTable final : private PeerObserver {
 public:
  TargetTable(const Channel& channel, WindowMemory& memory);
  ~TargetTable() { clear(); }

  WindowId get_window_id() const { return window_id_; }
  BusyTargets& get_busy_targets() { return busy_targets_; }
  Lifecycle& get_lifecycle() { return lifecycle_; }

  TargetState& get(int rank) {
    TargetState* target = find(rank);
    return target != nullptr ? *target : create_target(rank);
  }
  TargetState* find(int rank) const { return targets_.find(rank); }

  // Operations come in sequences to one target, and this spares them the dependent loads of find().
  [[gnu::always_inline]] TargetState* find_cached(int rank) {
    if (cache_.table != this || cache_.rank != rank) [[unlikely]] {
      TargetState* target = find(rank);
      if (target == nullptr) return nullptr;
      cache_ = {this, rank, target};
    }
    return cache_.target;
  }

  // Throws the first error that a target has returned since the last call.
  void report_rejection() {
    if (!rejection_reason_.empty()) [[unlikely]]
      throw_rejection();
  }

  // Frames for the window are discarded afterwards.
  void clear();

 private:
  using FrameMethod = void (TargetTable::*)(TargetState&, const Frame&, const Byte*);

  TargetState& create_target(int rank);
  TargetState& get_sender(const Peer& sender);
  TargetHandler& get_handler(TargetState& origin) {
    return origin.handler ? *origin.handler : create_handler(origin);
  }
  TargetHandler& create_handler(TargetState& origin);
  [[noreturn]] void throw_rejection();

  template <FrameMethod method>
  static void dispatch_frame(Peer& sender, const Frame& frame, const Byte* payload);
  static void dispatch_signal(Peer& sender, const Frame& frame, const Byte* payload);
  void on_operation(TargetState& origin, const Frame& frame, const Byte* payload);
  void on_type_definition(TargetState& origin, const Frame& frame, const Byte* payload);
  void on_sync_frame(TargetState& sender, const Frame& frame, const Byte* payload);
  void on_reply(TargetState& target, const Frame& frame, const Byte* payload);
  void on_sync_message(TargetState& sender, SyncMessage message);
  void on_peer_inactive(Peer& peer) override;
  void visit_awaited_peers(FunctionRef<void(Peer&)> visit) const override;

  SparseArray<std::unique_ptr<TargetState>> targets_;
  BusyTargets busy_targets_;
  const Channel& channel_;
  WindowMemory& memory_;
  WindowId window_id_;
  const Peer* last_sender_ = nullptr;  // saves the search for its rank
  TargetState* last_sender_state_ = nullptr;
  std::string rejection_reason_;
  ProgressContext* serving_progress_ = nullptr;  // null if no rank needs active messages
  Lifecycle lifecycle_{channel_, memory_, *this};

  // Static, so that its loads do not wait for the lookup of the window's handle.
  static inline struct {
    const TargetTable* table;
    int rank;
    TargetState* target;
  } cache_;
};

}  // namespace weft::rma
