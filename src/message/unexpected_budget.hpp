// Flow control for the eager protocol: limits the memory of unexpected messages, by asking their senders to
// use the rendezvous protocol.
#pragma once

#include <vector>

#include "message/peer.hpp"

namespace weft {

class UnexpectedBudget {
 public:
  explicit UnexpectedBudget(ProgressContext& progress);

  void charge(Count size, Peer& sender) {
    used_size_ += size;
    if (used_size_ > limit_ && !sender.protocol.has_paused_peer) [[unlikely]]
      pause_sender(sender);
  }

  void refund(Count size) {
    used_size_ -= size;
    if (!paused_senders_.empty() && used_size_ <= limit_ / 2) [[unlikely]]
      resume_senders();
  }

  void remove_sender(Peer& sender) { std::erase(paused_senders_, &sender); }
  Count get_used_size() const { return used_size_; }

 private:
  void pause_sender(Peer& sender);
  void resume_senders();

  Count limit_;
  Count used_size_ = 0;
  std::vector<Peer*> paused_senders_;
};

}  // namespace weft
