#include "api/generalized.hpp"

#include "message/wait.hpp"

namespace weft::api {
namespace {

// A callback runs without the lock, so the reference keeps the request alive.
Ref<const GeneralizedRequest> find_polled(const Request* request) {
  if (request == nullptr || !request->generalized) return nullptr;
  const auto* generalized = static_cast<const GeneralizedRequest*>(request);
  return generalized->needs_polling() ? generalized : nullptr;
}

}  // namespace

void GeneralizedRequest::run_poll_callback() const {
  MPI_Status ignored{};
  if (callbacks_.poll != nullptr) call_user([&] { return callbacks_.poll(state_, &ignored); });
}

void GeneralizedRequest::run_wait_callback() const {
  MPI_Status ignored{};
  void* state = state_;
  if (callbacks_.wait != nullptr) call_user([&] { return callbacks_.wait(1, &state, 0.0, &ignored); });
}

bool poll_generalized(std::span<const MPI_Request> handles) {
  bool has_incomplete = false;
  for (const MPI_Request handle : handles) {
    const Ref<const GeneralizedRequest> request = find_polled(find_object<Request>(handle));
    if (!request) continue;
    request->run_poll_callback();
    has_incomplete |= request->needs_polling();
  }
  return has_incomplete;
}

bool advance_generalized(std::span<const MPI_Request> handles, const Request* awaited) {
  progress_once(get_progress());
  if (const Ref<const GeneralizedRequest> request = find_polled(awaited)) request->run_wait_callback();
  for (const MPI_Request handle : handles) {
    const Ref<const GeneralizedRequest> request = find_polled(find_object<Request>(handle));
    if (!request || request->has_poll_callback()) continue;
    request->run_wait_callback();
    break;
  }
  return poll_generalized(handles);
}

}  // namespace weft::api
