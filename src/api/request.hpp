// Returns requests to the user as handles.
#pragma once

#include "api/arguments.hpp"
#include "api/progress.hpp"
#include "base/check.hpp"
#include "message/request.hpp"

namespace weft::api {

// The request's error is raised on `scope`, which the request keeps alive.
[[gnu::always_inline]] inline void return_request(HandleSlot<Request> slot, const Ref<Request>& request,
                                                  ErrorScope* scope) {
  request->scope = scope;
  request->expect_background_progress();
  slot.set(request);
}

[[gnu::always_inline]] inline void start_and_return(HandleSlot<Request> slot, const Ref<Request>& request,
                                                    ErrorScope* scope) {
  request->start();
  return_request(slot, request, scope);
}

inline void return_persistent(HandleSlot<Request> slot, const Ref<Request>& request, ErrorScope* scope) {
  request->persistent = true;
  return_request(slot, request, scope);
}

// For a handle that is not valid. A copy of a completed request counts as MPI_REQUEST_NULL, since
// other MPIs give one permanent handle to all requests that complete at once. Throws for any other value.
[[gnu::cold, gnu::noinline]] inline void tolerate_freed_request(MPI_Request handle, const char* name) {
  const Id id = abi::to_id(handle);
  if (!has_kind(id, Kind::request)) fail_handle(Kind::request, name, id, handle == MPI_REQUEST_NULL);
  report_tolerated("{}: {} is {:#x}, which has been completed or freed", get_progress().call_name, name, id);
}

}  // namespace weft::api
