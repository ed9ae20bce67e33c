#include "comm/session.hpp"

namespace weft {
namespace {

Ref<Group> create_pset_group(ProgressContext& progress, Locality::Kind extent) {
  const Job& job = progress.get_job();
  if (extent == Locality::Kind::job) return make<Group>(progress.get_peers(), 0, job.size());
  if (extent == Locality::Kind::process) return make<Group>(progress.get_peers(), job.get_rank(), 1);
  std::vector<int> on_node;
  for (int rank = 0; rank < job.size(); ++rank) {
    if (job.get_node(rank) == job.get_node(job.get_rank())) on_node.push_back(rank);
  }
  return make<Group>(&progress.get_peers(), std::move(on_node));
}

}  // namespace

const ProcessSet* ProcessSet::find(std::string_view name) {
  for (const ProcessSet& set : process_sets) {
    if (equal_ignoring_case(trim(name), set.name)) return &set;
  }
  return nullptr;
}

Ref<Group> Session::create_group(ProgressContext& progress, std::string_view set_name) {
  const ProcessSet* set = ProcessSet::find(set_name);
  if (set == nullptr) fail(ErrorClass::arg, "pset_name is '{}', which is not a process set", set_name);
  Ref<Group> group = create_pset_group(progress, set->extent);
  group->session = this;
  return group;
}

}  // namespace weft
