// Starting, cancelling and freeing requests; generalized requests; the fields of a status.
#include "api/freed_handle.hpp"
#include "api/generalized.hpp"
#include "api/request.hpp"
#include "message/deadlock_detector.hpp"

namespace weft::api {
namespace {

Request& require_startable(Request& request, const char* name) {
  if (!request.persistent)
    fail(ErrorClass::request, "{} is {:#x}, which is not persistent", name, request.handle);
  if (request.active) fail(ErrorClass::request, "{} is {:#x}, which is active", name, request.handle);
  return request;
}

void start(Request& request) {
  try {
    request.start();
    request.expect_background_progress();
  } catch (const Error& error) {
    throw ErrorCode{create_error_code(error), request.scope};
  }
}

void Start(HandleSlot<Request> request) { start(require_startable(request.get(), "request")); }

void Startall(int count, Array<MPI_Request> array_of_requests) {
  const auto get_startable = [&](MPI_Request handle) -> Request& {
    return require_startable(get_object<Request>(handle, array_of_requests.get_name()),
                             array_of_requests.get_name());
  };
  const std::span<MPI_Request> handles = array_of_requests.first(checked_count(count, "count"));
  for (const MPI_Request handle : handles) get_startable(handle);  // so that a bad handle starts none
  for (const MPI_Request handle : handles) start(get_startable(handle));
}

void Cancel(HandleSlot<Request> handle) {
  Request* request = find_object<Request>(handle.get_raw());
  if (request == nullptr) return tolerate_freed_request(handle.get_raw(), "request");
  if (!request->active) return;
  request->cancel();
  request->expect_background_progress();
}

void free_generalized(GeneralizedRequest& request) {
  const int code = request.free_state();
  RegistryOf<Request>::release(request);
  if (code != MPI_SUCCESS) throw ErrorCode{code};
}

void Request_free(HandleSlot<Request> handle) {
  if (discard_if_freed(handle, "MPI_Request_free")) return;
  Request& request = handle.get();
  if (!request.generalized) {
    request.detach();
    return handle.release(request);
  }
  auto& generalized = static_cast<GeneralizedRequest&>(request);
  handle.set(nullptr);
  generalized.freed_by_user = true;
  if (generalized.is_done()) free_generalized(generalized);
}

void start_generalized(const GeneralizedRequest::Callbacks& callbacks, void* extra_state,
                       HandleSlot<Request> request) {
  start_and_return(request, make<GeneralizedRequest>(callbacks, extra_state), nullptr);
}

void Grequest_start(MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
                    MPI_Grequest_cancel_function* cancel_fn, void* extra_state, HandleSlot<Request> request) {
  start_generalized({query_fn, free_fn, cancel_fn}, extra_state, request);
}

void Grequest_start(MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
                    MPI_Grequest_cancel_function* cancel_fn, MPIX_Grequest_poll_function* poll_fn,
                    MPIX_Grequest_wait_function* wait_fn, void* extra_state, HandleSlot<Request> request) {
  start_generalized({query_fn, free_fn, cancel_fn, poll_fn, wait_fn}, extra_state, request);
}

// A class is its position here, counted from 1. No call frees one.
NoDestructor<std::vector<GeneralizedRequest::Callbacks>> request_classes;

void Grequest_class_create(MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
                           MPI_Grequest_cancel_function* cancel_fn, MPIX_Grequest_poll_function* poll_fn,
                           MPIX_Grequest_wait_function* wait_fn, MPIX_Grequest_class* greq_class) {
  require_non_null(greq_class, "greq_class");
  request_classes->push_back({query_fn, free_fn, cancel_fn, poll_fn, wait_fn});
  *greq_class = static_cast<int>(request_classes->size());
}

void Grequest_class_allocate(MPIX_Grequest_class greq_class, void* extra_state, HandleSlot<Request> request) {
  if (greq_class < 1 || greq_class > std::ssize(request_classes.value))
    fail(ErrorClass::arg, "greq_class is {}, which MPIX_Grequest_class_create did not return", greq_class);
  start_generalized(request_classes.value[greq_class - 1], extra_state, request);
}

void Grequest_complete(Request& request) {
  if (!request.generalized || request.is_done()) {
    fail(ErrorClass::request, "request is {:#x}, which is not an incomplete generalized request",
         request.handle);
  }
  auto& generalized = static_cast<GeneralizedRequest&>(request);
  generalized.complete();
  if (generalized.freed_by_user) free_generalized(generalized);
}

void Test_cancelled(const MPI_Status& status, int& flag) { flag = abi::is_cancelled(status) ? 1 : 0; }
void Status_set_cancelled(MPI_Status& status, int flag) {
  abi::store(status, abi::get_size(status), flag != 0);
}
void Status_get_source(const MPI_Status& status, int& source) { source = status.MPI_SOURCE; }
void Status_get_tag(const MPI_Status& status, int& tag) { tag = status.MPI_TAG; }
void Status_get_error(const MPI_Status& status, int& error) { error = status.MPI_ERROR; }
void Status_set_source(MPI_Status& status, int source) { status.MPI_SOURCE = source; }
void Status_set_tag(MPI_Status& status, int tag) { status.MPI_TAG = tag; }
void Status_set_error(MPI_Status& status, int error) { status.MPI_ERROR = error; }

}  // namespace
}  // namespace weft::api

#include "entries/requests.inc"
