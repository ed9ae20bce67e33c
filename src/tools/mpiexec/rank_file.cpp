#include "tools/mpiexec/rank_file.hpp"

namespace weft::mpiexec {

std::map<int, RankFileEntry> read_rank_file(const std::string& path) {
  std::map<int, RankFileEntry> entries;
  for_each_line(path, [&](std::string_view line) {
    const StringList fields = split_fields(line);
    if (fields.empty()) return;
    const bool has_slots = fields.size() == 3;
    const auto [key, slot_list] = split_at(fields.back(), '=');
    if (fields.size() < 2 || fields.size() > 3 || !equal_ignoring_case(fields[0], "rank") ||
        (has_slots && !equal_ignoring_case(key, "slot") && !equal_ignoring_case(key, "slots"))) {
      fail(ErrorClass::arg, "expected 'rank NUMBER=HOST slot=LIST', but got '{}'", line.substr(0, 200));
    }
    const auto [number, host] = split_at(fields[1], '=');
    const int rank = parse_number("the rank", number, 0, max_rank_count - 1);
    RankFileEntry entry{parse_host(host), std::string(has_slots ? slot_list : "")};
    if (entry.host.is_excluded || entry.host.slots > 0 || entry.host.name.starts_with("+e"))
      fail(ErrorClass::arg, "'{}' is not a host name", host);
    if (has_slots) parse_slot_list(slot_list);
    if (!entries.try_emplace(rank, std::move(entry)).second)
      fail(ErrorClass::arg, "rank {} appears twice", rank);
  });
  if (entries.empty()) fail(ErrorClass::arg, "{} contains no rank", path);
  return entries;
}

std::vector<SlotRange> parse_slot_list(std::string_view input) {
  constexpr std::string_view name = "the slot list";
  std::vector<SlotRange> ranges;
  for (const std::string& group : split(input, ";")) {
    // A package applies to the entries that follow it in its group.
    std::optional<IndexRange> packages;
    for (const std::string& entry : split(group, ",")) {
      std::string_view elements = entry;
      if (entry.find(':') != std::string::npos) {
        const auto [head, tail] = split_at(entry, ':');
        packages = parse_index_range(name, head);
        elements = tail;
      }
      ranges.push_back(
          {packages, elements == "*" ? std::nullopt : std::optional(parse_index_range(name, elements))});
    }
  }
  if (ranges.empty()) fail(ErrorClass::arg, "the slot list is empty");
  return ranges;
}

}  // namespace weft::mpiexec
