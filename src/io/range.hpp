// Byte ranges of files and streams.
#pragma once

#include <algorithm>

#include "base/count.hpp"

namespace weft::io {

// The bytes [begin, end).
struct Range {
  Count begin = 0, end = 0;

  Count size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool overlaps(Range other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
};

inline Range get_hull(Range a, Range b) {
  return a.empty() ? b : b.empty() ? a : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

}  // namespace weft::io
