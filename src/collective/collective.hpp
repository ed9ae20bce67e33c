// One collective operation on one rank. Its schedule sends, receives and waits through it.
//
// A schedule runs to its end even if a transfer fails, since other ranks wait for its messages. Its data is
// invalid from then on: its later sends fail their receives, and it revokes a shared buffer instead of using
// it.
#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.hpp"
#include "collective/collective_comm.hpp"
#include "collective/fast_path.hpp"
#include "collective/schedule.hpp"
#include "collective/scratch.hpp"
#include "collective/wait_condition.hpp"
#include "message/request.hpp"

namespace weft {

class Reduction;

namespace device {
class DeviceContext;
}

class Collective : public Request, public ListNode<CollectiveQueue>, private Task {
 public:
  // In a blocking call, these two awaiters wait in await_ready(), so the schedule never suspends.
  struct RoundAwaiter {
    bool await_ready() const { return collective.try_complete_round(); }
    void await_suspend(std::coroutine_handle<> schedule) const { collective.suspended_ = schedule; }
    void await_resume() const { collective.transfers_.clear(); }
    Collective& collective;
  };

  struct ConditionAwaiter {
    bool await_ready() const {
      if (collective.is_blocking_) collective.block_until(condition);
      return collective.is_blocking_ || condition.is_met();
    }
    void await_suspend(std::coroutine_handle<> schedule) const { collective.suspend(schedule, condition); }
    void await_resume() const {}
    Collective& collective;
    WaitCondition condition;
  };

  // For its lifetime, the collective's ranks are those of the subgroup.
  class SubgroupScope {
   public:
    SubgroupScope(Collective& collective, Subgroup subgroup)
        : collective_(collective), outer_(std::exchange(collective.subgroup_, subgroup)) {}
    ~SubgroupScope() { collective_.subgroup_ = outer_; }
    SubgroupScope(const SubgroupScope&) = delete;

   private:
    Collective& collective_;
    Subgroup outer_;
  };

  // For its lifetime, and unless `context` is null, any run of bytes that the schedule passes to the
  // collective may be in device memory. Large scratch memory is in that context, and kernels combine the
  // operands.
  class DeviceScope {
   public:
    DeviceScope(Collective& collective, device::DeviceContext* context)
        : collective_(collective), outer_(std::exchange(collective.device_context_, context)) {}
    ~DeviceScope() { collective_.device_context_ = outer_; }
    DeviceScope(const DeviceScope&) = delete;

   private:
    Collective& collective_;
    device::DeviceContext* outer_;
  };

  // Runs algorithm(collective), which returns a Schedule, to its end.
  template <class Algorithm>
  [[gnu::always_inline]] static void run_blocking(CollectiveComm& comm, const Algorithm& algorithm) {
    Collective collective(comm, true);
    collective.enqueue(comm.blocking_queue);
    collective.run_to_completion(algorithm);
  }

  // The same for some ranks of a channel that have no communicator. Their layout must be flat.
  template <class Algorithm>
  static void run_blocking(const Channel& channel, Subgroup subgroup, int tag, Subcontext subcontext,
                           const Algorithm& algorithm) {
    Collective(channel, subgroup, tag, subcontext).run_to_completion(algorithm);
  }

  // A request that runs the algorithm each time that it is started. The algorithm must retain its datatypes.
  // If it also takes a FastCollective, that is tried first.
  template <class Algorithm>
  static Ref<Collective> create_request(CollectiveComm& comm, Algorithm algorithm);
  // For a request with a user's operation, whose handle and callback need the primary lock.
  void allow_user_code() {
    calls_user_code = true;
    pin_ = ContextPin(get_progress());
  }

  ~Collective() override { dequeue(); }

  CollectiveComm& get_comm() const { return *comm_; }
  int get_rank() const { return subgroup_.rank; }
  int size() const { return subgroup_.size; }
  NodeLayout get_layout() const { return subgroup_.layout; }
  int get_tag() const { return tag_; }
  bool is_blocking() const { return is_blocking_; }
  device::DeviceContext* get_device_context() const { return device_context_; }
  int get_channel_rank(int rank) const {
    return subgroup_.members != nullptr ? (*subgroup_.members)[rank] : rank;
  }
  Peer& get_peer(int rank) const { return channel_.get_peer(get_channel_rank(rank)); }

  // The rank at this distance, of at most size(), around the ring.
  int get_rank_after(Count distance) const {
    const Count rank = get_rank() + distance;
    return static_cast<int>(rank < size() ? rank : rank - size());
  }
  int get_rank_before(Count distance) const { return get_rank_after(size() - distance); }

  // Returns true if fast_path(FastCollective&) has completed this blocking collective.
  template <class FastPath>
  bool try_run_fast(const FastPath& fast_path) const {
    FastCollective attempt(*comm_, *queue_, tag_, true);
    return queue_->shm_buffer && is_queue_head() && fast_path(attempt);
  }

  // These start transfers, which the next complete_round() waits for.
  void send(int rank, const Buffer& data);
  void receive(int rank, const Buffer& buffer);
  void send(SendAddress address, const Buffer& data);
  void receive(const ReceiveSpec& spec, const Buffer& buffer);
  void start_transfer(Ref<Request> transfer);
  RoundAwaiter complete_round() { return {*this}; }

  // The child is a nonblocking collective on a flat subgroup, which runs concurrently with this one until it
  // is joined. It has the same tag, so the two must communicate with different ranks.
  void start_child(Subgroup subgroup, FunctionRef<Schedule(Collective&)> algorithm);
  Schedule join_child();
  // For long work that does not enter the progress loop.
  void poll_child() {
    if (child_) [[unlikely]]
      poll_child_slow();
  }

  // Local work. Copying a buffer to itself does nothing, and invalid data is not combined.
  Scratch allocate_scratch(Count size) const;
  void copy(const Buffer& target, const Buffer& source);
  void copy(Byte* target, const Byte* source, Count size);
  void combine(const Reduction& reduction, Byte* result, const Byte* left, const Byte* right, Count size);

  // Only the head of a queue may use its shared buffer.
  CollectiveQueue& get_queue() const { return *queue_; }
  bool is_queue_head() const { return is_queue_head_.load(std::memory_order_relaxed) != 0; }
  ConditionAwaiter wait_until_queue_head() { return wait_for({&is_queue_head_, 1, no_rank}); }

  // For a condition in the shared buffer. These also end if that is revoked, or the condition's rank is lost.
  ConditionAwaiter wait_for(const WaitCondition& condition) { return {*this, condition}; }
  void block_until(const WaitCondition& condition);

  // The collective fails with its first recorded error when the schedule ends.
  void record_error(const Error& error);
  void invalidate_data(const Error& cause);
  // If this is not null, then it will not be on any rank, and the failure need not be passed on.
  const Error* find_revocation() const { return channel_.get_context().find_revocation(subcontext_, tag_); }
  bool has_invalid_data() const { return has_invalid_data_; }
  // For a schedule whose next steps depend on the data that it has received.
  void require_valid_data() const {
    if (has_invalid_data_) throw Error(*first_error_);
  }

  WaitReason describe() const override;

 protected:
  [[gnu::always_inline]] Collective(CollectiveComm& comm, bool is_blocking)
      : Request(comm.get_progress()),
        channel_(comm),
        subgroup_{comm.get_rank(), comm.size(), nullptr, comm.get_layout()},
        comm_(&comm),
        tag_(comm.allocate_tag(is_blocking)),
        is_blocking_(is_blocking) {}
  virtual Schedule create_schedule() { return {}; }
  virtual bool try_fast_path(FastCollective& /*attempt*/) { return false; }

 private:
  // A blocking call's receive. If it remains the round's only transfer, it may need no request.
  struct DeferredReceive {
    ReceiveSpec spec;
    Buffer buffer;
  };

  Collective(const Channel& channel, Subgroup subgroup, int tag, Subcontext subcontext)
      : Request(channel.get_progress()),
        channel_(channel),
        subgroup_(subgroup),
        tag_(tag),
        subcontext_(subcontext) {}

  template <class Algorithm>
  [[gnu::always_inline]] void run_to_completion(const Algorithm& algorithm) {
    try {
      algorithm(*this).rethrow_error();
    } catch (...) {
      on_schedule_exception();
      throw;
    }
    poll_periodically(get_progress(), tag_);
    if (first_error_) throw Error(*first_error_);
  }

  [[gnu::always_inline]] void enqueue(CollectiveQueue& queue) {
    queue_ = &queue;
    is_queue_head_.store(queue.running.empty() ? 1 : 0, std::memory_order_relaxed);
    queue.running.push_back(*this);
    if (const Error* error = find_revocation()) [[unlikely]]
      invalidate_data(*error);
  }
  void dequeue() {
    if (!ListNode<CollectiveQueue>::is_linked()) return;
    ListNode<CollectiveQueue>::unlink();
    if (Collective* next = queue_->running.first()) next->become_queue_head();
  }
  void become_queue_head();

  void begin() override;
  void start_fast_path();
  void start_schedule();
  void poll_child_slow();
  bool run() override;
  Peer* find_awaited_peer() const override;
  void on_task_error(const Error& error) override { complete_with(error); }
  void suspend(std::coroutine_handle<> schedule, const WaitCondition& condition);
  bool is_wait_over() const;
  bool is_awaited_rank_lost() const;
  int find_awaited_rank() const;
  void complete_if_done();
  [[gnu::cold]] void on_schedule_exception();

  Buffer classify(const Buffer& buffer) const;
  bool try_send_from_device(const SendAddress& address, const Buffer& data);
  bool try_receive_to_device(const ReceiveSpec& spec, const Buffer& buffer);
  void run_device_work(FunctionRef<void()> work);

  void post_deferred_receive();
  bool test_transfers();
  bool try_complete_round();

  ContextPin pin_;
  const Channel& channel_;
  Subgroup subgroup_;
  Ref<CollectiveComm> comm_;  // null if there is only a channel
  int tag_;
  Subcontext subcontext_ = Subcontext::collective;
  bool is_blocking_ = true, has_invalid_data_ = false;
  bool is_in_fast_path_ = false;  // and waiting for `awaited_`
  CollectiveQueue* queue_ = nullptr;
  device::DeviceContext* device_context_ = nullptr;
  std::unique_ptr<CollectiveQueue> persistent_queue_;  // ranks may start persistent collectives in any order
  std::atomic<Count> is_queue_head_;
  WaitCondition awaited_;
  std::vector<Ref<Request>> transfers_;
  size_t completed_transfer_count_ = 0;
  std::optional<DeferredReceive> deferred_receive_;
  Ref<Collective> child_;
  std::unique_ptr<Error> first_error_;
  Schedule schedule_;
  std::coroutine_handle<> suspended_;
};

template <class Algorithm>
Ref<Collective> Collective::create_request(CollectiveComm& comm, Algorithm algorithm) {
  struct Nonblocking final : Collective {
    Nonblocking(CollectiveComm& comm, Algorithm algorithm)
        : Collective(comm, false), algorithm(std::move(algorithm)) {}
    Schedule create_schedule() override { return algorithm(*this); }
    bool try_fast_path([[maybe_unused]] FastCollective& attempt) override {
      if constexpr (std::is_invocable_v<Algorithm&, FastCollective&>) return algorithm(attempt);
      return false;
    }
    Algorithm algorithm;
  };
  return comm.get_progress().make<Nonblocking>(comm, std::move(algorithm));
}

}  // namespace weft
