#include "comm/dynamic/address_exchange.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/settings.hpp"
#include "job/fd_passer.hpp"
#include "job/hardware.hpp"

namespace weft {
namespace {

// Both strings are null-terminated, and either may be empty.
struct Addresses {
  char fd_passer[8];  // where the process passes out its segment
  char network[248];
};

template <size_t size>
void store_field(char (&field)[size], std::string_view text) {
  if (text.size() >= size) fail(ErrorClass::intern, "an address of {} characters is too long", text.size());
  text.copy(field, size);
}

template <size_t size>
std::string_view load_field(const char (&field)[size]) {
  return {field, strnlen(field, size)};
}

using SegmentKey = std::pair<std::uint64_t, int>;
SegmentKey get_segment_key(const ProcessInfo& info) { return {info.process.job, info.host}; }

class AddressExchange {
 public:
  AddressExchange(ProgressContext& progress, const BothGroups<ProcessInfo>& processes, int rank)
      : progress_(progress),
        transports_(progress.get_transports()),
        processes_(processes),
        self_(processes.local[rank]) {}

  // On each host, the first rank that a job has in a group passes its segment to the other group.
  void prepare(Addresses& addresses) {
    const auto& [local, remote] = processes_;
    const auto shares_segment = [&](const ProcessInfo& info) {
      return get_segment_key(info) == get_segment_key(self_);
    };
    const Count nearby_count =
        std::ranges::count_if(remote, [&](auto& info) { return is_foreign_on_host(info); });
    if (nearby_count > 0) transports_.export_shared_memory();
    if (&*std::ranges::find_if(local, shares_segment) == &self_) client_count_ = nearby_count;
    if (client_count_ > 0) store_field(addresses.fd_passer, fd_passer_.emplace().get_name());
    if (std::ranges::any_of(remote, [&](auto& info) { return is_foreign(info) && !is_on_node(info); }))
      store_field(addresses.network, transports_.get_network_address());
  }

  // Connecting only joins a queue. All connect before any is served, so no two servers wait for each other.
  void request_segments(const std::vector<Addresses>& addresses) {
    for (size_t rank = 0; rank < addresses.size(); ++rank) {
      const std::string_view name = load_field(addresses[rank].fd_passer);
      if (!name.empty() && is_foreign_on_host(processes_.remote[rank]))
        requests_.emplace_back(&processes_.remote[rank], FdPasser::connect(name));
    }
  }

  void add_peers(const std::vector<Addresses>& addresses) {
    serve_segment();
    std::map<SegmentKey, Ref<Segment>> segments;
    for (const auto& [server, socket] : requests_) {
      wait_for_descriptor(progress_, socket.get(), POLLIN, "the shared memory of another job");
      segments[get_segment_key(*server)] =
          make<Segment>(FdPasser::receive(socket), static_cast<int>(server->local_rank_count));
    }
    for (size_t rank = 0; rank < addresses.size(); ++rank) {
      const ProcessInfo& info = processes_.remote[rank];
      if (!is_foreign(info) || progress_.get_peers().get(info.process).connection.get_transport() != nullptr)
        continue;
      if (!is_on_node(info)) {
        transports_.add_network_peer(info.process, std::string(load_field(addresses[rank].network)));
        continue;
      }
      const Ref<Segment>& segment = segments[get_segment_key(info)];
      if (!segment || info.local_rank < 0 || info.local_rank >= segment->get_ranks())
        fail(ErrorClass::intern, "rank {} of the remote group has no control block", rank);
      transports_.add_shm_peer(info.process, segment, info.local_rank);
    }
  }

 private:
  void serve_segment() {
    // If this throws, closing the listener releases the clients that still wait.
    std::optional<FdPasser> passer = std::exchange(fd_passer_, std::nullopt);
    const int segment = progress_.get_job().get_segment().get_descriptor();
    while (client_count_ > 0) client_count_ -= passer->send_to_next_client(segment) ? 1 : 0;
  }

  bool is_foreign(const ProcessInfo& info) const { return info.process.job != self_.process.job; }
  bool is_foreign_on_host(const ProcessInfo& info) const {
    return is_foreign(info) && info.shm_domain == self_.shm_domain;
  }
  bool is_on_node(const ProcessInfo& info) const {
    return info.shm_domain == self_.shm_domain && info.imitated_node == self_.imitated_node;
  }

  ProgressContext& progress_;
  Transports& transports_;
  const BothGroups<ProcessInfo>& processes_;
  const ProcessInfo& self_;
  std::optional<FdPasser> fd_passer_;
  Count client_count_ = 0;
  std::vector<std::pair<const ProcessInfo*, UniqueFd>> requests_;
};

}  // namespace

std::uint64_t get_effective_shm_domain() {
  static const std::uint64_t domain =
      settings::transport.is("fabric") ? get_random_uint64() : get_shm_domain_id();
  return domain;
}

ProcessInfo ProcessInfo::describe_self(const Job& job, const InterContexts& contexts) {
  return {.process = job.get_process_id(),
          .contexts = {contexts[0]->get_id(), contexts[1]->get_id(), contexts[2]->get_id()},
          .shm_domain = get_effective_shm_domain(),
          .imitated_node = job.get_node(job.get_rank()) % settings::imitated_nodes.value,
          .host = job.get_host(job.get_rank()),
          .local_rank = job.get_local_rank(job.get_rank()),
          .local_rank_count = job.get_segment().get_ranks()};
}

void exchange_addresses(IntercommBuilder& builder, const BothGroups<ProcessInfo>& processes, int rank) {
  const auto is_of_this_job = [&](const ProcessInfo& info) {
    return info.process.job == processes.local[rank].process.job;
  };
  if (std::ranges::all_of(processes.local, is_of_this_job) &&
      std::ranges::all_of(processes.remote, is_of_this_job))
    return;

  AddressExchange exchange(builder.get_progress(), processes, rank);
  Addresses own_addresses{};
  builder.run_on_all([&] { exchange.prepare(own_addresses); });
  const std::vector<Addresses> addresses = builder.allgather(own_addresses).remote;
  builder.run_on_all([&] { exchange.request_segments(addresses); });
  // This is also a barrier, so nothing is sent to a process that could not yet reply.
  builder.run_on_all([&] { exchange.add_peers(addresses); });
}

}  // namespace weft
