#include "comm/locality.hpp"

#include <algorithm>

#include "collective/blocking.hpp"
#include "comm/constructors.hpp"
#include "job/hardware.hpp"

namespace weft {
namespace {

constexpr std::string_view provider = "hwloc://";

// Two processes are together at a level if they have the same domain, and the same resource there.
struct Position {
  std::uint64_t domain[2];
  HardwareLocality hardware;

  bool is_bound_at(int level) const { return hardware.resources[level] >= 0; }
  bool shares_resource(const Position& other, int level) const {
    return std::equal(domain, domain + 2, other.domain) &&
           hardware.resources[level] == other.hardware.resources[level];
  }
};

Position get_local_position(const Job& job, Locality::Kind kind) {
  const auto create_position = [&](Count part) {
    return Position{{job.get_process_id().job, static_cast<std::uint64_t>(part)}, {}};
  };
  switch (kind) {
    case Locality::Kind::process: return create_position(job.get_rank());
    case Locality::Kind::node: return create_position(job.get_node(job.get_rank()));
    case Locality::Kind::job: return create_position(0);
    case Locality::Kind::hardware:
    case Locality::Kind::largest_hardware: return {{get_machine_id(), 0}, get_hardware_locality()};
    case Locality::Kind::nothing: break;
  }
  Position undefined{};
  undefined.hardware.resources.fill(HardwareLocality::several);
  return undefined;
}

std::optional<int> find_dividing_level(const std::vector<Position>& positions) {
  for (int level = 0; level < std::ssize(hardware_levels); ++level) {
    const auto bound = std::find_if(positions.begin(), positions.end(),
                                    [&](auto& position) { return position.is_bound_at(level); });
    const auto is_separate = [&](const Position& other) { return !bound->shares_resource(other, level); };
    if (bound != positions.end() && std::any_of(positions.begin(), positions.end(), is_separate))
      return level;
  }
  return std::nullopt;
}

}  // namespace

Locality Locality::from_resource(std::string_view type) {
  if (type == "mpi_shared_memory") return {Kind::node};
  if (type.starts_with(provider)) type.remove_prefix(provider.size());
  constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
      {"socket", "Package"}, {"numa", "NUMANode"}, {"hwthread", "PU"}, {"L1dCache", "L1Cache"}};
  for (const auto& [synonym, name] : synonyms) {
    if (equal_ignoring_case(type, synonym)) type = name;
  }
  for (int level = 0; level < std::ssize(hardware_levels); ++level) {
    if (equal_ignoring_case(type, hardware_levels[level])) return {Kind::hardware, level};
  }
  return {};
}

Ref<Communicator> split_by(Communicator& parent, Locality locality, int key) {
  const Position local = get_local_position(parent.get_progress().get_job(), locality.kind);
  const std::vector<Position> positions = allgather_value(parent.get_union_comm(), local);
  const std::optional<int> level =
      locality.kind == Locality::Kind::largest_hardware ? find_dividing_level(positions) : locality.level;
  if (!level || !local.is_bound_at(*level)) return split(parent, std::nullopt, key);

  const auto first = std::find_if(positions.begin(), positions.end(),
                                  [&](auto& other) { return local.shares_resource(other, *level); });
  Ref<Communicator> part = split(parent, static_cast<int>(first - positions.begin()), key);
  if (part && locality.kind >= Locality::Kind::hardware) {
    part->hints = make<Info>();
    part->hints->set(resource_type_key, format_text("{}{}", provider, hardware_levels[*level]));
  }
  return part;
}

Ref<Info> create_hardware_info() {
  const HardwareLocality position = get_hardware_locality();
  Ref<Info> info = make<Info>();
  for (size_t level = 0; level < hardware_levels.size(); ++level) {
    if (position.resources[level] == HardwareLocality::no_such_level) continue;
    info->set(format_text("{}{}", provider, hardware_levels[level]),
              position.resources[level] >= 0 ? "true" : "false");
  }
  return info;
}

}  // namespace weft
