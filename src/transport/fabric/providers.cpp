#include "transport/fabric/providers.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/text.hpp"
#include "base/tuning.hpp"
#include "transport/fabric/nic.hpp"
#include "transport/fabric/registration_cache.hpp"

namespace weft::fabric {
namespace {

using Tuning = TuningProfile::Fabric;
using RdmaPolicy = Network::RdmaPolicy;

struct Provider {
  std::string_view name;
  ProviderCapabilities capabilities;
};

constexpr ProviderCapabilities tcp(WaitMethod wait_method, bool is_under_rxm) {
  return {.wait_method = wait_method,
          .needs_exec_guard = true,
          .uses_tcp = true,
          .should_inject = true,
          .should_send_in_place = !is_under_rxm,
          .receives_serially = !is_under_rxm,
          .min_window_transfer_size = Tuning::min_tcp_window_transfer_size,
          .needs_drain_before_close = is_under_rxm};
}

constexpr ProviderCapabilities psm{.needs_connect_handshake = false, .should_inject = true};

// Best first. `*` stands for all others, which are likely to drive special hardware. psm3 comes after TCP
// because it also offers itself on plain Ethernet, and shm is last because it cannot leave its host.
constexpr Provider providers[] = {
    {"cxi",
     {.needs_connect_handshake = false,
      .needs_close_handshake = false,
      .should_inject = true,
      .should_multi_receive = true,
      .min_window_transfer_size = 1,
      .has_native_atomics = true,
      .has_large_default_queue = true}},
    {"efa",
     {.needs_connect_handshake = false,
      .needs_close_handshake = false,
      .should_inject = true,
      .should_multi_receive = true,
      .min_window_transfer_size = 1,
      .should_register_itself = true}},
    {"opx", psm},
    {"psm2", psm},
    {"verbs;ofi_rxm",
     {.wait_method = WaitMethod::descriptor,
      .needs_connect_handshake = false,
      .needs_exec_guard = true,
      .should_inject = true,
      .min_window_transfer_size = 1,
      .needs_drain_before_close = true}},
    {"*", {}},
    {"net", tcp(WaitMethod::wait_set, false)},
    {"tcp", tcp(WaitMethod::descriptor, false)},
    {"tcp;ofi_rxm", tcp(WaitMethod::descriptor, true)},
    {"net;ofi_rxm", tcp(WaitMethod::descriptor, true)},
    {"psm3", psm},
    {"sockets", {.needs_exec_guard = true, .uses_tcp = true, .should_multi_receive = true}},
    {"verbs;ofi_rxd", {.needs_connect_handshake = false}},
    {"udp;ofi_rxd", {.needs_connect_handshake = false, .needs_exec_guard = true}},
    {"ofi_mrail", {}},
    {"lnx", {}},
    {"sm2", {.is_host_local = true}},
    {"shm",
     {.needs_connect_handshake = false,
      .needs_close_handshake = false,
      .is_host_local = true,
      .should_inject = true}},
};

const Provider* find_provider(std::string_view name) {
  const Provider* provider = std::ranges::find(providers, name, &Provider::name);
  return provider != std::end(providers) ? provider : std::ranges::find(providers, "*", &Provider::name);
}

// The index of `name` in the comma-separated `list`, or the number of items.
int find_index(std::string_view list, std::string_view name) {
  int index = 0;
  for (; !list.empty(); ++index) {
    const std::string_view item = list.substr(0, list.find(','));
    if (trim(item) == name) break;
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return index;
}

std::string_view get_name(const fi_info& info) { return info.fabric_attr->prov_name; }

Info create_hints() {
  Info hints(fi_allocinfo());
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  return hints;
}

// The result is a list, or null.
Info query_providers(const fi_info& hints) {
  fi_info* first = nullptr;
  return Info(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, &hints, &first) == 0 ? first : nullptr);
}

Info duplicate(const fi_info& info) {
  Info copy(fi_dupinfo(&info));
  if (!copy) throw std::bad_alloc();
  return copy;
}

std::string_view get_requested_providers() {
  const char* requested = std::getenv("FI_PROVIDER");
  return requested != nullptr ? requested : "";
}

// The first entry of each provider in `list`, in the order of preference.
std::vector<const fi_info*> rank_providers(const fi_info* list) {
  std::vector<const fi_info*> ranking;
  for (const fi_info* info = list; info != nullptr; info = info->next) {
    if (std::ranges::none_of(ranking,
                             [&](const fi_info* known) { return get_name(*known) == get_name(*info); }))
      ranking.push_back(info);
  }
  std::ranges::stable_sort(ranking, {}, [&](const fi_info* info) {
    return std::pair(find_index(get_requested_providers(), get_name(*info)), find_provider(get_name(*info)));
  });
  return ranking;
}

// Providers read these once, when libfabric starts.
void set_default_variables(int job_size) {
  // ofi_rxm sizes a queue of the NIC by this. The margin is for other jobs, and the limit keeps it within
  // what NICs allow.
  constexpr int foreign_peer_count = 64, max_universe_size = 8192;
  setenv("FI_UNIVERSE_SIZE",
         std::to_string(std::min(job_size + foreign_peer_count, max_universe_size)).c_str(), 0);
  if (job_size > Tuning::max_unshared_receive_ranks) setenv("FI_OFI_RXM_USE_SRX", "1", 0);
  setenv("FI_CXI_RX_MATCH_MODE", "hybrid",
         0);  // or it stalls when the NIC's list of unexpected messages is full
  // libfabric's registration cache is unsafe with either standard monitor. memhooks misses pages that mremap
  // moves onto a registered range, and under userfaultfd a fault in a mapping that mremap has grown never
  // ends.
  if (std::getenv("FI_MR_CACHE_MONITOR") != nullptr) return;
  has_kernel_cache_monitor(fi_version()) ? setenv("FI_MR_CACHE_MONITOR", "kdreg2", 0)
                                         : setenv("FI_MR_CACHE_MAX_COUNT", "0", 0);
  setenv("FI_EFA_MR_CACHE_ENABLE", "0", 0);  // efa overrides that count
}

bool is_same_text(const char* a, const char* b) {
  return a != nullptr && b != nullptr ? std::strcmp(a, b) == 0 : a == b;
}

bool is_on_same_fabric(const fi_info& a, const fi_info& b) {
  return get_name(a) == get_name(b) && is_same_text(a.fabric_attr->name, b.fabric_attr->name) &&
         a.addr_format == b.addr_format;
}

bool is_pci_nic(const fi_info& info) {
  return info.nic != nullptr && info.nic->link_attr != nullptr && info.nic->bus_attr != nullptr &&
         info.nic->bus_attr->bus_type == FI_BUS_PCI;
}

// Only NICs of the same kind as the provider's first are likely to reach each other.
const fi_info* select_nic(const fi_info& first, int local_rank) {
  if (!is_pci_nic(first)) return &first;
  std::vector<const fi_info*> nics;
  std::vector<std::string> addresses;
  for (const fi_info* info = &first; info != nullptr; info = info->next) {
    if (!is_pci_nic(*info) || !is_on_same_fabric(*info, first)) continue;
    const fi_link_attr &link = *info->nic->link_attr, &first_link = *first.nic->link_attr;
    if (link.state != first_link.state || link.speed != first_link.speed ||
        !is_same_text(link.network_type, first_link.network_type))
      continue;
    const fi_pci_attr& pci = info->nic->bus_attr->attr.pci;
    std::string address =
        format_text("{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id, pci.device_id, pci.function_id);
    if (std::ranges::count(addresses, address) != 0) continue;
    addresses.push_back(std::move(address));
    nics.push_back(info);
  }
  cpu_set_t affinity[8] = {};  // for up to 8,192 processors
  sched_getaffinity(0, sizeof affinity, affinity);
  return nics[find_nearest_nic(addresses, affinity, local_rank)];
}

constexpr std::uint64_t optional_features = FI_RMA | FI_ATOMIC | FI_MULTI_RECV | FI_HMEM;

// A provider reports a feature only if it is requested, and is not listed at all if it lacks one.
Info add_optional_features(const fi_info& base, const Network::Options& options) {
  const RdmaPolicy policy = options.rdma_policy;
  const ProviderCapabilities& provider = find_provider(get_name(base))->capabilities;
  const Info hints = create_hints();
  hints->fabric_attr->prov_name = strdup(base.fabric_attr->prov_name);
  if (provider.should_register_itself) hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
  std::vector<std::uint64_t> feature_sets;
  if (policy == RdmaPolicy::always || (policy == RdmaPolicy::automatic && provider.has_native_atomics))
    feature_sets.push_back(FI_RMA | FI_ATOMIC);
  if (policy != RdmaPolicy::never) feature_sets.push_back(FI_RMA);
  // Over TCP, the data of a device passes through the host in any case.
  if (options.may_use_device_memory && (!provider.uses_tcp || policy == RdmaPolicy::always)) {
    const std::vector host_feature_sets = feature_sets;
    for (std::uint64_t& features : feature_sets) features |= FI_HMEM;
    feature_sets.insert(feature_sets.end(), host_feature_sets.begin(), host_feature_sets.end());
    hints->domain_attr->mr_mode |= FI_MR_HMEM;
  }
  feature_sets.push_back(0);
  for (const std::uint64_t features : feature_sets) {
    hints->caps = FI_MSG | features | (provider.should_multi_receive ? FI_MULTI_RECV : 0);
    const Info list = query_providers(*hints);
    for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
      if (!is_on_same_fabric(*info, base) || !is_same_text(info->domain_attr->name, base.domain_attr->name))
        continue;
      Info result = duplicate(*info);
      result->caps &= hints->caps | ~optional_features;
      return result;
    }
  }
  Info result = duplicate(base);
  result->caps &= ~optional_features;
  return result;
}

// A user who names a TCP provider first has chosen it.
void report_fallback_to_tcp(std::string_view provider) {
  static bool has_checked = false;
  const std::string_view requested = get_requested_providers();
  if (!find_provider(provider)->capabilities.uses_tcp || std::exchange(has_checked, true) ||
      find_provider(trim(requested.substr(0, requested.find(','))))->capabilities.uses_tcp) {
    return;
  }
  const std::string port = find_active_rdma_port();
  if (port.empty()) return;
  std::fputs(format_text("Weft: using TCP (the libfabric provider {}), although the RDMA device {} is "
                         "active. `weft info` lists "
                         "the usable providers, and FI_PROVIDER={} suppresses this message.\n",
                         provider, port, provider.substr(0, provider.find(';')))
                 .c_str(),
             stderr);
}

}  // namespace

ProviderCapabilities get_provider_capabilities(std::string_view name) {
  return find_provider(name)->capabilities;
}

std::vector<Info> find_usable_providers() {
  const Info list = query_providers(*create_hints());
  std::vector<Info> usable;
  for (const fi_info* info : rank_providers(list.get())) usable.push_back(duplicate(*info));
  return usable;
}

Info select_provider(const Network::Options& options) {
  set_default_variables(options.job_size);
  const Info list = query_providers(*create_hints());
  if (!list) {
    const std::string_view requested = get_requested_providers();
    fail(ErrorClass::other,
         "libfabric {} has no provider of reliable messages{} on any network interface that is up; `weft "
         "info` "
         "lists the providers",
         get_library_version(), requested.empty() ? "" : format_text(" for FI_PROVIDER='{}'", requested));
  }
  const fi_info& best = *rank_providers(list.get()).front();
  if (options.self.rank == 0) report_fallback_to_tcp(get_name(best));
  return add_optional_features(*select_nic(best, options.local_rank), options);
}

std::string get_library_version() {
  return format_text("{}.{}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

}  // namespace weft::fabric
