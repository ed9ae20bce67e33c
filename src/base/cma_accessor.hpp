// Cross memory attach (CMA): the kernel copies to and from the private memory of another process on this
// host.
#pragma once

#include "base/count.hpp"

namespace weft {

// What a process publishes so that others can access its memory from `base` on.
struct CmaDescriptor {
  static CmaDescriptor create(const void* base);

  Count pid;
  // In another PID namespace the same id is another process, so an origin first verifies this random value.
  std::uint64_t cookie;
  const void* cookie_address;
  const void* base;
};

class CmaAccessor {
 public:
  CmaAccessor() = default;
  explicit CmaAccessor(const CmaDescriptor& target) : target_(&target) {}

  // These return false if the kernel refuses, perhaps after a partial copy. `offset` is from the base.
  bool try_read(Count offset, Byte* destination, Count size) {
    return try_copy(false, offset, destination, size);
  }
  bool try_write(Count offset, Byte* source, Count size) { return try_copy(true, offset, source, size); }

 private:
  bool try_copy(bool is_write, Count offset, Byte* local, Count size);

  const CmaDescriptor* target_ = nullptr;
  bool is_verified_ = false;
};

}  // namespace weft
