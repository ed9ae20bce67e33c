#include "message/partitioned.hpp"

#include <algorithm>
#include <numeric>

#include "message/composite_request.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

constexpr int reply_tag = 0;  // nothing else is sent to the sender's context

// A receive that owns its buffer, so that it can outlive the request that posted it.
template <class Value>
class OwningReceive final : public CompositeRequest {
 public:
  explicit OwningReceive(const ReceiveSpec& spec) : CompositeRequest(spec.context->get_progress()) {
    add(get_progress().template make<Receive>(spec, Buffer::of(value)));
  }

  Value value{};
};

}  // namespace

Partitioned::Partitioned(const Channel& channel, int rank, int tag, const Buffer& buffer, int partition_count)
    : Request(channel.get_progress()),
      rank_(rank),
      tag_(tag),
      partition_count_(partition_count),
      buffer_(buffer),
      type_(&buffer.get_type()) {
  if (rank == no_process) return;
  context_ = make<Context>(get_progress());
  local_ = {partition_count, buffer.size(), buffer.get_type().size(), context_->get_id()};
  init_address_ = channel.to(rank, tag, Subcontext::partitioned);
  init_address_.peer->connection.open();
  failure_observer_.request = this;
  get_progress().add_observer(failure_observer_);
}

Partitioned::~Partitioned() {
  if (init_receive_) init_receive_->watcher = nullptr;
}

void Partitioned::FailureObserver::on_peer_inactive(Peer& peer) {
  if (&peer == request->init_address_.peer) peer.progress.schedule(*request);
}

void Partitioned::receive_init_message(const ReceiveSpec& spec) {
  init_receive_ = get_progress().make<OwningReceive<InitMessage>>(spec);
  init_receive_->watcher = this;
  init_receive_->start();
}

void Partitioned::compute_units(const InitMessage& sender, const InitMessage& receiver) {
  if (sender.total_size != receiver.total_size || sender.partition_count == 0 ||
      receiver.partition_count == 0)
    return;
  if (sender.total_size > 0)
    unit_size_ = std::lcm(sender.total_size / sender.partition_count, receiver.element_size);
  unit_count_ = static_cast<int>(unit_size_ > 0 ? sender.total_size / unit_size_ : sender.partition_count);
  unit_elements_ = buffer_.count() / unit_count_;
}

void Partitioned::start_transfer(Ref<Request> transfer) {
  transfer->watcher = this;
  transfers_.push_back(std::move(transfer));
  transfers_.back()->start();
}

bool Partitioned::run() {
  if (init_receive_ && init_receive_->is_done() && init_receive_->get_error() == nullptr) {
    remote_ = static_cast<OwningReceive<InitMessage>&>(*std::exchange(init_receive_, nullptr)).value;
    on_init_message(remote_);
  }
  if (is_done()) return true;
  if (init_receive_ || !start_transfers()) {
    const Peer* peer = init_address_.peer;
    if (peer == nullptr || peer->is_active()) return !init_receive_;
    set_error(peer->get_error());
  }
  while (completed_count_ < transfers_.size() && transfers_[completed_count_]->is_done()) ++completed_count_;
  if (completed_count_ == transfers_.size()) finish_round();
  return true;
}

// The transfers that have started use the user's buffer, and only the end of the connection stops them.
void Partitioned::on_task_error(const Error& error) {
  if (init_address_.peer == nullptr || !init_address_.peer->is_active()) return complete_with(error);
  init_address_.peer->reset_connection(error);
}

void Partitioned::finish_round() {
  unschedule();
  for (const Ref<Request>& transfer : transfers_) {
    if (transfer->get_error() != nullptr) set_error(*transfer->get_error());
  }
  transfers_.clear();
  completed_count_ = 0;
  status_ = rank_ == no_process ? from_no_process : Status{rank_, tag_, local_.total_size};
  if (init_receive_ || local_.total_size == remote_.total_size) return complete();
  complete_with({ErrorClass::truncate, format_text("the partitions hold {} bytes here, but {} on rank {}",
                                                   local_.total_size, remote_.total_size, rank_)});
}

void Partitioned::check_partition(int partition) const {
  if (partition < 0 || partition >= partition_count_) [[unlikely]]
    fail(ErrorClass::arg, "partition is {}, but the request has {}", partition, partition_count_);
}

PartitionedSend::PartitionedSend(const Channel& channel, int rank, int tag, const Buffer& buffer,
                                 int partition_count)
    : Partitioned(channel, rank, tag, buffer, partition_count), is_ready_(partition_count, 1) {
  partitioning = kind;
  if (rank == no_process) return;
  receive_init_message(get_spec(reply_tag));
  post_message(init_address_, std::as_bytes(std::span(&local_, 1)));
}

void PartitionedSend::on_init_message(const InitMessage& receiver) {
  compute_units(local_, receiver);
  if (unit_count_ < partition_count_) ready_count_by_unit_.resize(unit_count_);
  const Count message_size = init_address_.peer->connection.get_capabilities().efficient_message_size;
  partitions_per_message_ =
      unit_size_ > 0 ? static_cast<int>(divide_up(message_size, local_.total_size / partition_count_))
                     : partition_count_;
}

void PartitionedSend::begin() {
  std::ranges::fill(is_ready_, 0);
  unready_count_ = partition_count_;
  send_threshold_ = std::max(unready_count_ - partitions_per_message_, 0);
  if (unready_count_ == 0) run();
}

void PartitionedSend::reject_partition(int partition) const {
  check_partition(partition);
  if (!active) fail(ErrorClass::request, "request has not been started");
  fail(ErrorClass::arg, "partition is {}, which is ready already", partition);
}

void PartitionedSend::start_range(int partition) {
  unsent_.push_back({partition, 0});
  get_progress().schedule(*this);
}

void PartitionedSend::send_now() {
  if (!init_receive_) {
    unschedule();
    run();
  } else if (unready_count_ > 0) {
    get_progress().make_progress();
  } else {
    // This may be the last call for a long time, and the reply takes several polls to be handled.
    const Ref<Request> keep_alive(this);
    test_for(get_progress(), [&] { return !init_receive_; });
  }
}

bool PartitionedSend::start_transfers() {
  if (unit_count_ < partition_count_) unsent_ = collect_complete_units();
  std::ranges::sort(unsent_, {}, &Range::first);
  for (auto next = unsent_.begin(); next != unsent_.end();) {
    Range range = *next++;
    for (; next != unsent_.end() && next->first == range.end(); ++next) range.count += next->count;
    send_units(range);
  }
  unsent_.clear();
  send_threshold_ = std::max(unready_count_ - partitions_per_message_, 0);
  return unready_count_ == 0;
}

auto PartitionedSend::collect_complete_units() -> std::vector<Range> {
  if (unit_count_ == 0) return {};
  const int partitions_per_unit = partition_count_ / unit_count_;
  std::vector<Range> units;
  for (const Range range : unsent_) {
    for (int partition = range.first; partition < range.end(); ++partition) {
      int& ready_count = ready_count_by_unit_[partition / partitions_per_unit];
      ready_count = (ready_count + 1) % partitions_per_unit;
      if (ready_count == 0) units.push_back({partition / partitions_per_unit, 1});
    }
  }
  return units;
}

void PartitionedSend::send_units(Range units) {
  if (unit_size_ == 0 && units.count > 1) {  // an empty message cannot say how many units it carries
    for (int unit = units.first; unit < units.end(); ++unit) send_units({unit, 1});
    return;
  }
  const SendAddress address = get_address(units.first);
  const Buffer data = get_data(units);
  if (!try_send_fast(address, data)) start_transfer(get_progress().make<Send>(address, data));
}

WaitReason PartitionedSend::describe() const {
  if (unready_count_ > 0) return format_text("{} partitions to be marked ready", unready_count_);
  return {"sending partitions to", rank_, format_text(" with tag {}", tag_)};
}

PartitionedReceive::PartitionedReceive(const Channel& channel, int rank, int tag, const Buffer& buffer,
                                       int partition_count)
    : Partitioned(channel, rank, tag, buffer, partition_count) {
  partitioning = kind;
  if (rank == no_process) return;
  receive_init_message(channel.from(rank, tag, Subcontext::partitioned));
  context_->arrival_hook = this;
}

PartitionedReceive::~PartitionedReceive() {
  if (context_) context_->arrival_hook = nullptr;
  if (init_receive_) init_receive_->detach();  // or the initialization message would match the next request
}

void PartitionedReceive::on_init_message(const InitMessage& sender) {
  post_message(get_address(reply_tag), std::as_bytes(std::span(&local_, 1)));
  compute_units(sender, local_);
  receive_by_unit_.resize(unit_count_);
  if (!is_done()) unmatched_unit_count_ = unit_count_;
}

void PartitionedReceive::begin() {
  std::ranges::fill(receive_by_unit_, nullptr);
  unmatched_unit_count_ = unit_count_;
  run();
}

bool PartitionedReceive::start_transfers() {
  while (unmatched_unit_count_ > 0) {
    const UnexpectedMessage* message = find_message(get_spec(any_tag));
    if (message == nullptr) return false;
    before_match(message->get_header().envelope);
  }
  return true;
}

void PartitionedReceive::before_match(const Envelope& message) {
  if (unmatched_unit_count_ == 0) return;  // the message belongs to a later round
  const Count count = unit_size_ > 0 ? message.size / unit_size_ : 1;
  if (message.tag < 0 || count == 0 || count > std::min(unmatched_unit_count_, unit_count_ - message.tag))
    fail(ErrorClass::intern, "rank {} sent partitions that do not exist", rank_);
  const Range units{message.tag, static_cast<int>(count)};
  Ref<Request> receive = get_progress().make<Receive>(get_spec(units.first), get_data(units));
  std::fill_n(receive_by_unit_.begin() + units.first, units.count, receive.get());
  unmatched_unit_count_ -= units.count;
  start_transfer(std::move(receive));
}

bool PartitionedReceive::has_arrived(int partition) const {
  check_partition(partition);
  if (is_done() || unit_count_ == 0) return is_done();
  const Count first = Count{partition} * unit_count_ / partition_count_;
  const Count last = ((partition + Count{1}) * unit_count_ - 1) / partition_count_;
  return std::all_of(receive_by_unit_.begin() + first, receive_by_unit_.begin() + last + 1,
                     [](const Request* receive) { return receive != nullptr && receive->is_done(); });
}

WaitReason PartitionedReceive::describe() const {
  return {"receiving partitions from", rank_, format_text(" with tag {}", tag_)};
}

}  // namespace weft
