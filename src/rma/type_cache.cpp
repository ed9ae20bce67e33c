#include "rma/type_cache.hpp"

#include <algorithm>

#include "rma/protocol.hpp"

namespace weft::rma {

std::optional<int> TypeCache::find_slot(const Datatype& type) {
  for (Slot& slot : slots_) {
    if (slot.type.get() != &type) continue;
    slot.last_use = ++use_count_;
    return static_cast<int>(&slot - slots_.data());
  }
  return std::nullopt;
}

void TypeCache::clear_slot(int slot) { total_size_ -= std::exchange(slots_[slot], {}).size; }

int TypeCache::insert(const Datatype& type, Count serialized_size, FunctionRef<void(int)> on_evict) {
  const auto find_minimum = [&](auto key) {
    return static_cast<int>(std::ranges::min_element(slots_, {}, key) - slots_.begin());
  };
  if (slots_.size() < type_slot_count) slots_.emplace_back();
  const int index = find_minimum(&Slot::last_use);
  clear_slot(index);
  while (total_size_ > 0 && total_size_ + serialized_size > max_total_size) {
    const int oldest = find_minimum([](const Slot& slot) { return std::pair(!slot.type, slot.last_use); });
    on_evict(oldest);
    clear_slot(oldest);
  }
  slots_[index] = {&type, serialized_size, ++use_count_};
  total_size_ += serialized_size;
  return index;
}

}  // namespace weft::rma
