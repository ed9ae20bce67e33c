// Lets a transport have the progress thread poll it, while the program is outside MPI.
#pragma once

#include <poll.h>

#include <vector>

namespace weft {

// The progress thread needs no lock for either function.
class EventSource {
 public:
  virtual std::vector<pollfd> get_event_descriptors() const = 0;
  // Called when one of the descriptors is ready. Returns true if a poll is due.
  virtual bool handle_events() = 0;

 protected:
  ~EventSource() = default;
};

}  // namespace weft
