// The members of a struct as the type signature sees them, with prefix sums for seeking.
#pragma once

#include <vector>

#include "datatype/walk.hpp"

namespace weft {

// Omits the members without data and merges consecutive members that repeat the same type, so that a
// traversal takes time for its elements only.
class MemberIndex {
 public:
  struct Entry {
    ElementBoundary begin;
    const Datatype* repeated_type;  // see find_repeated_type()
    Count count;

    Count size() const { return count * repeated_type->size(); }
  };
  using Iterator = std::vector<Entry>::const_iterator;

  explicit MemberIndex(const Description::Structure& members);

  size_t size() const { return entries_.size(); }
  Iterator begin() const { return entries_.begin(); }
  Iterator end() const { return entries_.end(); }

  // Returns the last entry whose `begin` has a `measure` of at most `limit`.
  Iterator find_entry(Count ElementBoundary::*measure, Count limit) const;

 private:
  std::vector<Entry> entries_;
};

// Returns the type whose repetition has the signature of `type`, which must have data. That is a leaf, or a
// struct with several entries in its MemberIndex.
const Datatype& find_repeated_type(const Datatype& type);

}  // namespace weft
