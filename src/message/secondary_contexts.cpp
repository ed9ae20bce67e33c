#include "message/secondary_contexts.hpp"

#include <sched.h>
#include <sys/sysinfo.h>

#include "job/quota.hpp"
#include "message/progress_context.hpp"

namespace weft {
namespace {

ContextMask get_mask(const ProgressContext& context) { return ContextMask{1} << context.get_index(); }

// A context for each processor that a rank has to itself. Across nodes each would also need an endpoint of
// the network, which a program with one thread must not pay for.
int get_default_context_count(const Job& job) {
  if (thread_mode == ThreadMode::serial || job.spans_nodes()) return 1;
  int processor_count = get_nprocs() / job.get_segment().get_ranks();
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    processor_count = std::min(processor_count, CPU_COUNT(&allowed));
  if (processor_count >= 2)
    processor_count = std::min(processor_count, get_cpu_quota() / job.get_segment().get_ranks());
  return processor_count < 2 ? 1 : std::min(1 + processor_count, max_endpoint_count);
}

}  // namespace

int choose_context_count(const Job& job) {
  const auto requested = static_cast<int>(settings::progress_contexts.value);
  return job.get_segment().propose_endpoint_count(requested != 0 ? requested
                                                                 : get_default_context_count(job));
}

ProgressContext& SecondaryContexts::start(int index) {
  if (find(index) == nullptr) contexts_[index] = new ProgressContext(primary_, index);
  ProgressContext& context = *find(index);
  if (((coupled_mask_ | independent_mask_) & get_mask(context)) == 0) {
    context.start(primary_.get_job());
    add(context);
  }
  acquire(context);
  return context;
}

void SecondaryContexts::add(const ProgressContext& context) {
  coupled_mask_ |= get_mask(context);
  primary_.get_doorbell_waiter().add_alias(context.get_endpoint().doorbell);
  primary_.wake_poller();
}

void SecondaryContexts::remove(const ProgressContext& context) {
  primary_.get_doorbell_waiter().remove_alias(context.get_endpoint().doorbell);
  coupled_mask_ &= ~get_mask(context);
}

void SecondaryContexts::acquire(ProgressContext& context) {
  if (context.is_independent()) couple(context);
  acquired_mask |= get_mask(context);
}

void SecondaryContexts::acquire_all() {
  couple_all();
  acquired_mask |= coupled_mask_;
}

void SecondaryContexts::couple_all() {
  while (has_independent()) couple(*find(std::countr_zero(independent_mask_.load())));
}

// The holder of a secondary's own lock never waits for another lock, so this cannot deadlock.
void SecondaryContexts::couple(ProgressContext& context) {
  {
    const std::lock_guard guard(context.lock);
    context.set_driver(primary_);
    context.get_waiters().wake_all();  // they move to the primary's queue
    context.get_endpoint().doorbell.wake(Doorbell::Owner::program);
  }
  independent_mask_ &= ~get_mask(context);
  add(context);
  if (!context.has_pending_operations()) return;
  // The last wait to end activates the progress thread only if that has started.
  primary_.get_waiters().has_waiters() ? primary_.get_thread().activate()
                                       : primary_.expect_background_progress();
}

bool SecondaryContexts::try_decouple(ProgressContext& context) {
  if (!context.is_running() || pin_counts_[context.get_index()] > 0 || context.get_waiters().has_waiters())
    return false;
  remove(context);
  independent_mask_ |= get_mask(context);
  primary_.request_event_count += context.request_event_count;  // so that the sum never decreases
  context.lock.lock();
  context.set_driver(context);
  primary_.lock.unlock();
  context.on_last_wait_end();
  if (context.has_pending_operations()) context.expect_background_progress();
  return true;
}

void SecondaryContexts::pin(ContextMask mask, int increment) {
  for (; mask != 0; mask &= mask - 1) pin_counts_[std::countr_zero(mask)] += increment;
}

ContextPin::ContextPin(ProgressContext& context) : context_(&context) {
  context.get_primary().secondaries.pin(get_mask(context), 1);
}

void ContextPin::unpin() const { context_->get_primary().secondaries.pin(get_mask(*context_), -1); }

void ContextPin::pin_permanently(ProgressContext& context) {
  context.get_primary().secondaries.pin(get_mask(context), 1);
}

}  // namespace weft
