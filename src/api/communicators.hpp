// Helpers for the chapters that create groups and communicators.
#pragma once

#include "api/entry.hpp"
#include "comm/hints.hpp"

namespace weft::api {

using CommSlot = HandleSlot<Communicator>;

using GroupSlot = HandleSlot<const Group>;

inline void return_group(GroupSlot newgroup, const Ref<Group>& group) {
  newgroup.set(group->size() > 0 ? group.get() : find_object<const Group>(MPI_GROUP_EMPTY));
}

// For the length of an array that is not a message.
inline int checked_length(int length, const char* name) {
  if (length < 0) fail(ErrorClass::arg, "{} is {}, which is negative", name, length);
  return length;
}

inline int to_mpi_rank(int rank) { return rank != no_rank ? rank : MPI_UNDEFINED; }

inline Communicator& require_intracomm(Communicator& comm, const char* name = "comm") {
  if (comm.is_inter()) fail(ErrorClass::comm, "{} is an intercommunicator", name);
  return comm;
}

inline Communicator& require_intercomm(Communicator& comm, const char* name = "comm") {
  if (!comm.is_inter()) fail(ErrorClass::comm, "{} is not an intercommunicator", name);
  return comm;
}

// Copies the parent's error handler and session to `child`, which may be null, and returns `child`.
inline Ref<Communicator> inherit_from(const Communicator& parent, Ref<Communicator> child,
                                      const Info* hints = nullptr) {
  if (!child) return nullptr;
  child->error_handler = parent.error_handler;
  child->session = parent.session;
  if (hints != nullptr) apply_hints(*child, *hints);
  return child;
}

}  // namespace weft::api
