#include "job/job.hpp"

#include "base/settings.hpp"
#include "job/exit_watch.hpp"
#include "job/job_id.hpp"

namespace weft {
namespace {

int start_count = 0;

// A task of srun cannot tell whether its step has --no-kill.
bool should_tolerate_faults(const Launcher& launcher) {
  if (settings::fault_tolerance.is("auto"))
    return !launcher.is_single_host() && std::getenv("SLURM_STEP_ID") != nullptr && ExitWatch::is_supported();
  if (settings::fault_tolerance.is("off")) return false;
  if (!ExitWatch::is_supported()) fail_system("use pidfd_open, which fault tolerance needs");
  return true;
}

}  // namespace

Job::Job(Launcher& launcher)
    : launcher_(launcher),
      identity_(launcher_.init()),
      restart_count_(start_count++),
      is_fabric_only_(settings::transport.is("fabric")),
      nodes_per_host_(settings::imitated_nodes.value),
      local_rank_count_(size()) {
  // Other jobs see each start as a new job.
  if (restart_count_ > 0)
    identity_.self.job = make_job_id(format_text("{}-{}", identity_.self.job, restart_count_));

  is_fault_tolerant_ = should_tolerate_faults(launcher_);
  UniqueFd memory = launcher_.get_shared_memory();
  if (!memory) memory = size() == 1 ? Segment::create_memory() : discover_hosts();
  segment_ = make<Segment>(std::move(memory), local_rank_count_);
  segment_->report_processors();
  if (restart_count_ > 0) launcher_.barrier([] {});  // until no rank reads the rings of the previous start
}

Count Job::get_node(int rank) const {
  if (is_fabric_only_) return rank;
  // Ranks are assigned in pairs: small jobs then have consecutive ranks on each node, and larger ones do not.
  return get_host(rank) * nodes_per_host_ + get_local_rank(rank) / 2 % nodes_per_host_;
}

bool Job::spans_nodes() const {
  if (local_rank_count_ < size()) return true;
  return is_fabric_only_ ? size() > 1 : nodes_per_host_ > 1 && size() > 2;
}

void Job::put(std::string_view key, std::string_view value) const {
  launcher_.put(format_text("{}{}", key, restart_count_), value);
}

std::string Job::get(int rank, std::string_view key) const {
  return launcher_.get(rank, format_text("{}{}", key, restart_count_));
}

}  // namespace weft
