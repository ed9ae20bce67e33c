#include "message/unexpected_budget.hpp"

#include "base/settings.hpp"
#include "message/progress_context.hpp"

namespace weft {

UnexpectedBudget::UnexpectedBudget(ProgressContext& progress) : limit_(settings::unexpected_budget.value) {
  progress.set_frame_handler(FrameKind::eager_pause, [](Peer& receiver, const Frame&, const Byte*) {
    receiver.protocol.is_eager_paused = true;
    receiver.protocol.eager_credit = 0;
  });
  progress.set_frame_handler(FrameKind::eager_resume, [](Peer& receiver, const Frame&, const Byte*) {
    receiver.protocol.is_eager_paused = false;
  });
}

void UnexpectedBudget::pause_sender(Peer& sender) {
  sender.protocol.has_paused_peer = true;
  paused_senders_.push_back(&sender);
  sender.connection.post(Frame::create(FrameKind::eager_pause));
}

void UnexpectedBudget::resume_senders() {
  for (Peer* sender : std::exchange(paused_senders_, {})) {
    sender->protocol.has_paused_peer = false;
    sender->connection.post(Frame::create(FrameKind::eager_resume));
  }
}

}  // namespace weft
