// The transport interface: an ordered, reliable stream of frames in each direction between two processes.
#pragma once

#include <memory>

#include "base/error.hpp"
#include "base/system.hpp"
#include "job/launcher.hpp"
#include "transport/event_source.hpp"
#include "transport/frame.hpp"
#include "transport/remote_memory.hpp"

namespace weft {

// When windows use a connection's atomic operations.
enum class AtomicsPolicy : std::uint8_t { never, on_hint, always };

// What protocols may know about a connection. They never ask which transport it uses.
struct Capabilities {
  // The largest message for the inlined fast path, or -1 if there is no such path.
  Count inject_limit = -1;
  // Multiply WEFT_EAGER_LIMIT while no other message is in flight, and for data that must be packed.
  Count idle_eager_factor = 1, packed_eager_factor = 1;
  // The data that an RTS may carry to fill the time until its CTS, beyond max_unsplit_payload.
  Count rts_payload_size = 0;
  // From this size on, a message's data costs much more than its overhead.
  Count efficient_message_size = 0;
  // From this size on, the payload of a frame is worth sending without a copy.
  Count min_in_place_size = max_count;
  // A stall of this length justifies request_progress().
  Nanoseconds progress_request_delay = 0;
  // The peer may be able to map the device memory of this process.
  bool is_same_host = false;

  // An RTS offers its remaining data for a remote read from this size on.
  Count min_remote_read_size = max_count;
  // The same for data in device memory, on either side.
  Count min_device_read_size = max_count;
  // If not, a blocking send makes that offer only on one host, and while other operations are pending.
  bool should_read_blocking_sends = false;
  // Noncontiguous data is read or written remotely if its runs have at least this mean size.
  Count min_remote_run_size = max_count;
  // From this size on, a put or a get is a remote write or read.
  Count min_window_transfer_size = max_count;
  AtomicsPolicy atomics_policy = AtomicsPolicy::never;
  Count max_atomic_size = 0;  // of the target of one AtomicOperation
};

class RingReader;
class RingWriter;

// It belongs to its transport, and lasts until release() or the end of the transport.
class Connection {
 public:
  ProcessId get_peer() const { return peer_; }
  const Capabilities& get_capabilities() const { return capabilities_; }

  // Allocates what sending needs, once. It may throw.
  virtual void open() {}

  // The payload size for a stream of `total_size` bytes: at least min(total_size, 1). Data that must be
  // packed is packed fastest in multiples of `packing_unit`, which is 0 for contiguous data.
  virtual Count get_chunk_size(Count total_size, Count packing_unit) const = 0;
  // Space for a payload, or null if there is none now. Each reservation is published before the next.
  virtual Byte* reserve(Count length) = 0;
  virtual bool should_write_nontemporal(Count /*length*/) const { return false; }
  virtual void publish(const Frame& frame) = 0;
  // Whether less than `limit` bytes are on their way, beyond what the peer has memory for in any case. If
  // not, a poll reports activity when it is worth asking again.
  virtual bool is_in_flight_below(Count /*limit*/) { return true; }
  // Replaces reserve() and publish(), unless it returns false. `payload` is read until local completion.
  virtual bool try_send_in_place(const Frame& /*frame*/, const Byte* /*payload*/) { return false; }

  // Local completion: what has been posted so far has left this process when the completed count reaches the
  // present posted count.
  virtual Count get_posted_count() const { return 0; }
  virtual Count get_completed_count() const { return 0; }
  bool is_locally_complete() const { return get_completed_count() == get_posted_count(); }

  // Lets the peer read this memory. Returns null if the data must go in frames.
  virtual std::unique_ptr<MemoryRegion> register_memory(std::span<const LocalRun> /*runs*/) { return {}; }
  virtual std::unique_ptr<MemoryRegion> register_device_memory(LocalRun /*run*/, int /*device*/) {
    return {};
  }

  // These access memory that the peer has registered, in no order with each other or with frames. If the
  // result is `pending`, they use the local memory until they call `completion`, or until release().
  virtual TransferState read(std::span<const TransferSegment> /*segments*/,
                             TransferCompletion& /*completion*/) {
    return TransferState::declined;
  }
  virtual TransferState write(std::span<const TransferSegment> /*segments*/,
                              TransferCompletion& /*completion*/) {
    return TransferState::declined;
  }
  // It copies its operands, and is always pending. Atomic operations on one word take effect in order.
  virtual void start_atomic(const AtomicOperation& /*operation*/, TransferCompletion& /*completion*/) {}

  // Wakes the peer's progress thread, in case its program is outside MPI. The request may be lost.
  virtual void request_progress() = 0;
  // Whether the peer is known to have been in its progress loop within the last `interval`. The first call
  // after a longer time only begins to observe it.
  virtual bool has_peer_polled_within(Nanoseconds /*interval*/) { return false; }
  // Whether the peer is known to have frames for this process that did not fit.
  virtual bool has_peer_backlog() const { return false; }

  // Tells the peer that its frames have arrived, so that it need not wait for that when it finalizes.
  virtual void acknowledge() {}

  // Ends the use of this object and of the user's memory. Frames that arrive later are discarded. It must not
  // be called from a listener.
  virtual void release() = 0;

  // For FastPath only.
  virtual RingWriter* get_ring_writer() { return nullptr; }
  virtual RingReader* get_ring_reader() { return nullptr; }

  void* user_context = nullptr;  // the listener's

 protected:
  Connection(ProcessId peer, const Capabilities& capabilities) : peer_(peer), capabilities_(capabilities) {}
  ~Connection() = default;

 private:
  ProcessId peer_;
  const Capabilities& capabilities_;
};

// Receives the events of a poll. Each function may send frames.
class TransportListener {
 public:
  // The way in which the peer sends to this process has changed. It precedes the frames that come that way.
  virtual void on_connect(Connection& connection) = 0;
  // The payload lasts until this returns.
  virtual void on_frame(Connection& connection, const Frame& frame, const Byte* payload) = 0;
  // A process of another job has finalized. It follows that process's last frame.
  virtual void on_finalize(Connection& connection) = 0;
  // The peer has died or cannot be reached.
  virtual void on_failure(Connection& connection, const Error& error) = 0;
  // Only peers with a connection are monitored. This is called periodically, to connect to those that an
  // operation is waiting for.
  virtual void connect_to_awaited_peers() = 0;
  // A rank of this job and host has `has_exited` set in its control block.
  virtual void on_exit_on_host() {}
  // This transport must be polled from now on, also while the program is outside MPI.
  virtual void add_event_source(EventSource& source) = 0;

 protected:
  ~TransportListener() = default;
};

}  // namespace weft
