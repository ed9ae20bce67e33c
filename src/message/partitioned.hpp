// Partitioned communication.
//
// When the two requests are created, they exchange initialization messages, the first in a subcontext of its
// own. Each then knows the other's layout and private context. Both divide the data into transfer units: the
// smallest equal parts that are whole partitions of the sender and whole elements of the receiver. A range of
// units is sent as an ordinary message, whose tag is the index of the first.
#pragma once

#include "message/channel.hpp"
#include "message/request.hpp"

namespace weft {

class Partitioned : public Request, protected Task {
 public:
  ~Partitioned() override;

  void check_partition(int partition) const;

 protected:
  struct InitMessage {
    Count partition_count, total_size, element_size;
    ContextId context;
  };

  struct Range {
    int first, count;

    int end() const { return first + count; }
  };

  // `buffer` holds all the partitions. `rank` may be no_process.
  Partitioned(const Channel& channel, int rank, int tag, const Buffer& buffer, int partition_count);

  // Calls on_init_message() with the message that matches `spec`.
  void receive_init_message(const ReceiveSpec& spec);
  virtual void on_init_message(const InitMessage& remote) = 0;
  void compute_units(const InitMessage& sender, const InitMessage& receiver);

  // Starts what it can of this round's transfers. Returns false if there are more to come.
  virtual bool start_transfers() = 0;
  void start_transfer(Ref<Request> transfer);
  bool run() final;

  Buffer get_data(Range units) const {
    return buffer_.slice(units.first * unit_elements_, units.count * unit_elements_);
  }
  SendAddress get_address(int tag) const {
    return {init_address_.peer, remote_.context, init_address_.source, tag, Subcontext::user};
  }
  ReceiveSpec get_spec(int tag) const {
    return {context_.get(), {init_address_.peer->index, tag}, Subcontext::user, rank_};
  }

  const int rank_, tag_, partition_count_;
  SendAddress init_address_{};  // of the sender's initialization message
  Ref<Context> context_;
  InitMessage local_{};
  Ref<Request> init_receive_;  // null once that message has been handled
  int unit_count_ = 0;
  Count unit_size_ = 0;

 private:
  // Ends the round if the peer fails, also while no receive is posted for it.
  struct FailureObserver final : PeerObserver {
    void on_peer_inactive(Peer& peer) override;
    Partitioned* request = nullptr;
  };

  void on_task_error(const Error& error) final;
  void finish_round();

  Buffer buffer_;
  TypeRef type_;
  InitMessage remote_{};
  Count unit_elements_ = 0;
  std::vector<Ref<Request>> transfers_;
  size_t completed_count_ = 0;  // of the first transfers
  FailureObserver failure_observer_;
};

// Ready partitions are aggregated until they reach an efficient message size or the progress loop runs.
class PartitionedSend final : public Partitioned {
 public:
  static constexpr Partitioning kind = Partitioning::send;

  PartitionedSend(const Channel& channel, int rank, int tag, const Buffer& buffer, int partition_count);

  // A call marks any number of partitions, and then calls send_if_due().
  void mark_ready(int partition) {
    if (partition < 0 || partition >= partition_count_ || is_ready_[partition] != 0) [[unlikely]]
      reject_partition(partition);
    if (unsent_.empty() || unsent_.back().end() != partition) start_range(partition);
    ++unsent_.back().count;
    is_ready_[partition] = 1;
    --unready_count_;
  }
  void send_if_due() {
    if (unready_count_ <= send_threshold_) send_now();
  }

  WaitReason describe() const override;

 private:
  void begin() override;
  void on_init_message(const InitMessage& receiver) override;
  bool start_transfers() override;
  [[noreturn]] void reject_partition(int partition) const;
  void start_range(int partition);
  void send_now();
  std::vector<Range> collect_complete_units();
  void send_units(Range units);

  std::vector<char> is_ready_;  // by partition; all are between rounds
  int unready_count_ = 0;
  std::vector<Range> unsent_;       // ready partitions
  int partitions_per_message_ = 0;  // 0 until the receiver replies, so that every call polls for the reply
  int send_threshold_ = 0;          // of unready_count_
  std::vector<int> ready_count_by_unit_;
};

// Learns from each message where its data belongs, and only then posts a receive for it.
class PartitionedReceive final : public Partitioned, private Context::ArrivalHook {
 public:
  static constexpr Partitioning kind = Partitioning::receive;

  PartitionedReceive(const Channel& channel, int rank, int tag, const Buffer& buffer, int partition_count);
  ~PartitionedReceive() override;

  bool has_arrived(int partition) const;

  WaitReason describe() const override;

 private:
  void begin() override;
  void on_init_message(const InitMessage& sender) override;
  bool start_transfers() override;
  void before_match(const Envelope& message) override;

  std::vector<const Request*> receive_by_unit_;  // null until the unit's message arrives
  int unmatched_unit_count_ = 0;
};

}  // namespace weft
