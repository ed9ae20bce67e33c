#include "rma/attached_regions.hpp"

#include "datatype/runs.hpp"
#include "rma/byte_range.hpp"
#include "rma/protocol.hpp"

namespace weft::rma {

void AttachedRegions::attach(const void* base, Count size) {
  const Count begin = to_integer(base);
  if (size == 0) return void(empty_regions_.insert(begin));
  if (begin <= 0 || size > max_count - begin)
    fail(ErrorClass::rma_attach, "base is {} and size is {}, which is not a valid address range", base, size);
  const auto next = regions_.lower_bound(begin + size);
  if (next != regions_.begin()) {
    const auto [other_begin, other_end] = *std::prev(next);
    if (other_end > begin) {
      fail(ErrorClass::rma_attach, "the {} bytes at base {} overlap the {} that are attached at {:#x}", size,
           base, other_end - other_begin, other_begin);
    }
  }
  regions_.emplace_hint(next, begin, begin + size);
}

void AttachedRegions::detach(const void* base) {
  if (const auto empty = empty_regions_.find(to_integer(base)); empty != empty_regions_.end()) {
    empty_regions_.erase(empty);
  } else if (regions_.erase(to_integer(base)) == 0) {
    fail(ErrorClass::rma_attach, "base is {}, which is not the base of an attached region", base);
  }
}

bool AttachedRegions::contains(Count begin, Count end) const {
  auto region = regions_.upper_bound(begin);
  if (region == regions_.begin()) return false;
  for (--region; region != regions_.end() && region->first <= begin; ++region) {
    begin = std::max(begin, region->second);
    if (begin >= end) return true;
  }
  return false;
}

bool AttachedRegions::contains(Count address, Count count, const Datatype& type) const {
  const ByteRange range(address, count, type);
  if (!range.is_within(max_count)) return false;
  if (contains(static_cast<Count>(range.begin), static_cast<Count>(range.end))) return true;
  const Buffer data(add_offset(nullptr, address), count, type);
  bool is_attached = true;
  visit_runs(data, 0, data.size(), [&](Run run) {
    return is_attached = contains(address + run.offset, address + run.offset + run.size);
  });
  return is_attached;
}

}  // namespace weft::rma
