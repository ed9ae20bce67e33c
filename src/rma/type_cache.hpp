// An origin's record of the derived types that a target stores for it. Only the origin chooses what is
// evicted, and frames are ordered, so the two always agree.
#pragma once

#include <optional>

#include "base/function_ref.hpp"
#include "datatype/datatype.hpp"

namespace weft::rma {

class TypeCache {
 public:
  static constexpr Count max_total_size = 4 << 20;  // of the serialized types; a larger type is stored alone

  std::optional<int> find_slot(const Datatype& type);

  // Returns the slot for `type`. Calls on_evict(slot) for each other slot that must be cleared.
  int insert(const Datatype& type, Count serialized_size, FunctionRef<void(int)> on_evict);

 private:
  struct Slot {
    TypeRef type;  // owned, so that no other type can get its address
    Count size = 0;
    std::uint64_t last_use = 0;  // 0 if empty
  };

  void clear_slot(int slot);

  std::vector<Slot> slots_;
  Count total_size_ = 0;
  std::uint64_t use_count_ = 0;
};

}  // namespace weft::rma
