// An aggregator's copy of one file block, which clients' data is inserted into or extracted from.
#pragma once

#include <span>

#include "io/coverage.hpp"
#include "io/posix_file.hpp"
#include "io/workspace.hpp"

namespace weft::io {

// The wire form of a strided run, relative to the start of its block. A strided run with several runs lies
// inside the block, so its stride fits 32 bits too.
struct BlockRun {
  std::int32_t offset, length, stride, count;

  static BlockRun from_file_run(const StridedRun& strided_run, Count origin) {
    const auto narrow = [](Count number) { return static_cast<std::int32_t>(number); };
    return {narrow(strided_run.offset - origin), narrow(strided_run.length), narrow(strided_run.stride),
            narrow(strided_run.count)};
  }
  StridedRun to_file_run(Count origin) const { return {origin + offset, length, stride, count}; }
};

class CollectiveBuffer {
 public:
  CollectiveBuffer(PosixFile& posix_file, Workspace& workspace)
      : posix_file_(posix_file), workspace_(workspace) {}

  // Selects the block at file offset `origin`, of which only `span` will be accessed.
  void begin(AccessKind kind, Count origin, Range span);

  // Reads the span from the file. On error, zeroes the buffer and throws.
  void load();
  void extract(std::span<const BlockRun> strided_runs, Byte* packed) const;

  void insert(std::span<const BlockRun> strided_runs, const Byte* packed);
  // Writes only the inserted bytes. Sets `valid_end` to the offset up to which they are written, also on
  // error.
  void store(Count& valid_end);

 private:
  Byte* get_address(Count offset) const { return data_ + (offset - span_.begin); }
  void store_runs(Count& valid_end);

  PosixFile& posix_file_;
  Workspace& workspace_;
  Count origin_ = 0;
  Range span_;
  Byte* data_ = nullptr;
  Coverage coverage_;
};

}  // namespace weft::io
