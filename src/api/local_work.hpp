// Runs a long computation on the user's buffers without the lock, so that other threads need not wait for it.
#pragma once

#include "api/progress.hpp"
#include "datatype/buffer.hpp"

namespace weft::api {

// Releasing the lock and taking it again would slow a smaller copy by more than a few percent.
inline constexpr Count min_unlocked_size = 16 << 10;

template <class Work>
[[gnu::noinline]] void run_unlocked(const Buffer& data, Work work) {
  const TypeRef type = &data.get_type();  // another thread may free its handle
  const ProgressContext::Unlocked unlocked(get_progress());
  work();
}

// `work` may read only the plans of `data` that exist already, as those of a Cursor do.
template <class Work>
[[gnu::always_inline]] inline void run_local_work(const Buffer& data, Work work) {
  data.size() < min_unlocked_size || call_state.is_unlocked ? work() : run_unlocked(Buffer(data), work);
}

}  // namespace weft::api
