// Turns a fuzzer's input into frames. A malformed frame ends its connection, so most fields get a plausible
// value, and only one in about fifty gets any value.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "comm/fault/agreement_value.hpp"
#include "comm/fault/protocol.hpp"
#include "datatype/serialize.hpp"
#include "device/ipc.hpp"
#include "rma/protocol.hpp"

namespace weft {

class FrameGenerator {
 public:
  // What the receiver has.
  struct Target {
    ContextId context;
    rma::WindowId window;
    int rank_count;
    Count buffer_size;
    Sequence sent_count;  // of its messages to rank 1, of which the last two await a CTS
    const Datatype& derived_type;
  };

  FrameGenerator(FuzzedDataProvider& input, const Target& target) : input_(input), target_(target) {}

  Frame draw_frame(int sender, bool is_within_stream) {
    payload_.clear();
    const auto kind = is_within_stream && !is_rare()
                          ? FrameKind::continuation
                          : static_cast<FrameKind>(draw(0, static_cast<int>(FrameKind::count) - 1));
    Frame frame = draw_frame_of_kind(kind, sender);
    frame.flags = perturb(frame.flags);
    if (is_rare()) payload_.resize(input_.ConsumeIntegralInRange<size_t>(0, 2 * target_.buffer_size));
    return frame;
  }
  std::span<const Byte> get_payload() const { return payload_; }

 private:
  bool is_rare() { return input_.ConsumeIntegral<std::uint8_t>() > 250; }
  template <class Integer>
  Integer perturb(Integer value) {
    return is_rare() ? input_.ConsumeIntegral<Integer>() : value;
  }
  template <class Integer = int>
  Integer draw(std::type_identity_t<Integer> min, std::type_identity_t<Integer> max) {
    return perturb(input_.ConsumeIntegralInRange(min, max));
  }
  std::uint8_t draw_flags(std::uint8_t mask) { return input_.ConsumeIntegral<std::uint8_t>() & mask; }
  Sequence draw_sent_message() { return draw<Sequence>(target_.sent_count - 2, target_.sent_count - 1); }
  Count draw_size() {
    return input_.ConsumeBool() ? Count{4} * draw(1, 4) : draw<Count>(0, 2 * target_.buffer_size);
  }

  void append(std::span<const Byte> bytes) { payload_.insert(payload_.end(), bytes.begin(), bytes.end()); }
  template <class Trivial>
  void append_value(const Trivial& value) {
    append(std::as_bytes(std::span(&value, 1)));
  }
  // All of `size` bytes, or the first part of a stream.
  void append_data(Count size) {
    size = std::clamp<Count>(size, 0, 2 * target_.buffer_size);
    if (input_.ConsumeBool()) size = input_.ConsumeIntegralInRange<Count>(0, size);
    payload_.resize(payload_.size() + size, Byte{1});
  }

  Frame draw_frame_of_kind(FrameKind kind, int sender) {
    switch (kind) {
      case FrameKind::eager:
      case FrameKind::rts: return draw_message(kind, sender);
      case FrameKind::cts:
        return Frame::create(kind, CtsHeader{draw_sent_message(), draw_size()},
                             draw_flags(discarded_flag | revoked_flag));
      case FrameKind::cancel_request:
        return Frame::create(kind, CancelRequestHeader{draw<Sequence>(0, 7), perturb(target_.context)});
      case FrameKind::cancel_ack:
        return Frame::create(kind, CancelAckHeader{draw_sent_message(), draw<std::uint64_t>(0, 1)});
      case FrameKind::window_access: return draw_operation();
      case FrameKind::window_type:
        append(serialize(target_.derived_type));
        return Frame::create(kind, rma::TypeDefinition{perturb(target_.window), draw<std::uint32_t>(0, 1),
                                                       perturb(std::ssize(payload_))});
      case FrameKind::window_signal: return draw_signal();
      case FrameKind::window_reply:
        append_data(target_.buffer_size);
        return Frame::create(
            kind, rma::Ack{perturb(target_.window), draw<std::uint32_t>(0, 1), draw<Sequence>(1, 2)});
      case FrameKind::failure_notice: return Frame::create(kind, draw<Count>(1, target_.rank_count - 1));
      case FrameKind::revocation:
        return Frame::create(
            kind, RevocationHeader{perturb(target_.context), target_.context, perturb(sender), draw(0, 4)},
            draw_flags(total_flag | by_program_flag | absent_flag | bounce_flag));
      case FrameKind::agreement: return draw_agreement(sender);
      default:
        append_data(draw_size());
        return Frame::create(kind, std::array{draw<Count>(0, 7), draw<Count>(0, 7), draw<Count>(0, 7)});
    }
  }

  Frame draw_message(FrameKind kind, int sender) {
    const Envelope envelope{perturb(target_.context), perturb(sender), draw(0, 3), draw_size()};
    const std::uint8_t flags = draw_flags(remote_runs_flag | device_export_flag | invalid_data_flag);
    if (kind == FrameKind::rts && (flags & device_export_flag) != 0) {
      append_value(device::IpcDescriptor{.handle = {}, .exporter_id = 0, .offset = draw_size()});
    } else if (kind == FrameKind::rts && (flags & remote_runs_flag) != 0) {
      const Count run_count = input_.ConsumeIntegralInRange(1, 4);
      append_value(perturb(run_count));
      for (Count run = 0; run < run_count; ++run)
        append_value(RemoteRun{draw<std::uint64_t>(0, 9), draw<std::uint64_t>(0, 9), draw_size()});
    }
    append_data(envelope.size);
    return Frame::create(kind, envelope, flags);
  }

  Frame draw_operation() {
    const bool is_derived = draw(0, 3) == 3;
    const rma::RmaOperation operation{
        perturb(target_.window),
        is_derived ? draw<std::uint16_t>(rma::first_derived_type_id, rma::first_derived_type_id + 1)
                   : draw<std::uint16_t>(0, predefined_type_count - 1),
        static_cast<rma::RmaOpcode>(draw(0, static_cast<int>(rma::RmaOpcode::compare_and_swap))),
        static_cast<Operator>(draw(0, static_cast<int>(Operator::user) - 1)),
        draw_size(),
        draw_size()};
    const Count size = std::clamp<Count>(operation.size, 0, 2 * target_.buffer_size);
    append_data(rma::get_operand_size(operation.opcode, operation.op, size));
    return Frame::create(FrameKind::window_access, operation, draw_flags(rma::ack_request_flag));
  }

  Frame draw_signal() {
    const auto message =
        static_cast<rma::SyncMessage>(draw(0, static_cast<int>(rma::SyncMessage::not_created)));
    const std::uint8_t flags = rma::encode_flags(message, input_.ConsumeBool());
    const rma::WindowId window = perturb(target_.window);
    if (message == rma::SyncMessage::in_agreement)
      return Frame::create(FrameKind::window_signal,
                           rma::AgreementNotice{window, draw<std::uint32_t>(0, 1), perturb(target_.context),
                                                draw<Count>(0, 1)},
                           flags);
    return Frame::create(FrameKind::window_signal, rma::Ack{window, 0, draw<Sequence>(0, 2)}, flags);
  }

  Frame draw_agreement(int sender) {
    AgreementValue value{.oldest_open_sequence = draw<Count>(0, 1)};
    for (int rank = 0; rank < target_.rank_count; ++rank) {
      const std::uint8_t lists = draw_flags(15);
      if (lists == 15) value.failed_ranks.push_back(perturb(rank));
      if ((lists & 1) != 0) value.acked_ranks.push_back(perturb(rank));
      if ((lists & 2) != 0) value.members.push_back({perturb(rank), {perturb(target_.context)}});
    }
    for (const Count word : value.encode()) append_value(word);
    const AgreementHeader header{perturb(target_.context), draw<Count>(0, 1), perturb(sender),
                                 perturb(target_.rank_count)};
    return Frame::create(FrameKind::agreement, header, draw_flags(continued_flag - 1));
  }

  FuzzedDataProvider& input_;
  Target target_;
  std::vector<Byte> payload_;
};

}  // namespace weft
