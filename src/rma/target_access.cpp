#include "rma/target_access.hpp"

#include <tuple>

#include "base/settings.hpp"
#include "device/copy.hpp"
#include "rma/network_atomics.hpp"

namespace weft::rma {

TargetAccess::TargetAccess(WindowMemory& memory, BusyTargets& busy_targets, Peer& peer, int rank)
    : has_network_atomics_(memory.uses_network_atomics(rank)),
      size_(memory.get_info(rank).size),
      disp_unit_(memory.get_info(rank).disp_unit),
      busy_targets_(busy_targets),
      remote_run_(memory.get_remote_run(rank)),
      peer_(peer),
      window_(memory.get_info(rank).window),
      rank_(rank) {
  const int node_rank = memory.get_node_group().find_node_rank(rank);
  if (memory.is_mapped(rank)) {
    method_ =
        rank == memory.get_own_rank() && memory.has_device_memory() ? Method::own_device : Method::direct;
    has_direct_atomics_ = !has_network_atomics_;
    base_ = memory.get_base(rank);
    accumulate_lock_ = memory.get_accumulate_lock(rank);
  } else if (memory.is_dynamic()) {
    size_ = max_count;
  } else if (node_rank != no_rank) {
    method_ = Method::cma;
    const SharedWindowState& state = memory.get_node_group().get_state(node_rank);
    cma_ = CmaAccessor(state.cma_descriptor);
    if (state.device_descriptor.handle.size > 0)
      device_window_ = make<device::IpcWindow>(state.device_descriptor);
  } else if (remote_run_.size > 0) {
    method_ = Method::rdma;
  }
}

OriginChannel& TargetAccess::mark_busy() {
  if (!channel_) channel_ = peer_.progress.make<OriginChannel>(peer_, window_, rank_);
  busy_targets_.add(*this);
  is_busy_ = true;
  return *channel_;
}

template <class Operation>
[[gnu::always_inline]] inline Ref<Request> TargetAccess::issue(const Operation& operation) {
  if (operation.size == 0) return nullptr;
  return use_channel().issue(operation, busy_targets_.completion_method);
}

// A put that a sync message completes needs no ack, but a remote write does, which only a large one repays.
std::optional<Ref<Request>> TargetAccess::try_rdma(RmaOpcode opcode, const Buffer& target,
                                                   const Buffer& origin, Count size) {
  if (method_ != Method::rdma) return std::nullopt;
  OriginChannel& channel = use_channel();
  const Count min_size = peer_.connection.get_capabilities().min_window_transfer_size;
  const bool adds_ack =
      opcode == RmaOpcode::put && busy_targets_.completion_method == CompletionMethod::sync_message;
  if (adds_ack ? size / Tuning::active_target_write_factor < std::max(min_size, max_short_size)
               : size < min_size)
    return std::nullopt;
  return channel.use_rdma(remote_run_).try_transfer(opcode, target, origin, size);
}

Ref<Request> TargetAccess::issue_short_put(const Byte* target, const Byte* origin, Count size) {
  if (method_ == Method::rdma) return put(Buffer::bytes(target, size), Buffer::bytes(origin, size));
  return issue(ShortOperation{RmaOpcode::put, Operator::replace, PredefinedType::byte, to_integer(target),
                              size, origin, nullptr});
}

Ref<Request> TargetAccess::issue_short_get(const Byte* target, Byte* origin, Count size) {
  if (method_ == Method::rdma) return get(Buffer::bytes(target, size), Buffer::bytes(origin, size));
  return issue(ShortOperation{RmaOpcode::get, Operator::no_op, PredefinedType::byte, to_integer(target), size,
                              nullptr, origin});
}

bool TargetAccess::should_use_network_atomics(PredefinedType element_type, Count element_size) const {
  return has_network_atomics_ && is_integer_word(element_type, element_size);
}

void TargetAccess::issue_short_accumulate(Byte* target, const AccumulateOp& op, const Byte* operand,
                                          Byte* result) {
  const Count size = op.kernel.element_size;
  if (should_use_network_atomics(op.element_type, size)) {
    const Buffer result_buffer = Buffer::bytes(result, size);
    accumulate(Buffer::bytes(target, size), op, Buffer::bytes(operand, size),
               result != nullptr ? &result_buffer : nullptr, size);
  } else if (is_direct()) {
    accumulate_element(accumulate_lock_, op, target, operand, result);
  } else {
    const RmaOpcode opcode = result != nullptr ? RmaOpcode::get_accumulate : RmaOpcode::accumulate;
    issue(ShortOperation{opcode, op.op, op.element_type, to_integer(target), size, operand, result});
  }
}

void TargetAccess::issue_compare_and_swap(Byte* target, const Datatype& type, const Byte* operand,
                                          const Byte* expected, Byte* result) {
  const Count size = type.size(), offset = to_integer(target) - to_integer(base_);
  const PredefinedType element_type = type.get_layout().basic_type;
  if (should_use_network_atomics(element_type, size) && offset % size == 0)
    return use_channel()
        .use_rdma(remote_run_)
        .start_atomic(AtomicOpcode::compare_and_swap, size, offset, size, operand, expected, result);
  if (is_direct()) return rma::compare_and_swap(accumulate_lock_, size, target, operand, expected, result);
  Byte operands[2 * max_element_size];
  std::copy_n(expected, size, std::copy_n(operand, size, operands));
  issue(ShortOperation{RmaOpcode::compare_and_swap, Operator::replace, element_type, offset, size, operands,
                       result});
}

bool TargetAccess::try_device_copy(Direction direction, const Buffer& target, const Buffer& origin) {
  return device_window_ && device::is_on_device(origin) && origin.size() == target.size() &&
         (!channel_ || channel_->is_acknowledged()) && device_window_->try_copy(direction, target, origin);
}

// Whether the target is likely to serve an active message of this size sooner than the kernel would copy it.
bool TargetAccess::is_polling(Count size) {
  // The target may be asking the same of this rank.
  peer_.progress.get_driver().get_activity().count_poll();
  peer_.progress.poll();
  peer_.connection.open();
  Connection* transport = peer_.connection.get_transport();
  return transport != nullptr && peer_.is_active() &&
         transport->has_peer_polled_within(TuningProfile::Progress::stall_time +
                                           size / Tuning::cma_bytes_per_nanosecond);
}

bool TargetAccess::try_cma(RmaOpcode opcode, const Buffer& target, const Buffer& origin, Count size) {
  const Count threshold = settings::window_copy_size.value;
  if (method_ != Method::cma || threshold == 0 || size < threshold || !target.is_contiguous() ||
      !origin.is_contiguous())
    return false;
  // The copy would overtake the active messages, which may be of an earlier epoch.
  if (channel_ && !channel_->is_acknowledged()) return false;
  if (is_polling(size)) return false;
  const Count offset = to_integer(target.get_first_byte());
  const bool is_copied = opcode == RmaOpcode::put ? cma_.try_write(offset, origin.get_first_byte(), size)
                                                  : cma_.try_read(offset, origin.get_first_byte(), size);
  if (!is_copied) method_ = Method::active_message;
  return is_copied;
}

Ref<Request> TargetAccess::put(const Buffer& target, const Buffer& origin) {
  if (is_direct()) {
    device::copy_any(target, origin);
  } else if (auto request = try_rdma(RmaOpcode::put, target, origin, origin.size())) {
    return std::move(*request);
  } else if (!try_cma(RmaOpcode::put, target, origin, origin.size()) &&
             !try_device_copy(Direction::unpack, target, origin)) {
    return issue(GeneralOperation{RmaOpcode::put, Operator::replace, target, origin.size(), origin, {}});
  }
  return nullptr;
}

Ref<Request> TargetAccess::get(const Buffer& target, const Buffer& origin) {
  if (is_direct()) {
    device::copy_any(origin, target);
  } else if (auto request = try_rdma(RmaOpcode::get, target, origin, target.size())) {
    return std::move(*request);
  } else if (!try_cma(RmaOpcode::get, target, origin, target.size()) &&
             !try_device_copy(Direction::pack, target, origin)) {
    return issue(GeneralOperation{RmaOpcode::get, Operator::no_op, target, target.size(), {}, origin});
  }
  return nullptr;
}

Ref<Request> TargetAccess::accumulate(const Buffer& target, const AccumulateOp& op, const Buffer& operands,
                                      const Buffer* result, Count size) {
  if (!should_use_network_atomics(op.element_type, op.kernel.element_size) || size == 0) [[likely]]
    return accumulate_by_processor(target, op, operands, result, size);
  const auto accumulate_unaligned = [&](Count offset, Count length, const Byte* run_operands,
                                        Byte* run_result) {
    const Buffer run(add_offset(base_, offset), length / op.kernel.element_size,
                     Datatype::get_predefined(op.element_type));
    const Buffer result_buffer = Buffer::bytes(run_result, length);
    accumulate_by_processor(run, op, Buffer::bytes(run_operands, run_operands != nullptr ? length : 0),
                            run_result != nullptr ? &result_buffer : nullptr, length);
    std::ignore = channel_->complete(Completion::local);  // the end of the epoch reports a lost target
  };
  const Buffer relative_target(add_offset(target.get_address(), -to_integer(base_)), target.count(),
                               target.get_type());
  return accumulate_by_network(use_channel().use_rdma(remote_run_), op, relative_target, operands, result,
                               size, accumulate_unaligned);
}

Ref<Request> TargetAccess::accumulate_by_processor(const Buffer& target, const AccumulateOp& op,
                                                   const Buffer& operands, const Buffer* result, Count size) {
  if (is_direct()) {
    should_accumulate_on_device(op, target, size)
        ? accumulate_on_device(op, target, operands, result)
        : rma::accumulate(accumulate_lock_, op, target, operands, result, size);
    return nullptr;
  }
  const RmaOpcode opcode = result != nullptr ? RmaOpcode::get_accumulate : RmaOpcode::accumulate;
  return issue(
      GeneralOperation{opcode, op.op, target, size, operands, result != nullptr ? *result : Buffer()});
}

const Error* BusyTargets::complete_all_slow(Completion completion) {
  if (completion == Completion::remote) {
    for (const TargetAccess* target : targets_) target->channel_->request_ack();
  }
  const Error* first_error = nullptr;
  // Other threads may add targets during the waits.
  ++completing_thread_count_;
  for (size_t i = 0, count = targets_.size(); i < count; ++i) {
    OriginChannel& channel = *targets_[i]->channel_;
    const Error* error = channel.is_idle() ? nullptr : channel.complete(completion);
    if (first_error == nullptr) first_error = error;
  }
  if (--completing_thread_count_ == 0) {
    std::erase_if(targets_, [](TargetAccess* target) {
      target->is_busy_ = !target->channel_->is_idle();
      return !target->is_busy_;
    });
  }
  return first_error;
}

void BusyTargets::discard_lost_operations() {
  for (const TargetAccess* target : targets_) target->channel_->discard_lost_operations();
}

}  // namespace weft::rma
