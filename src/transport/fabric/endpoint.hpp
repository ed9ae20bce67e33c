// A reliable datagram endpoint, with the libfabric objects that it needs. One thread at a time may use it.
#pragma once

#include <rdma/fi_endpoint.h>

#include <map>

#include "base/function_ref.hpp"
#include "transport/fabric/operation.hpp"
#include "transport/fabric/providers.hpp"
#include "transport/fabric/registration_cache.hpp"
#include "transport/fabric/socket_address.hpp"

namespace weft::fabric {

struct Completion {
  Operation& operation;
  int error;
  // For a receive.
  Count size;
  Byte* data;            // within a multi-receive buffer
  bool releases_buffer;  // the provider has no further use for that
};

class Endpoint {
 public:
  // On the best provider.
  explicit Endpoint(const Network::Options& options);

  // Ends all operations, after which their memory may be freed. That must happen before the destructor.
  void close();
  bool is_open() const { return endpoint_ != nullptr; }

  std::string get_provider() const { return info_->fabric_attr->prov_name; }
  const ProviderCapabilities& get_capabilities() const { return capabilities_; }
  std::string get_name() const;
  // Gives nothing unless the provider's names are IP addresses.
  std::optional<SocketAddress> parse_name(std::string_view name) const;
  Count get_max_message_size() const;
  bool uses_multi_receive() const { return (info_->caps & FI_MULTI_RECV) != 0; }
  // These are 0 or false if the feature is not to be used.
  Count get_max_inject_size() const {
    return capabilities_.should_inject ? static_cast<Count>(info_->tx_attr->inject_size) : 0;
  }
  bool can_send_in_place() const;
  std::size_t get_max_segment_count() const;  // of a read or a write
  bool can_access_devices() const { return (info_->caps & FI_HMEM) != 0; }
  Count find_max_atomic_size() const;

  // Returns FI_ADDR_NOTAVAIL on failure. A name stays until it has been removed as often as inserted: a new
  // process may get the port of one whose connection is still closing.
  fi_addr_t insert_address(const std::string& name);
  void remove_address(const std::string& name);

  bool needs_local_registration() const { return (info_->domain_attr->mr_mode & FI_MR_LOCAL) != 0; }
  RegistrationCache& get_registration_cache() { return registration_cache_; }
  // Returns null if the provider refuses, even when the cache has been cleared.
  UniqueFid<fid_mr> register_memory(LocalRun memory, std::uint64_t access, int device = no_device);
  RemoteRun get_remote_run(fid_mr& registration, LocalRun memory) const;

  // These return 0, FI_EAGAIN or another error number. An injected send has no completion.
  int post_send(Operation& operation, fi_addr_t peer);
  int inject(const Operation& operation, fi_addr_t peer);
  int post_receive(Operation& operation);
  int post_transfer(Operation& operation, fi_addr_t peer);

  // Makes progress, and reports some completed operations.
  void poll(FunctionRef<void(const Completion&)> on_completion);

  // Negative if there is none. It becomes readable when there is work, if try_wait() has returned true.
  int get_wait_descriptor() const { return wait_descriptor_; }
  bool try_wait();

 private:
  struct AddressEntry {
    fi_addr_t handle = FI_ADDR_NOTAVAIL;
    int use_count = 0;
  };

  void open_completion_queue(Count peer_count);
  UniqueFid<fid_mr> try_register_memory(LocalRun memory, std::uint64_t access, int device);
  ssize_t post_atomic(Operation& operation, fi_addr_t peer);

  Info info_;
  const ProviderCapabilities capabilities_;
  UniqueFid<fid_fabric> fabric_;
  UniqueFid<fid_domain> domain_;
  UniqueFid<fid_av> address_vector_;
  UniqueFid<fid_wait> wait_set_;
  UniqueFid<fid_cq> completion_queue_;
  UniqueFid<fid_ep> endpoint_;
  RegistrationCache registration_cache_;
  std::map<std::string, AddressEntry> addresses_;
  int wait_descriptor_ = -1;
  // Keys count on from a random number, so they are as hard to guess as the key of a packet.
  std::uint64_t last_registration_key_ = get_random_uint64();
};

}  // namespace weft::fabric
