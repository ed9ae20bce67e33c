// The lifetime of the progress context, which the world model and the sessions share.
#pragma once

#include "api/handles.hpp"
#include "comm/communicator.hpp"

namespace weft::api {

// Leaving the job is collective, and finalizing a session is not. So once any rank has had a session, the
// progress context runs until the process exits.
void begin_session(bool allows_threads);
void end_session();

// Of a spawned job, until the user frees it.
inline NoDestructor<Ref<Communicator>> parent_communicator;

}  // namespace weft::api
