#include "io/worker.hpp"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "base/internal_thread.hpp"
#include "base/system.hpp"

namespace weft::io {
namespace {

// The exiting thread may hold the lock that the worker needs, and a file system may hang.
constexpr Nanoseconds exit_timeout = 5 * second;

// Otherwise a worker that wakes on the processor of the starting call does all its work before that call
// returns. SCHED_BATCH keeps the thread's share of the processor. Any other policy is the user's choice.
void disable_wakeup_preemption() {
  const sched_param priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &priority);
}

class Worker {
 public:
  bool try_submit(WorkerRequest& request) {
    if (!thread_.is_running() && !try_start(request.get_progress())) return false;
    request.retain();
    queue_.push_back(request);
    ++progress_->background_job_count;
    ++unfinished_count_;
    sem_post(&wakeups_);
    return true;
  }

  void stop() {
    if (!thread_.is_running()) return;
    progress_->get_thread().stop();  // its tasks could submit more
    sem_post(&wakeups_);
    const ProgressContext::Unlocked unlocked(*progress_);
    thread_.join();
    sem_destroy(&wakeups_);
  }

  void drain() const {
    for (const Nanoseconds deadline = get_time_ns() + exit_timeout;
         unfinished_count_ > 0 && get_time_ns() < deadline;)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  // The child of a fork has no worker, and may still make local calls, such as MPI_Finalized.
  void reset_in_child() {
    if (unfinished_count_.exchange(0) > 0) progress_->lock.reset();
  }

 private:
  bool try_start(ProgressContext& progress);

  void run() {
    disable_wakeup_preemption();
    for (;; --unfinished_count_) {
      while (sem_wait(&wakeups_) != 0) continue;
      const std::lock_guard guard(progress_->lock);
      const Ref<WorkerRequest> request = queue_.pop_front();
      if (!request) return;
      request->release();
      progress_->call_name = "the I/O worker";
      request->execute();
      --progress_->background_job_count;
      if (request->watcher != nullptr) request_progress();
    }
  }

  // Has the progress thread resume the watcher now, instead of after its takeover delay.
  void request_progress() {
    if (progress_->get_waiters().has_waiters()) return;
    progress_->expect_background_progress();
    progress_->get_endpoint().request_progress();
  }

  ProgressContext* progress_ = nullptr;
  InternalThread thread_;
  List<WorkerRequest, WorkerRequest> queue_;  // retains its requests
  sem_t wakeups_{};                           // one for each request, and one to stop
  std::atomic<Count> unfinished_count_ = 0;   // a request counts until the worker has released the lock
};

constinit NoDestructor<Worker> worker;

bool Worker::try_start(ProgressContext& progress) {
  [[maybe_unused]] static const int registration =
      pthread_atfork(nullptr, nullptr, [] { worker->reset_in_child(); });
  progress_ = &progress;
  sem_init(&wakeups_, 0, 0);
  return thread_.start([](void* self) { static_cast<Worker*>(self)->run(); }, this);
}

}  // namespace

void WorkerRequest::submit() {
  if (!worker->try_submit(*this)) execute();
}

void stop_worker() { worker->stop(); }

void drain_worker_at_exit() { worker->drain(); }

}  // namespace weft::io
