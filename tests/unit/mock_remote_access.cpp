#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "mock_objects.hpp"

namespace mock_objects {
namespace {

bool is_in_use(const Region* region) {
  const Node& owner = *region->owner;
  const auto uses_region = [&](const Node& node) {
    return !node.is_closed && std::ranges::count(node.incoming, region, &Message::region) > 0;
  };
  const auto is_local_buffer = [&](const RemoteAccess& access) {
    return !access.target->is_closed && std::ranges::count(access.local_regions, region) > 0;
  };
  return !owner.is_closed &&
         (std::ranges::count(owner.receives, region, &Message::region) > 0 ||
          std::ranges::any_of(nodes, uses_region) || std::ranges::any_of(owner.accesses, is_local_buffer));
}

int close_region(fid* object) {
  const LockGuard lock(mutex);
  auto* region = static_cast<Region*>(object->context);
  require(!is_in_use(region), "a registration outlives its operations");
  region->owner->regions.erase(region->key);
  mock.registered_size -= region->size;
  delete region;
  --mock.registration_count;
  return 0;
}

bool is_device_memory(const void* data) {
  return std::less_equal<const void*>()(mock.device_memory.data(), data) &&
         std::less<const void*>()(data, mock.device_memory.data() + mock.device_memory.size());
}

int create_region(fid* domain, const void* data, std::size_t size, std::uint64_t access, std::uint64_t key,
                  fid_mr** result) {
  static fi_ops operations = [] {
    fi_ops table{};
    table.close = close_region;
    table.bind = [](fid* region, fid* endpoint, std::uint64_t) {
      static_cast<Region*>(region->context)->is_bound = endpoint->fclass == FI_CLASS_EP;
      return 0;
    };
    table.control = [](fid* object, int command, void*) {
      Region& region = *static_cast<Region*>(object->context);
      region.is_enabled = region.is_bound && command == FI_ENABLE;
      return 0;
    };
    return table;
  }();
  static std::uint64_t last_key = 0;
  const LockGuard lock(mutex);
  Node& node = *static_cast<Node*>(domain->context);
  require(
      (node.registration_mode & FI_MR_LOCAL) != 0 || (access & FI_REMOTE_READ) != 0 || is_device_memory(data),
      "nothing is registered without need");
  if ((node.registration_mode & FI_MR_PROV_KEY) != 0) key = ++last_key;
  require(key <= UINT32_MAX && !node.regions.contains(key), "keys fit mr_key_size, and are unique");
  if (size > mock.max_registration_size) return -FI_ENOMEM;
  auto* region = new Region{{},     &node, static_cast<char*>(const_cast<void*>(data)),   size,
                            access, false, (node.registration_mode & FI_MR_ENDPOINT) == 0};
  region->fid = {FI_CLASS_MR, region, &operations};
  region->key = key;
  region->mem_desc = *result = node.regions[key] = region;
  ++mock.registration_count;
  mock.registered_size += size;
  return 0;
}

int register_memory(fid* domain, const void* data, std::size_t size, std::uint64_t access, std::uint64_t,
                    std::uint64_t key, std::uint64_t, fid_mr** result, void*) {
  require(!is_device_memory(data), "fi_mr_reg gets host memory");
  return create_region(domain, data, size, access, key, result);
}

int register_device_memory(fid* domain, const fi_mr_attr* attributes, std::uint64_t, fid_mr** result) {
  const iovec& range = attributes->mr_iov[0];
  require((static_cast<Node*>(domain->context)->capabilities & FI_HMEM) != 0, "FI_HMEM is requested");
  require(is_device_memory(range.iov_base) && attributes->iface == FI_HMEM_CUDA &&
              attributes->device.cuda == MockProvider::device_ordinal,
          "a registration names the device of its memory");
  return create_region(domain, range.iov_base, range.iov_len, attributes->access, attributes->requested_key,
                       result);
}

// Returns null unless the target has registered the range for `access`.
char* find_remote_memory(const Node& target, const fi_rma_iov& range, std::uint64_t access) {
  const auto entry = target.regions.find(range.key);
  if (entry == target.regions.end()) return nullptr;
  const Region& region = *entry->second;
  const bool uses_addresses = (target.registration_mode & FI_MR_VIRT_ADDR) != 0;
  const std::uint64_t offset =
      range.addr - (uses_addresses ? reinterpret_cast<std::uintptr_t>(region.start) : 0);
  const bool is_valid = region.is_enabled && (region.access & access) == access && offset <= region.size &&
                        range.len <= region.size - offset;
  return is_valid ? region.start + offset : nullptr;
}

ssize_t post_access(fid_ep* endpoint, RemoteAccess access) {
  std::memset(access.context, 0xee, sizeof(fi_context2));
  get_node(endpoint).accesses.push_back(std::move(access));
  ++mock.access_count;
  return 0;
}

template <bool is_read>
ssize_t post_transfer(fid_ep* endpoint, const fi_msg_rma* message, std::uint64_t flags) {
  const LockGuard lock(mutex);
  const Node& node = get_node(endpoint);
  require((node.capabilities & FI_RMA) != 0, "FI_RMA is requested");
  require(is_read || (flags & FI_DELIVERY_COMPLETE) != 0,
          "a write completes only when it has been delivered");
  require(std::max(message->iov_count, message->rma_iov_count) <= mock.iov_limit, "vectors fit iov_limit");
  Node* target = find_target(endpoint, message->addr);
  if (target == nullptr) return -FI_EAGAIN;
  const std::vector local(message->msg_iov, message->msg_iov + message->iov_count);
  const std::vector remote(message->rma_iov, message->rma_iov + message->rma_iov_count);
  RemoteAccess access{target, message->context, {}, [=] {
                        for (std::size_t i = 0; i < local.size(); ++i) {
                          char* memory = find_remote_memory(*target, remote.at(i),
                                                            is_read ? FI_REMOTE_READ : FI_REMOTE_WRITE);
                          if (memory == nullptr || remote[i].len != local[i].iov_len) return false;
                          is_read ? std::memcpy(local[i].iov_base, memory, remote[i].len)
                                  : std::memcpy(memory, local[i].iov_base, remote[i].len);
                        }
                        return true;
                      }};
  std::size_t size = 0;
  for (std::size_t i = 0; i < local.size(); ++i) {
    access.local_regions.push_back(
        check_buffer(node, local[i], message->desc[i], is_read ? FI_READ : FI_WRITE));
    size += local[i].iov_len;
  }
  require(size <= MockProvider::max_message_size, "transfers fit max_msg_size");
  return post_access(endpoint, std::move(access));
}

std::uint64_t combine(fi_op op, std::uint64_t value, std::uint64_t operand, std::uint64_t expected) {
  switch (op) {
    case FI_ATOMIC_WRITE: return operand;
    case FI_SUM: return value + operand;
    case FI_BAND: return value & operand;
    case FI_BOR: return value | operand;
    case FI_BXOR: return value ^ operand;
    case FI_CSWAP: return value == expected ? operand : value;
    default: require(op == FI_ATOMIC_READ, "atomic operations are among the valid ones"); return value;
  }
}

ssize_t post_atomic(fid_ep* endpoint, const void* operands, std::size_t count, void* operand_descriptor,
                    const void* expected, void*, void* result, void* result_descriptor, fi_addr_t peer,
                    std::uint64_t address, std::uint64_t key, fi_datatype type, fi_op op, void* context) {
  const LockGuard lock(mutex);
  const Node& node = get_node(endpoint);
  const std::size_t word_size = type == FI_UINT32 ? 4 : 8, size = count * word_size;
  require((node.capabilities & FI_ATOMIC) != 0 && count <= mock.max_atomic_count,
          "atomic operations are valid");
  Node* target = find_target(endpoint, peer);
  if (target == nullptr) return -FI_EAGAIN;
  const std::vector regions{
      check_buffer(node, {const_cast<void*>(operands), size}, operand_descriptor, FI_WRITE),
      check_buffer(node, {result, size}, result_descriptor, FI_READ)};
  const auto execute = [=] {
    char* memory = find_remote_memory(*target, {address, size, key}, FI_REMOTE_READ | FI_REMOTE_WRITE);
    if (memory == nullptr) return false;
    std::memcpy(result, memory, size);
    for (std::size_t offset = 0; offset < size; offset += word_size) {
      const auto load = [&](const void* words) {
        std::uint64_t word = 0;
        if (words != nullptr) std::memcpy(&word, static_cast<const char*>(words) + offset, word_size);
        return word;
      };
      const std::uint64_t word = combine(op, load(memory), load(operands), load(expected));
      std::memcpy(memory + offset, &word, word_size);
    }
    return true;
  };
  return post_access(endpoint, {target, context, regions, execute});
}

}  // namespace

Region* check_buffer(const Node& node, const iovec& buffer, void* descriptor, std::uint64_t access) {
  auto* region = static_cast<Region*>(descriptor);
  if ((node.registration_mode & FI_MR_LOCAL) == 0 && !is_device_memory(buffer.iov_base)) return region;
  const auto* start = static_cast<const char*>(buffer.iov_base);
  require(
      region != nullptr && region->start <= start && start + buffer.iov_len <= region->start + region->size,
      "buffers are registered");
  require((region->access & access) != 0 && region->is_enabled, "a registration allows its use");
  return region;
}

void execute_accesses(Node& node) {
  for (std::size_t count = (node.accesses.size() + 1) / 2; count > 0 && !mock.stalls_accesses; --count) {
    const auto access = node.accesses.begin() + static_cast<long>(get_random_index(node.accesses.size()));
    node.complete(access->context, access->execute() ? 0 : FI_EACCES);
    node.accesses.erase(access);
  }
}

void add_remote_access_operations(Node& node) {
  static fi_ops_mr registration_ops;
  static fi_ops_rma rma_ops;
  static fi_ops_atomic atomic_ops;
  if (registration_ops.reg == nullptr) {
    registration_ops.reg = register_memory;
    registration_ops.regattr = register_device_memory;
    rma_ops.readmsg = post_transfer<true>;
    rma_ops.writemsg = post_transfer<false>;
    atomic_ops.compwrite = post_atomic;
    atomic_ops.readwrite = [](auto* endpoint, auto* operands, auto count, auto* descriptor, auto... rest) {
      return post_atomic(endpoint, operands, count, descriptor, nullptr, nullptr, rest...);
    };
    atomic_ops.readwritevalid = atomic_ops.compwritevalid =
        [](fid_ep*, fi_datatype, fi_op, std::size_t* count) { return *count = mock.max_atomic_count, 0; };
  }
  node.domain.mr = &registration_ops;
  node.endpoint.rma = &rma_ops;
  node.endpoint.atomic = &atomic_ops;
}

}  // namespace mock_objects
