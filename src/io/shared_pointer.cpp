#include "io/shared_pointer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "collective/blocking.hpp"
#include "collective/propagate_error.hpp"
#include "io/lock_probe.hpp"
#include "io/paths.hpp"
#include "io/system_call.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"

namespace weft::io {
namespace {

class SharedMemoryPointer final : public SharedPointer {
 public:
  explicit SharedMemoryPointer(CollectiveComm& comm)
      : segment_(&comm.get_progress().get_job().get_segment()), is_owner_(comm.get_rank() == 0) {
    CollectiveError error;
    if (is_owner_) error.attempt([&] { offset_ = segment_->allocate(sizeof(Count)); });
    broadcast(comm, Buffer::of(offset_), 0);
    if (offset_ < 0) fail(ErrorClass::no_mem, "cannot allocate shared memory for the shared pointer");
  }

  // Not in the destructor: after a failed close, other ranks may still use the memory.
  void close(CollectiveComm&) override {
    if (is_owner_) segment_->deallocate(offset_, sizeof(Count));
  }

 private:
  Count fetch_and_update(Update update) override {
    if (mapping_.data() == nullptr) mapping_ = segment_->map(offset_, sizeof(Count));
    std::atomic<Count>& position = *mapping_.as<std::atomic<Count>>();
    Count old = position.load();
    while (!position.compare_exchange_weak(old, update.apply(old))) cpu_relax();
    return old;
  }

  Ref<Segment> segment_;
  bool is_owner_;
  Count offset_ = -1;
  Mapping mapping_;  // created on first use; most files never use the shared pointer
};

// Any rank may be the first to use the pointer, without communication. So the constructor verifies that all
// ranks could create and lock the same file, and an empty file means position 0.
class FilePointer final : public SharedPointer {
 public:
  FilePointer(CollectiveComm& comm, PosixFile& data_file) : progress_(comm.get_progress()) {
    struct Identity {
      std::uint64_t token, directory_inode;
    } identity{};
    CollectiveError error;
    std::filesystem::path directory;
    error.attempt([&] { identity = {get_random_uint64(), find_directory(data_file, directory)}; });
    const std::uint64_t local_inode = identity.directory_inode;
    broadcast(comm, Buffer::of(identity), 0);
    error.attempt([&] {
      if (local_inode != identity.directory_inode)
        fail(ErrorClass::not_same, "\"{}\" is not the same directory as on rank 0", directory.string());
    });
    error.propagate_and_throw(comm);
    require_coherent_locks(comm, data_file, PosixFile::Lock::OnConflict::fail);
    path_ = directory / format_text(".weft-pointer-{:016x}", identity.token);
  }

  void close(CollectiveComm& comm) override {
    file_.reset();  // NFS renames a file that is open instead of deleting it
    if (allreduce_value(comm, is_used_ ? 1 : 0, Operator::max) == 0) return;
    propagate_error(comm, [&] {
      if (comm.get_rank() == 0) remove_file(comm.get_progress(), path_, true);
    });
  }

 private:
  // Sets `directory` to that of `data_file`, and returns its inode number. Throws unless it is writable, and
  // on the file system whose locks `data_file` can probe.
  static std::uint64_t find_directory(const PosixFile& data_file, std::filesystem::path& directory) {
    const std::string& path = data_file.get_path();
    struct stat file_attributes {
    }, attributes{};
    const bool is_usable = retry_unlocked(data_file.get_progress(), [&] {
                             std::error_code error_code;  // leaves the path empty, so that stat fails
                             directory = std::filesystem::canonical(path, error_code).parent_path();
                             return stat(path.c_str(), &file_attributes) |
                                    stat(directory.c_str(), &attributes) | eaccess(directory.c_str(), W_OK);
                           }) == 0;
    // eaccess ignores the mode for root.
    const bool is_read_only = (attributes.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0;
    if (!is_usable || is_read_only || !data_file.is_regular() || attributes.st_dev != file_attributes.st_dev)
      fail(ErrorClass::access, "the directory of \"{}\" cannot hold the shared pointer", path);
    return attributes.st_ino;
  }

  PosixFile& get_file() {
    if (file_) return *file_;
    is_used_ = true;
    auto file = std::make_unique<PosixFile>();
    file->open(progress_, path_,
               {.flags = O_RDWR | O_CREAT | O_NOFOLLOW, .permissions = 0600, .is_temporary = true});
    if (!file_) file_ = std::move(file);  // another thread may have opened it in the meantime
    return *file_;
  }

  Count fetch_and_update(Update update) override {
    PosixFile& file = get_file();
    const PosixFile::Lock lock(file, AccessKind::write, {0, sizeof(Count)});
    Count old = 0;
    Count written = 0;
    file.read(0, add_offset(&old, 0), sizeof old);
    const Count position = update.apply(old);
    if (position != old) file.write(0, add_offset(&position, 0), sizeof position, written);
    return old;
  }

  ProgressContext& progress_;
  std::string path_;
  std::unique_ptr<PosixFile> file_;
  bool is_used_ = false;
};

class RootPointer final : public SharedPointer, private Task {
 public:
  explicit RootPointer(CollectiveComm& comm) : comm_(&comm) {
    if (comm.get_rank() != 0) return;
    request_ = make<Receive>(comm.from(any_source, request_tag), Buffer::of(requested_update_));
    request_->watcher = this;
    request_->start();
    request_->expect_background_progress();
  }
  ~RootPointer() override {
    if (request_) request_->watcher = nullptr;
  }

 private:
  enum { request_tag, response_tag };

  Count fetch_and_update(Update update) override {
    if (comm_->get_rank() == 0) return std::exchange(position_, update.apply(position_));
    Count old = 0;
    Receive response(comm_->from(0, response_tag), Buffer::of(old));
    response.start();
    send(comm_->to(0, request_tag), Buffer::of(update));
    response.wait();
    return old;
  }

  bool run() override {
    // Either no other rank is left to send a request, or the communicator is revoked.
    if (request_->get_error() != nullptr) return true;
    const Count old = fetch_and_update(requested_update_);
    post_message(comm_->to(request_->get_status().source, response_tag), {add_offset(&old, 0), sizeof old});
    request_->start();
    return true;
  }

  // No request of this rank can report the error, so the client's receive must fail.
  void on_task_error(const Error& error) override {
    if (!request_->is_done()) return;
    comm_->get_peer(request_->get_status().source).reset_connection(error);
    request_->start();
  }

  Ref<CollectiveComm> comm_;
  Count position_ = 0;
  Update requested_update_{};
  Ref<Request> request_;
};

}  // namespace

std::unique_ptr<SharedPointer> SharedPointer::create(CollectiveComm& comm, bool single_node,
                                                     PosixFile& file) {
  try {  // both constructors throw on all ranks or on none
    if (single_node) return std::make_unique<SharedMemoryPointer>(comm);
    return std::make_unique<FilePointer>(comm, file);
  } catch (const Error& error) {
    if (error.get_error_class() == ErrorClass::proc_aborted) throw;
    return std::make_unique<RootPointer>(comm);
  }
}

}  // namespace weft::io
