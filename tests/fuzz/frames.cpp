// Sends any sequence of frames to the real handlers of a rank that has receives, sends, one-sided operations
// and an agreement outstanding. Its peers then fail, and every request must complete.
#include <iostream>
#include <mutex>

#include "base/settings.hpp"
#include "comm/fault/collective_revoker.hpp"
#include "comm/fault/fault_state.hpp"
#include "comm/fault/recovery.hpp"
#include "frame_generator.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "mock_job.hpp"
#include "rma/window.hpp"

namespace weft {
namespace {

constexpr Count buffer_size = 1024;

const Datatype& get_byte_type() { return Datatype::get_predefined(PredefinedType::byte); }

// Half of the bytes of a buffer, in runs of 16.
TypeRef create_strided_type() {
  return Datatype::create(
      {.combiner = Combiner::vector, .oldtype = &get_byte_type(), .vector = {buffer_size / 32, 16, 32}});
}

class FuzzedRank {
 public:
  FuzzedRank(ProgressContext& progress, std::span<const std::unique_ptr<MockConnection>> connections,
             FuzzedDataProvider& input)
      : progress_(progress), connections_(connections), input_(input) {
    create_window();
    for (int tag = 0; tag < 3; ++tag) start_receive(tag);
    for (const Count size : {Count{0}, buffer_size})
      requests_.push_back(
          start_send(world_->to(1, 0), Buffer::bytes(allocate(), size), SendMode::synchronous));
    requests_.push_back(input_.ConsumeBool() ? start_agree(*world_, flag_)
                                             : start_shrink(*world_, [](const Ref<Communicator>&) {}));
  }

  void run() {
    FrameGenerator generator(
        input_, {world_->get_context().get_id(), window_->get_memory().get_info(0).window, world_->size(),
                 buffer_size, world_->get_peer(1).protocol.messages_sent, *strided_type_});
    while (input_.remaining_bytes() > 0) {
      const int sender = input_.PickValueInArray({1, 1, 1, 1, 2, 3});
      MockConnection& connection = *connections_[sender - 1];
      switch (input_.ConsumeIntegralInRange(0, 15)) {
        case 0: progress_.make_progress(); break;
        case 1: connection.complete_reads(); break;
        case 2: start_receive(input_.ConsumeIntegralInRange(any_tag, 3)); break;
        case 3: requests_[input_.ConsumeIntegralInRange<size_t>(0, 4)]->cancel(); break;
        default: {
          const Frame frame =
              generator.draw_frame(sender, world_->get_peer(sender).connection.receive_stream != nullptr);
          connection.deliver(frame, generator.get_payload());
        }
      }
    }
    finish();
  }

 private:
  Byte* allocate() { return buffers_.emplace_back(buffer_size).data(); }

  // Ranks 0 and 1 have it.
  void create_window() {
    const Ref<Context> context = make<Context>(progress_);
    const Ref<Communicator> pair = make<Communicator>(
        Channel(context, make<Group>(progress_.get_peers(), 0, 2), {context->get_id()}, 0));
    connections_[0]->is_mirror = true;
    window_ = Window::create(*pair, rma::Flavor::created, {allocate(), buffer_size, 1}, nullptr);
    connections_[0]->is_mirror = false;
    window_->get_epochs().lock_all(true);
    const Window::TargetSpec target{1, 0, buffer_size, get_byte_type()};
    one_sided_requests_ = {window_->get(Buffer::bytes(allocate(), buffer_size), target),
                           window_->put(Buffer::bytes(allocate(), buffer_size), target)};
  }

  void start_receive(int tag) {
    const Buffer buffer =
        tag == 1 ? Buffer(allocate(), 1, *strided_type_) : Buffer::bytes(allocate(), buffer_size);
    requests_.emplace_back(progress_.make<Receive>(world_->from(tag == 2 ? 2 : 1, tag), buffer))->start();
  }

  static void ignore_errors(FunctionRef<void()> call) {
    try {
      call();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): any error is a valid result
    }
  }

  void finish() {
    for (const std::unique_ptr<MockConnection>& connection : connections_) connection->disconnect();
    while (progress_.make_progress()) continue;
    requests_.insert(requests_.end(), one_sided_requests_.begin(), one_sided_requests_.end());
    for (const Ref<Request>& request : requests_) {
      if (!request || request->is_done()) continue;
      std::cerr << "a request is still " << request->describe().to_string() << '\n';
      std::abort();
    }
    ignore_errors([&] { window_->get_epochs().unlock_all(); });
    ignore_errors([&] { window_->close(); });
  }

  ProgressContext& progress_;
  std::span<const std::unique_ptr<MockConnection>> connections_;  // to ranks 1 and above
  FuzzedDataProvider& input_;
  std::vector<std::vector<Byte>> buffers_;
  const TypeRef strided_type_ = create_strided_type();
  const Ref<Communicator> world_ = Communicator::create_world(progress_);
  Ref<Window> window_;
  std::vector<Ref<Request>> requests_, one_sided_requests_;
  int flag_ = 1;
};

void run_job(FuzzedDataProvider& input) {
  MockLauncher launcher;
  const Job job(launcher);
  const auto progress = std::make_unique<ProgressContext>();
  FaultState::set_frame_handlers(*progress);
  progress->start(job);
  const std::scoped_lock lock(progress->lock);
  std::vector<std::unique_ptr<MockConnection>> connections;
  for (int rank = 1; rank < job.size(); ++rank)
    connections.push_back(std::make_unique<MockConnection>(*progress, rank));
  FuzzedRank(*progress, connections, input).run();
  progress->stop(true);
  reset_collective_revoker();
  SegmentRegion::clear_cache();
}

}  // namespace
}  // namespace weft

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  setenv("WEFT_FAULT_TOLERANCE", "on", 1);
  setenv("WEFT_COLLECTIVE_NODES", "flat", 1);
  weft::settings::load();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  weft::run_job(input);
  return 0;
}
