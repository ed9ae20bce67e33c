// The target's side of the active messages from one origin of a window. It runs in the progress loop.
#pragma once

#include "device/accelerator.hpp"
#include "device/staging.hpp"
#include "rma/accumulate.hpp"
#include "rma/window_memory.hpp"

namespace weft::rma {

class TargetHandler final : private ReceiveStream, private Task {
 public:
  // `window` is the origin's id for it.
  TargetHandler(Peer& origin, WindowId window, WindowMemory& memory)
      : origin_(origin), window_(window), memory_(memory) {}
  ~TargetHandler();

  void on_operation(const Frame& frame, const Byte* payload);
  void on_type_definition(const Frame& frame, const Byte* payload);
  void send_ack(SyncMessage message = SyncMessage::none);

  // These acquire and release this rank's lock for an origin on another node or in another job.
  void on_lock(LockMode mode);
  void on_unlock();
  void on_origin_lost();

 private:
  enum class StreamKind : std::uint8_t { type_definition, put, accumulate, discarded };

  const Datatype& get_type(std::uint16_t type_id) const;
  Frame create_reply(bool is_rejected = false) const {
    return Frame::create(FrameKind::window_reply, Ack{window_, is_rejected ? 1U : 0U, operation_count_});
  }
  bool try_execute_fast(const RmaOperation& operation, const Datatype& type, const Frame& frame,
                        const Byte* operands);
  bool try_resolve_target(Count count, const Datatype& type);
  void start_operation(const Datatype& type, const Frame& frame, const Byte* payload);
  StreamKind compare_and_swap_slow(const Byte* operands, Count length);
  StreamKind prepare_operation();
  bool try_stage_device_operands();
  void apply_device_operands();
  void start_stream(StreamKind kind, Count size, const Byte* payload, Count length);
  void accumulate_payload(const Byte* payload, Count length);
  void accumulate_elements(const Byte* operands, Count size);
  void finish_type_definition();
  void finish_operation();
  void send_result(const Buffer& result);

  bool consume(const Byte* payload, Count length) override;
  void on_receive_failure(const Error& error) override;
  // The task polls the lock.
  bool run() override;
  void on_task_error(const Error& error) override { origin_.reset_connection(error); }

  Peer& origin_;
  WindowId window_;
  WindowMemory& memory_;
  Sequence operation_count_ = 0;
  LockRequest lock_request_;
  std::vector<TypeRef> types_;

  // The operation or the type that is arriving.
  StreamKind stream_kind_ = StreamKind::discarded;
  Count remaining_size_ = 0;
  std::uint32_t type_slot_ = 0;
  std::vector<Byte> serialized_type_;
  RmaOperation operation_{};
  bool is_ack_requested_ = false;
  std::string rejection_reason_;
  Buffer target_;
  Cursor cursor_;
  Ref<device::ReceiveStaging> staging_;
  Ref<device::ScratchBuffer> device_operands_;
  AccumulateOp accumulate_op_;
  Array<Byte> previous_values_;
  Byte partial_element_[max_element_size];  // split across two frames
  Count partial_size_ = 0;
};

}  // namespace weft::rma
