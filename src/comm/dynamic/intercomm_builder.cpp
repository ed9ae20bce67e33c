#include "comm/dynamic/intercomm_builder.hpp"

#include "collective/propagate_error.hpp"
#include "comm/constructors.hpp"
#include "comm/dynamic/address_exchange.hpp"

namespace weft {
namespace {

// Collective. Only the leader runs `work`, and every rank gets its result or its error.
std::string run_on_leader(CollectiveComm& comm, int leader, FunctionRef<std::string()> work) {
  std::string text;
  try {
    propagate_error(comm, [&] {
      if (comm.get_rank() == leader) text = work();
    });
    Count size = std::ssize(text);
    broadcast(comm, Buffer::of(size), leader);
    text.resize(size);
    broadcast(comm, Buffer::bytes(text.data(), size), leader);
  } catch (const Error&) {
    // The remote leader may go on to another exchange. So does this one, whose next collective fails too.
    if (comm.get_rank() != leader || text.empty() || !comm.get_progress().get_job().is_fault_tolerant())
      throw;
  }
  return text;
}

}  // namespace

IntercommBuilder::IntercommBuilder(Communicator& local, int leader, FunctionRef<Ref<LeaderChannel>()> open)
    : local_(local), leader_(leader) {
  try {
    if (local.get_rank() == leader) channel_ = open();
  } catch (const Error&) {
    open_error_ = std::current_exception();
  }
}

// The remote leader waits for this one's next exchange, and takes an empty one for a failure.
void IntercommBuilder::report_failure_to_remote_leader() try {
  if (channel_) channel_->exchange({});
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller reports the first error
}

std::string IntercommBuilder::exchange(const Buffer& records, size_t record_size) {
  std::string received = run_on_leader(local_, leader_, [&] {
    if (open_error_) std::rethrow_exception(open_error_);
    std::string reply = channel_->exchange(
        {reinterpret_cast<const char*>(records.get_address()), static_cast<size_t>(records.size())});
    if (reply.empty()) fail(ErrorClass::proc_aborted, "the other group has lost a process");
    return reply;
  });
  if (remote_size_ == 0) remote_size_ = received.size() / record_size;
  if (remote_size_ == 0 || received.size() != remote_size_ * record_size)
    fail(ErrorClass::other, "the other group's leader is in another call than this group's");
  return received;
}

void IntercommBuilder::run_on_all(FunctionRef<void()> step) {
  CollectiveError error;
  error.attempt([&] { propagate_error(local_, step); });
  const BothGroups<char> has_failed = allgather<char>(error.has_error() ? 1 : 0);
  error.rethrow();
  if (has_failed.remote[0] != 0)
    fail(ErrorClass::other, "a rank of the remote group cannot reach this group");
}

Ref<Communicator> IntercommBuilder::build() {
  PeerTable& peers = get_progress().get_peers();
  peers.remove_unused();
  const InterContexts contexts = create_inter_contexts(get_progress());
  const BothGroups<ProcessInfo> processes =
      allgather(ProcessInfo::describe_self(get_progress().get_job(), contexts));

  const bool is_local_first = processes.local[0].process < processes.remote[0].process;
  const std::vector<ProcessInfo>& first = is_local_first ? processes.local : processes.remote;
  const std::vector<ProcessInfo>& last = is_local_first ? processes.remote : processes.local;
  std::vector<int> peer_indexes;
  std::vector<ContextId> ids;
  peer_indexes.reserve(first.size() + last.size());
  ids.reserve(peer_indexes.capacity() * intercomm_context_count);
  for (const std::vector<ProcessInfo>* members : {&first, &last}) {
    for (const ProcessInfo& info : *members) {
      peer_indexes.push_back(peers.get(info.process).index);
      ids.insert(ids.end(), info.contexts.begin(), info.contexts.end());
    }
  }
  const Ref<Group> group = make<Group>(&peers, std::move(peer_indexes));  // keeps the new peers in the table
  group->session = local_.get_group().session;
  exchange_addresses(*this, processes, local_.get_rank());
  for (const ProcessInfo& info : processes.remote) {
    const int rank = local_.get_group().find_rank(peers.get(info.process).index);
    if (rank != no_rank)
      fail(ErrorClass::comm, "rank {} of the local group is also in the remote group", rank);
  }
  Ref<Communicator> intercomm = create_unbound_intercomm(contexts, *group, static_cast<int>(first.size()));
  bind_context_ids(*intercomm, ids.data());
  return intercomm;
}

}  // namespace weft
