#include "message/progress_context.hpp"

#include <sched.h>

#include "job/quota.hpp"
#include "message/counters.hpp"
#include "message/failure_propagator.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "message/signatures.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

void on_continuation(Peer& sender, const Frame& frame, const Byte* payload) {
  ReceiveStream*& stream = sender.connection.receive_stream;
  if (stream != nullptr && stream->consume(payload, frame.length)) stream = nullptr;
}

bool is_valid_within_stream(const Frame& frame) {
  const auto kind = static_cast<FrameKind>(frame.kind);
  return kind == FrameKind::continuation || kind == FrameKind::connection_reset;
}

void on_connection_reset(Peer& sender, const Frame& frame, const Byte* payload) {
  const std::string_view reason(reinterpret_cast<const char*>(payload), frame.length);
  sender.mark_failed({ErrorClass::proc_aborted, format_text("it reset the connection: {}", reason)});
}

}  // namespace

ProgressContext::Unlocked::Unlocked(ProgressContext& progress)
    : progress_(progress),
      call_name_(progress.get_driver().call_name),
      acquired_mask_(progress.get_driver().secondaries.acquired_mask) {
  ProgressContext& driver = progress.get_driver();
  if (!progress.is_driver()) acquired_mask_ |= ContextMask{1} << progress.index_;
  driver.secondaries.pin(acquired_mask_, 1);
  driver.lock.unlock();
}

ProgressContext::Unlocked::~Unlocked() {
  progress_.lock_driver();
  ProgressContext& driver = progress_.get_driver();
  driver.secondaries.pin(acquired_mask_, -1);
  driver.call_name = call_name_;
  driver.secondaries.acquired_mask = acquired_mask_;
  if (!progress_.is_driver()) driver.secondaries.acquire(progress_);
}

void ProgressContext::lock_driver() {
  for (;;) {
    ProgressContext& driver = get_driver();
    driver.lock.lock();
    if (&driver == &get_driver()) return;
    driver.lock.unlock();
  }
}

void ProgressContext::switch_to_primary_lock() {
  if (!is_independent()) return;
  const char* name = call_name;
  lock.unlock();
  primary_->lock.lock();
  primary_->begin_call(name);
  primary_->secondaries.acquire(*this);
}

void ProgressContext::set_driver(ProgressContext& driver) {
  driver_.store(&driver, std::memory_order_relaxed);
  endpoint_->activity.is_independent.store(is_independent(), std::memory_order_relaxed);
}

ProgressContext& ProgressContext::select_for_child(Count child_number) {
  const int secondary_count = primary_->context_count_ - 1;
  if (secondary_count == 0) return *primary_;
  return primary_->secondaries.start(1 + static_cast<int>((index_ + child_number) % secondary_count));
}

void ProgressContext::start(const Job& job) try {
  job_ = &job;
  if (index_ == 0) {
    context_count_ = choose_context_count(job);
  } else {
    handlers_ = primary_->handlers_;
  }
  const int local_rank = job.get_local_rank(job.get_rank());
  endpoint_ = &job.get_segment().get_endpoint(local_rank, index_);
  is_oversubscribed_ = true;
  is_oversubscription_known_ = has_faults_ = false;
  lock.enable_bias();
  transports_.emplace(job, index_, *this);
  peers_.emplace(*this, job);
  budget_.emplace(*this);
  doorbell_waiter_.emplace(endpoint_->doorbell, Doorbell::Owner::program);
  thread_.emplace(*this, *endpoint_);
  deadlock_detector_.emplace(job, job.get_segment().get_control_block(local_rank).wait_state);
  direct_context_ = make<Context>(*this);
  world_context_ = make<Context>(*this);
  set_frame_handler(FrameKind::continuation, on_continuation);
  set_frame_handler(FrameKind::connection_reset, on_connection_reset);
  set_frame_handler(FrameKind::signature, on_signature);
  SendRequest::set_frame_handlers(*this);
  Receive::set_frame_handlers(*this);
  if (job.is_fault_tolerant()) failure_propagator_ = weft::make<FailurePropagator>(*this);
  transports_->join_network();
  if (index_ != 0) return;
  for (int index = 1; index < context_count_ && job.spans_nodes(); ++index) secondaries.start(index);
  if (!failure_propagator_) return;
  if (!job.spans_nodes()) job.get_launcher().barrier([] {});  // joining the network is a barrier too
  thread_->watch_exits(failure_propagator_->get_exit_watch());
} catch (...) {
  release_resources();
  throw;
}

void ProgressContext::stop(bool has_lost_rank) {
  secondaries.acquire_all();
  for_each_driven([](ProgressContext& driven) {
    driven.contexts_.for_each([](ContextId, Context& context) { Ref<Context>(&context)->close(); });
  });
  // A closed socket may lose what it has not yet delivered, so none closes until every rank has all it needs.
  // ofi_rxm can crash if a packet arrives while it closes, so all ranks then stop sending before any closes.
  if (job_->spans_nodes() && !has_lost_rank) {
    const auto poll_all = [&] { for_each_driven([](ProgressContext& driven) { driven.poll(); }); };
    job_->get_launcher().barrier(poll_all);
    for_each_driven([](ProgressContext& driven) { driven.transports_->quiesce(); });
    job_->get_launcher().barrier(poll_all);
  }
  // The launcher's barrier would wait for the lost rank. A peer that misses a last frame takes this one for
  // lost.
  if (has_lost_rank) {
    for_each_driven([&](ProgressContext& driven) {
      driven.peers_->for_each([&](const Peer& peer) {
        wait_until(
            *this, [&] { return !peer.is_active() || peer.connection.is_drained(); },
            [] { return "its last messages to be sent"; });
      });
    });
  }
  accumulate_counters(*this);
  release_resources();
}

void ProgressContext::release_resources() {
  if (thread_) thread_->stop();
  secondaries.for_each_coupled([&](ProgressContext& secondary) {
    secondaries.remove(secondary);
    secondary.release_resources();
  });
  if (failure_propagator_ && index_ == 0) failure_propagator_->get_exit_watch().leave();
  failure_propagator_ = nullptr;
  if (doorbell_waiter_) doorbell_waiter_->disarm();
  get_activity().set_state(ProgramActivity::State::idle);
  direct_context_ = world_context_ = nullptr;
  while (tasks_.pop_front() != nullptr) continue;
  while (backlogged_.pop_front() != nullptr) continue;
  contexts_.clear();
  deadlock_detector_.reset();
  doorbell_waiter_.reset();
  budget_.reset();
  peers_.reset();
  transports_.reset();
  thread_.reset();
  fault_states = nullptr;
  pool_.trim();
  job_ = nullptr;
}

void ProgressContext::disconnect_from_other_jobs() {
  const auto describe = [] { return "another job to receive its messages"; };
  const auto is_busy = [](const Peer& peer) { return peer.is_active() && peer.has_transfer_in_progress(); };
  const auto is_drained = [&] {
    bool result = true;
    for_each_driven([&](const ProgressContext& driven) { result &= driven.transports_->is_drained(); });
    return result;
  };
  secondaries.acquire_all();
  wait_until(
      *this, [&] { return !peers_->has_foreign_peer(is_busy) && is_drained(); }, describe);
  for_each_driven([](ProgressContext& driven) { driven.transports_->begin_close(); });
  peers_->for_each([](Peer& peer) {
    if (peer.is_foreign) peer.mark_finalized();
  });
  wait_until(*this, is_drained, describe);
}

bool ProgressContext::is_open_to_other_jobs() const {
  return open_port_count > 0 || !transports_->is_drained() ||
         peers_->has_foreign_peer([](const Peer& peer) { return peer.is_active(); });
}

void ProgressContext::abort_on_error(const Error& error) const {
  abort_job(1, format_text("Weft: rank {} cannot continue in {}: {}", job_->get_rank(),
                           get_driver().call_name, error.what()));
}

void ProgressContext::on_connect(Connection& connection) {
  Peer& peer = peers_->get(connection.get_peer());
  peer.connection.attach(connection);
  if (!peer.is_active()) add_backlogged(peer.connection);
}

[[gnu::always_inline]] inline void ProgressContext::on_frame(Connection& connection, const Frame& frame,
                                                             const Byte* payload) {
  Peer& sender = *static_cast<Peer*>(connection.user_context);
  if (sender.has_failed()) [[unlikely]]
    return;
  try {
    if (frame.kind >= handlers_.size() || handlers_[frame.kind] == nullptr) [[unlikely]]
      fail(ErrorClass::intern, "received a frame of the unknown kind {}", frame.kind);
    if (sender.connection.receive_stream != nullptr && !is_valid_within_stream(frame)) [[unlikely]]
      fail(ErrorClass::intern, "received a frame of kind {} before the end of a stream", frame.kind);
    handlers_[frame.kind](sender, frame, payload);
  } catch (const std::exception&) {
    sender.reset_connection(get_current_error());
  }
}

bool ProgressContext::poll() try {
  const bool had_activity = transports_->poll(*this);
  return backlogged_.empty() ? had_activity : flush_backlogs() || had_activity;
} catch (const std::exception&) {
  abort_on_error(get_current_error());  // the endpoint itself has failed, so no peer can be told
}

[[gnu::noinline]] bool ProgressContext::flush_backlogs() {
  bool had_activity = false;
  std::vector<Ref<Peer>> inactive_peers;
  backlogged_.for_each([&](PeerConnection& connection) {
    Peer& peer = connection.get_peer();
    if (peer.is_active()) had_activity |= connection.flush_backlog();
    if (!peer.is_active()) inactive_peers.emplace_back(&peer);
    if (!peer.is_active() || !connection.has_pending_streams()) connection.unlink();
  });
  if (inactive_peers.empty()) return had_activity;
  for (Ref<Peer>& peer : inactive_peers) end_operations(*std::exchange(peer, nullptr));
  peers_->remove_unused();
  return true;
}

void ProgressContext::schedule(Task& task) {
  if (task.is_linked() || !is_running()) return;
  tasks_.push_back(task);
  // The peer notifies the doorbell. A task that polls would otherwise end every sleep before it begins.
  if (get_driver().is_sleeping_ && task.find_awaited_peer() != nullptr) return;
  wake_sleeping_poller();
}

bool ProgressContext::drive_coupled(bool may_call_user_code) {
  bool had_activity = false;
  secondaries.for_each_coupled(
      [&](ProgressContext& other) { had_activity |= other.make_own_progress(may_call_user_code); });
  return had_activity;
}

Count ProgressContext::get_frames_in_flight() {
  Count count = 0;
  for_each_driven(
      [&](const ProgressContext& driven) { count += driven.transports_->get_frames_in_flight(); });
  return count;
}

Nanoseconds ProgressContext::prepare_to_sleep(std::vector<pollfd>& descriptors) {
  Nanoseconds timeout = max_count;
  for_each_driven([&](ProgressContext& driven) {
    timeout = std::min(timeout, driven.transports_->prepare_to_sleep(descriptors));
  });
  return timeout;
}

bool ProgressContext::run_tasks(bool may_call_user_code) {
  List<Task, Task> batch;  // a task that schedules itself again waits for the next call
  while (Task* task = tasks_.pop_front()) batch.push_back(*task);
  bool had_activity = false;
  while (Task* task = batch.pop_front()) {
    if (task->calls_user_code && !may_call_user_code) {
      tasks_.push_back(*task);
      continue;
    }
    try {
      had_activity |= task->run();
    } catch (const std::exception&) {
      task->on_task_error(get_current_error());
      had_activity = true;
    }
  }
  return had_activity;
}

void ProgressContext::detect_oversubscription() {
  const int processor_count = job_->get_segment().get_processors();
  if (processor_count == 0) return;
  const int rank_count = job_->get_segment().get_ranks();
  is_oversubscription_known_ = true;
  is_oversubscribed_ = rank_count > processor_count || (rank_count > 1 && rank_count > get_cpu_quota());
}

void ProgressContext::yield_lock() {
  const Unlocked unlocked(*this);
  sched_yield();
}

void ProgressContext::sleep(FunctionRef<bool()> poll_once, std::span<const pollfd> watched) try {
  std::vector<pollfd> descriptors(watched.begin(), watched.end());
  const Nanoseconds timeout =
      std::min(primary_->secondaries.has_independent() ? TuningProfile::Wait::coupling_delay
                                                       : DeadlockDetector::interval,
               prepare_to_sleep(descriptors));
  if (timeout == 0) return;
  doorbell_waiter_->arm(std::move(descriptors));
  is_sleeping_ = true;  // from here, since a task may release the lock
  if (!poll_once()) {
    const Unlocked unlocked(*this);
    doorbell_waiter_->sleep(timeout);
  }
  is_sleeping_ = false;
} catch (const std::exception&) {
  abort_on_error(get_current_error());
}

}  // namespace weft
