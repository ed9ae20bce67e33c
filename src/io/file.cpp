#include "io/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/check.hpp"
#include "collective/blocking.hpp"
#include "io/lock_probe.hpp"
#include "io/paths.hpp"
#include "message/wait.hpp"

namespace weft {

using namespace io;

namespace {

struct OpenInfo {
  Count job, node, mode, has_comm;
};

std::vector<OpenInfo> gather_open_infos(Communicator& comm, const Mode& mode, bool has_comm) {
  const Job& job = comm.get_progress().get_job();
  return allgather_value(comm, OpenInfo{static_cast<Count>(job.get_process_id().job),
                                        job.get_node(job.get_rank()), mode.bits, has_comm ? 1 : 0});
}

// Returns the first rank of each node, then the second of each, and so on. Also sets `node_count`.
std::vector<int> order_aggregators(const std::vector<OpenInfo>& open_infos, int& node_count) {
  std::map<std::pair<Count, Count>, int> rank_counts;
  std::vector<std::pair<int, int>> order;
  order.reserve(open_infos.size());
  for (const OpenInfo& open_info : open_infos)
    order.emplace_back(rank_counts[{open_info.job, open_info.node}]++, order.size());
  std::sort(order.begin(), order.end());
  node_count = static_cast<int>(rank_counts.size());
  std::vector<int> ranks;
  ranks.reserve(order.size());
  for (const auto& [local_rank, rank] : order) ranks.push_back(rank);
  return ranks;
}

void check_mode(const Mode& mode) {
  const char* problem = nullptr;
  if (!mode.reads && !mode.writes) problem = "must contain exactly one of RDONLY, WRONLY and RDWR";
  if (mode.reads && !mode.writes && (mode.create || mode.exclusive))
    problem = "combines RDONLY with CREATE or EXCL";
  if (mode.reads && mode.writes && mode.sequential) problem = "combines RDWR with SEQUENTIAL";
  if (problem != nullptr) fail(ErrorClass::amode, "amode is {}, which {}", mode.bits, problem);
}

}  // namespace

File::File(Ref<Communicator> comm, std::string_view name, const Mode& mode)
    : ErrorScope(Kind::file), comm_(std::move(comm)), name_(name), mode_(mode) {
  const Datatype& byte = Datatype::get_predefined(PredefinedType::byte);
  view_ = make<View>(0, byte, byte, Representation::get("native"));
}

File::~File() {
  if (!delete_on_close_path_.empty()) unlink(delete_on_close_path_.c_str());
}

Ref<File> File::open(Communicator& comm, std::string_view name, const Mode& mode, const Info* info) {
  if (comm.is_inter()) fail(ErrorClass::comm, "comm is an intercommunicator");
  Ref<File> file;
  try {
    file = new File(comm.clone_in_primary(), name, mode);
  } catch (const Error&) {
    // The clone may have succeeded on other ranks, which this one cannot reach through it.
    gather_open_infos(comm, mode, false);
    throw;
  }
  file->initialize(comm, info);
  return file;
}

void File::initialize(Communicator& parent, const Info* info) try {
  const std::vector<OpenInfo> open_infos = gather_open_infos(parent, mode_, true);
  for (const OpenInfo& open_info : open_infos) {
    if (open_info.has_comm == 0) fail(ErrorClass::proc_aborted, "another rank could not duplicate comm");
    if (open_info.mode != mode_.bits)
      fail(ErrorClass::not_same, "amode is {} here, but {} on another rank", mode_.bits, open_info.mode);
  }
  check_mode(mode_);
  int node_count = 0;
  aggregators_ = order_aggregators(open_infos, node_count);
  single_node_ = node_count == 1;
  open_posix_file(info);
  hints_ = Hints(comm_->size(), node_count, comm_->get_rank() == 0 ? posix_file_.get_striping() : Striping());
  set_hints(info);
  if (mode_.append) {
    propagate_error(*comm_, [&] { position_ = get_size(); });
    shared_pointer_base_ = allreduce_value(*comm_, position_, Operator::max);
  }
  shared_pointer_ = SharedPointer::create(*comm_, single_node_, posix_file_);
  if (mode_.delete_on_close && comm_->get_rank() == 0) {
    std::error_code error_code;  // fails only without a working directory, which has no files to delete
    delete_on_close_path_ = std::filesystem::absolute(posix_file_.get_path(), error_code);
  }
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

void File::open_posix_file(const Info* info) {
  const int access = !mode_.writes ? O_RDONLY : mode_.reads ? O_RDWR : O_WRONLY;
  const int creation = O_CREAT | (mode_.exclusive ? O_EXCL : 0);
  const bool is_creator = mode_.create && comm_->get_rank() == 0;
  const auto open_locally = [&] {
    posix_file_.open(comm_->get_progress(), strip_file_system_prefix(name_),
                     {.flags = is_creator ? access | creation : access,
                      .permissions = parse_permissions(info),
                      .is_created_elsewhere = mode_.create && !is_creator,
                      .is_temporary = mode_.delete_on_close,
                      .striping = is_creator ? parse_striping(info) : Striping()});
  };
  if (mode_.create) {
    propagate_error(*comm_, [&] {
      if (is_creator) open_locally();
    });
  }
  propagate_error(*comm_, [&] {
    if (!is_creator) open_locally();
  });
}

void File::wait_for_accesses() const {
  wait_until(
      comm_->get_progress(), [&] { return pending_access_count_ == 0; },
      [&] { return format_text("the accesses to \"{}\"", name_); });
}

Count File::get_size() const {
  if (queued_accesses_.has_writes()) queued_accesses_.wait(posix_file_);
  return posix_file_.get_size();
}

void File::close() {
  wait_for_accesses();
  const Ref<Request> unfinished_split = std::exchange(split, {}).request;
  if (unfinished_split)
    report_tolerated("MPI_File_close: \"{}\" has a split collective access that has not ended", name_);
  cached_workspace_ = {};  // its mapping would keep the file open
  CollectiveError error;
  // Each rank syncs what its own descriptor wrote, which on an aggregator includes its clients' data.
  error.attempt([&] { posix_file_.close(); });
  if (unfinished_split) error.attempt([&] { unfinished_split->wait(); });
  try {
    close_collectively(error);
  } catch (const Error&) {
    error.rethrow();  // this rank's own lost data takes precedence
    throw;
  }
}

void File::close_collectively(CollectiveError error) try {
  const std::unique_ptr<SharedPointer> shared_pointer = std::move(shared_pointer_);
  Collective::run_blocking(*comm_, [&](Collective& c) { return error.propagate(c); });

  CollectiveError cleanup_error;
  cleanup_error.attempt([&] { shared_pointer->close(*comm_); });
  if (mode_.delete_on_close) {
    propagate_error(*comm_, [&] {
      if (!delete_on_close_path_.empty())
        remove_file(comm_->get_progress(), std::exchange(delete_on_close_path_, {}), true);
    });
  }
  error.rethrow();
  cleanup_error.rethrow();
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

void File::require_access(AccessKind kind) const {
  const std::string_view name = name_;
  if (kind == AccessKind::write && !mode_.writes)
    fail(ErrorClass::read_only, "\"{}\" is open only for reading", name);
  if (kind == AccessKind::read && !mode_.reads)
    fail(ErrorClass::access, "\"{}\" is open only for writing", name);
}

void File::require_random_access() const {
  if (mode_.sequential) fail(ErrorClass::unsupported_operation, "\"{}\" is open in sequential mode", name_);
}

// Collective. Also acts as a barrier.
void File::require_same(Count value, const char* name) const {
  for (const Count other : allgather_value(*comm_, value)) {
    if (other != value)
      fail(ErrorClass::not_same, "{} is {} here, but {} on another rank", name, value, other);
  }
}

void File::change_size(Count size, void (PosixFile::*change)(Count)) try {
  require_access(AccessKind::write);
  require_random_access();
  wait_for_accesses();
  require_same(size, "size");
  if (size < 0) fail(ErrorClass::arg, "size is {}, which is negative", size);
  propagate_error(*comm_, [&] {
    if (comm_->get_rank() == 0) (posix_file_.*change)(size);
  });
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

void File::resize(Count size) { change_size(size, &PosixFile::resize); }

void File::preallocate(Count size) {
  if (size == 0 && !mode_.writes)
    return report_tolerated("MPI_File_preallocate: size is 0, but \"{}\" is open only for reading", name_);
  change_size(size, &PosixFile::preallocate);
}

void File::sync() try {
  wait_for_accesses();
  cached_workspace_.mapping = {};  // or the kernel would write-protect its pages one at a time
  propagate_error(*comm_, [&] { posix_file_.sync(); });
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

void File::set_hints(const Info* info) try {
  Hints hints = hints_;
  hints.parse(info, comm_->size());
  broadcast(*comm_, Buffer::of(hints), 0);
  hints_ = hints;
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

Ref<Info> File::get_info() const {
  const Ref<Info> info = stored_hints->copy();
  hints_.export_to(*info);
  info->set("filename", name_);
  return info;
}

void File::set_atomic(bool atomic) try {
  wait_for_accesses();
  require_same(atomic ? 1 : 0, "flag");
  if (atomic && !atomic_ && mode_.writes)
    require_coherent_locks(*comm_, posix_file_, PosixFile::Lock::OnConflict::wait);
  atomic_ = atomic;
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

void File::set_view(FunctionRef<Ref<View>(Count)> make_view, const Info* info) try {
  struct ViewInfo {
    Hints hints;
    Count etype_size;
    bool failed, contiguous, used_shared_pointer;
  };
  queued_accesses_.wait(posix_file_);
  if (mode_.sequential) barrier(*comm_);
  CollectiveError error;
  Ref<View> view;
  ViewInfo local{};
  error.attempt([&] {
    view = make_view(mode_.sequential ? view_->get_offset(advance_shared_pointer(0)) : 0);
    local.etype_size = view->get_etype_size();
    local.contiguous = view->is_contiguous();
  });
  local.hints = hints_;
  local.hints.parse(info, comm_->size());
  local.failed = error.has_error();
  local.used_shared_pointer = shared_pointer_used_;

  const std::vector<ViewInfo> all = allgather_value(*comm_, local);
  const auto any_rank = [&](auto predicate) { return std::any_of(all.begin(), all.end(), predicate); };
  if (any_rank([](const ViewInfo& view_info) { return view_info.failed; })) error.propagate_and_throw(*comm_);
  if (any_rank([&](const ViewInfo& view_info) { return view_info.etype_size != local.etype_size; }))
    report_tolerated("MPI_File_set_view: etype has size {} on this rank, but not on every rank",
                     local.etype_size);
  if (any_rank([](const ViewInfo& view_info) { return view_info.used_shared_pointer; })) {
    propagate_error(*comm_, [&] {
      if (comm_->get_rank() == 0) shared_pointer_->set(0);
    });
  }
  all_views_contiguous_ = !any_rank([](const ViewInfo& view_info) { return !view_info.contiguous; });
  hints_ = all[0].hints;
  view_ = std::move(view);
  position_ = shared_pointer_base_ = 0;
  shared_pointer_used_ = false;
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

}  // namespace weft
