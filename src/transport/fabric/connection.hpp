// The two streams of packets between this process and one peer. connection.cpp moves the data, and
// connection_lifetime.cpp monitors, fails and closes the connection.
#pragma once

#include <map>

#include "transport/fabric/context.hpp"
#include "transport/fabric/handshakes.hpp"
#include "transport/fabric/transfer_queue.hpp"

namespace weft::fabric {

class FabricConnection final : public Connection, public ListNode<FabricContext> {
 public:
  // `handle` is the entry of `address` in the address vector.
  FabricConnection(FabricContext& context, ProcessId peer, Address address, fi_addr_t handle);

  Count get_chunk_size(Count total_size, Count packing_unit) const override;
  Byte* reserve(Count length) override;
  void publish(const Frame& frame) override;
  bool is_in_flight_below(Count limit) override;
  bool try_send_in_place(const Frame& frame, const Byte* payload) override;
  std::unique_ptr<MemoryRegion> register_memory(std::span<const LocalRun> runs) override;
  std::unique_ptr<MemoryRegion> register_device_memory(LocalRun run, int device) override;
  TransferState read(std::span<const TransferSegment> segments, TransferCompletion& completion) override {
    return start_transfer(Operation::Kind::read, segments, completion);
  }
  TransferState write(std::span<const TransferSegment> segments, TransferCompletion& completion) override {
    return start_transfer(Operation::Kind::write, segments, completion);
  }
  void start_atomic(const AtomicOperation& operation, TransferCompletion& completion) override;
  Count get_posted_count() const override { return posted_count_; }
  Count get_completed_count() const override { return completed_count_; }
  void request_progress() override;
  void acknowledge() override;
  void release() override;

  // The rest is for the network.

  // Posts as many queued packets and transfers as the provider accepts.
  void flush();
  void on_send_complete(Operation& operation, int error);
  void on_transfer_complete(Operation& operation, int error);

  // Queues what the packet makes deliverable in the context's arrivals. `buffer` holds the packet, and is
  // moved there too unless `should_copy`. Returns true if the program may be waiting for the effect.
  bool accept_packet(const Packet& packet, std::unique_ptr<Operation>& buffer, bool should_copy);
  // Call this when `arrival` has been delivered.
  void return_credits(const Operation& arrival);

  // Call this once in each check interval. Returns the connection's error if it is time to report it.
  std::optional<Error> check_peer(Nanoseconds elapsed);
  // For a connection that exists only to tell its peer that an earlier one has been freed.
  void reject();

  void begin_close();
  bool is_closing() const { return close_handshake_.has_started(); }
  bool is_drained() const;
  bool has_posted_packets() const {
    return !failure_ && (!is_locally_complete() || !posted_controls_.empty());
  }
  bool is_released() const { return is_released_; }
  // Returns true if this object may be destroyed now. It has then left the context.
  bool try_finish_close();
  // For one that cannot finish closing. Returns true if the provider may never complete its operations.
  bool try_abandon();

 private:
  // A receiver always takes packets off the network, so that pings get through. Credits, which count bytes,
  // bound what it must store.
  static constexpr std::uint32_t credit_limit = 8 << 20;
  static constexpr std::uint32_t packet_credits = 256;  // beyond its frames
  // This much leaves an empty socket at once, as the last messages of MPI_Comm_disconnect do.
  static constexpr std::uint32_t max_unconfirmed_credits = 2 << 10;

  std::unique_ptr<Operation> create_packet(PacketKind kind, Count frames_size = 0);
  std::unique_ptr<Operation> copy_frames(std::span<const Byte> frames);
  void enqueue(std::unique_ptr<Operation> operation);
  void send_ack();
  Operation* get_next_to_post();
  int post(Operation& packet);
  TransferState start_transfer(Operation::Kind kind, std::span<const TransferSegment> segments,
                               TransferCompletion& completion);
  void flush_transfers();
  void keep_peer_polling();
  Count count_busy_packets() const;
  bool can_create_packet() const;
  bool has_gap() const;
  bool accept_data(const Packet& packet, std::unique_ptr<Operation>& buffer, bool should_copy);
  void on_new_connection();

  void mark_failed(const Error& error);
  void mark_failed(std::string reason) { mark_failed({ErrorClass::proc_aborted, std::move(reason)}); }
  void on_send_error(const Operation& operation, int error);
  void on_transfer_error(int error);
  void run_failure_detector(Nanoseconds elapsed);
  bool is_peer_lost() const { return has_peer_exited_ || has_timed_out_; }
  bool needs_fin() const;
  bool try_accept_fin();
  bool is_user_memory_posted() const;
  bool may_peer_access_memory() const;
  void shut_down_sockets();
  void wait_for_user_memory();

  FabricContext& context_;
  const Address address_;
  const SocketAddress socket_address_;  // if the provider uses TCP
  const fi_addr_t handle_;

  // A send passes through these three in order.
  std::unique_ptr<Operation> reserved_;  // between reserve and publish
  OperationQueue queued_, posted_;
  OperationQueue posted_controls_;  // not in posted_count_
  Count posted_count_ = 0, completed_count_ = 0;
  Count recent_inject_count_ = 0, inject_poll_count_ = 0;  // since the context's poll_count had this value
  TransferQueue transfers_;

  // Completions may be out of order.
  std::uint32_t send_sequence_ = 0, receive_sequence_ = 0;
  std::map<std::uint32_t, std::unique_ptr<Operation>> reorder_buffer_;
  std::uint32_t announced_sequence_ = 0;  // the peer has sent this many data packets
  Nanoseconds gap_time_ = 0;              // for which the next of them has been missing
  bool is_out_of_sequence_ = false;

  // Running sums that wrap.
  std::uint32_t credits_used_ = 0, credits_returned_ = 0;
  std::uint32_t credits_consumed_ = 0, credits_reported_ = 0;
  bool is_awaiting_credits_ = false;  // in reply to a ping

  ConnectHandshake connect_handshake_;
  CloseHandshake close_handshake_;
  FailureDetector failure_detector_;
  std::optional<Error> failure_;
  Nanoseconds failure_time_ = 0, next_progress_request_time_ = 0, next_keepalive_time_ = 0;
  bool has_completed_send_ = false, has_pending_ping_ = false, has_pending_fin_ = false;
  bool has_peer_exited_ = false, has_timed_out_ = false, has_reported_failure_ = false;
  bool is_released_ = false, has_shut_down_sockets_ = false, has_received_reset_ = false;
};

inline PacketHeader& get_header(const Operation& packet) {
  return *reinterpret_cast<PacketHeader*>(packet.data);
}

}  // namespace weft::fabric
