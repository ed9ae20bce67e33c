// The state that the two halves of the mock provider share: mock_provider.cpp has its objects and messages,
// and mock_remote_access.cpp its registrations, reads, writes and atomics.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "mock_provider.hpp"

namespace mock_objects {

// CMocka's assertions are for the main thread only.
void require(bool condition, const char* rule);

struct Node;

struct Region : fid_mr {
  Node* owner;
  char* start;
  std::size_t size;
  std::uint64_t access;
  bool is_bound, is_enabled;
};

struct Message {
  Node* owner;
  std::vector<iovec> parts;
  void* context;  // null if it is injected
  Region* region;
  std::shared_ptr<std::string> copy = nullptr;  // of injected data
};

struct RemoteAccess {
  Node* target;
  void* context;
  std::vector<Region*> local_regions;
  std::function<bool()> execute;  // returns false if the target refuses
};

struct Node {
  fid_fabric fabric;
  fid_domain domain;
  fid_av addresses;
  fid_cq queue;
  fid_ep endpoint;
  fi_addr_t name;
  bool is_closed;
  std::uint64_t capabilities;
  int registration_mode;
  std::size_t min_multi_receive_size;
  std::deque<Message> incoming, receives;
  std::deque<RemoteAccess> accesses;  // that it has posted
  std::deque<fi_cq_data_entry> completions;
  std::deque<fi_cq_err_entry> errors;
  std::map<std::uint64_t, Region*> regions;  // by key
  std::set<fi_addr_t> peers;

  void complete(void* context, int error = 0);
};

using LockGuard = std::lock_guard<std::mutex>;
inline std::mutex mutex;
inline std::deque<Node> nodes;

template <class Object>
Node& get_node(Object* object) {
  return *static_cast<Node*>(object->fid.context);
}

std::size_t get_random_index(std::size_t size);
// Returns null if the operation is to be tried again.
Node* find_target(fid_ep* endpoint, fi_addr_t peer);
// Checks a local buffer against its descriptor.
Region* check_buffer(const Node& node, const iovec& buffer, void* descriptor, std::uint64_t access);

void add_remote_access_operations(Node& node);
// Executes some of the node's remote accesses, in any order.
void execute_accesses(Node& node);

}  // namespace mock_objects
