#include "message/send_buffer.hpp"

#include "message/composite_request.hpp"
#include "message/send.hpp"

namespace weft {

// Keeps itself and its share of the capacity until the message has been sent.
class SendBuffer::Delivery final : public CompositeRequest {
 public:
  Delivery(SendBuffer& buffer, const SendAddress& address, const Buffer& data)
      : CompositeRequest(address.peer->progress),
        buffer_(&buffer),
        id_(buffer.next_id_++),
        size_(data.size() + buffer.overhead_) {
    add(get_progress().make<Send>(address, data, SendMode::copying));
  }

 private:
  void begin() override {
    CompositeRequest::begin();
    if (is_done()) return;
    detach();
    expect_background_progress();
    buffer_->pending_ids_.insert(id_);
    buffer_->used_size_ += size_;
  }

  void finish() override {
    if (buffer_->pending_ids_.erase(id_) > 0) buffer_->used_size_ -= size_;
    if (const Error* error = find_first_error(); error != nullptr && !buffer_->error_)
      get_progress().detached_send_error = buffer_->error_ = *error;
    CompositeRequest::finish();
  }

  Ref<SendBuffer> buffer_;
  Sequence id_;
  Count size_;
};

class SendBuffer::Flush final : public Request, private Task {
 public:
  Flush(ProgressContext& progress, SendBuffer& buffer) : Request(progress), buffer_(&buffer) {}
  WaitReason describe() const override { return "buffered messages to be received"; }

 private:
  void begin() override {
    end_id_ = buffer_->next_id_;
    run();
  }

  bool run() override {
    if (!buffer_->pending_ids_.empty() && *buffer_->pending_ids_.begin() < end_id_) {
      get_progress().schedule(*this);
      return false;
    }
    std::optional<Error> error = std::exchange(buffer_->error_, std::nullopt);
    if (error) {  // finalization need not report it again
      get_progress().get_driver().for_each_driven(
          [](ProgressContext& driven) { driven.detached_send_error.reset(); });
    }
    error ? complete_with(std::move(*error)) : complete();
    return true;
  }
  void on_task_error(const Error& error) override { complete_with(error); }

  Ref<SendBuffer> buffer_;
  Sequence end_id_ = 0;
};

Ref<Request> SendBuffer::send(const SendAddress& destination, const Buffer& data) {
  ProgressContext& progress = destination.peer->progress;
  const auto fits = [&] { return data.size() <= capacity - used_size_ - overhead_; };
  while (!fits() && used_size_ > 0 && progress.make_progress()) continue;
  if (!fits()) {
    fail(ErrorClass::buffer, "the message takes {} + {} bytes, but the attached buffer has {} free of {}",
         data.size(), overhead_, capacity - used_size_, capacity);
  }
  if (destination.is_revoked) throw Revocation{.is_by_program = true}.create_error();
  if (destination.peer->has_failed()) throw Error(destination.peer->get_error());
  if (try_send_fast(destination, data)) return progress.make<SendRequest>(destination);
  Ref<Request> delivery = progress.make<Delivery>(*this, destination, data);
  delivery->start();
  return delivery;
}

Ref<Request> SendBuffer::create_flush_request(ProgressContext& progress) {
  return progress.make<Flush>(progress, *this);
}

}  // namespace weft
