#include "message/counters.hpp"

#include <functional>

#include "message/progress_context.hpp"

namespace weft {
namespace {

template <class Get>
std::uint64_t sum_over_peers(ProgressContext& progress, Get get_value) {
  std::uint64_t sum = 0;
  progress.get_peers().for_each([&](const Peer& peer) { sum += std::invoke(get_value, peer.protocol); });
  return sum;
}

std::uint64_t count_sent(ProgressContext& progress) {
  return progress.get_peers().removed_messages_sent + sum_over_peers(progress, &ProtocolState::messages_sent);
}
std::uint64_t count_arrived(ProgressContext& progress) {
  return progress.get_peers().removed_messages_received +
         sum_over_peers(progress, &ProtocolState::messages_received);
}
std::uint64_t count_unexpected_bytes(ProgressContext& progress) {
  return progress.get_budget().get_used_size();
}
std::uint64_t count_unmatched_sends(ProgressContext& progress) {
  return sum_over_peers(progress, [](const ProtocolState& state) { return state.awaiting_cts.size(); });
}
std::uint64_t count_shm_peers(ProgressContext& progress) {
  return progress.get_transports().get_shm_connection_count();
}
template <auto field>
std::uint64_t get_network_statistic(ProgressContext& progress) {
  return progress.get_transports().get_network_statistics().*field;
}

using Statistics = decltype(std::declval<Transports>().get_network_statistics());

using enum Counter::Kind;

constinit Counter table[] = {
    {"messages_sent", "Messages that this process has sent, with those inside collectives", total,
     count_sent},
    {"messages_arrived", "Messages that have reached this process, matched or not", total, count_arrived},
    {"unexpected_bytes", "Bytes held for messages that no receive has matched", level,
     count_unexpected_bytes},
    {"unmatched_sends", "Rendezvous sends that wait for their receives", level, count_unmatched_sends},
    {"shared_memory_peers", "Processes that this one sends to through shared memory", level, count_shm_peers},
    {"fabric_peers", "Processes that this one sends to through libfabric", level,
     get_network_statistic<&Statistics::connection_count>},
    {"fabric_injects", "Packets that this process has sent with fi_inject", total,
     get_network_statistic<&Statistics::inject_count>},
    {"fabric_reads", "Messages and gets whose data this process has fetched by remote reads", total,
     get_network_statistic<&Statistics::read_count>},
    {"fabric_writes", "Puts that this process has made by remote writes", total,
     get_network_statistic<&Statistics::write_count>},
    {"fabric_atomics", "Atomic operations that this process has given to libfabric", total,
     get_network_statistic<&Statistics::atomic_count>},
    {"fabric_registrations", "Registrations of the program's buffers that were not in Weft's cache", total,
     get_network_statistic<&Statistics::registration_count>},
};

}  // namespace

std::uint64_t Counter::read(ProgressContext& progress) const {
  std::uint64_t value = earlier_total;
  if (!progress.is_running()) return value;
  progress.secondaries.couple_all();
  progress.for_each_driven([&](ProgressContext& driven) { value += compute(driven); });
  return value;
}

std::span<const Counter> get_counters() { return table; }

void accumulate_counters(ProgressContext& progress) {
  for (Counter& counter : table) {
    if (counter.kind == total) counter.earlier_total = counter.read(progress);
  }
}

}  // namespace weft
