// Protects the program from libraries that change process-wide state during initialization.
#pragma once

#include <sched.h>

#include <cfenv>
#include <csignal>
#include <map>
#include <string>

namespace weft {

// The names of the threads that are not the program's: those that a library starts, and Weft's own.
inline constexpr char library_thread_name[] = "weft-library";
inline constexpr char internal_thread_name[] = "weft-progress";

// Restores the signal handlers, the environment, and this thread's name, affinity and floating-point state.
// Threads that start during its lifetime inherit blocked signals, masked traps and a library thread's name.
class PreservedProcessState {
 public:
  PreservedProcessState();
  ~PreservedProcessState();
  PreservedProcessState(const PreservedProcessState&) = delete;

 private:
  std::map<std::string, std::string> environment_;
  struct sigaction signal_actions_[NSIG] = {};
  sigset_t signal_mask_;
  cpu_set_t affinity_[8];  // for up to 8,192 processors
  bool has_affinity_;
  std::fenv_t floating_point_;
  char thread_name_[16] = {};
};

}  // namespace weft
