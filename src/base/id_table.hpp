// Maps generation-counted ids to objects, so that a stale handle or context id is detected.
#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/thread_mode.hpp"

namespace weft {

// An id's low bits index its slot, and all other bits are its generation. So a table can grow until the ids
// are exhausted, and a smaller table has more generations. The bits of `prefix` are set in every id, above
// the `variable_bits`. Zero is never an id. find() accepts any integer. It needs no lock for an id that
// is in the table and stays there.
template <class T, class Id, int variable_bits = std::numeric_limits<Id>::digits - 1,
          Id prefix = Id{1} << variable_bits>
class IdTable {
 public:
  constexpr IdTable() = default;
  IdTable(const IdTable&) = delete;
  IdTable& operator=(const IdTable&) = delete;
  ~IdTable() { clear(); }

  T* find(Id id) const {
    const Slot& slot = storage_.load(std::memory_order_acquire)->get_slot(id);
    return slot.id == id ? slot.object : nullptr;
  }

  [[gnu::always_inline]] Id insert(T* object) {
    if (first_free_ == nullptr) [[unlikely]]
      grow();
    Slot& slot = *first_free_;
    first_free_ = slot.next_free;
    slot.object = object;
    return slot.id;
  }

  // `id` must be in the table.
  [[gnu::always_inline]] void erase(Id id) {
    Slot& slot = get_storage().get_slot(id);
    slot = {get_next_generation(id, get_capacity()), nullptr, first_free_};
    first_free_ = &slot;
  }

  Id get_capacity() const { return get_storage().mask + 1; }

  // Calls visit(id, object). The visitor may erase, but not insert.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Id index = 0; index < get_capacity(); ++index) {
      if (const Slot& slot = get_storage().slots[index]; slot.object != nullptr) visit(slot.id, *slot.object);
    }
  }

  // Erases every id and frees the table's memory.
  void clear() {
    free_storage(storage_.exchange(&empty_storage_));
    first_free_ = nullptr;
  }

 private:
  static constexpr Id variable_mask = (Id{1} << variable_bits) - 1;
  static constexpr Id initial_capacity = 16;

  // A free slot holds the id of its next object.
  struct Slot {
    Id id = 0;
    T* object = nullptr;
    Slot* next_free = nullptr;
  };

  // A reader without the lock may still use the storage that this has replaced.
  struct Storage {
    Slot& get_slot(Id id) const { return slots[id & mask]; }

    Id mask;
    Slot* slots;
    Storage* previous;
  };

  static Id get_next_generation(Id id, Id capacity) { return prefix | ((id + capacity) & variable_mask); }

  [[gnu::noinline]] void grow() {
    Storage& old = get_storage();
    const bool is_unallocated = &old == &empty_storage_;
    const Id old_capacity = is_unallocated ? 0 : get_capacity();
    if (old_capacity > variable_mask) fail(ErrorClass::no_mem, "more than {} handles in use", old_capacity);
    const Id capacity = is_unallocated ? initial_capacity : 2 * old_capacity;
    auto storage = std::make_unique<Storage>(Storage{capacity - 1, nullptr, &old});
    Slot* slots = storage->slots = new Slot[capacity];
    for (Id index = 0; is_unallocated && index < capacity; ++index) slots[index].id = prefix | index;
    // Each slot splits in two: one keeps the object, and the other continues from the next generation.
    for (Id index = 0; index < old_capacity; ++index) {
      const Id sibling_id = get_next_generation(old.slots[index].id, old_capacity);
      slots[old.slots[index].id & (capacity - 1)] = old.slots[index];
      slots[sibling_id & (capacity - 1)].id = sibling_id;
    }
    for (Id index = capacity; index-- > 0;) {
      if (slots[index].object != nullptr) continue;
      slots[index].next_free = first_free_;
      first_free_ = &slots[index];
    }
    if (!is_concurrent()) free_storage(std::exchange(storage->previous, &empty_storage_));
    storage_.store(storage.release(), std::memory_order_release);
  }

  static void free_storage(Storage* storage) {
    while (storage != &empty_storage_) {
      delete[] storage->slots;
      delete std::exchange(storage, storage->previous);
    }
  }

  Storage& get_storage() const { return *storage_.load(std::memory_order_relaxed); }

  static inline Slot empty_slot_;
  static inline constinit Storage empty_storage_{0, &empty_slot_, nullptr};  // is searched without a branch
  std::atomic<Storage*> storage_ = &empty_storage_;
  Slot* first_free_ = nullptr;
};

}  // namespace weft
