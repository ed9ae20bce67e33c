#pragma once

#include <cstdint>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft {

// Derives ProcessId::job, which is positive also as a signed number, from a name that is unique to the job.
inline std::uint64_t make_job_id(std::string_view name) {
  return XXH64(name.data(), name.size(), 0) >> 1 | 1;
}

}  // namespace weft
