#include "io/posix_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/tuning.hpp"
#include "io/paths.hpp"
#include "io/system_call.hpp"

namespace weft::io {
namespace {

flock make_flock(short type, Range range) {
  flock request{};
  request.l_type = type;
  request.l_whence = SEEK_SET;
  request.l_start = range.begin;
  request.l_len = range.size();
  return request;
}

int set_lock(ProgressContext& progress, int descriptor, int command, short type, Range range) {
  flock request = make_flock(type, range);
  return retry_unlocked(progress, [&] { return fcntl(descriptor, command, &request); });
}

}  // namespace

void PosixFile::fail_with_errno(const char* action) const { fail_for_path(path_, action, errno); }

void PosixFile::open(ProgressContext& progress, const std::string& path, const Options& options) {
  progress_ = &progress;
  path_ = path;
  writable_ = (options.flags & O_ACCMODE) != O_RDONLY;
  const bool has_striping = options.striping != Striping();
  const auto try_open = [&](int access) {
    mappable_ = access == O_RDWR;
    // O_NONBLOCK has no effect on a regular file, and prevents blocking on a named pipe.
    const int flags = (options.flags & ~O_ACCMODE) | access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK |
                      (has_striping ? lustre::delay_layout_flags : 0);
    descriptor_ = open_path(progress, path, flags, options.permissions, options.is_created_elsewhere);
  };
  // mmap needs read access, so prefer O_RDWR to O_WRONLY.
  try_open(writable_ ? O_RDWR : O_RDONLY);
  if (!descriptor_ && errno == EACCES && (options.flags & O_ACCMODE) == O_WRONLY) try_open(O_WRONLY);
  if (!descriptor_) fail_with_errno("open");

  const int descriptor = descriptor_.get();
  struct stat file {};
  struct statfs file_system {};
  if (retry_unlocked(*progress_,
                     [&] { return fstat(descriptor, &file) | fstatfs(descriptor, &file_system); }) < 0)
    fail_with_errno("inspect");
  if (S_ISDIR(file.st_mode)) fail_for_path(path_, "open", EISDIR);
  if (S_ISFIFO(file.st_mode)) fail_for_path(path_, "open", ESPIPE);
  regular_ = S_ISREG(file.st_mode);
  switch (regular_ ? file_system.f_type : 0) {
    case BTRFS_SUPER_MAGIC:
    case EXT4_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC: break;
    default: mappable_ = false;
  }
  ext4_ = regular_ && file_system.f_type == EXT4_SUPER_MAGIC;
  nfs_ = regular_ && file_system.f_type == NFS_SUPER_MAGIC;
  lustre_ = regular_ && file_system.f_type == lustre::super_magic;
  if (lustre_ && has_striping) lustre::set_striping(progress, descriptor, options.striping);
  temporary_ = options.is_temporary;
  invalidate_cache();
}

void PosixFile::close() {
  if (!temporary_) flush();
  const int descriptor = descriptor_.detach();
  // Linux releases the descriptor even on EINTR, so the call must not be retried.
  if (retry_unlocked(*progress_, [&] { return ::close(descriptor) < 0 && errno != EINTR ? -1 : 0; }) < 0)
    fail_with_errno("close");
  rethrow_sync_error();
}

Striping PosixFile::get_striping() const {
  return lustre_ ? lustre::get_striping(*progress_, descriptor_.get()) : Striping();
}

Count PosixFile::get_size() const {
  if (nfs_) return fetch_size();
  const Count size = retry_unlocked(*progress_, [&] { return lseek(descriptor_.get(), 0, SEEK_END); });
  if (size < 0) fail_with_errno("get the size of");
  return size;
}

void PosixFile::resize(Count size) {
  dirty_ = true;
  // Programs truncate their output before writing, even if it is /dev/null.
  if (regular_ && retry_unlocked(*progress_, [&] { return ftruncate(descriptor_.get(), size); }) < 0)
    fail_with_errno("resize");
}

void PosixFile::preallocate(Count size) {
  if (size == 0) return;
  dirty_ = true;
  const int result = retry_unlocked(*progress_, [&] {
    errno = posix_fallocate(descriptor_.get(), 0, size);
    return errno != 0 ? -1 : 0;
  });
  if (result < 0) fail_with_errno("preallocate");
}

void PosixFile::sync() {
  flush();
  rethrow_sync_error();
  invalidate_cache();
}

// Also covers stores to a shared mapping, which Linux tracks as dirty pages of the file.
void PosixFile::flush() {
  if (!std::exchange(dirty_, false)) return;
  writeback_ = {};
  // EINVAL means that the file has no storage to synchronize with, like /dev/null.
  if (retry_unlocked(*progress_, [&] { return fdatasync(descriptor_.get()); }) < 0 && errno != EINVAL)
    sync_errno_ = errno;
}

void PosixFile::rethrow_sync_error() const {
  if (sync_errno_ != 0) fail_for_path(path_, "synchronize", sync_errno_);
}

// Makes other NFS clients' writes visible. New attributes alone invalidate the cached pages only if they
// differ, which NFSv3 misses within one tick of the server's clock. Neither call needs a lock manager.
void PosixFile::invalidate_cache() const {
  if (!nfs_) return;
  fetch_size();
  retry_unlocked(*progress_, [&] { return posix_fadvise(descriptor_.get(), 0, 0, POSIX_FADV_DONTNEED); });
}

// Bypasses the attribute cache, which lseek and fstat use.
Count PosixFile::fetch_size() const {
  struct statx attributes {};
  if (retry_unlocked(*progress_, [&] {
        return statx(descriptor_.get(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &attributes);
      }) < 0)
    fail_with_errno("get the size of");
  return static_cast<Count>(attributes.stx_size);
}

// ext4 otherwise reserves each new block by itself, which takes a third of a write's time.
void PosixFile::reserve_blocks(Range range) const {
  if (!ext4_ || range.size() < TuningProfile::Io::fallocate_threshold) return;
  range.begin = std::max(range.begin, get_size());
  if (range.size() >= TuningProfile::Io::fallocate_threshold)
    retry_unlocked(*progress_, [&] {
      return fallocate(descriptor_.get(), FALLOC_FL_KEEP_SIZE, range.begin, range.size());
    });
}

Count PosixFile::read(Count offset, Byte* data, Count size) const {
  Count done = 0;
  while (done < size) {
    const Count result = retry_unlocked(
        *progress_, [&] { return pread(descriptor_.get(), data + done, size - done, offset + done); });
    if (result < 0) fail_with_errno("read");
    if (result == 0) break;
    done += result;
  }
  return done;
}

void PosixFile::write(Count offset, const Byte* data, Count size, Count& written) {
  const bool writes_back = regular_ && !temporary_;
  for (Count done = 0; done < size;) {
    // Splitting a large write lets the device work while the rest is copied.
    const Count chunk_size = writes_back ? std::min(size - done, WritebackPolicy::batch_size) : size - done;
    const Count result = retry_unlocked(
        *progress_, [&] { return pwrite(descriptor_.get(), data + done, chunk_size, offset + done); });
    if (result <= 0) fail_for_path(path_, "write", result < 0 ? errno : ENOSPC);
    dirty_ = true;
    if (writes_back) start_writeback(writeback_.record_write({offset + done, offset + done + result}));
    done += result;
    written += result;
  }
}

// Without a WAIT flag, the call leaves any write-back error for fdatasync to report.
void PosixFile::start_writeback(Range range) const {
  if (range.empty()) return;
  retry_unlocked(*progress_, [&] {
    return sync_file_range(descriptor_.get(), range.begin, range.size(), SYNC_FILE_RANGE_WRITE);
  });
}

PosixFile::Lock::Lock(PosixFile& file, AccessKind kind, Range range, OnConflict on_conflict)
    : file_(file), range_(range), guard_(file.lock_mutex_, std::defer_lock) {
  {
    const ProgressContext::Unlocked unlocked(*file.progress_);
    guard_.lock();
  }
  const int command = on_conflict == OnConflict::wait ? F_OFD_SETLKW : F_OFD_SETLK;
  if (set_lock(*file.progress_, file.descriptor_.get(), command, kind == AccessKind::read ? F_RDLCK : F_WRLCK,
               range) < 0)
    file.fail_with_errno("lock");
}

PosixFile::Lock::~Lock() {
  set_lock(*file_.progress_, file_.descriptor_.get(), F_OFD_SETLK, F_UNLCK, range_);
}

bool PosixFile::is_locked(Range range) const {
  // Prefer a real attempt, because an NFSv4 client with a delegation answers F_OFD_GETLK without the server.
  if (writable_) {
    if (set_lock(*progress_, descriptor_.get(), F_OFD_SETLK, F_WRLCK, range) < 0) {
      if (errno == EAGAIN || errno == EACCES) return true;
      fail_with_errno("lock");
    }
    set_lock(*progress_, descriptor_.get(), F_OFD_SETLK, F_UNLCK, range);
    return false;
  }
  flock request = make_flock(F_WRLCK, range);
  if (retry_unlocked(*progress_, [&] { return fcntl(descriptor_.get(), F_OFD_GETLK, &request); }) < 0)
    fail_with_errno("lock");
  return request.l_type != F_UNLCK;
}

}  // namespace weft::io
