// One send, receive or remote access that libfabric carries out, and the memory that it uses.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_rma.h>
#include <sys/mman.h>

#include <array>
#include <span>

#include "base/list.hpp"
#include "transport/fabric/registration_cache.hpp"
#include "transport/network.hpp"

namespace weft::fabric {

struct CloseFid {
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
};
template <class Object>
using UniqueFid = std::unique_ptr<Object, CloseFid>;

struct FreeBuffer {
  std::size_t mapped_size;  // 0 for heap memory

  void operator()(Byte* data) const { mapped_size > 0 ? void(munmap(data, mapped_size)) : delete[] data; }
};

class FabricConnection;

// The fields of a remote read, write or atomic operation.
struct Transfer {
  static constexpr std::size_t max_segment_count = 4;

  std::size_t segment_count = 0;
  std::array<iovec, max_segment_count> local{};
  std::array<fi_rma_iov, max_segment_count> remote{};
  std::array<SharedRegistration, max_segment_count>
      registrations;  // of the user's memory, if they are needed
  TransferCompletion* completion = nullptr;
  Byte* result = nullptr;  // gets the operation's own data on delivery
  AtomicOpcode opcode = AtomicOpcode::read;
  Count word_size = 0;

  void add_segment(Byte* address, const RemoteRun& run) {
    local[segment_count] = {address, static_cast<std::size_t>(run.size)};
    remote[segment_count++] = {run.address, static_cast<std::size_t>(run.size), run.key};
  }
};

// The provider may use the fi_context2 from when the operation is posted until it completes.
struct Operation final : fi_context2, ListNode<> {
  enum class Kind : std::uint8_t {
    data_send,
    control_send,
    packet_receive,
    read,
    write,
    atomic,
    // These two are only queued for delivery.
    copied_frames,
    fin,
  };

  Kind kind = Kind::packet_receive;
  bool is_complete = false;
  int use_count = 0;  // of a multi-receive buffer: the provider, and each packet in it
  Byte* data = nullptr;
  Count size = 0;
  Count capacity = 0;
  FabricConnection* connection = nullptr;
  std::span<const Byte> in_place_payload;      // the user's memory, which follows the data of a send
  std::span<const Byte> frames;                // of a packet that has arrived
  Operation* parent = nullptr;                 // the multi-receive buffer that holds the data
  std::unique_ptr<Byte[], FreeBuffer> memory;  // unless the data is the user's or the parent's
  UniqueFid<fid_mr> registration;              // of that memory, if the provider needs one
  Transfer transfer;

  bool is_transfer() const { return kind == Kind::read || kind == Kind::write || kind == Kind::atomic; }
  // The data of an atomic operation is its result, and these follow it.
  Byte* get_operands() const { return data + size; }
  Byte* get_expected_values() const { return data + 2 * size; }

  void release_memory() {
    transfer.registrations = {};
    registration.reset();
    memory.reset();
  }

  // Memory that is to be registered gets pages of its own. On the heap, it could lie within the cached
  // registration of a buffer that the program has freed, and ofi_rxm with atomics refuses to share its key.
  static std::unique_ptr<Operation> allocate(Count capacity, bool is_for_registration = false) {
    auto operation = std::make_unique<Operation>();
    void* memory = is_for_registration
                       ? mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : new Byte[capacity];
    if (memory == MAP_FAILED) throw std::bad_alloc();
    operation->memory = {static_cast<Byte*>(memory),
                         FreeBuffer{is_for_registration ? static_cast<std::size_t>(capacity) : 0}};
    operation->data = operation->memory.get();
    operation->capacity = capacity;
    return operation;
  }
};

// A list that owns its operations.
class OperationQueue : public List<Operation> {
 public:
  ~OperationQueue() { clear(); }

  void clear() {
    while (pop()) continue;
  }
  template <class Predicate>
  bool contains(const Predicate& predicate) const {
    const Operation* operation = first();
    while (operation != nullptr && !predicate(*operation)) operation = after(*operation);
    return operation != nullptr;
  }
  void push(std::unique_ptr<Operation> operation) { push_back(*operation.release()); }
  std::unique_ptr<Operation> pop() { return std::unique_ptr<Operation>(pop_front()); }
  static std::unique_ptr<Operation> extract(Operation& operation) {
    operation.unlink();
    return std::unique_ptr<Operation>(&operation);
  }
};

}  // namespace weft::fabric
