#include "tools/mpiexec/host_mapping.hpp"

#include <algorithm>
#include <numeric>

#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

using Distribution = MappingPolicy::Distribution;
using Order = Ranking::Order;

struct Quota {
  int host;
  int stride;  // the ranks of one visit
  int remaining;
};

// Visits the hosts cyclically and appends ranks, until there are `rank_count` or all quotas are exhausted.
void append_ranks(std::vector<int>& host_of_rank, std::vector<Quota> quotas, int rank_count) {
  while (std::ssize(host_of_rank) < rank_count && !quotas.empty()) {
    for (Quota& quota : quotas) {
      const int count =
          std::min({quota.stride, quota.remaining, rank_count - static_cast<int>(host_of_rank.size())});
      host_of_rank.insert(host_of_rank.end(), count, quota.host);
      quota.remaining -= count;
    }
    std::erase_if(quotas, [](const Quota& quota) { return quota.remaining <= 0; });
  }
}

std::vector<Quota> get_fill_quotas(const Hosts& hosts, int rank_count) {
  Count unassigned_count = rank_count, slotless_host_count = 0;
  for (const Host& host : hosts) {
    unassigned_count -= host.slots;
    slotless_host_count += host.slots == 0 ? 1 : 0;
  }
  std::vector<Quota> quotas;
  for (const Host& host : hosts) {
    int share = host.slots;
    if (share == 0) {
      share = unassigned_count > 0 ? static_cast<int>(divide_up(unassigned_count, slotless_host_count--)) : 1;
      unassigned_count -= share;
    }
    quotas.push_back({static_cast<int>(quotas.size()), share, share});
  }
  return quotas;
}

std::vector<Quota> get_cyclic_quotas(const Hosts& hosts, int stride) {
  std::vector<Quota> quotas;
  for (const Host& host : hosts)
    quotas.push_back({static_cast<int>(quotas.size()), stride, host.slots > 0 ? host.slots : max_rank_count});
  return quotas;
}

std::vector<int> distribute_ranks(const Hosts& hosts, int rank_count, const MappingPolicy& mapping) {
  std::vector<int> host_of_rank;
  if (mapping.distribution == Distribution::sequential) {
    if (rank_count > std::ssize(hosts))
      fail(ErrorClass::arg, "-map-by seq needs a host for each of {} ranks, but got {}", rank_count,
           hosts.size());
    host_of_rank.resize(rank_count);
    std::iota(host_of_rank.begin(), host_of_rank.end(), 0);
    return host_of_rank;
  }
  std::vector<Quota> quotas =
      mapping.distribution == Distribution::by_slot
          ? get_fill_quotas(hosts, rank_count)
          : get_cyclic_quotas(hosts,
                              mapping.distribution == Distribution::span ? count_objects(mapping.level) : 1);
  append_ranks(host_of_rank, quotas, rank_count);
  for (Quota& quota : quotas) {
    const Host& host = hosts[quota.host];
    quota.remaining = host.max_slots > 0 ? std::max(host.max_slots - host.slots, 0) : max_rank_count;
  }
  append_ranks(host_of_rank, quotas, rank_count);
  if (std::ssize(host_of_rank) < rank_count)
    fail(ErrorClass::arg, "{} ranks exceed the hosts' max_slots, which allow {}", rank_count,
         host_of_rank.size());
  return host_of_rank;
}

// Returns the number of consecutive ranks that one host gets before the next host does.
int get_ranking_stride(const Placement& placement) {
  const Ranking& ranking = placement.ranking;
  if (ranking.order == Order::by_node) return 1;
  if (!ranking.spans_hosts) return max_rank_count;
  return count_objects(ranking.level != Level::automatic ? ranking.level : placement.mapping.level);
}

}  // namespace

std::vector<int> map_ranks_to_hosts(const Hosts& hosts, int rank_count, const Placement& placement) {
  std::vector<int> host_of_rank = distribute_ranks(hosts, rank_count, placement.mapping);
  if (placement.ranking.order == Order::as_mapped || hosts.size() == 1) return host_of_rank;
  std::vector<Quota> quotas = get_cyclic_quotas(hosts, get_ranking_stride(placement));
  for (Quota& quota : quotas) quota.remaining = 0;
  for (const int host : std::exchange(host_of_rank, {})) ++quotas[host].remaining;
  append_ranks(host_of_rank, std::move(quotas), rank_count);
  return host_of_rank;
}

bool needs_distinct_hosts(const Placement& placement) {
  const Distribution distribution = placement.mapping.distribution;
  if (distribution == Distribution::sequential) return false;
  return distribution != Distribution::by_slot || placement.ranking.order != Order::as_mapped;
}

}  // namespace weft::mpiexec
