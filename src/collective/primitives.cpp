// The steps that schedules consist of. Message-based schedules touch data and peers only through these and
// reduce_operands(), so a test can count their costs by linking its own definitions.
#include "collective/collective.hpp"
#include "device/classify.hpp"
#include "device/copy.hpp"
#include "device/device_reduction.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "message/wait.hpp"
#include "reduce/reduction.hpp"

namespace weft {

void Collective::send(int rank, const Buffer& data) {
  send(channel_.to(get_channel_rank(rank), tag_, subcontext_), data);
}

void Collective::receive(int rank, const Buffer& buffer) {
  receive(channel_.from(get_channel_rank(rank), tag_, subcontext_), buffer);
}

void Collective::send(SendAddress address, const Buffer& data) {
  if (has_invalid_data_ && find_revocation() != nullptr) [[unlikely]]
    return;
  if (device::may_be_in_use() && try_send_from_device(address, data)) return;
  address.is_data_invalid = has_invalid_data_;
  if (!try_send_fast(address, data)) start_transfer(get_progress().make<Send>(address, data));
}

void Collective::receive(const ReceiveSpec& spec, const Buffer& buffer) {
  if (device::may_be_in_use() && try_receive_to_device(spec, buffer)) return;
  if (is_blocking_ && transfers_.empty() && !deferred_receive_) {
    deferred_receive_ = {spec, buffer};
  } else {
    post_deferred_receive();
    start_transfer(get_progress().make<Receive>(spec, buffer));
  }
}

Buffer Collective::classify(const Buffer& buffer) const {
  return device_context_ != nullptr ? device::classify_run(buffer) : buffer;
}

// If the device has failed, the receiver gets an empty message that invalidates its data.
bool Collective::try_send_from_device(const SendAddress& address, const Buffer& data) {
  const Buffer classified = classify(data);
  if (!device::is_on_device(classified)) return false;
  if (!has_invalid_data_) start_transfer(get_progress().make<Send>(address, classified));
  if (has_invalid_data_) send(address, Buffer());
  return true;
}

// Unlike the fast path, a request consumes its message even if the device fails.
bool Collective::try_receive_to_device(const ReceiveSpec& spec, const Buffer& buffer) {
  const Buffer classified = classify(buffer);
  if (!device::is_on_device(classified)) return false;
  post_deferred_receive();
  start_transfer(get_progress().make<Receive>(spec, classified));
  return true;
}

void Collective::run_device_work(FunctionRef<void()> work) try { work(); } catch (const Error& error) {
  invalidate_data(error);
}

void Collective::post_deferred_receive() {
  if (!deferred_receive_) return;
  start_transfer(get_progress().make<Receive>(deferred_receive_->spec, deferred_receive_->buffer));
  deferred_receive_.reset();
}

void Collective::start_transfer(Ref<Request> transfer) {
  if (transfers_.empty()) completed_transfer_count_ = 0;
  Request& request = *transfers_.emplace_back(std::move(transfer));
  if (!is_blocking_) request.watcher = this;
  try {
    request.start();
  } catch (const Error& error) {
    invalidate_data(error);  // the peer cannot be reached
  }
}

bool Collective::try_complete_round() {
  if (deferred_receive_) {
    Status status;
    if (transfers_.empty() && try_receive_fast(deferred_receive_->spec, deferred_receive_->buffer, status))
      deferred_receive_.reset();
    post_deferred_receive();
  }
  if (is_blocking_)
    wait_until(
        get_progress(), [&] { return test_transfers(); }, [&] { return describe(); });
  return test_transfers();
}

Scratch Collective::allocate_scratch(Count size) const {
  if (device_context_ != nullptr && size >= TuningProfile::Device::min_collective_message_size) [[unlikely]] {
    if (const auto memory = device::ScratchBuffer::try_create(*device_context_, size))
      return {memory, memory->data(), size};
  }
  return Scratch(size);
}

void Collective::copy(const Buffer& target, const Buffer& source) {
  if (source.size() == 0) return;
  if (source.size() > target.size()) {
    return record_error(
        {ErrorClass::truncate, format_text("this rank sends {} bytes to itself, but the buffer holds {}",
                                           source.size(), target.size())});
  }
  if (target.get_address() == source.get_address() && &target.get_type() == &source.get_type()) return;
  source.is_contiguous() && target.is_contiguous()
      ? copy(target.get_first_byte(), source.get_first_byte(), source.size())
      : run_device_work([&] { device::copy_any(classify(target), classify(source)); });
}

void Collective::copy(Byte* target, const Byte* source, Count size) {
  if (target == source) return;
  if (device_context_ == nullptr) [[likely]]
    return copy_bytes(target, source, size);
  run_device_work(
      [&] { device::copy_any(device::classify_run(target, size), device::classify_run(source, size)); });
}

void Collective::combine(const Reduction& reduction, Byte* result, const Byte* left, const Byte* right,
                         Count size) {
  if (has_invalid_data_) return;
  if (device_context_ == nullptr) [[likely]]
    return reduction(result, left, right, size);
  run_device_work([&] {
    device::combine(reduction, device::classify_run(result, size), device::classify_run(left, size),
                    device::classify_run(right, size));
  });
}

}  // namespace weft
