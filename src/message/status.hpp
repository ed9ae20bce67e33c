// What a completed receive reports.
#pragma once

#include "base/count.hpp"

namespace weft {

// The core's own values. Each ABI has others.
inline constexpr int any_source = -1;
inline constexpr int no_process = -2;
inline constexpr int any_tag = -1;

struct Status {
  int source = any_source;
  int tag = any_tag;
  Count size = 0;  // in packed bytes
  bool cancelled = false;
};

inline constexpr Status from_no_process{.source = no_process};

}  // namespace weft
