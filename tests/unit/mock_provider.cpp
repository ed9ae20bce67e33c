#include "mock_provider.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "mock_objects.hpp"

namespace mock_objects {

void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "a provider requirement is violated: %s\n", rule);
  std::abort();
}

std::size_t get_random_index(std::size_t size) {
  static unsigned seed = 1;
  return rand_r(&seed) % size;
}

Node* find_target(fid_ep* endpoint, fi_addr_t peer) {
  require(get_node(endpoint).peers.contains(peer), "a destination is in the address vector");
  return get_random_index(4) == 0 || nodes.at(peer).is_closed ? nullptr : &nodes.at(peer);
}

void Node::complete(void* context, int error) {
  if (error != 0) {
    errors.emplace_back().op_context = context;
    errors.back().err = error;
  } else if (context != nullptr) {
    completions.emplace_back().op_context = context;
  }
}

namespace {

std::string gather(const Message& message) {
  std::string data;
  for (const iovec& part : message.parts) data.append(static_cast<const char*>(part.iov_base), part.iov_len);
  return data;
}

ssize_t send(fid_ep* endpoint, const iovec* parts, void** descriptors, std::size_t count, fi_addr_t peer,
             void* context) {
  const LockGuard lock(mutex);
  Node& node = get_node(endpoint);
  Node* target = find_target(endpoint, peer);
  if (target == nullptr) return -FI_EAGAIN;
  if (mock.packets_to_fail > 0) return --mock.packets_to_fail, -FI_ENOTCONN;
  require(count <= mock.iov_limit, "vectors fit iov_limit");
  Message message{&node, {parts, parts + count}, context, nullptr};
  if (context != nullptr) {
    message.region = check_buffer(node, parts[0], descriptors != nullptr ? descriptors[0] : nullptr, FI_SEND);
    std::memset(context, 0xee, sizeof(fi_context2));
  } else {
    require(parts[0].iov_len <= MockProvider::inject_size, "injected messages fit inject_size");
    message.copy = std::make_shared<std::string>(gather(message));
    message.parts[0].iov_base = message.copy->data();
    ++mock.inject_count;
  }
  ++mock.packet_count;
  if (mock.packets_to_drop > 0 && parts[0].iov_len >= mock.min_dropped_size) {
    --mock.packets_to_drop;
    node.complete(context);
  } else {
    target->incoming.push_back(std::move(message));
  }
  return 0;
}

ssize_t receive(fid_ep* endpoint, const fi_msg* message, std::uint64_t flags) {
  const LockGuard lock(mutex);
  Node& node = get_node(endpoint);
  require((flags & FI_MULTI_RECV) == (node.capabilities & FI_MULTI_RECV),
          "FI_MULTI_RECV is requested if it is used");
  mock.multi_receive_count += (flags & FI_MULTI_RECV) != 0 ? 1 : 0;
  node.receives.push_back({&node,
                           {message->msg_iov[0]},
                           message->context,
                           check_buffer(node, message->msg_iov[0], message->desc[0], FI_RECV)});
  std::memset(message->context, 0xee, sizeof(fi_context2));
  return 0;
}

int insert_address(fid_av* addresses, const void* name, std::size_t, fi_addr_t* peer, std::uint64_t, void*) {
  const LockGuard lock(mutex);
  std::memcpy(peer, name, sizeof *peer);
  require(get_node(addresses).peers.insert(*peer).second, "an address is inserted once");
  ++mock.address_count;
  return 1;
}

int remove_address(fid_av* addresses, fi_addr_t* peer, std::size_t, std::uint64_t) {
  const LockGuard lock(mutex);
  Node& node = get_node(addresses);
  require(node.peers.erase(*peer) == 1, "a removed address was inserted");
  require(std::ranges::count(nodes.at(*peer).incoming, &node, &Message::owner) == 0 &&
              std::ranges::count(node.accesses, &nodes.at(*peer), &RemoteAccess::target) == 0,
          "a removed address has no operations in progress");
  --mock.address_count;
  return 0;
}

// A multi-receive buffer is released with its last message or after it, and sometimes has gaps.
void place_message(Node& node, const std::string& data) {
  Message& receive = node.receives.front();
  iovec& space = receive.parts[0];
  require(data.size() <= space.iov_len, "packets fit their receives");
  std::memcpy(space.iov_base, data.data(), data.size());
  node.completions.push_back({receive.context, FI_MSG | FI_RECV, data.size(), nullptr, 0});
  if ((node.capabilities & FI_MULTI_RECV) != 0) {
    const std::size_t used_size = std::min(data.size() + (get_random_index(16) == 0 ? 8 : 0), space.iov_len);
    node.completions.back().buf =
        std::exchange(space.iov_base, static_cast<char*>(space.iov_base) + used_size);
    space.iov_len -= used_size;
    if (space.iov_len >= node.min_multi_receive_size) return;
    if (get_random_index(2) == 0) node.completions.push_back({receive.context, 0, 1, nullptr, 0});
    node.completions.back().flags |= FI_MULTI_RECV;
  }
  node.receives.pop_front();
}

void deliver_one(Node& node) {
  const auto sent = node.incoming.begin() + static_cast<long>(get_random_index(node.incoming.size()));
  if (!sent->owner->is_closed) {
    if (node.receives.empty()) return;
    place_message(node, gather(*sent));
    sent->owner->complete(sent->context);
  }
  node.incoming.erase(sent);
}

ssize_t read_queue(fid_cq* queue, void* entries, std::size_t count) {
  const LockGuard lock(mutex);
  Node& node = get_node(queue);
  for (std::size_t remaining = node.incoming.size(); remaining > 0; --remaining) deliver_one(node);
  execute_accesses(node);
  if (!node.errors.empty()) return -FI_EAVAIL;
  count = std::min(count, node.completions.size());
  std::copy_n(node.completions.begin(), count, static_cast<fi_cq_data_entry*>(entries));
  node.completions.erase(node.completions.begin(), node.completions.begin() + static_cast<long>(count));
  return count > 0 ? static_cast<ssize_t>(count) : -FI_EAGAIN;
}

ssize_t read_error(fid_cq* queue, fi_cq_err_entry* entry, std::uint64_t) {
  const LockGuard lock(mutex);
  *entry = get_node(queue).errors.front();
  get_node(queue).errors.pop_front();
  return 1;
}

// Like a reset connection, this fails the sends to the endpoint.
void close_endpoint(Node& node) {
  node.is_closed = true;
  for (const Message& send : std::exchange(node.incoming, {}))
    send.owner->complete(send.context, FI_ECONNRESET);
  require(std::ranges::none_of(
              node.regions, [](const auto& entry) { return (entry.second->access & FI_REMOTE_READ) != 0; }),
          "remote access ends before the endpoint closes");
  mock.address_count -= static_cast<int>(node.peers.size());
}

fi_ops plain_ops;
fi_ops_fabric fabric_ops;
fi_ops_domain domain_ops;
fi_ops_av address_ops;
fi_ops_cq queue_ops;
fi_ops_ep endpoint_ops;
fi_ops_cm name_ops;
fi_ops_msg message_ops;

void initialize_operations() {
  plain_ops.close = [](fid* object) {
    const LockGuard lock(mutex);
    if (object->fclass == FI_CLASS_EP) close_endpoint(*static_cast<Node*>(object->context));
    return 0;
  };
  plain_ops.bind = [](fid*, fid*, std::uint64_t) { return 0; };
  plain_ops.control = [](fid*, int command, void*) { return command == FI_ENABLE ? 0 : -FI_ENOSYS; };
  fabric_ops.domain = [](fid_fabric* fabric, fi_info* info, fid_domain** result, void*) {
    get_node(fabric).capabilities = info->caps;
    get_node(fabric).registration_mode = info->domain_attr->mr_mode;
    mock.nic_name = info->domain_attr->name;
    return *result = &get_node(fabric).domain, 0;
  };
  domain_ops.av_open = [](fid_domain* domain, fi_av_attr*, fid_av** result, void*) {
    return *result = &get_node(domain).addresses, 0;
  };
  domain_ops.cq_open = [](fid_domain* domain, fi_cq_attr* attributes, fid_cq** result, void*) {
    mock.completion_queue_size = attributes->size;
    mock.wait_object_request_count += attributes->wait_obj != FI_WAIT_NONE ? 1 : 0;
    return *result = &get_node(domain).queue, attributes->wait_obj == FI_WAIT_NONE ? 0 : -FI_ENOSYS;
  };
  domain_ops.endpoint = [](fid_domain* domain, fi_info*, fid_ep** result, void*) {
    return *result = &get_node(domain).endpoint, 0;
  };
  address_ops.insert = insert_address;
  address_ops.remove = remove_address;
  endpoint_ops.setopt = [](fid* endpoint, int, int option, const void* value, std::size_t size) {
    require(option == FI_OPT_MIN_MULTI_RECV, "options are known");
    return std::memcpy(&static_cast<Node*>(endpoint->context)->min_multi_receive_size, value, size), 0;
  };
  queue_ops.readerr = read_error;
  queue_ops.read = read_queue;
  name_ops.getname = [](fid* endpoint, void* name, std::size_t* size) {
    return std::memcpy(name, &static_cast<Node*>(endpoint->context)->name, *size = sizeof(fi_addr_t)), 0;
  };
  message_ops.send = [](auto* endpoint, auto* data, auto size, auto* descriptor, auto peer, auto* context) {
    const iovec part{const_cast<void*>(data), size};
    return send(endpoint, &part, &descriptor, 1, peer, context);
  };
  message_ops.inject = [](auto* endpoint, auto* data, auto size, auto peer) {
    return message_ops.send(endpoint, data, size, nullptr, peer, nullptr);
  };
  message_ops.sendv = send;
  message_ops.recvmsg = receive;
}

// libfabric copies and frees a NIC's description through its operations, so these can be shared.
fid_nic* get_nic(std::size_t index) {
  struct Nic {
    fid_nic nic;
    fi_bus_attr bus;
    fi_link_attr link;
  };
  static Nic nics[8];
  static fi_ops operations;
  operations.close = [](fid*) { return 0; };
  operations.control = [](fid* nic, int, void* copy) { return *static_cast<fid**>(copy) = nic, 0; };
  Nic& entry = nics[index];
  entry.nic = {{FI_CLASS_NIC, nullptr, &operations}, nullptr, &entry.bus, &entry.link, nullptr};
  entry.bus = {FI_BUS_PCI, {{0xfffe, static_cast<std::uint8_t>(index), 0, 0}}};  // which sysfs does not have
  entry.link.network_type = mock.nic_types[index].data();
  return &entry.nic;
}

fi_info* create_info(const fi_info& hints, const std::string& name, std::size_t nic_index) {
  fi_info& info = *fi_dupinfo(&hints);
  std::free(std::exchange(info.fabric_attr->prov_name, strdup(name.c_str())));
  info.domain_attr->name =
      strdup(mock.nic_types.empty() ? "nic" : ("nic" + std::to_string(nic_index)).c_str());
  info.nic = mock.nic_types.empty() ? nullptr : get_nic(nic_index);
  info.domain_attr->mr_mode &= mock.registration_mode | mock.optional_registration_mode;
  info.domain_attr->mr_key_size = 4;
  info.ep_attr->max_msg_size = MockProvider::max_message_size;
  info.tx_attr->inject_size = MockProvider::inject_size;
  info.tx_attr->iov_limit = info.tx_attr->rma_iov_limit = mock.iov_limit;
  return &info;
}

}  // namespace
}  // namespace mock_objects

using namespace mock_objects;

// The linker takes these two in place of libfabric's.
int fi_getinfo(std::uint32_t, const char*, const char*, std::uint64_t, const fi_info* hints,
               fi_info** first) {
  require((mock.registration_mode & ~hints->domain_attr->mr_mode) == 0, "its registration modes are offered");
  if (mock.names.empty() || (hints->caps & ~(FI_MSG | mock.features)) != 0) return -FI_ENODATA;
  if ((hints->caps & FI_HMEM) != 0 && (hints->domain_attr->mr_mode & FI_MR_HMEM) == 0) return -FI_ENODATA;
  fi_info** next = first;
  for (const std::string& name : mock.names) {
    for (std::size_t index = 0; index < std::max<std::size_t>(mock.nic_types.size(), 1); ++index)
      next = &(*next = create_info(*hints, name, index))->next;
  }
  return 0;
}

int fi_fabric(fi_fabric_attr*, fid_fabric** result, void*) {
  const LockGuard lock(mutex);
  if (nodes.empty()) initialize_operations();
  Node& node = nodes.emplace_back();
  node.name = nodes.size() - 1;
  node.fabric.fid = node.domain.fid = node.addresses.fid =
      node.queue.fid = {FI_CLASS_UNSPEC, &node, &plain_ops};
  node.endpoint.fid = {FI_CLASS_EP, &node, &plain_ops};
  node.fabric.ops = &fabric_ops;
  node.domain.ops = &domain_ops;
  node.addresses.ops = &address_ops;
  node.queue.ops = &queue_ops;
  node.endpoint.ops = &endpoint_ops;
  node.endpoint.cm = &name_ops;
  node.endpoint.msg = &message_ops;
  add_remote_access_operations(node);
  *result = &node.fabric;
  return 0;
}
