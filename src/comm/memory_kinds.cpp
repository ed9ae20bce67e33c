#include "comm/memory_kinds.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "comm/session.hpp"
#include "device/support.hpp"

namespace weft {
namespace {

std::vector<std::string_view> split_list(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  for (size_t begin = 0, end = 0; begin <= text.size(); begin = end + 1) {
    end = std::min(text.find(separator, begin), text.size());
    items.push_back(trim(text.substr(begin, end - begin)));
  }
  return items;
}

// A kind is a name, followed by restrictors after colons.
bool is_supported(std::string_view kind) {
  const std::vector<std::string_view> parts = split_list(kind, ':');
  const auto has_only = [&](std::initializer_list<std::string_view> restrictors) {
    return std::all_of(parts.begin() + 1, parts.end(),
                       [&](std::string_view part) { return std::ranges::count(restrictors, part) > 0; });
  };
  if (parts[0] == "system") return has_only({});
  if (parts[0] == "mpi") return has_only({"alloc_mem", "win_allocate", "win_allocate_shared"});
  return parts[0] == "cuda" && has_only({"host", "device", "managed"}) && device::is_cuda_supported();
}

}  // namespace

const char* find_launch_memory_kinds() { return std::getenv("WEFT_MEMORY_ALLOC_KINDS"); }

std::string select_memory_kinds(const Info* info) {
  const char* launch_kinds = find_launch_memory_kinds();
  const std::string_view requested =
      HintReader(info).get_string(memory_kinds_key).value_or(launch_kinds != nullptr ? launch_kinds : "");
  std::string kinds = "mpi,system";
  for (const std::string_view kind : split_list(requested, ',')) {
    if (is_supported(kind) && std::ranges::count(split_list(kinds, ','), kind) == 0) (kinds += ',') += kind;
  }
  return kinds;
}

std::string get_memory_kinds(const Communicator& comm) {
  return comm.session ? *comm.session->hints->find(memory_kinds_key) : select_memory_kinds(nullptr);
}

}  // namespace weft
