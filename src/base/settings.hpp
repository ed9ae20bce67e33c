// Every setting, in one table that the environment, `weft info` and the tool interface all use.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace weft {

// A number in a range, or one of a list of choices, in which case the value is the choice's index.
struct Setting {
  const char* name;  // of its environment variable
  const char* description;
  std::int64_t value;
  std::int64_t min_value = 0;
  std::int64_t max_value = 0;
  std::string_view choices = {};  // separated by '|'

  // Parses a value from the user; sizes may end in K, M or G. Throws if it is not allowed.
  void assign(std::string_view input);
  std::string to_string() const;
  bool is(std::string_view choice) const { return to_string() == choice; }
};

namespace settings {

extern Setting transport;
extern Setting rdma;
extern Setting isa;
extern Setting eager_limit;
extern Setting unexpected_budget;
extern Setting spin_time;
extern Setting progress_contexts;
extern Setting streaming;
extern Setting check;
extern Setting deadlock;
extern Setting peer_timeout;
extern Setting fault_tolerance;
extern Setting imitated_nodes;
extern Setting collective_algorithm;
extern Setting collective_nodes;
extern Setting window_copy_size;
extern Setting shared_allocation_size;

std::span<Setting* const> get_all();

// Reads the environment, the first time that it is called.
void load();

}  // namespace settings
}  // namespace weft
