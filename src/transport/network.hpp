// The transport between nodes. It is a module, so that a job on one node never loads libfabric.
#pragma once

#include <poll.h>

#include <memory>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "transport/connection.hpp"

namespace weft {

class Network : public EventSource {
 public:
  // The choices of WEFT_RDMA, in order.
  enum class RdmaPolicy : std::uint8_t { automatic, never, always };

  struct Options {
    ProcessId self = {};
    Nanoseconds peer_timeout = 0;  // 0 for none
    int job_size = 1;
    int local_rank = 0;  // on its host
    RdmaPolicy rdma_policy = RdmaPolicy::automatic;
    bool may_use_device_memory = false;
  };

  // Loads the module, and leaves the process's signal handlers, affinity and environment as they were.
  static std::unique_ptr<Network> open(const Options& options, TransportListener& listener);

  virtual ~Network() = default;

  // What another process needs to reach this one: printable, without spaces, and secret.
  virtual std::string get_address() const = 0;

  // A peer's first packet carries its address, so find() succeeds for any peer that has sent one.
  virtual Connection* find(ProcessId peer) = 0;
  virtual Connection& connect(ProcessId peer, std::string_view address) = 0;

  // Those of all its connections.
  virtual const Capabilities& get_capabilities() const = 0;
  // Lets any peer read, write and update this memory. Returns null if the provider refuses.
  virtual std::unique_ptr<MemoryRegion> register_window(LocalRun memory) = 0;

  // The pages of stable memory stay the same until it is removed, so its registrations may be cached.
  virtual void add_stable_memory(LocalRun memory) = 0;
  virtual void remove_stable_memory(const Byte* base) = 0;

  // Delivers what has arrived, and posts what was queued. Returns false if nothing happened.
  virtual bool poll() = 0;

  // Follows the last frame to any other job, and starts the close handshakes.
  virtual void begin_close() = 0;
  // Whether all that was sent to other jobs has left this process, or never will. After begin_close(),
  // whether it has arrived.
  virtual bool is_drained() const = 0;

  // For the end of a job whose ranks need nothing more. From now on, poll() discards packets and sends none,
  // not even pings. It returns when those that were posted have left, or after a timeout.
  virtual void quiesce() = 0;

  // Adds the descriptors that a sleep must watch. Returns the sleep's timeout, or 0 if there is work to do.
  virtual Nanoseconds prepare_to_sleep(std::vector<pollfd>& descriptors) = 0;

  struct Statistics {
    // Sent to the ranks of this job, minus those received from them, plus this rank's pending transfers.
    Count frames_in_flight = 0;
    Count inject_count = 0, read_count = 0, write_count = 0, atomic_count = 0;
    Count registration_count = 0;  // of the user's buffers, for transfers
    Count connection_count = 0;
    bool has_sent = false;  // since the owner last cleared this
  };
  Statistics statistics;
};

// The fabric module exports these as weft_open_network and weft_list_providers. The second writes a line
// that names libfabric's version and the usable providers, best first.
using OpenNetwork = Network*(const Network::Options& options, TransportListener& listener);
using ListProviders = void(char* line, std::size_t capacity);

}  // namespace weft
