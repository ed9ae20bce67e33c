// Type signatures: the sequence of predefined types in a stream, whatever its layout.
#pragma once

#include <cstring>

#include "datatype/datatype.hpp"

namespace weft {

// Trivially copyable, so that it can be sent with the message that it describes.
struct Signature {
  // The signature of the first `size` packed bytes of repeated `type`. The cost is linear in the type graph.
  static Signature compute(const Datatype& type, Count size);

  // MPI_PACKED matches anything.
  bool matches(const Signature& other) const { return hash == other.hash || packed || other.packed; }
  std::string_view get_summary() const { return {summary, strnlen(summary, sizeof summary)}; }

  std::uint64_t hash = 0;
  std::uint8_t packed = 0;
  char summary[119] = {};  // as in "2 MPI_INT, 1 MPI_DOUBLE, ..."
};

}  // namespace weft
