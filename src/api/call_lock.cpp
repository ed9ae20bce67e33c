#include "api/call_lock.hpp"

#include "api/type_handle.hpp"
#include "base/copy.hpp"
#include "reduce/operation.hpp"

namespace weft::api {

constinit NoDestructor<ProgressContext> primary_progress;
constinit thread_local CallState call_state;

void require_primary_lock() {
  const auto [progress, is_unlocked] = std::exchange(call_state, {});
  is_unlocked ? PrimaryLock::lock("a local call") : progress->switch_to_primary_lock();
}

bool acquire_context(int index) {
  ProgressContext* context = primary_progress->secondaries.find(index);
  if (context != nullptr && context != call_state.progress && !call_state.is_unlocked)
    primary_progress->secondaries.acquire(*context);
  return context != nullptr;
}

int ContextLock::select_context(Id comm) {
  const Object* object = Registry<Kind::comm>::find_unacquired(comm);
  return object != nullptr ? object->context_index : 0;
}

int ContextLock::select_context(const MPI_Request* requests, int count) {
  std::optional<int> index;
  for (int i = 0; requests != nullptr && i < count; ++i) {
    if (requests[i] == MPI_REQUEST_NULL) continue;
    const int own_index = SecondaryRequests::get_context_index(abi::to_id(requests[i]));
    if (own_index == 0 || own_index != index.value_or(own_index)) return 0;
    index = own_index;
  }
  return index.value_or(0);
}

// The state of the GPU module belongs to the primary context.
void ContextLock::lock_context(const char* call, int index) {
  ProgressContext* context = primary_progress->secondaries.find(index);
  if (context == nullptr) return PrimaryLock::lock(call);
  context->lock_driver();
  if (!context->is_independent() && !primary_progress->lock.is_biased() && !device::may_be_in_use())
    primary_progress->secondaries.try_decouple(*context);
  call_state.progress = &context->get_driver();
  call_state.progress->begin_call(call);
}

void ContextLock::unlock_context() {
  std::exchange(call_state.progress, &primary_progress.value)->get_driver().lock.unlock();
}

void prepare_for_threads() {
  thread_mode = ThreadMode::prepared;
  bind_predefined<Kind::op>(all_predefined);
  Operation::prepare_for_threads();
  for (int index = 0; index < predefined_type_count; ++index) {
    const auto basic_type = static_cast<PredefinedType>(index);
    Datatype::get_predefined(basic_type).make_permanent();
    if (const TypeHandle* handle = find_predefined_handle(basic_type)) handle->make_permanent();
  }
  select_copy_functions();
}

}  // namespace weft::api
