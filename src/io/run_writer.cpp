#include "io/run_writer.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "base/system.hpp"
#include "base/tuning.hpp"
#include "message/progress_context.hpp"

namespace weft::io {
namespace {

// Runs that are close on average may be clustered, and the holes between clusters must stay unallocated.
constexpr Count max_allocation_ratio = 16;

}  // namespace

RunWriter::RunWriter(PosixFile& posix_file, FileMapping& mapping, const Byte* data, Count size, Range span,
                     Count run_count, Count& written)
    : posix_file_(posix_file), stream_(data), written_(written) {
  if (!posix_file.mappable_ || run_count < TuningProfile::Io::mmap_run_threshold ||
      span.size() / run_count > get_page_size())
    return;
  try {
    if (span.size() / max_allocation_ratio <= size) posix_file.reserve_blocks(span);
    // Extend the file with a write, since ftruncate could discard another rank's data. The write also updates
    // the modification time, which stores to a mapped page need not do.
    Count uncounted = 0;
    posix_file.write(span.end - 1, data + size - 1, 1, uncounted);
    if (span.begin < mapping.start || span.end - mapping.start > mapping.memory.size()) {
      const ProgressContext::Unlocked unlocked(*posix_file.progress_);
      const Count start = span.begin - span.begin % get_page_size();
      mapping = {start, Mapping(posix_file.descriptor_.get(), start,
                                std::max(span.end - start, TuningProfile::Io::min_mapping_size))};
    }
    mapping_ = &mapping;
  } catch (const Error&) {
    mapping_ = nullptr;  // selects pwrite, which writes as much as possible and then reports the cause
  }
}

void RunWriter::finish() {
  end_run();
  write_batch();
}

void RunWriter::end_run() {
  if (run_.empty()) return;
  if (mapping_ == nullptr) return write(run_);
  batch_[batch_run_count_++] = {mapping_->memory.data() + (run_.begin - mapping_->start),
                                static_cast<size_t>(run_.size())};
  batch_bytes_ += run_.size();
  if (batch_run_count_ == std::size(batch_)) write_batch();
}

void RunWriter::write(Range run) {
  posix_file_.write(run.begin, data_, run.size(), written_);
  data_ += run.size();
}

void RunWriter::write_batch() {
  const std::span runs(batch_, std::exchange(batch_run_count_, 0));
  const Count size = std::exchange(batch_bytes_, 0);
  if (runs.empty()) return;
  Count copied = 0;
  bool is_denied = !posix_file_.mappable_;
  if (!is_denied) {
    const ProgressContext::Unlocked unlocked(*posix_file_.progress_);
    const iovec source{add_offset(data_, 0), static_cast<size_t>(size)};
    copied = process_vm_readv(gettid(), runs.data(), runs.size(), &source, 1, 0);
    is_denied = copied < 0 && errno != EFAULT;
  }
  posix_file_.dirty_ = true;
  if (is_denied) posix_file_.mappable_ = false;
  if (copied == size) {
    data_ += size;
    written_ += size;
    return;
  }
  for (const iovec& run : runs) {
    const Count offset = mapping_->start + (static_cast<Byte*>(run.iov_base) - mapping_->memory.data());
    write({offset, offset + static_cast<Count>(run.iov_len)});
  }
}

}  // namespace weft::io
