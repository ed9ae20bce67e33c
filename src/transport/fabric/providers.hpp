// Which of libfabric's providers can carry Weft's packets, which is best, and what each needs.
#pragma once

#include <rdma/fabric.h>

#include <memory>
#include <string>
#include <vector>

#include "transport/network.hpp"

namespace weft::fabric {

enum class WaitMethod : std::uint8_t {
  polling,     // the provider has no wait descriptor, or one that may never fire
  descriptor,  // fi_trywait, and then the completion queue's descriptor
  wait_set,    // fi_trywait leaves the descriptor readable for ever, and only fi_wait on a wait set clears it
};

// The defaults are safe for a provider that Weft does not know.
struct ProviderCapabilities {
  WaitMethod wait_method = WaitMethod::polling;
  // It may lose packets that it has reported as sent, when a connection opens or closes. See handshakes.hpp.
  bool needs_connect_handshake = true;
  bool needs_close_handshake = true;
  // It opens sockets or event descriptors without close-on-exec.
  bool needs_exec_guard = false;
  // Its connections are the kernel's TCP sockets, and its endpoint's name is their listening address.
  bool uses_tcp = false;
  bool is_host_local = false;

  // fi_inject sends at once, and not at the next poll.
  bool should_inject = false;
  // It releases an FI_MULTI_RECV buffer only after the last message in it, and is slow if it runs out of
  // receives. Up to libfabric 1.17, `net`, `shm` and `ofi_rxm` may still be writing to a released one.
  bool should_multi_receive = false;
  // It needs no copy of a payload that is in a buffer of its own, and can end a send to an unreachable peer.
  bool should_send_in_place = false;
  // Each connection fills one receive buffer at a time, and its next packets wait in the kernel.
  bool receives_serially = false;
  // From this size on, a put or a get is faster by remote access than in frames.
  Count min_window_transfer_size = max_count;
  // The NIC executes them. An emulation is an active message, and no faster than Weft's own.
  bool has_native_atomics = false;
  // It registers local buffers itself, and caches those registrations only if FI_MR_LOCAL is not offered.
  bool should_register_itself = false;
  // Its default completion queue suits the largest jobs, and has a variable of its own.
  bool has_large_default_queue = false;
  // If fi_close finds a packet that has not been read, it posts a receive on a connection that it has freed.
  bool needs_drain_before_close = false;
};

ProviderCapabilities get_provider_capabilities(std::string_view name);

struct FreeInfo {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

// Each provider that FI_PROVIDER allows, on the interface that it prefers. The order is that of FI_PROVIDER,
// and then best first.
std::vector<Info> find_usable_providers();

// The best provider, on the NIC that is nearest to this process, with the optional features that it has.
// It sets defaults for libfabric's variables in the environment.
Info select_provider(const Network::Options& options);

// Of the library that was loaded, such as "1.17".
std::string get_library_version();

}  // namespace weft::fabric
