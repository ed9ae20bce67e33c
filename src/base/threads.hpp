// Inspects the other threads of this process through /proc.
#pragma once

#include <cstdint>
#include <optional>

namespace weft {

inline constexpr std::uint64_t no_other_threads = 0;

// Considers the program's threads other than the caller. Returns nullopt unless each waits, with no timeout,
// on a futex that only this process can wake, as an idle OpenMP worker does. The result changes whenever one
// of them has run.
std::optional<std::uint64_t> get_blocked_threads_fingerprint();

// Returns true if a debugger is attached or /proc is unreadable.
bool is_being_traced();

}  // namespace weft
