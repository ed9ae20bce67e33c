// Passes arbitrary text to the parser of process mappings, and arbitrary layouts to their formatter.
#include "job/process_mapping.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void check_round_trip(const std::vector<int>& hosts) {
  require(weft::parse_process_mapping(weft::format_process_mapping(hosts), static_cast<int>(hosts.size())) ==
          hosts);
}

// A smaller job gets the first hosts of a larger one.
void check_parsing(const std::string& mapping) {
  constexpr int small_count = 7, large_count = 300;
  const std::vector<int> hosts = weft::parse_process_mapping(mapping, large_count);
  if (hosts.empty()) return;
  require(hosts.size() == large_count && std::ranges::min(hosts) >= 0);
  require(weft::parse_process_mapping(mapping, small_count) ==
          std::vector(hosts.begin(), hosts.begin() + small_count));
  check_round_trip(hosts);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(data, data + size);
  check_parsing(input);
  check_parsing("(vector," + input + ")");
  if (size > 0) check_round_trip({data, data + size});
  return 0;
}
