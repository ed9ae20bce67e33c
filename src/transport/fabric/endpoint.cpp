#include "transport/fabric/endpoint.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>

#include "base/tuning.hpp"
#include "transport/fabric/packet.hpp"

namespace weft::fabric {
namespace {

using Tuning = TuningProfile::Fabric;

// Indexed by AtomicOpcode.
constexpr fi_op atomic_ops[] = {FI_ATOMIC_READ, FI_ATOMIC_WRITE, FI_SUM, FI_BAND, FI_BOR, FI_BXOR, FI_CSWAP};

void check_result(ssize_t result, const char* action) {
  if (result >= 0) return;
  fail(result == -FI_ENOMEM ? ErrorClass::no_mem : ErrorClass::other, "libfabric cannot {}: {}", action,
       fi_strerror(static_cast<int>(-result)));
}

template <class Object, class Open>
void open_object(UniqueFid<Object>& owner, const char* action, Open open) {
  Object* object = nullptr;
  check_result(open(&object), action);
  owner.reset(object);
}

fi_datatype get_word_type(Count word_size) { return word_size == 4 ? FI_UINT32 : FI_UINT64; }

template <class Registration>
void* get_memory_descriptor(const Registration& registration) {
  return registration ? fi_mr_desc(registration.get()) : nullptr;
}

int register_cuda_memory(fid_domain& domain, LocalRun memory, std::uint64_t access, std::uint64_t key,
                         int device, fid_mr*& region) {
  const iovec range{memory.data(), memory.size()};
  // Later versions of libfabric have more attributes, and some of their providers read them all.
  struct {
    fi_mr_attr attributes;
    std::uint64_t padding[8];
  } padded{};
  fi_mr_attr& attributes = padded.attributes;
  attributes.mr_iov = &range;
  attributes.iov_count = 1;
  attributes.access = access;
  attributes.requested_key = key;
  attributes.iface = FI_HMEM_CUDA;
  attributes.device.cuda = device;
  return fi_mr_regattr(&domain, &attributes, 0, &region);
}

Operation& get_operation(void* context) {
  return *static_cast<Operation*>(static_cast<fi_context2*>(context));
}

}  // namespace

Endpoint::Endpoint(const Network::Options& options)
    : info_(select_provider(options)), capabilities_(get_provider_capabilities(get_provider())) {
  open_object(fabric_, "open its fabric",
              [&](auto** object) { return fi_fabric(info_->fabric_attr, object, nullptr); });
  open_object(domain_, "open a domain",
              [&](auto** object) { return fi_domain(fabric_.get(), info_.get(), object, nullptr); });
  fi_av_attr table{};
  table.type = FI_AV_TABLE;
  open_object(address_vector_, "open an address vector",
              [&](auto** object) { return fi_av_open(domain_.get(), &table, object, nullptr); });
  open_completion_queue(options.job_size);
  open_object(endpoint_, "open an endpoint",
              [&](auto** object) { return fi_endpoint(domain_.get(), info_.get(), object, nullptr); });
  check_result(fi_ep_bind(endpoint_.get(), &address_vector_->fid, 0), "bind an address vector");
  check_result(fi_ep_bind(endpoint_.get(), &completion_queue_->fid, FI_TRANSMIT | FI_RECV),
               "bind a completion queue");
  if (uses_multi_receive()) {
    const std::size_t min_size = packet_overhead + Tuning::max_payload_size;
    check_result(
        fi_setopt(&endpoint_->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &min_size, sizeof min_size),
        "set the free space of a multi-receive buffer");
  }
  check_result(fi_enable(endpoint_.get()), "enable an endpoint");
}

void Endpoint::close() {
  registration_cache_.clear();
  // A read that reports nothing may still have handled a packet, such as a late ping.
  constexpr int drain_read_count = 64;
  fi_cq_data_entry discarded[32];
  for (int count = 0; is_open() && capabilities_.needs_drain_before_close && count < drain_read_count;
       ++count)
    fi_cq_read(completion_queue_.get(), discarded, std::size(discarded));
  endpoint_.reset();
}

void Endpoint::open_completion_queue(Count peer_count) {
  fi_cq_attr attributes{};
  constexpr Count min_size = 1024;  // libfabric's default
  // Each peer may have its packets in flight in both directions.
  if (!capabilities_.has_large_default_queue)
    attributes.size = std::max(min_size, 2 * peer_count * Tuning::max_packets_in_flight);
  attributes.format = FI_CQ_FORMAT_DATA;
  attributes.wait_obj = FI_WAIT_FD;
  if (capabilities_.wait_method == WaitMethod::wait_set) {
    fi_wait_attr set{FI_WAIT_FD, 0};
    open_object(wait_set_, "open a wait set",
                [&](auto** object) { return fi_wait_open(fabric_.get(), &set, object); });
    attributes.wait_obj = FI_WAIT_SET;
    attributes.wait_set = wait_set_.get();
  }
  if (fid_cq* queue = nullptr; capabilities_.wait_method != WaitMethod::polling &&
                               fi_cq_open(domain_.get(), &attributes, &queue, nullptr) == 0) {
    completion_queue_.reset(queue);
    if (fi_control(wait_set_ ? &wait_set_->fid : &queue->fid, FI_GETWAIT, &wait_descriptor_) == 0) return;
  }
  wait_descriptor_ = -1;
  attributes.wait_obj = FI_WAIT_NONE;
  open_object(completion_queue_, "open a completion queue",
              [&](auto** object) { return fi_cq_open(domain_.get(), &attributes, object, nullptr); });
}

std::string Endpoint::get_name() const {
  char name[Address::max_name_size];
  std::size_t size = sizeof name;
  check_result(fi_getname(&endpoint_->fid, name, &size), "name its endpoint");
  return {name, size};
}

std::optional<SocketAddress> Endpoint::parse_name(std::string_view name) const {
  const std::uint32_t format = info_->addr_format;
  const bool is_ip = format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6;
  return is_ip ? SocketAddress::parse(name) : std::nullopt;
}

Count Endpoint::get_max_message_size() const {
  return static_cast<Count>(std::min<std::size_t>(info_->ep_attr->max_msg_size, 1 << 30));
}

bool Endpoint::can_send_in_place() const {
  return capabilities_.should_send_in_place && !needs_local_registration() && info_->tx_attr->iov_limit >= 3;
}

std::size_t Endpoint::get_max_segment_count() const {
  if ((info_->caps & FI_RMA) == 0 || info_->domain_attr->mr_key_size > sizeof(RemoteRun::key)) return 0;
  return std::min({info_->tx_attr->iov_limit, info_->tx_attr->rma_iov_limit, Transfer::max_segment_count});
}

// `net` lists FI_ATOMIC, but has no such functions. An operation may always have one word.
Count Endpoint::find_max_atomic_size() const {
  if ((info_->caps & FI_ATOMIC) == 0 || get_max_segment_count() == 0 || endpoint_->atomic == nullptr)
    return 0;
  Count max_size = round_up(Tuning::small_payload_size / 4, 8);  // a packet buffer holds three arrays
  for (const Count word_size : {4, 8}) {
    for (const fi_op op : atomic_ops) {
      std::size_t count = 0;
      const auto query = op == FI_CSWAP ? fi_compare_atomicvalid : fi_fetch_atomicvalid;
      if (query(endpoint_.get(), get_word_type(word_size), op, &count) != 0 || count == 0) return 0;
      if (count < static_cast<std::size_t>(max_size / word_size))
        max_size = static_cast<Count>(count) * word_size;
    }
  }
  return max_size;
}

fi_addr_t Endpoint::insert_address(const std::string& name) {
  AddressEntry& entry = addresses_[name];
  std::string padded_name = name;
  padded_name.resize(Address::max_name_size + 1);  // the provider reads as much as it expects
  if (entry.use_count++ == 0 &&
      (fi_av_insert(address_vector_.get(), padded_name.data(), 1, &entry.handle, 0, nullptr) != 1 ||
       entry.handle == FI_ADDR_NOTAVAIL)) {
    addresses_.erase(name);
    return FI_ADDR_NOTAVAIL;
  }
  return entry.handle;
}

void Endpoint::remove_address(const std::string& name) {
  AddressEntry& entry = addresses_[name];
  if (--entry.use_count > 0) return;
  fi_av_remove(address_vector_.get(), &entry.handle, 1, 0);
  addresses_.erase(name);
}

// Cached registrations count against the limit on locked memory.
UniqueFid<fid_mr> Endpoint::register_memory(LocalRun memory, std::uint64_t access, int device) {
  UniqueFid<fid_mr> registration = try_register_memory(memory, access, device);
  if (!registration && registration_cache_.clear())
    registration = try_register_memory(memory, access, device);
  return registration;
}

UniqueFid<fid_mr> Endpoint::try_register_memory(LocalRun memory, std::uint64_t access, int device) {
  const fi_domain_attr& domain = *info_->domain_attr;
  std::uint64_t key = (domain.mr_mode & FI_MR_PROV_KEY) != 0 ? 0 : ++last_registration_key_;
  if (domain.mr_key_size > 0 && domain.mr_key_size < sizeof key)
    key %= std::uint64_t{1} << (8 * domain.mr_key_size);
  // ofi_rxm emulates atomics with a table of all keys, and refuses a duplicate. Soft-RoCE gives the key 0 to
  // every registration that has no remote access, which ofi_rxm adds for FI_SEND.
  if ((info_->caps & FI_ATOMIC) != 0 && !capabilities_.has_native_atomics) access |= FI_SEND;
  fid_mr* region = nullptr;
  if (!is_open()) return nullptr;
  const int error = device == no_device ? fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0,
                                                    key, 0, &region, nullptr)
                                        : register_cuda_memory(*domain_, memory, access, key, device, region);
  if (error != 0) return nullptr;
  UniqueFid<fid_mr> registration(region);
  if ((domain.mr_mode & FI_MR_ENDPOINT) != 0 &&
      (fi_mr_bind(region, &endpoint_->fid, 0) != 0 || fi_mr_enable(region) != 0))
    return nullptr;
  return registration;
}

RemoteRun Endpoint::get_remote_run(fid_mr& registration, LocalRun memory) const {
  const bool uses_addresses = (info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
  return {uses_addresses ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0, fi_mr_key(&registration),
          std::ssize(memory)};
}

int Endpoint::post_send(Operation& operation, fi_addr_t peer) {
  if (!is_open()) return FI_EOPBADSTATE;
  fi_context2* context = &operation;
  const std::span<const Byte> payload = operation.in_place_payload;
  if (payload.empty()) {
    return static_cast<int>(-fi_send(endpoint_.get(), operation.data, operation.size,
                                     get_memory_descriptor(operation.registration), peer, context));
  }
  static constinit std::array<Byte, get_padded_size(1)> padding{};
  const iovec parts[] = {{operation.data, static_cast<std::size_t>(operation.size)},
                         {const_cast<Byte*>(payload.data()), payload.size()},
                         {padding.data(), get_padded_size(std::ssize(payload)) - payload.size()}};
  return static_cast<int>(
      -fi_sendv(endpoint_.get(), parts, nullptr, parts[2].iov_len > 0 ? 3 : 2, peer, context));
}

int Endpoint::inject(const Operation& operation, fi_addr_t peer) {
  if (!is_open()) return FI_EOPBADSTATE;
  return static_cast<int>(-fi_inject(endpoint_.get(), operation.data, operation.size, peer));
}

int Endpoint::post_receive(Operation& operation) {
  if (!is_open()) return FI_EOPBADSTATE;
  const iovec buffer{operation.data, static_cast<std::size_t>(operation.capacity)};
  void* descriptor = get_memory_descriptor(operation.registration);
  const fi_msg message{&buffer, &descriptor, 1, FI_ADDR_UNSPEC, static_cast<fi_context2*>(&operation), 0};
  return static_cast<int>(
      -fi_recvmsg(endpoint_.get(), &message, FI_COMPLETION | (uses_multi_receive() ? FI_MULTI_RECV : 0)));
}

// Each fetches, since its completion then shows that it has been executed.
ssize_t Endpoint::post_atomic(Operation& operation, fi_addr_t peer) {
  const Transfer& transfer = operation.transfer;
  const std::size_t count = operation.size / transfer.word_size;
  const fi_datatype type = get_word_type(transfer.word_size);
  const fi_op op = atomic_ops[static_cast<int>(transfer.opcode)];
  const fi_rma_iov& target = transfer.remote[0];
  fi_context2* context = &operation;
  void* descriptor = get_memory_descriptor(operation.registration);
  if (op == FI_CSWAP) {
    return fi_compare_atomic(endpoint_.get(), operation.get_operands(), count, descriptor,
                             operation.get_expected_values(), descriptor, operation.data, descriptor, peer,
                             target.addr, target.key, type, op, context);
  }
  return fi_fetch_atomic(endpoint_.get(), operation.get_operands(), count, descriptor, operation.data,
                         descriptor, peer, target.addr, target.key, type, op, context);
}

int Endpoint::post_transfer(Operation& operation, fi_addr_t peer) {
  if (!is_open()) return FI_EOPBADSTATE;
  if (operation.kind == Operation::Kind::atomic) return static_cast<int>(-post_atomic(operation, peer));
  const Transfer& transfer = operation.transfer;
  std::array<void*, Transfer::max_segment_count> descriptors{};
  std::ranges::transform(transfer.registrations, descriptors.begin(),
                         get_memory_descriptor<SharedRegistration>);
  if (operation.memory) descriptors[0] = get_memory_descriptor(operation.registration);
  const fi_msg_rma message{transfer.local.data(),
                           descriptors.data(),
                           transfer.segment_count,
                           peer,
                           transfer.remote.data(),
                           transfer.segment_count,
                           static_cast<fi_context2*>(&operation),
                           0};
  return static_cast<int>(
      operation.kind == Operation::Kind::read
          ? -fi_readmsg(endpoint_.get(), &message, FI_COMPLETION)
          : -fi_writemsg(endpoint_.get(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE));
}

void Endpoint::poll(FunctionRef<void(const Completion&)> on_completion) {
  fi_cq_data_entry entries[32];
  const ssize_t count = fi_cq_read(completion_queue_.get(), entries, std::size(entries));
  if (count == -FI_EAGAIN || count == -FI_EINTR) return;
  if (count == -FI_EAVAIL) {
    // Later versions of libfabric have a longer entry, and some of their providers write all of it.
    struct {
      fi_cq_err_entry entry;
      std::uint64_t padding[4];
    } failure{};
    const fi_cq_err_entry& entry = failure.entry;
    // An injected packet has no context. If it is lost, its receiver finds the gap.
    if (fi_cq_readerr(completion_queue_.get(), &failure.entry, 0) == 1 && entry.op_context != nullptr)
      on_completion({get_operation(entry.op_context), std::max(std::abs(entry.err), 1), 0, nullptr,
                     (entry.flags & FI_MULTI_RECV) != 0});
    return;
  }
  check_result(count, "read its completion queue");
  for (const fi_cq_data_entry& entry : std::span(entries, count)) {
    const bool is_only_release = entry.flags == FI_MULTI_RECV;
    on_completion({get_operation(entry.op_context), 0, is_only_release ? 0 : static_cast<Count>(entry.len),
                   static_cast<Byte*>(entry.buf), (entry.flags & FI_MULTI_RECV) != 0});
  }
}

bool Endpoint::try_wait() {
  if (wait_descriptor_ < 0) return true;
  if (wait_set_) return fi_wait(wait_set_.get(), 0) == -FI_ETIMEDOUT;
  fid* queue = &completion_queue_->fid;
  const int result = fi_trywait(fabric_.get(), &queue, 1);
  if (result == -FI_ENOSYS) wait_descriptor_ = -1;
  return result != -FI_EAGAIN;
}

}  // namespace weft::fabric
