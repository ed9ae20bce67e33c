// One process's descriptor for a POSIX file. Every call that may block releases the progress lock.
#pragma once

#include <mutex>
#include <string>

#include "base/unique_fd.hpp"
#include "io/lustre.hpp"
#include "io/range.hpp"
#include "io/writeback.hpp"
#include "message/progress_context.hpp"

namespace weft::io {

enum class AccessKind { read, write };

class PosixFile {
 public:
  struct Options {
    int flags = 0, permissions = 0;     // as for open(2)
    bool is_created_elsewhere = false;  // see open_path()
    bool is_temporary = false;          // it will be deleted, so only sync() writes it to the device
    Striping striping = {};             // for a new file on Lustre
  };

  void open(ProgressContext& progress, const std::string& path, const Options& options);
  // Writes this descriptor's changes to the device first. The descriptor is closed even on error.
  void close();

  const std::string& get_path() const { return path_; }
  ProgressContext& get_progress() const { return *progress_; }
  bool is_regular() const { return regular_; }
  bool is_writable() const { return writable_; }

  // Whether other hosts may keep stale pages of the file, and write them back, unless access is locked.
  bool needs_locks() const { return nfs_ && writable_; }

  // Unknown unless the file is on Lustre.
  Striping get_striping() const;

  Count get_size() const;
  void resize(Count size);
  void preallocate(Count size);

  // Writes this descriptor's changes to the device, and makes those of other nodes visible.
  void sync();

  // Allocates the blocks of `range`, all of which are about to be written, where that speeds up the writes.
  void reserve_blocks(Range range) const;

  // Returns less than `size` only at the end of the file.
  Count read(Count offset, Byte* data, Count size) const;

  // Increments `written` after each system call, so that it is also correct after an error.
  void write(Count offset, const Byte* data, Count size, Count& written);

  // An advisory byte-range lock, among processes and threads: shared for reads, exclusive for writes.
  class Lock {
   public:
    enum class OnConflict { wait, fail };

    Lock(PosixFile& file, AccessKind kind, Range range, OnConflict on_conflict = OnConflict::wait);
    ~Lock();
    Lock(const Lock&) = delete;

   private:
    PosixFile& file_;
    Range range_;
    std::unique_lock<std::mutex> guard_;
  };

  // Whether another descriptor has a lock on part of `range`. Throws if the file system has no locks.
  bool is_locked(Range range) const;

 private:
  friend class RunWriter;

  [[noreturn]] void fail_with_errno(const char* action) const;
  void start_writeback(Range range) const;
  void flush();
  void rethrow_sync_error() const;
  void invalidate_cache() const;
  Count fetch_size() const;

  ProgressContext* progress_ = nullptr;
  UniqueFd descriptor_;
  std::string path_;
  bool regular_ = false, writable_ = false, temporary_ = false, ext4_ = false, nfs_ = false, lustre_ = false;
  bool mappable_ = false;  // stores to a shared mapping are equivalent to writes
  bool dirty_ = false;     // modified through this descriptor since the last flush
  // Permanent: Linux reports a write-back error once and marks the pages clean, so a retry would succeed.
  int sync_errno_ = 0;
  WritebackPolicy writeback_;
  std::mutex lock_mutex_;  // fcntl locks do not exclude threads that share a descriptor
};

}  // namespace weft::io
