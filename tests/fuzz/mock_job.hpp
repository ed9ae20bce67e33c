// Rank 0 of a fault-tolerant job whose other ranks exist only as connections that a test controls.
#pragma once

#include <cstdlib>

#include "message/progress_context.hpp"

namespace weft {

class MockLauncher final : public Launcher {
 public:
  static constexpr int job_size = 4;

  Identity init() override { return {.self = {1, 0}, .size = job_size}; }
  void finalize() override {}
  UniqueFd get_shared_memory() override { return Segment::create_memory(); }
  void put(std::string_view /*key*/, std::string_view /*value*/) override {}
  std::string get(int /*rank*/, std::string_view /*key*/) override { return {}; }
  void barrier(FunctionRef<void()> /*make_progress*/) override {}
  void abort(int /*status*/) override { std::abort(); }
};

// Discards the frames that it is sent, unless it mirrors them. It accepts every remote read.
class MockConnection final : public Connection, private Task {
 public:
  MockConnection(ProgressContext& progress, int rank)
      : Connection({progress.get_job().get_process_id().job, rank}, mock_capabilities), progress_(progress) {
    get_listener().on_connect(*this);
  }

  // The payload has an allocation of its own, so that AddressSanitizer sees a read beyond it.
  void deliver(Frame frame, std::span<const Byte> payload) {
    const auto copy = std::make_unique<Byte[]>(payload.size());
    std::ranges::copy(payload, copy.get());
    frame.length = static_cast<std::uint32_t>(payload.size());
    if (!is_released_) get_listener().on_frame(*this, frame, copy.get());
  }

  void complete_reads() {
    for (TransferCompletion* completion : std::exchange(pending_reads_, {}))
      completion->on_transfer_complete();
  }

  void disconnect() {
    if (!is_released_) get_listener().on_failure(*this, {ErrorClass::proc_aborted, "the input has ended"});
  }

  // In a group of two, a peer that sends each message back completes any symmetric collective.
  bool is_mirror = false;

 private:
  static constexpr Capabilities mock_capabilities{.min_remote_read_size = 1, .min_remote_run_size = 8};

  TransportListener& get_listener() const { return progress_; }

  Count get_chunk_size(Count total_size, Count /*packing_unit*/) const override {
    return std::min(total_size, max_unsplit_payload);
  }
  Byte* reserve(Count length) override {
    payload_.resize(length + 1);  // never null
    return payload_.data();
  }
  void publish(const Frame& frame) override {
    if (!is_mirror) return;
    auto envelope = frame.get_header<Envelope>();
    envelope.source = static_cast<std::int32_t>(get_peer().rank);
    payload_.resize(frame.length);
    mirrored_frames_.emplace_back(Frame::create(frame.kind, envelope, frame.flags), payload_);
    progress_.schedule(*this);
  }
  TransferState read(std::span<const TransferSegment> segments, TransferCompletion& completion) override {
    for (const TransferSegment& segment : segments) std::fill_n(segment.local, segment.remote.size, Byte{1});
    pending_reads_.push_back(&completion);
    return TransferState::pending;
  }
  void request_progress() override {}
  void release() override {
    is_released_ = true;
    pending_reads_.clear();
  }

  bool run() override {
    for (const auto& [frame, payload] : std::exchange(mirrored_frames_, {})) deliver(frame, payload);
    return true;
  }
  void on_task_error(const Error& /*error*/) override { std::abort(); }

  ProgressContext& progress_;
  std::vector<Byte> payload_;
  std::vector<std::pair<Frame, std::vector<Byte>>> mirrored_frames_;
  std::vector<TransferCompletion*> pending_reads_;
  bool is_released_ = false;
};

}  // namespace weft
