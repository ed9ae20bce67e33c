// Finishes the creation and the freeing of a window when their last collective fails.
//
// A collective may fail on some ranks and succeed on others, which have then returned. So these two protocols
// consist of requests and responses, and a rank answers them even when it no longer has the window.
#pragma once

#include <set>

#include "base/function_ref.hpp"
#include "message/channel.hpp"
#include "message/task.hpp"
#include "rma/protocol.hpp"

namespace weft::rma {

class TargetTable;
class WindowMemory;

class Lifecycle final : private Task {
 public:
  Lifecycle(const Channel& channel, const WindowMemory& memory, TargetTable& targets)
      : channel_(channel), memory_(memory), targets_(targets) {}

  // Runs the last collective of the creation, and throws on all survivors or on none. Otherwise some would
  // access a window that the others do not have.
  void finish_creation(FunctionRef<void()> run_collective);

  // Call this when all of this rank's operations are complete for good.
  void begin_free();
  // Replaces a barrier that has failed. Returns when each other rank has called begin_free(), is lost, or is
  // in an agreement that cannot end before this rank has returned.
  void wait_for_survivors();

  static bool is_own_frame(const Frame& frame) {
    return get_sync_message(frame) >= SyncMessage::free_request;
  }
  // `lifecycle` is null if this rank does not have the window.
  static void on_frame(Lifecycle* lifecycle, Peer& sender, const Frame& frame);

 private:
  enum class Phase : std::uint8_t { creating, created, freeing };

  void send_request(int rank, SyncMessage message, bool is_revoked = false);
  void ask_all_ranks(SyncMessage message, const char* description, bool is_revoked = false);
  void on_message(Peer& sender, const Frame& frame);

  // Polls while there are requesters.
  bool run() override;
  Peer* find_awaited_peer() const override;
  void on_task_error(const Error& error) override;

  const Channel& channel_;
  const WindowMemory& memory_;
  TargetTable& targets_;
  Phase phase_ = Phase::creating;
  bool is_created_elsewhere_ = false;
  std::unique_ptr<Error> reported_error_;  // by another rank, during the creation
  std::set<int> awaited_ranks_;
  std::vector<int> free_requesters_;  // whose requests have not been answered
};

}  // namespace weft::rma
