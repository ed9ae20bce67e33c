// The terms of remote memory access: one process registers memory, and another reads or writes it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/count.hpp"

namespace weft {

// Contiguous memory of this process.
using LocalRun = std::span<Byte>;

// In place of the ordinal of the CUDA device that holds some memory.
inline constexpr int no_device = -1;

// Contiguous registered memory, as another process names it. Only its transport interprets `key`.
struct RemoteRun {
  std::uint64_t address = 0, key = 0;
  Count size = 0;

  RemoteRun slice(Count offset, Count length) const { return {address + offset, key, length}; }
};

// A registration. Other processes can access the memory until it is destroyed, or its transport is.
struct MemoryRegion {
  virtual ~MemoryRegion() = default;

  // For a window whose pages stay the same until this is destroyed; see Network::add_stable_memory.
  virtual void mark_stable() {}

  std::vector<RemoteRun> runs;
};

// A part of a read or a write that is contiguous on both sides.
struct TransferSegment {
  Byte* local;
  RemoteRun remote;
  int device = no_device;  // of `local`; see Capabilities::min_device_read_size
};

enum class TransferState : std::uint8_t {
  declined,  // the data must go in frames; part of it may have been transferred
  complete,
  pending,
};

// A write of one segment of up to this size has copied its data when it returns.
inline constexpr Count max_copied_write_size = 256;

enum class AtomicOpcode : std::uint8_t {
  read,
  swap,
  add,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  compare_and_swap,
};

// An operation on each aligned, unsigned word of `target`. It is atomic only with respect to others of its
// kind, and not to a processor's instructions.
struct AtomicOperation {
  AtomicOpcode opcode;
  Count word_size;  // 4 or 8
  RemoteRun target;
  const Byte* operands;  // unless the opcode is `read`
  const Byte* expected;  // for compare_and_swap
  Byte* result;          // gets the previous values, unless it is null
};

class TransferCompletion {
 public:
  // Called from a poll, when the data is in the memory of its destination. The transfers of one connection
  // complete in the order in which they began. One that fails does not complete, but fails its connection.
  virtual void on_transfer_complete() = 0;

 protected:
  ~TransferCompletion() = default;
};

}  // namespace weft
