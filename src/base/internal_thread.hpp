// A thread of Weft's own, which the program must not notice.
#pragma once

#include <pthread.h>

namespace weft {

class InternalThread {
 public:
  // The thread takes no asynchronous signal or floating-point trap. Returns false if the system refuses one.
  [[nodiscard]] bool start(void (*body)(void*), void* argument);
  // Does nothing unless it is running.
  void join();

  // False in a forked child.
  bool is_running() const;

 private:
  pthread_t thread_{};
  pid_t process_ = 0;
  void (*body_)(void*) = nullptr;
  void* argument_ = nullptr;
};

}  // namespace weft
