#include "transport/network.hpp"

#include <cstdlib>

#include "base/module.hpp"
#include "base/process_state.hpp"

namespace weft {

std::unique_ptr<Network> Network::open(const Options& options, TransportListener& listener) {
  const PreservedProcessState preserved;
  setenv("IPATH_NO_BACKTRACE", "1", 0);  // or a library that libfabric links takes over fatal signals
  auto* open = reinterpret_cast<OpenNetwork*>(load_module("fabric", "weft_open_network"));
  return std::unique_ptr<Network>(open(options, listener));
}

}  // namespace weft
