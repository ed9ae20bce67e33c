#include "io/access.hpp"

#include <algorithm>

#include "base/tuning.hpp"
#include "io/worker.hpp"

namespace weft::io {
namespace {

class IndependentRequest final : public WorkerRequest {
 public:
  IndependentRequest(ProgressContext& progress, std::unique_ptr<Access> access)
      : WorkerRequest(progress), access_(std::move(access)) {}
  WaitReason describe() const override { return "a file access"; }

 private:
  void begin() override {
    if (!access_->can_run_on_worker()) {
      access_->wait_for_conflicts();
    } else if (!access_->can_run_in_starting_call()) {
      is_queued_ = true;
      access_->on_submit();
      return submit();
    }
    execute();
  }

  void execute() override {
    // The access ends here, since MPI_File_close waits for it.
    const std::unique_ptr<Access> access = std::move(access_);
    access->run_independent();
    if (is_queued_) access->on_finish();
    status_ = access->get_status();
    access->error.has_error() ? complete_with(access->error.get_error()) : complete();
  }

  std::unique_ptr<Access> access_;
  bool is_queued_ = false;
};

// One step of a nonblocking collective access.
class StepRequest final : public WorkerRequest {
 public:
  StepRequest(Access& access, FunctionRef<void()> step)
      : WorkerRequest(access.get_posix_file().get_progress()), access_(access), step_(step) {}
  WaitReason describe() const override { return "a file access"; }

 private:
  void begin() override {
    access_.on_submit();
    submit();
  }

  void execute() override {
    step_();
    access_.on_finish();
    complete();
  }

  Access& access_;
  FunctionRef<void()> step_;
};

Schedule run_on_worker(Collective& c, Access& access, FunctionRef<void()> step) {
  c.start_transfer(make<StepRequest>(access, step));
  co_await c.complete_round();
}

class CollectiveRequest final : public Collective {
 public:
  CollectiveRequest(CollectiveComm& comm, std::unique_ptr<Access> access)
      : Collective(comm, false), access_(std::move(access)) {
    if (access_->view->get_representation().calls_user_code()) allow_user_code();
  }

 private:
  Schedule create_schedule() override {
    Access& access = *access_;
    Schedule schedule = run_access();
    if (!schedule.is_done()) access.is_in_starting_call = false;
    return schedule;
  }

  Schedule run_access() {
    // The access ends with the schedule, also on error, since MPI_File_close waits for it.
    const std::unique_ptr<Access> access = std::move(access_);
    co_await access->run_collective(*this, status_);
    access->error.rethrow();
  }

  std::unique_ptr<Access> access_;
};

}  // namespace

Access::Access(File& file, const AccessSpec& spec)
    : kind(spec.kind),
      view(file.view_),
      hints(file.hints_),
      data(file.get_comm().get_progress(), spec.memory, spec.type_handle, view->get_representation()),
      file_(&file),
      atomic_(file.atomic_ && file.mode_.writes),
      may_interleave_(!file.all_views_contiguous_) {
  file.require_access(kind);
  if (spec.positioning != Positioning::shared_pointer) file.require_random_access();

  // The errors below may be local to this rank, so it still joins a collective access, with no data.
  const Count size = data.size();
  error.attempt([&] {
    if (size % view->get_etype_size() != 0)
      fail(view->get_error_classes().partial_buffer,
           "the buffer's size {} is not a multiple of the etype's size {}", size, view->get_etype_size());
  });
  const bool ordered = spec.collective && spec.positioning == Positioning::shared_pointer;
  Count start = ordered ? file.advance_pointer_ordered(error.has_error() ? 0 : size) : 0;
  error.attempt([&] {
    if (!ordered) start = file.advance_pointer(spec.positioning, spec.offset, size);
    const Count available = std::clamp<Count>(view->get_limit() - start, 0, size);
    if (kind == AccessKind::write && available < size)
      fail(ErrorClass::arg, "writing {} bytes at view position {} exceeds the end of the view", size, start);
    positions = {start, start + available};
  });
  if (!spec.collective) error.rethrow();
  workspace = std::exchange(file.cached_workspace_, {});
  ++file.pending_access_count_;
}

Access::~Access() {
  file_->cached_workspace_ = std::move(workspace);
  --file_->pending_access_count_;
}

bool Access::can_run_on_worker() const {
  return !view->get_representation().calls_user_code() ||
         get_posix_file().get_progress().allows_background_callbacks;
}

// Each further run may take a system call, which costs as much as transferring a gap.
bool Access::can_run_in_starting_call(Count other_size) const {
  using Tuning = TuningProfile::Io;
  const Count remaining_size = Tuning::min_background_size - other_size;
  return is_in_starting_call && file_->queued_accesses_.empty() && positions.size() < remaining_size &&
         (view->estimate_run_count(positions) - 1) * Tuning::max_sieve_gap <
             remaining_size - positions.size();
}

void Access::wait_for_conflicts() const {
  const QueuedAccesses& queued = file_->queued_accesses_;
  if (atomic_ || queued.may_conflict(kind, positions)) queued.wait(get_posix_file());
}

Schedule Access::run_step(Collective& c, Count other_size, FunctionRef<void()> step) {
  if (!c.is_blocking() && !can_run_in_starting_call(other_size)) return run_on_worker(c, *this, step);
  step();
  return {};
}

void Access::run_independent() {
  if (!positions.empty())
    error.attempt([&] { transfer_independent(*this, atomic_ || get_posix_file().needs_locks()); });
}

Schedule Access::run_collective(Collective& c, Status& status) {
  const Hints::Choice choice = hints.get_aggregation(kind);
  const bool may_benefit = choice == Hints::Choice::automatic && may_interleave_ && c.size() > 1;
  bool aggregated = false;
  try {
    // Two-phase I/O splits a rank's access among aggregators, so it cannot be atomic.
    if (!atomic_ && (may_benefit || choice == Hints::Choice::always))
      co_await try_two_phase(c, *this, aggregated);
    if (!aggregated && !positions.empty()) {
      // A step that does nothing still keeps the access in order with those that are queued.
      const bool is_step = can_run_on_worker();
      const auto step = [&] { is_step ? run_independent() : void(); };
      if (is_step || !file_->queued_accesses_.empty()) co_await run_step(c, 0, step);
      if (!is_step) run_independent();
    }
    status = get_status();
    if (!aggregated) co_await error.propagate(c);
  } catch (const Error&) {
    revoke_and_rethrow(file_->get_comm());
  }
}

void run(File& file, const AccessSpec& spec, Status& status) {
  Access access(file, spec);
  access.wait_for_conflicts();
  if (spec.collective) {
    Collective::run_blocking(file.get_comm(),
                             [&](Collective& c) { return access.run_collective(c, status); });
  } else {
    access.run_independent();
    status = access.get_status();
  }
  access.error.rethrow();
}

Ref<Request> start(File& file, const AccessSpec& spec) {
  auto access = std::make_unique<Access>(file, spec);
  const Ref<Request> request =
      spec.collective ? Ref<Request>(make<CollectiveRequest>(file.get_comm(), std::move(access)))
                      : make<IndependentRequest>(file.get_comm().get_progress(), std::move(access));
  request->start();
  return request;
}

}  // namespace weft::io
