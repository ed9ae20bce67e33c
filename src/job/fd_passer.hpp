// Passes a descriptor to other processes of the same user, over an abstract Unix socket.
#pragma once

#include <string>

#include "base/unique_fd.hpp"

namespace weft {

class FdPasser {
 public:
  // Listens at a name that the kernel assigns.
  FdPasser();

  const std::string& get_name() const { return name_; }
  int get_descriptor() const { return listener_.get(); }

  // Accepts one connection and sends `descriptor` over it. Returns false if the client belongs to another
  // user, or if a signal interrupted the wait.
  bool send_to_next_client(int descriptor);

  static void send(const UniqueFd& client, int descriptor);

  // Connects to the FdPasser at `name`, and waits for its descriptor.
  static UniqueFd fetch(std::string_view name) { return receive(connect(name)); }

  // The two steps of fetch(). Only receive() blocks.
  static UniqueFd connect(std::string_view name);
  static UniqueFd receive(const UniqueFd& connection);

 private:
  UniqueFd listener_;
  std::string name_;
};

}  // namespace weft
