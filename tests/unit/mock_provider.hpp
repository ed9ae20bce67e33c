// Replaces libfabric's providers, with the requirements of real fabrics that TCP does not have.
//
// It requires registered memory, overwrites the operations' contexts, often returns FI_EAGAIN, executes and
// completes out of order, reads a send's buffer only on delivery, and has no usable wait descriptor.
#pragma once

#include <rdma/fabric.h>

#include <atomic>
#include <span>
#include <string>
#include <vector>

struct MockProvider {
  static constexpr std::size_t max_message_size = 4 << 20, inject_size = 128;

  // Set these before opening a network.
  std::vector<std::string> names = {"mock"};
  std::vector<std::string> nic_types;  // each provider has a PCI NIC for each of these network types
  std::uint64_t features = 0;          // beyond FI_MSG
  int registration_mode = 0;
  int optional_registration_mode = 0;  // it has these bits if they are offered
  std::size_t iov_limit = 1, max_atomic_count = 1;
  std::size_t max_registration_size = SIZE_MAX;

  // Stands for device memory, which must be registered as such even without FI_MR_LOCAL.
  static constexpr int device_ordinal = 3;
  std::span<const std::byte> device_memory;

  // Of the last endpoint that was opened.
  std::string nic_name;
  std::size_t completion_queue_size = 0;

  std::atomic<int> packets_to_drop = 0, packets_to_fail = 0;
  std::atomic<std::size_t> min_dropped_size = 0;
  std::atomic<bool> stalls_accesses = false;  // remote reads, writes and atomics stay posted

  std::atomic<int> registration_count = 0, address_count = 0;  // at present
  std::atomic<std::size_t> registered_size = 0;
  std::atomic<int> packet_count = 0, inject_count = 0, access_count = 0, wait_object_request_count = 0;
  std::atomic<int> multi_receive_count = 0;  // of buffers that have been posted
};

inline MockProvider mock;
