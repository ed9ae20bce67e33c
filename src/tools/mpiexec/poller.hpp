// One iteration of the event loop: components register callbacks, and wait() calls those that are ready.
// Registrations last for one iteration, so a component applies backpressure by not registering.
#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "base/system.hpp"

namespace weft::mpiexec {

class Poller {
 public:
  using Action = std::function<void()>;

  void on_readable(int descriptor, Action action) { add(descriptor, POLLIN, std::move(action)); }
  void on_writable(int descriptor, Action action) { add(descriptor, POLLOUT, std::move(action)); }
  void add_deadline(Nanoseconds time) { deadline_ = std::min(deadline_, time); }

  // Calls the actions in registration order.
  void wait();

 private:
  void add(int descriptor, short events, Action action);

  std::vector<pollfd> descriptors_;
  std::vector<Action> actions_;
  Nanoseconds deadline_ = max_count;
};

}  // namespace weft::mpiexec
