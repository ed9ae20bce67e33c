// Performance variables. Each is computed from state that the protocols keep anyway, so none costs a message
// anything.
#pragma once

#include <cstdint>
#include <span>

namespace weft {

class ProgressContext;

struct Counter {
  enum class Kind {
    total,  // only grows, also across a restart of the progress context
    level,  // 0 while the progress context is stopped
  };

  const char* name;
  const char* description;
  Kind kind;
  std::uint64_t (*compute)(ProgressContext& progress);
  std::uint64_t earlier_total = 0;

  std::uint64_t read(ProgressContext& progress) const;
};

std::span<const Counter> get_counters();

// Keeps the totals of a progress context that is about to stop.
void accumulate_counters(ProgressContext& progress);

}  // namespace weft
