// Preloaded, it gives libfabric's TCP providers FI_HMEM for the memory of the driver's test double. Like a
// NIC, it accesses device memory only through a registration that names the device.
#include <dlfcn.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>

static struct fi_ops_fabric fabric_operations, provider_fabric_operations;
static struct fi_ops_domain domain_operations, provider_domain_operations;
static struct fi_ops_mr registration_operations;
static struct fi_ops_rma rma_operations, provider_rma_operations;
static int device_read_count;

int get_device_read_count(void) { return device_read_count; }

// Returns null unless `address` is in the memory of `device`.
static void* find_storage(const void* address, int device) {
  void* driver = dlopen(getenv("TEST_CUDA_DRIVER"), RTLD_NOW | RTLD_NOLOAD);
  return ((void* (*)(const void*, int))dlsym(driver, "find_registrable_storage"))(address, device);
}

static int register_device_memory(struct fid* domain, const struct fi_mr_attr* attributes, uint64_t flags,
                                  struct fid_mr** region) {
  void* storage = find_storage(attributes->mr_iov->iov_base, attributes->device.cuda);
  if (attributes->iface != FI_HMEM_CUDA || storage == NULL) abort();
  if (getenv("TEST_REGISTRATION_FAILS") != NULL) return -FI_ENOSYS;
  const int result =
      registration_operations.reg(domain, storage, attributes->mr_iov->iov_len, attributes->access, 0,
                                  attributes->requested_key, flags, region, NULL);
  if (result == 0) (*region)->mem_desc = storage;
  return result;
}

static ssize_t read_remote_memory(struct fid_ep* endpoint, const struct fi_msg_rma* message, uint64_t flags) {
  enum { max_segment_count = 8 };
  struct iovec segments[max_segment_count];
  struct fi_msg_rma translated = *message;
  for (size_t i = 0; i < message->iov_count; ++i) {
    segments[i] = message->msg_iov[i];
    if (message->desc[i] != NULL) segments[i].iov_base = message->desc[i];
  }
  translated.msg_iov = segments;
  translated.desc = NULL;
  device_read_count += message->desc[0] != NULL;
  return provider_rma_operations.readmsg(endpoint, &translated, flags);
}

static int open_endpoint(struct fid_domain* domain, struct fi_info* info, struct fid_ep** endpoint,
                         void* context) {
  struct fi_info host_info = *info;
  host_info.caps &= ~FI_HMEM;
  const int result = provider_domain_operations.endpoint(domain, &host_info, endpoint, context);
  if (result != 0 || info->ep_attr->type != FI_EP_RDM) return result;  // the provider opens others for itself
  rma_operations = provider_rma_operations = *(*endpoint)->rma;
  rma_operations.readmsg = read_remote_memory;
  (*endpoint)->rma = &rma_operations;
  return 0;
}

static int open_domain(struct fid_fabric* fabric, struct fi_info* info, struct fid_domain** domain,
                       void* context) {
  struct fi_info host_info = *info;
  host_info.caps &= ~FI_HMEM;
  const int result = provider_fabric_operations.domain(fabric, &host_info, domain, context);
  if (result != 0) return result;
  domain_operations = provider_domain_operations = *(*domain)->ops;
  domain_operations.endpoint = open_endpoint;
  (*domain)->ops = &domain_operations;
  registration_operations = *(*domain)->mr;
  registration_operations.regattr = register_device_memory;
  (*domain)->mr = &registration_operations;
  return 0;
}

static void* find_libfabric_function(const char* name) {
  return dlsym(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), name);
}

int fi_fabric(struct fi_fabric_attr* attr, struct fid_fabric** fabric, void* context) {
  const int result = ((__typeof__(&fi_fabric))find_libfabric_function("fi_fabric"))(attr, fabric, context);
  if (result != 0) return result;
  fabric_operations = provider_fabric_operations = *(*fabric)->ops;
  fabric_operations.domain = open_domain;
  (*fabric)->ops = &fabric_operations;
  return 0;
}

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const struct fi_info* hints, struct fi_info** info) {
  struct fi_info host_hints = {0};
  if (hints != NULL) host_hints = *hints;
  host_hints.caps &= ~FI_HMEM;
  const int result = ((__typeof__(&fi_getinfo))find_libfabric_function("fi_getinfo"))(
      version, node, service, flags, hints != NULL ? &host_hints : NULL, info);
  for (struct fi_info* entry = *info; result == 0 && hints != NULL && entry != NULL; entry = entry->next)
    entry->caps |= hints->caps & FI_HMEM;
  return result;
}
