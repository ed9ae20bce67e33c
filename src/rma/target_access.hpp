// How this rank accesses the memory of one target. The method is chosen once, on first use of the target.
#pragma once

#include "rma/accumulate.hpp"
#include "rma/origin_channel.hpp"
#include "rma/window_memory.hpp"

namespace weft::rma {

class BusyTargets;

// A target address is get_base() plus an offset, and must be within the window. A function that returns a
// request returns null if the operation is locally complete.
class TargetAccess {
 public:
  enum class Method : std::uint8_t {
    own_device,      // direct, but this rank's window is in device memory, so there are no fast paths
    direct,          // loads, stores and atomic instructions on mapped memory
    cma,             // the kernel copies large contiguous puts and gets, and the rest are active messages
    rdma,            // the network reads and writes long runs, and the rest are active messages
    active_message,  // the target executes each operation in its progress loop
  };

  TargetAccess(WindowMemory& memory, BusyTargets& busy_targets, Peer& peer, int rank);
  TargetAccess(const TargetAccess&) = delete;

  bool is_direct() const { return method_ <= Method::direct; }
  Byte* get_base() const { return base_; }  // null unless the access is direct
  // Only the target knows the bounds of a dynamic window, so for the other ranks this is max_count.
  Count size() const { return size_; }
  Count get_disp_unit() const { return disp_unit_; }
  Peer& get_peer() const { return peer_; }
  int get_rank() const { return rank_; }

  // The fast paths, for contiguous data.
  bool has_fast_path(Count size) const {
    return method_ == Method::direct || (!is_direct() && is_short(size));
  }
  [[gnu::always_inline]] Ref<Request> put_fast(Byte* target, const Byte* origin, Count size) {
    if (!is_direct()) [[unlikely]]
      return issue_short_put(target, origin, size);
    copy_bytes(target, origin, size);
    return nullptr;
  }
  [[gnu::always_inline]] Ref<Request> get_fast(const Byte* target, Byte* origin, Count size) {
    if (!is_direct()) [[unlikely]]
      return issue_short_get(target, origin, size);
    copy_bytes(origin, target, size);
    return nullptr;
  }
  // For one element of a predefined type. `result` may be null.
  [[gnu::always_inline]] void accumulate_fast(Byte* target, const AccumulateOp& op, const Byte* operand,
                                              Byte* result) {
    has_direct_atomics_ ? accumulate_element(accumulate_lock_, op, target, operand, result)
                        : issue_short_accumulate(target, op, operand, result);
  }
  [[gnu::always_inline]] void compare_and_swap(Byte* target, const Datatype& type, const Byte* operand,
                                               const Byte* expected, Byte* result) {
    has_direct_atomics_
        ? rma::compare_and_swap(accumulate_lock_, type.size(), target, operand, expected, result)
        : issue_compare_and_swap(target, type, operand, expected, result);
  }

  // For buffers of any layout.
  Ref<Request> put(const Buffer& target, const Buffer& origin);
  Ref<Request> get(const Buffer& target, const Buffer& origin);
  Ref<Request> accumulate(const Buffer& target, const AccumulateOp& op, const Buffer& operands,
                          const Buffer* result, Count size);

  // A busy target may have operations outstanding. use_channel() makes it busy, and creates the channel.
  bool is_busy() const { return is_busy_; }
  OriginChannel& use_channel() { return is_busy_ ? *channel_ : mark_busy(); }
  OriginChannel* find_channel() const { return channel_.get(); }

 private:
  friend class BusyTargets;

  template <class Operation>
  Ref<Request> issue(const Operation& operation);
  Ref<Request> issue_short_put(const Byte* target, const Byte* origin, Count size);
  Ref<Request> issue_short_get(const Byte* target, Byte* origin, Count size);
  void issue_short_accumulate(Byte* target, const AccumulateOp& op, const Byte* operand, Byte* result);
  void issue_compare_and_swap(Byte* target, const Datatype& type, const Byte* operand, const Byte* expected,
                              Byte* result);
  bool try_device_copy(Direction direction, const Buffer& target, const Buffer& origin);
  bool is_polling(Count size);
  bool try_cma(RmaOpcode opcode, const Buffer& target, const Buffer& origin, Count size);
  std::optional<Ref<Request>> try_rdma(RmaOpcode opcode, const Buffer& target, const Buffer& origin,
                                       Count size);
  bool should_use_network_atomics(PredefinedType element_type, Count element_size) const;
  Ref<Request> accumulate_by_processor(const Buffer& target, const AccumulateOp& op, const Buffer& operands,
                                       const Buffer* result, Count size);
  OriginChannel& mark_busy();

  Method method_ = Method::active_message;
  bool is_busy_ = false;
  bool has_direct_atomics_ = false, has_network_atomics_;
  Byte* base_ = nullptr;
  Count size_, disp_unit_;
  AccumulateLock accumulate_lock_;
  Ref<OriginChannel> channel_;
  BusyTargets& busy_targets_;
  CmaAccessor cma_;
  Ref<device::IpcWindow> device_window_;
  RemoteRun remote_run_;
  Peer& peer_;
  WindowId window_;
  int rank_;
};

// The busy targets of a window, so that the cost of completing all operations follows the targets in use.
class BusyTargets {
 public:
  bool empty() const { return targets_.empty(); }
  void add(TargetAccess& target) { targets_.push_back(&target); }
  void clear() { targets_.clear(); }
  const std::vector<TargetAccess*>& get_targets() const { return targets_; }

  // Waits for every target, and then returns the error of the first that was lost, or null.
  [[nodiscard]] const Error* complete_all(Completion completion) {
    return empty() ? nullptr : complete_all_slow(completion);
  }
  void discard_lost_operations();

  CompletionMethod completion_method = CompletionMethod::ack;  // of the current epoch

 private:
  const Error* complete_all_slow(Completion completion);

  std::vector<TargetAccess*> targets_;
  int completing_thread_count_ = 0;
};

}  // namespace weft::rma
