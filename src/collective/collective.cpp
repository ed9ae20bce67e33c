// The life cycle of a collective: its position in a queue, suspension, errors and completion.
#include "collective/collective.hpp"

#include "collective/node/shm_collective_buffer.hpp"
#include "message/wait.hpp"

namespace weft {

void Collective::record_error(const Error& error) {
  if (!first_error_) first_error_ = std::make_unique<Error>(error);
}

void Collective::invalidate_data(const Error& cause) {
  const Error* revocation = find_revocation();
  record_error(revocation != nullptr && revocation->get_error_class() == ErrorClass::revoked ? *revocation
                                                                                             : cause);
  if (!std::exchange(has_invalid_data_, true) && comm_ && get_progress().get_job().is_fault_tolerant())
    comm_->on_collective_failure(tag_);
}

bool Collective::test_transfers() {
  for (; completed_transfer_count_ < transfers_.size(); ++completed_transfer_count_) {
    const Request& transfer = *transfers_[completed_transfer_count_];
    if (!transfer.is_done()) return false;
    if (const Error* error = transfer.get_error()) [[unlikely]]
      error->get_error_class() == ErrorClass::truncate ? record_error(*error) : invalidate_data(*error);
  }
  return true;
}

bool Collective::is_wait_over() const {
  if (awaited_.is_met()) return true;
  if (awaited_.rank == no_rank) return false;
  return queue_->shm_buffer->is_revoked() ||
         (get_progress().has_faults() && (is_awaited_rank_lost() || find_revocation() != nullptr));
}

// A rank that has arrived in a combining tree may still have been doing the work of its ancestors.
bool Collective::is_awaited_rank_lost() const {
  if (awaited_.rank != WaitCondition::any_rank) return !get_peer(awaited_.rank).is_active();
  for (int rank = 0; rank < size(); ++rank) {
    if (!get_peer(rank).is_active()) return true;
  }
  return false;
}

int Collective::find_awaited_rank() const {
  return awaited_.rank != WaitCondition::any_rank ? awaited_.rank : queue_->shm_buffer->find_absent_rank();
}

void Collective::block_until(const WaitCondition& condition) {
  awaited_ = condition;
  wait_until(
      get_progress(), [&] { return is_wait_over(); }, [&] { return describe(); });
  awaited_ = {};
}

// A condition on another rank is polled. The predecessor in the queue schedules this task itself.
void Collective::suspend(std::coroutine_handle<> schedule, const WaitCondition& condition) {
  suspended_ = schedule;
  awaited_ = condition;
  if (condition.rank != no_rank) get_progress().schedule(*this);
}

void Collective::become_queue_head() {
  is_queue_head_.store(1, std::memory_order_relaxed);
  if (!is_blocking_) get_progress().schedule(*this);
}

WaitReason Collective::describe() const {
  if (awaited_.counter == &is_queue_head_ && !is_queue_head()) return queue_->running.first()->describe();
  if (!awaited_.is_met())
    return {"waiting for", get_channel_rank(find_awaited_rank()), " on " + channel_.get_context().get_name()};
  return completed_transfer_count_ < transfers_.size() ? transfers_[completed_transfer_count_]->describe()
                                                       : "";
}

void Collective::begin() {
  if (persistent && !persistent_queue_) persistent_queue_ = std::make_unique<CollectiveQueue>();
  first_error_.reset();
  has_invalid_data_ = false;
  enqueue(persistent ? *persistent_queue_ : comm_->nonblocking_queue);
  queue_->shm_buffer&& is_queue_head() ? start_fast_path() : start_schedule();
}

void Collective::start_fast_path() {
  FastCollective attempt(*comm_, *queue_, tag_, false);
  bool is_complete = false;
  try {
    is_complete = try_fast_path(attempt);
  } catch (...) {
    dequeue();
    throw;
  }
  if (is_complete) {
    dequeue();
    return complete();
  }
  if (!attempt.awaited) return start_schedule();
  is_in_fast_path_ = true;
  suspend(nullptr, attempt.awaited);
}

void Collective::start_schedule() {
  try {
    schedule_ = create_schedule();
  } catch (...) {
    on_schedule_exception();
    throw;
  }
  complete_if_done();
}

void Collective::start_child(Subgroup subgroup, FunctionRef<Schedule(Collective&)> algorithm) {
  struct Child final : Collective {
    Child(const Collective& parent, Subgroup subgroup, FunctionRef<Schedule(Collective&)> algorithm)
        : Collective(parent.channel_, subgroup, parent.tag_, parent.subcontext_), algorithm(algorithm) {
      is_blocking_ = false;
      device_context_ = parent.device_context_;
      if (parent.has_invalid_data_) invalidate_data(*parent.first_error_);
    }
    void begin() override { start_schedule(); }
    Schedule create_schedule() override { return algorithm(*this); }
    FunctionRef<Schedule(Collective&)> algorithm;  // valid only during start()
  };
  Ref<Collective> child = get_progress().make<Child>(*this, subgroup, algorithm);
  child->start();
  child_ = std::move(child);
}

Schedule Collective::join_child() {
  const Ref<Collective> child = std::exchange(child_, nullptr);
  if (!is_blocking_) child->watcher = this;
  completed_transfer_count_ = 0;
  transfers_.emplace_back(child);
  co_await complete_round();
  if (child->has_invalid_data_) invalidate_data(*child->get_error());
}

void Collective::poll_child_slow() {
  if (child_->is_done()) return;
  get_progress().poll();
  child_->run();
}

bool Collective::run() {
  // If nothing is suspended, the schedule has ended, or is in a user's callback on another thread.
  if (!suspended_ && !is_in_fast_path_) return false;
  if (awaited_ ? !is_wait_over() : !test_transfers()) {
    if (awaited_ && awaited_.rank != no_rank) get_progress().schedule(*this);
    return false;
  }
  const WaitCondition awaited = std::exchange(awaited_, {});
  if (std::exchange(is_in_fast_path_, false)) {
    awaited.is_met() ? start_fast_path() : start_schedule();  // which handles the failure that ended the wait
    return true;
  }
  std::exchange(suspended_, nullptr).resume();
  complete_if_done();
  return true;
}

Peer* Collective::find_awaited_peer() const {
  return awaited_.rank != no_rank && !awaited_.is_met() ? &get_peer(find_awaited_rank()) : nullptr;
}

void Collective::complete_if_done() {
  if (!schedule_.is_done()) return;
  dequeue();
  try {
    std::exchange(schedule_, {}).rethrow_error();
  } catch (const std::exception&) {
    on_schedule_exception();
    return complete_with(get_current_error());
  }
  first_error_ ? complete_with(*first_error_) : complete();
}

// A failed transfer throws nothing. So only an allocation failure in the middle of a round leaves transfers
// in flight, and those would use the scratch memory that unwinding has freed.
void Collective::on_schedule_exception() {
  dequeue();
  if (!test_transfers() || (child_ && !child_->is_done())) get_progress().abort_on_error(get_current_error());
  child_ = nullptr;
  transfers_.clear();
}

}  // namespace weft
