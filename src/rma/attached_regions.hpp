// The memory that is attached to a dynamic window.
#pragma once

#include <map>
#include <set>

#include "datatype/datatype.hpp"

namespace weft::rma {

class AttachedRegions {
 public:
  void attach(const void* base, Count size);
  void detach(const void* base);

  // The range may span several regions, and the gaps of a type need not be attached.
  bool contains(Count begin, Count end) const;
  bool contains(Count address, Count count, const Datatype& type) const;

 private:
  std::map<Count, Count> regions_;      // from the first address to the end
  std::multiset<Count> empty_regions_;  // which may be anywhere, also within others
};

}  // namespace weft::rma
