#include "base/internal_thread.hpp"

#include <unistd.h>

#include <cfenv>
#include <csignal>

#include "base/process_state.hpp"

namespace weft {

bool InternalThread::start(void (*body)(void*), void* argument) {
  body_ = body;
  argument_ = argument;
  const auto run = [](void* self) -> void* {
    pthread_setname_np(pthread_self(), internal_thread_name);
    std::fenv_t inherited;
    std::feholdexcept(&inherited);  // keeps the rounding mode, so that reductions give the program's bits
    const auto& thread = *static_cast<InternalThread*>(self);
    thread.body_(thread.argument_);
    return nullptr;
  };
  // A fault on the user's memory must still reach the program's handler, which may make the page accessible.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  if (pthread_create(&thread_, nullptr, run, this) == 0) process_ = getpid();
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return process_ != 0;
}

void InternalThread::join() {
  if (is_running()) pthread_join(thread_, nullptr);
  process_ = 0;
}

bool InternalThread::is_running() const { return process_ != 0 && process_ == getpid(); }

}  // namespace weft
