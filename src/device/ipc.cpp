#include "device/ipc.hpp"

#include <algorithm>
#include <map>
#include <random>

#include "base/tuning.hpp"
#include "device/device_plan.hpp"

namespace weft::device {
namespace {

using Tuning = TuningProfile::Device;

std::uint64_t get_exporter_id() {
  static const std::uint64_t id = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>()(entropy);
  }();
  return id;
}

// The allocations of one process that one context has mapped. Mapping takes as long as copying many
// megabytes.
//
// An exporter may free an allocation at any time between messages. Its mapping is then never used again,
// since allocations are identified by their ids, but holds the memory until it is evicted.
class ImportCache {
 public:
  explicit ImportCache(DeviceContext& context) : context_(context) {}
  ImportCache(const ImportCache&) = delete;
  ImportCache& operator=(const ImportCache&) = delete;
  ~ImportCache() { evict(imports_.begin(), imports_.end()); }

  // Returns null if the allocation cannot be mapped. That is cached too.
  Byte* find_or_open(const IpcHandle& handle) {
    auto found = imports_.find(handle.address);
    if (found == imports_.end() || found->second.allocation_id != handle.allocation_id) {
      evict_overlapping(handle);
      trim(handle.size);
      const Import import{handle.allocation_id, handle.size, context_.open_allocation(handle)};
      found = imports_.emplace(handle.address, import).first;
      total_size_ += handle.size;
    }
    found->second.last_use = ++use_count_;
    return found->second.mapping;
  }

  // Evicts the least recently used mappings, until there is capacity for `extra_size` more bytes.
  void trim(Count extra_size = 0) {
    while (!imports_.empty() && (total_size_ + extra_size > Tuning::max_import_cache_size ||
                                 std::ssize(imports_) > Tuning::max_import_count)) {
      const auto oldest =
          std::ranges::min_element(imports_, {}, [](const auto& entry) { return entry.second.last_use; });
      evict(oldest, std::next(oldest));
    }
  }

 private:
  struct Import {
    std::uint64_t allocation_id;
    Count size;
    Byte* mapping;
    Count last_use = 0;
  };
  using ImportMap = std::map<std::uint64_t, Import>;  // by the exporter's address

  void evict(ImportMap::iterator first, ImportMap::iterator end) {
    for (; first != end; first = imports_.erase(first)) {
      total_size_ -= first->second.size;
      if (first->second.mapping != nullptr) context_.close_allocation(first->second.mapping);
    }
  }

  // These allocations have been freed, since their addresses have been reused.
  void evict_overlapping(const IpcHandle& handle) {
    auto first = imports_.lower_bound(handle.address);
    if (first != imports_.begin()) {
      const auto& [address, import] = *std::prev(first);
      if (address + import.size > handle.address) --first;
    }
    evict(first, imports_.lower_bound(handle.address + handle.size));
  }

  DeviceContext& context_;
  ImportMap imports_;
  Count total_size_ = 0, use_count_ = 0;
};

using ImportCaches = std::map<std::pair<DeviceContext*, std::uint64_t>, ImportCache>;  // by exporter id

ImportCaches& get_import_caches() {
  static NoDestructor<ImportCaches> caches;
  return caches.value;
}

}  // namespace

std::optional<IpcDescriptor> export_range(const Byte* data, Count size) {
  const std::optional<IpcHandle> handle = get_context(data).export_allocation(data);
  if (!handle) return std::nullopt;
  const Count offset = reinterpret_cast<Count>(data) - static_cast<Count>(handle->address);
  if (size > handle->size - offset) return std::nullopt;
  return IpcDescriptor{*handle, get_exporter_id(), offset};
}

bool IpcExport::try_export(const Byte* data, Count size) {
  const std::optional<IpcDescriptor> descriptor = export_range(data, size);
  if (!descriptor) return false;
  descriptor_ = *descriptor;
  data_ = data;
  size_ = size;
  return true;
}

// A small part of a large allocation is copied, so that the receiver's cache need not hold the allocation.
std::unique_ptr<IpcExport> IpcExport::try_create(const Buffer& buffer, bool must_copy) {
  auto result = std::make_unique<IpcExport>();
  const Cursor data(buffer);
  const Count size = buffer.size();
  const bool can_copy = size <= Tuning::max_exported_size;
  if (!must_copy && DevicePlan::get(data).is_run() && result->try_export(data.get_origin(), size) &&
      (result->descriptor_.handle.size <= Tuning::max_exported_size || !can_copy))
    return result;
  if (!can_copy) return nullptr;
  result->copy_ = ScratchBuffer::try_create(get_context(data.get_origin()), size);
  if (!result->copy_ || !result->try_export(result->copy_->data(), size)) return nullptr;
  copy_with_device(result->get_bytes(), buffer);
  return result;
}

bool try_read_exported(const IpcDescriptor& descriptor, const Cursor& target, Count size) {
  const IpcHandle& handle = descriptor.handle;
  if (descriptor.offset < 0 || descriptor.offset > handle.size || size > handle.size - descriptor.offset)
    fail(ErrorClass::intern, "received a descriptor of {} bytes at offset {} of an allocation of {} bytes",
         size, descriptor.offset, handle.size);
  if (descriptor.exporter_id == get_exporter_id()) {
    Cursor(target).unpack(reinterpret_cast<const Byte*>(handle.address + descriptor.offset), size);
    return true;
  }
  DeviceContext& context = get_context(target.get_origin());
  ImportCache& cache =
      get_import_caches().try_emplace({&context, descriptor.exporter_id}, context).first->second;
  Byte* mapping = cache.find_or_open(handle);
  if (mapping == nullptr) return false;
  DevicePlan::get(target).move(context,
                               {Direction::unpack, target.get_origin(), mapping + descriptor.offset, 0, size},
                               MemoryKind::device);
  cache.trim();
  return true;
}

IpcWindow::~IpcWindow() {
  if (mapping_ != nullptr) context_->close_allocation(mapping_);
}

bool IpcWindow::try_copy(Direction direction, const Buffer& target, const Buffer& origin) {
  DeviceContext& context = get_context(origin.get_first_byte());
  if (context_ == nullptr) {
    mapping_ = context.open_allocation(descriptor_.handle);
    context_ = &context;
  }
  if (mapping_ == nullptr || context_ != &context) return false;
  const PackedOnDevice packed(context, origin, 1);
  if (!packed) return false;
  const Cursor mapped(
      {add_offset(mapping_ + descriptor_.offset, reinterpret_cast<Count>(target.get_address())),
       target.count(), target.get_type().get_device_variant(create_device_plan)});
  if (direction == Direction::unpack) packed.pack();
  DevicePlan::get(mapped).move(context, {direction, mapped.get_origin(), packed.data(), 0, origin.size()},
                               MemoryKind::device);
  if (direction == Direction::pack) packed.unpack();
  return true;
}

void close_imports() { get_import_caches().clear(); }

}  // namespace weft::device
