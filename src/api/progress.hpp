// The process's progress contexts, and which lock the current call holds. Only the API layer can name them:
// the core is passed a reference.
#pragma once

#include <mutex>

#include "message/progress_context.hpp"

namespace weft::api {

// Its lock also guards all that belongs to no context, such as the tables of handles.
[[gnu::visibility("hidden")]] extern NoDestructor<ProgressContext> primary_progress;

struct CallState {
  ProgressContext* progress = &primary_progress.value;
  bool is_unlocked = false;
};
[[gnu::visibility("hidden"),
  gnu::tls_model("initial-exec")]] extern constinit thread_local CallState call_state;

// The primary context, unless the current call has taken the lock of an independent one.
inline ProgressContext& get_progress() { return *call_state.progress; }

// For a step that a call without the primary lock cannot take. Other threads may run in between.
[[gnu::cold]] void require_primary_lock();

// Lets the current call use the objects of a secondary context. Returns false if that has never started.
bool acquire_context(int index);

}  // namespace weft::api
