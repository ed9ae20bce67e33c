// Writes a packed stream to scattered runs of a file, without modifying the bytes between them.
#pragma once

#include <sys/uio.h>

#include "io/posix_file.hpp"
#include "io/workspace.hpp"

namespace weft::io {

// Short runs of a local file are copied into its mapped pages, hundreds per system call. The kernel performs
// the copies, so that a full disk or a truncation causes an error instead of SIGBUS.
class RunWriter {
 public:
  // `size` bytes at `data` will be written to about `run_count` runs, whose hull is `span`.
  RunWriter(PosixFile& posix_file, FileMapping& mapping, const Byte* data, Count size, Range span,
            Count run_count, Count& written);

  bool is_mapped() const { return mapping_ != nullptr; }

  // Continues at byte `position` of the stream. Runs that have not been finished are dropped.
  void seek(Count position) {
    data_ = stream_ + position;
    run_ = {};
    batch_bytes_ = 0, batch_run_count_ = 0;
  }

  // Writes the next `size` bytes of the stream at `offset`, possibly deferred until finish().
  void add(Count offset, Count size) {
    if (offset != run_.end) {
      end_run();
      run_.begin = offset;
    }
    run_.end = offset + size;
  }
  void finish();

 private:
  void end_run();
  void write(Range run);
  void write_batch();

  PosixFile& posix_file_;
  const Byte* const stream_;
  const Byte* data_ = stream_;
  Count& written_;
  Range run_;
  const FileMapping* mapping_ = nullptr;  // null if each run is written with pwrite
  Count batch_bytes_ = 0;
  size_t batch_run_count_ = 0;
  iovec batch_[512];
};

}  // namespace weft::io
