// The temporary buffers of an access. A file caches them, so that the next access has no page faults.
#pragma once

#include <memory>
#include <new>

#include "base/unique_fd.hpp"

namespace weft::io {

class StagingBuffer {
 public:
  // Returns at least `size` bytes. A call that grows the buffer discards its contents.
  Byte* reserve(Count size) {
    if (size > size_) {
      const Count larger = size + size / 8;
      data_.reset(static_cast<Byte*>(::operator new (larger, std::align_val_t{alignment})));
      size_ = larger;
    }
    return data_.get();
  }

  // Like reserve(), at the same page offset as file offset `offset`. On some processors the kernel copies
  // several times faster when source and destination have the same page offset.
  Byte* reserve_aligned(Count offset, Count size) { return reserve(size + alignment) + offset % alignment; }

 private:
  static constexpr Count alignment = 4096;
  struct Delete {
    void operator()(Byte* data) const { ::operator delete (data, std::align_val_t{alignment}); }
  };

  std::unique_ptr<Byte, Delete> data_;
  Count size_ = 0;
};

// Cached between accesses, because each page fault costs as much as copying fifty short runs.
struct FileMapping {
  Count start = 0;
  Mapping memory;
};

struct Workspace {
  StagingBuffer packed;       // this rank's data, if it needs packing or conversion
  StagingBuffer file_data;    // the sieve buffer or the collective buffer
  StagingBuffer client_data;  // an aggregator's data from or for its clients
  FileMapping mapping;
};

}  // namespace weft::io
