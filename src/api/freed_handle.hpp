// Uses of a copy of a freed handle that other MPIs accept.
#pragma once

#include <set>

#include "api/arguments.hpp"
#include "base/check.hpp"

namespace weft::api {

// If `slot` holds a freed handle of the right kind, stores the null handle and returns true. A handle's
// generation keeps it from naming a newer object in the same table slot.
template <class T>
bool discard_if_freed(HandleSlot<T> slot, const char* function_name) {
  const Id id = abi::to_id(slot.get_raw());
  if (!has_kind(id, HandleTraits<T>::kind)) return false;
  if (const Object* object = RegistryOf<T>::find(id); object != nullptr && object->handle_uses > 0) [[likely]]
    return false;
  report_tolerated("{}: the handle {:#x} has already been freed", function_name, id);
  slot.get_raw() = HandleTraits<T>::null();
  return true;
}

// In other MPIs a handle is valid for as long as its object exists, and programs go on using the group of a
// communicator, or the handler of an object, after freeing it. Such a handle stays in its registry with no
// uses until that holds the last reference to the object.
template <class T>
class LingeringHandles {
 public:
  static void free(HandleSlot<T> slot, const char* function_name) {
    if (discard_if_freed(slot, function_name)) return;
    const T& object = slot.get();
    if (is_predefined(object) || object.handle_uses > 1 || !object.is_shared()) return slot.release(object);
    auto& [ids, sweep_threshold] = get_state();
    ids.insert(object.handle);
    object.handle_uses = 0;
    slot.set(nullptr);
    if (ids.size() < sweep_threshold) return;
    std::erase_if(ids, release_if_unreferenced);
    sweep_threshold = 2 * ids.size() + min_sweep_threshold;
  }

  // Releases the handle if it is lingering and nothing else refers to its object. Returns false if it still
  // lingers.
  static bool release_if_unreferenced(Id id) {
    const Object* object = id >= first_user_id ? RegistryOf<T>::find(id) : nullptr;
    if (object == nullptr || object->handle_uses > 0) return true;
    if (object->is_shared()) return false;
    object->handle_uses = 1;
    RegistryOf<T>::release(*object);
    return true;
  }

 private:
  static_assert(can_outlive_free(HandleTraits<T>::kind));
  static constexpr size_t min_sweep_threshold = 16;

  struct State {
    std::set<Id> ids;
    size_t sweep_threshold = min_sweep_threshold;
  };
  static State& get_state() {
    static State& state = *new State;  // never destroyed, since MPI may be called during exit
    return state;
  }
};

}  // namespace weft::api
