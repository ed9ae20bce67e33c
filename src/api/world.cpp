#include "api/world.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "api/entry.hpp"
#include "api/leaks.hpp"
#include "api/progress.hpp"
#include "api/query_cache.hpp"
#include "base/settings.hpp"

#include "comm/dynamic/dynamic.hpp"
#include "comm/dynamic/port.hpp"
#include "comm/fault/fault_state.hpp"
#include "device/ipc.hpp"
#include "device/loader_lock.hpp"
#include "io/worker.hpp"
#include "job/segment_region.hpp"
#include "job/shared_heap.hpp"
#include "job/signal_safe_text.hpp"
#include "message/request.hpp"
#include "message/wait.hpp"

namespace weft::api {

namespace {

enum class WorldState { uninitialized, running, finalized };

WorldState world_state = WorldState::uninitialized;
int thread_level = MPI_THREAD_SINGLE;
pthread_t main_thread;
int user_count = 0;          // the open sessions, and the world model while it is initialized
bool had_sessions = false;   // on any rank, as far as this one knows
bool is_leaving = false;     // other ranks may exit from now on
bool has_lost_rank = false;  // as all have agreed
pid_t joined_pid = 0;
std::optional<int> exit_status;  // set once the process has begun to exit

NoDestructor<std::optional<Job>> current_job;

// With only the default error handlers, a lost rank ends the job whatever this rank is waiting for.
class LostRankPolicy final : public PeerObserver {
  void on_peer_inactive(Peer& peer) override {
    if (peer.is_foreign || settings::fault_tolerance.is("on") ||
        (is_leaving && get_progress().get_job().is_fault_tolerant()))
      return;
    bool is_fatal = true;
    const auto check_handler = [&](const Object& object) {
      const ErrorScope* scope = find_handling_scope(Kind::comm, &static_cast<const ErrorScope&>(object));
      is_fatal &= get_error_handler(static_cast<Kind>(scope->scope_kind), scope).action ==
                  ErrorHandler::Action::abort_job;
    };
    Registry<Kind::comm>::for_each(check_handler);
    Registry<Kind::win>::for_each(check_handler);
    if (const auto* world = find_object<Communicator>(MPI_COMM_WORLD)) check_handler(*world);
    if (is_fatal) get_progress().abort_on_error(peer.get_error());
  }
};
NoDestructor<LostRankPolicy> lost_rank_policy;

// It exists while the progress context runs, and is MPI_COMM_WORLD while the world model is in use.
NoDestructor<Ref<Communicator>> job_comm;

void bind_communicator(MPI_Comm handle, const Ref<Communicator>& comm, const char* name) {
  comm->name = name;
  bind(handle, *comm);
}

// Handles that the program did not free would refer to a stopped progress context.
void release_remaining_handles() {
  Registry<Kind::request>::for_each(
      [](const Object& request) { const_cast<Request&>(static_cast<const Request&>(request)).detach(); });
  Registry<Kind::request>::release_all();
  Registry<Kind::message>::release_all();
  Registry<Kind::win>::release_all();
  Registry<Kind::file>::release_all();
  Registry<Kind::comm>::release_all();
  Registry<Kind::group>::release_all();
}

void connect_parent() {
  static bool is_connected = false;
  if (!get_progress().get_job().get_identity().spawned || std::exchange(is_connected, true)) return;
  const Ref<Communicator> parent = connect_to_parent(*job_comm.value);
  parent->name = "MPI_COMM_PARENT";
  share(parent.get());
  parent_communicator.value = parent;
}

void on_process_exit(int status, void*);

void join_job(bool allows_threads) {
  if (!get_progress().is_running()) {
    settings::load();
    // Earlier objects could not be shared, and the checks have state that all calls use.
    if (allows_threads && joined_pid == 0 && settings::check.value == 0) prepare_for_threads();
    Port::set_frame_handler(get_progress());
    FaultState::set_frame_handlers(get_progress());
    is_leaving = false;
    if (!lost_rank_policy->is_linked()) get_progress().add_observer(lost_rank_policy.value);
    get_progress().start(current_job->emplace());
    job_comm.value = Communicator::create_world(get_progress());
    main_thread = pthread_self();
    joined_pid = getpid();
    exit_status.reset();
    // Registered after the transports and the launcher have loaded, so that it runs before their destructors.
    on_exit(on_process_exit, nullptr);
    connect_parent();
  }
  ++user_count;
  device::run_unlocked = [](FunctionRef<void()> action) {
    const ProgressContext::Unlocked unlocked(get_progress());
    action();
  };
  initialized = true;
}

void release_job() {
  initialized = --user_count > 0;
  clear_query_caches();
}

// Waits until the frames that are queued for the peer now have been sent. Later ones may never be read.
void wait_for_backlog(Peer& peer) {
  struct Marker final : SendStream {
    void on_complete() override { is_sent = true; }
    void on_send_failure(const Error& /*error*/) override { is_sent = true; }
    bool is_sent = false;
  } marker;
  if (!peer.connection.has_backlog()) return;
  marker.frame = Frame::create(FrameKind::continuation);  // which continues nothing, and is discarded
  marker.is_single_frame = true;
  peer.connection.send(marker);
  wait_until(
      get_progress(), [&] { return marker.is_sent; }, [] { return "its last messages to be sent"; });
}

// A barrier of the whole job that also works if ranks are lost, or MPI_COMM_WORLD is revoked. It gives all
// ranks the same `had_sessions` and `has_lost_rank`.
void agree_to_leave() {
  is_leaving = true;
  FaultState::get(*job_comm.value)
      .start_agreement(
          {.flags = {had_sessions ? 0 : 1, 0}},
          [](const AgreementValue& decision) {
            had_sessions = decision.flags[0] == 0;
            has_lost_rank = !decision.failed_ranks.empty();
            if (has_lost_rank && !get_progress().get_job().is_fault_tolerant())
              throw Error(job_comm.value->get_peer(static_cast<int>(decision.failed_ranks[0])).get_error());
          })
      ->wait();
  // This rank's children in the binomial tree wait for the decision, which may be behind a backlog.
  const Communicator& comm = *job_comm.value;
  for (Count bit = 1; (comm.get_rank() & bit) == 0 && comm.get_rank() + bit < comm.size(); bit *= 2)
    wait_for_backlog(comm.get_peer(static_cast<int>(comm.get_rank() + bit)));
}

// Call this after agree_to_leave().
void stop_progress() {
  get_progress().secondaries.acquire_all();
  Port::close_all();
  get_progress().disconnect_from_other_jobs();
  io::stop_worker();
  if (settings::check.value != 0) report_leaked_handles();
  job_comm.value = parent_communicator.value = nullptr;
  release_remaining_handles();
  // Only Weft's own launcher lets its barrier pass a rank that dies after the agreement.
  const bool may_lose_rank =
      settings::fault_tolerance.is("on") && !current_job.value->get_launcher().is_single_host();
  get_progress().stop(has_lost_rank || may_lose_rank);
  device::close_imports();
  Launcher& launcher = current_job.value->get_launcher();
  current_job->reset();
  launcher.finalize();
  SegmentRegion::clear_cache();
  shared_heap::clear_cache();
  shared_pool.trim();
}

// A process that exits in the middle of its work does not wait for the others, and so the launcher ends them.
bool should_leave_job() {
  return exit_status && user_count == 0 && get_progress().is_running() &&
         (*exit_status == 0 || world_state == WorldState::finalized);
}

// A job that has had sessions is left when the process is exiting and has finalized everything. The program's
// exit handlers and static destructors may run before or after on_process_exit, so either event can come
// last.
void leave_job() try {
  agree_to_leave();
  stop_progress();
} catch (const std::exception& error) {
  abort_job(1, format_text("Weft: cannot leave the job: {}", error.what()));
}

void on_process_exit(int status, void*) {
  if (getpid() != joined_pid) return;  // a forked child
  exit_status = status;
  if (!should_leave_job()) {
    for (int index = 0; index < max_endpoint_count; ++index) {
      ProgressContext* context =
          index == 0 ? &primary_progress.value : primary_progress->secondaries.find(index);
      if (context != nullptr && context->is_running()) context->get_thread().stop_at_exit();
    }
    io::drain_worker_at_exit();
    return;
  }
  const PrimaryLock lock("exit");
  leave_job();
}

void Init_thread(int*, char***, int required_level, int& provided) {
  if (world_state != WorldState::uninitialized) {
    fail(ErrorClass::other, "{}",
         world_state == WorldState::running ? "MPI is already initialized" : "MPI has been finalized");
  }
  join_job(required_level >= MPI_THREAD_MULTIPLE);
  bind_communicator(MPI_COMM_WORLD, job_comm.value, "MPI_COMM_WORLD");
  bind_communicator(MPI_COMM_SELF, Communicator::create_self(get_progress()), "MPI_COMM_SELF");
  // Every level is safe; this one is only what the program is told.
  provided = thread_level = std::clamp<int>(required_level, MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE);
  get_progress().allows_background_callbacks = thread_level == MPI_THREAD_MULTIPLE;
  main_thread = pthread_self();
  world_state = WorldState::running;
}

void Init(int* argc, char*** argv) {
  int provided = 0;
  Init_thread(argc, argv, MPI_THREAD_SINGLE, provided);
}

void Finalize() {
  if (world_state != WorldState::running) fail(ErrorClass::other, "MPI_Init is not in effect");
  Communicator& self = get_object<Communicator>(MPI_COMM_SELF, "MPI_COMM_SELF");
  Communicator& world = get_object<Communicator>(MPI_COMM_WORLD, "MPI_COMM_WORLD");
  self.attributes.clear(self);
  world.attributes.clear(world);

  std::optional<Error> error;

  try {
    agree_to_leave();
  } catch (const Error& lost_rank) {
    error = lost_rank;
  }
  is_leaving = !had_sessions;
  if (!had_sessions) {
    Port::close_all();
    get_progress().disconnect_from_other_jobs();
  }
  std::optional<Error> send_error;
  get_progress().secondaries.acquire_all();
  get_progress().for_each_driven([&](ProgressContext& driven) {
    if (driven.detached_send_error) send_error = std::exchange(driven.detached_send_error, std::nullopt);
  });
  if (!error && !get_progress().get_job().is_fault_tolerant()) error = std::move(send_error);
  // The handler runs while its communicator exists. If it returns, MPI is finalized all the same.
  const int code = error ? raise(Kind::comm, nullptr, create_error_code(*error)) : MPI_SUCCESS;
  world_state = WorldState::finalized;
  Registry<Kind::comm>::unbind(abi::to_id(MPI_COMM_SELF));
  Registry<Kind::comm>::unbind(abi::to_id(MPI_COMM_WORLD));
  release_job();
  if (!had_sessions) stop_progress();
  if (should_leave_job()) leave_job();
  if (error) throw RaisedError{code};
}

void Initialized(int& flag) { flag = world_state != WorldState::uninitialized ? 1 : 0; }
void Finalized(int& flag) { flag = world_state == WorldState::finalized ? 1 : 0; }
void Query_thread(int& provided) { provided = thread_level; }
void Is_thread_main(int& flag) { flag = pthread_equal(main_thread, pthread_self()) != 0 ? 1 : 0; }

// Async-signal-safe, since programs call it from signal handlers.
int Abort(MPI_Comm, int errorcode) {
  SignalSafeText message;
  if (primary_progress->is_running()) {
    message << "Weft: rank " << primary_progress->get_job().get_rank();
  } else {
    message << "Weft: the program";
  }
  message << " called MPI_Abort with error code " << errorcode;
  abort_job(errorcode, message.get_view());
}

}  // namespace

void fail_uninitialized() {
  fail(ErrorClass::other, "{}",
       world_state == WorldState::finalized ? "MPI has been finalized" : "MPI is not initialized");
}

void begin_session(bool allows_threads) {
  join_job(allows_threads);
  had_sessions = true;
}

void end_session() {
  release_job();
  if (should_leave_job()) leave_job();
}

}  // namespace weft::api

#include "entries/world.inc"
