#include "base/process_state.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace weft {
namespace {

std::map<std::string, std::string> read_environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      variables.emplace(std::string(*entry, equals - *entry), equals + 1);
    }
  }
  return variables;
}

}  // namespace

PreservedProcessState::PreservedProcessState()
    : environment_(read_environment()),
      has_affinity_(sched_getaffinity(0, sizeof affinity_, affinity_) == 0) {
  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_BLOCK, &all_signals, &signal_mask_);
  for (int signal_number = 1; signal_number < NSIG; ++signal_number)
    sigaction(signal_number, nullptr, &signal_actions_[signal_number]);
  std::feholdexcept(&floating_point_);
  prctl(PR_GET_NAME, thread_name_);
  prctl(PR_SET_NAME, library_thread_name);
}

PreservedProcessState::~PreservedProcessState() {
  prctl(PR_SET_NAME, thread_name_);
  std::fesetenv(&floating_point_);
  if (has_affinity_) sched_setaffinity(0, sizeof affinity_, affinity_);
  for (const auto& [name, value] : read_environment()) {
    if (!environment_.contains(name)) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : environment_) {
    const char* current = std::getenv(name.c_str());
    if (current == nullptr || value != current) setenv(name.c_str(), value.c_str(), 1);
  }
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) {
    struct sigaction current {};
    if (sigaction(signal_number, nullptr, &current) == 0 &&
        current.sa_handler != signal_actions_[signal_number].sa_handler) {
      sigaction(signal_number, &signal_actions_[signal_number], nullptr);
    }
  }
  pthread_sigmask(SIG_SETMASK, &signal_mask_, nullptr);
}

}  // namespace weft
