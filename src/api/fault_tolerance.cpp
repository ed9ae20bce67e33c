// User-level failure mitigation (ULFM).
#include <climits>

#include "api/communicators.hpp"
#include "api/request.hpp"
#include "comm/fault/fault_state.hpp"
#include "comm/fault/recovery.hpp"
#include "comm/groups.hpp"
#include "message/wait.hpp"

namespace weft::api {
namespace {

// Programs call the queries in a loop, until they show what another rank has done.
void poll_for_faults() {
  test_for(get_progress(), [] { return false; });
}

void Comm_revoke(Communicator& comm) { FaultState::get(comm).revoke({.is_by_program = true}); }

void Comm_is_revoked(Communicator& comm, int& flag) {
  flag = test_for(get_progress(), [&] { return comm.get_context().is_revoked(); }) ? 1 : 0;
}

Ref<Request> begin_shrink(Communicator& comm, CommSlot newcomm) {
  ContextPin::pin_permanently(comm.get_progress());  // its progress loop creates the handle
  return start_shrink(comm, [&comm, newcomm](Ref<Communicator> result) {
    newcomm.set(inherit_from(comm, std::move(result)));
  });
}

void Comm_shrink(Communicator& comm, CommSlot newcomm) { begin_shrink(comm, newcomm)->wait(); }
void Comm_ishrink(Communicator& comm, CommSlot newcomm, HandleSlot<Request> request) {
  return_request(request, begin_shrink(comm, newcomm), &comm);
}

void Comm_agree(Communicator& comm, int& flag) { start_agree(comm, flag)->wait(); }
void Comm_iagree(Communicator& comm, int& flag, HandleSlot<Request> request) {
  return_request(request, start_agree(comm, flag), &comm);
}

void Comm_get_failed(Communicator& comm, GroupSlot failed_group) {
  poll_for_faults();
  return_group(failed_group, get_failed_group(comm));
}

void Comm_ack_failed(Communicator& comm, int num_to_ack, int& num_acked) {
  poll_for_faults();
  num_acked = acknowledge_failures(comm, checked_length(num_to_ack, "num_to_ack"));
}

void Comm_failure_ack(Communicator& comm) {
  poll_for_faults();
  acknowledge_failures(comm, INT_MAX);
}

void Comm_failure_get_acked(Communicator& comm, GroupSlot failed_group) {
  return_group(failed_group, slice(*get_failed_group(comm), 0, acknowledge_failures(comm, 0)));
}

}  // namespace
}  // namespace weft::api

#include "entries/fault_tolerance.inc"
