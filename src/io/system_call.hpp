// Blocking system calls on files, and their errors.
#pragma once

#include <cerrno>
#include <string>

#include "message/progress_context.hpp"

namespace weft::io {

// Makes a system call with the progress lock released, and retries it on EINTR.
template <class Call>
auto retry_unlocked(ProgressContext& progress, Call call) {
  decltype(call()) result = 0;
  int error_number = 0;
  {
    const ProgressContext::Unlocked unlocked(progress);
    do {
      result = call();
    } while (result < 0 && (error_number = errno) == EINTR);
  }
  if (result < 0) errno = error_number;
  return result;
}

// Throws "cannot ACTION PATH: CAUSE", with the MPI error class for `error_number`.
[[noreturn]] void fail_for_path(const std::string& path, const char* action, int error_number);

}  // namespace weft::io
