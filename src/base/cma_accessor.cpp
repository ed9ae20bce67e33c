#include "base/cma_accessor.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/array.hpp"
#include "base/copy.hpp"
#include "base/system.hpp"
#include "base/tuning.hpp"

namespace weft {
namespace {

bool copy_in_kernel(bool is_write, Count pid, void* local, const void* remote, Count size) {
  for (Count offset = 0; offset < size;) {
    const auto remaining = static_cast<size_t>(size - offset);
    const iovec local_iov{add_offset(local, offset), remaining},
        remote_iov{add_offset(remote, offset), remaining};
    const Count copied = (is_write ? process_vm_writev : process_vm_readv)(static_cast<pid_t>(pid),
                                                                           &local_iov, 1, &remote_iov, 1, 0);
    if (copied <= 0) return false;
    offset += copied;
  }
  return true;
}

// If the two page offsets would make the kernel's copy slow, this uses a bounce buffer with another offset.
bool copy_without_aliasing(bool is_write, Count pid, Byte* local, const Byte* remote, Count size) {
  const auto is_slow = [&](const Byte* buffer) {
    const auto local_address = reinterpret_cast<std::uintptr_t>(buffer);
    const auto remote_address = reinterpret_cast<std::uintptr_t>(remote);
    return is_write ? get_tuning_profile().is_kernel_copy_slow(remote_address, local_address)
                    : get_tuning_profile().is_kernel_copy_slow(local_address, remote_address);
  };
  if (!is_slow(local)) return copy_in_kernel(is_write, pid, local, remote, size);
  constexpr Count max_chunk_size = TuningProfile::Copy::cma_bounce_buffer_size;
  const Array<Byte> storage(std::min(size, max_chunk_size) + cache_line_size);
  Byte* const bounce_buffer = storage.data() + (is_slow(storage.data()) ? cache_line_size : 0);
  for (Count offset = 0; offset < size; offset += max_chunk_size) {
    const Count chunk_size = std::min(size - offset, max_chunk_size);
    if (is_write) copy_bytes(bounce_buffer, local + offset, chunk_size);
    if (!copy_in_kernel(is_write, pid, bounce_buffer, add_offset(remote, offset), chunk_size)) return false;
    if (!is_write) copy_bytes(local + offset, bounce_buffer, chunk_size);
  }
  return true;
}

}  // namespace

CmaDescriptor CmaDescriptor::create(const void* base) {
  static const std::uint64_t cookie = get_random_uint64();
  return {getpid(), cookie, &cookie, base};
}

bool CmaAccessor::try_copy(bool is_write, Count offset, Byte* local, Count size) {
  if (!is_verified_) {
    std::uint64_t cookie = 0;
    is_verified_ = copy_in_kernel(false, target_->pid, &cookie, target_->cookie_address, sizeof cookie) &&
                   cookie == target_->cookie;
    if (!is_verified_) return false;
  }
  if (!copy_without_aliasing(is_write, target_->pid, local, add_offset(target_->base, offset), size))
    return false;
  std::atomic_thread_fence(std::memory_order_seq_cst);  // so that a flush has nothing left to do
  return true;
}

}  // namespace weft
