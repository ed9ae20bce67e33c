#include "collective/node/shm_tree.hpp"

#include <algorithm>

#include "base/module.hpp"
#include "base/tuning.hpp"
#include "message/progress_context.hpp"

namespace weft {

using Tuning = TuningProfile::Collective;

// No rank gets this far before every other has constructed its tree.
static_assert(Tuning::placement_step > ShmTree::max_active_steps + 2);

ShmTree::ShmTree(Byte* memory, int rank, int rank_count)
    : header_(reinterpret_cast<Header*>(memory)),
      ranks_(reinterpret_cast<RankState*>(header_ + 1), rank_count),
      rank_(rank),
      next_update_step_(Tuning::placement_step) {
  if (rank_count > 2) path_ = compute_tree_path(rank, std::vector<CpuLocation>(rank_count));
  if (rank_count <= Tuning::max_tree_fan_in) return;
  const CpuSet affinity = get_affinity();
  RankState& state = ranks_[rank];
  while (!affinity.contains(state.first_cpu)) ++state.first_cpu;
  for (state.last_cpu = CpuSet::capacity - 1; !affinity.contains(state.last_cpu);) --state.last_cpu;
}

// Without hwloc, the locations stay equal.
void ShmTree::publish_locations() const try {
  const auto is_like_first = [&](const RankState& state) {
    return state.first_cpu == ranks_[0].first_cpu && state.last_cpu == ranks_[0].last_cpu;
  };
  if (std::ranges::all_of(ranks_, is_like_first)) return;
  // Never destroyed: MPI may be called during exit.
  static const auto& cpu_locations =
      *new std::vector<CpuLocation>(read_cpu_locations(get_module_directory()));
  for (RankState& state : ranks_)
    state.location = get_common_location(cpu_locations, state.first_cpu, state.last_cpu);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): any tree gives the same results
}

void ShmTree::exchange_placement(Count step, ProgressContext& progress) {
  if (rank_ == 0 && header_->placement_step == 0) {
    publish_locations();
    header_->is_oversubscribed = progress.is_oversubscribed();
    header_->placement_step = step + max_active_steps + 2;  // which no rank has reached yet
  }
  if (const Count first_step = header_->placement_step; first_step == 0 || step < first_step) return;
  std::vector<CpuLocation> locations(ranks_.size());
  std::ranges::transform(ranks_, locations.begin(), &RankState::location);
  path_ = compute_tree_path(rank_, locations);
  is_oversubscribed_ = header_->is_oversubscribed;
  next_update_step_ = max_count;
}

}  // namespace weft
