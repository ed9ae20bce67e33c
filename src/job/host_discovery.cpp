// How the ranks find out which of them can share memory, through the launcher's key-value store.
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/system.hpp"
#include "job/fd_passer.hpp"
#include "job/hardware.hpp"
#include "job/job.hpp"
#include "job/process_mapping.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft {
namespace {

// Equal for two ranks if the launcher has put them on one host, and if they can pass descriptors to each
// other and use each other's process ids. Mount and IPC namespaces, which containers create for each rank,
// affect neither.
std::uint64_t get_host_key(Launcher& launcher) {
  std::string host_id = launcher.get_host_id();
  if (utsname names{}; host_id.empty() && uname(&names) == 0) host_id = names.nodename;
  // The map distinguishes users who have the same id inside their user namespaces.
  const std::string properties = format_text("{} {} {} {}", host_id, get_shm_domain_id(),
                                             get_namespace_id("pid"), read_small_file("/proc/self/uid_map"));
  return XXH64(properties.data(), properties.size(), 0);
}

// A value may be longer than the launcher's limit. Each chunk starts with '+' if another follows, else '.'.
void put_chunks(const Job& job, std::string_view key, const std::string& value) {
  constexpr size_t chunk_size = 768;  // a PMI-1 line of Hydra or Slurm holds 1,024 bytes
  for (size_t offset = 0; offset <= value.size(); offset += chunk_size) {
    const std::string chunk = value.substr(offset, chunk_size);
    job.put(format_text("{}-{}-", key, offset), (chunk.size() == chunk_size ? '+' : '.') + chunk);
  }
}

std::string get_chunks(const Job& job, int rank, std::string_view key) {
  std::string value;
  for (bool has_more = true; has_more;) {
    const std::string chunk = job.get(rank, format_text("{}-{}-", key, value.size()));
    has_more = chunk.starts_with('+');
    value.append(chunk, 1);
  }
  return value;
}

std::vector<int> parse_hosts(std::string_view mapping, int rank_count) {
  std::vector<int> hosts = parse_process_mapping(mapping, rank_count);
  if (hosts.empty()) fail(ErrorClass::other, "the launcher corrupted the process mapping '{}'", mapping);
  return hosts;
}

// The hosts of consecutive ranks, numbered in the order in which their keys first occur.
class HostList {
 public:
  void append_rank(const std::string& key) {
    const auto [entry, is_new] = host_by_key_.try_emplace(key, host_by_key_.size());
    if (is_new) keys_ += key + ':';
    hosts_.push_back(entry->second);
  }

  void append_summary(std::string_view summary, int rank_count) {
    std::vector<std::string> keys;
    for (size_t end = 0; (end = summary.find(':')) != std::string_view::npos; summary.remove_prefix(end + 1))
      keys.emplace_back(summary.substr(0, end));
    for (const int host : parse_hosts(summary, rank_count)) append_rank(keys.at(host));
  }

  std::string format_mapping() const { return format_process_mapping(hosts_); }
  // Each host's key and a colon, and then the mapping.
  std::string format_summary() const { return keys_ + format_mapping(); }

 private:
  std::map<std::string, int> host_by_key_;
  std::string keys_;
  std::vector<int> hosts_;
};

// Returns the host of each rank. The first rank of each block of ranks reads the block's keys, and rank 0
// merges the blocks. Several blocks cost another barrier, so only a large job has them.
std::vector<int> exchange_hosts(const Job& job) {
  constexpr int max_single_block_size = 1024;
  const int rank = job.get_rank(), size = job.size();
  const int block_size = size <= max_single_block_size ? size : static_cast<int>(std::sqrt(size));
  const auto get_block_size = [&](int first) { return std::min(block_size, size - first); };
  job.put("weft-host", format_text("{:x}", get_host_key(job.get_launcher())));
  job.get_launcher().barrier([] {});

  HostList hosts;
  if (rank % block_size == 0) {
    for (int i = 0; i < get_block_size(rank); ++i) hosts.append_rank(job.get(rank + i, "weft-host"));
    if (rank != 0) put_chunks(job, "weft-block", hosts.format_summary());
  }
  if (block_size < size) job.get_launcher().barrier([] {});

  std::string mapping;
  if (rank == 0) {
    for (int first = block_size; first < size; first += block_size)
      hosts.append_summary(get_chunks(job, first, "weft-block"), get_block_size(first));
    mapping = hosts.format_mapping();
    put_chunks(job, "weft-mapping", mapping);
  }
  job.get_launcher().barrier([] {});
  return parse_hosts(rank == 0 ? mapping : get_chunks(job, 0, "weft-mapping"), size);
}

}  // namespace

UniqueFd Job::discover_hosts() {
  FdPasser fd_passer;  // used if this turns out to be the first rank of its host
  put("weft-socket", fd_passer.get_name());
  std::vector<int> hosts = exchange_hosts(*this), local_ranks;
  std::map<int, int> rank_count_by_host;
  local_ranks.reserve(hosts.size());
  for (const int host : hosts) local_ranks.push_back(rank_count_by_host[host]++);
  const auto first_rank = static_cast<int>(std::ranges::find(hosts, hosts[get_rank()]) - hosts.begin());
  local_rank_count_ = rank_count_by_host[hosts[get_rank()]];
  hosts_ = CompressedArray(std::move(hosts));
  local_ranks_ = CompressedArray(std::move(local_ranks));

  if (get_rank() != first_rank) return FdPasser::fetch(get(first_rank, "weft-socket"));
  UniqueFd memory = Segment::create_memory();
  for (int client_count = local_rank_count_ - 1; client_count > 0;)
    client_count -= fd_passer.send_to_next_client(memory.get()) ? 1 : 0;
  return memory;
}

}  // namespace weft
