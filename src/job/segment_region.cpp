#include "job/segment_region.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

namespace weft {
namespace {

constexpr size_t max_cached_regions = 128;
constexpr Count max_cached_bytes = 32 << 20;

Count get_mapping_size(Count data_size) {
  return checked_multiply(divide_up(data_size, get_page_size()) + 1, get_page_size());
}

// The segment is sparse, so without this check the first sign of too large a region would be a signal.
void require_host_memory(Count size) {
  const Count host_size = get_host_memory_size();
  if (size > host_size)
    fail(ErrorClass::no_mem, "cannot allocate {} bytes of shared memory on a host that has {}", size,
         host_size);
}

}  // namespace

struct SegmentRegion::Header {
  std::atomic<int> user_count;
  // The users and the cached views. While there is one, the offset identifies this region.
  std::atomic<int> reference_count;
  std::atomic<bool> is_reusable;
};

SegmentRegion::Header& SegmentRegion::View::get_header() const { return *mapping.as<Header>(); }

class SegmentRegion::Cache {
 public:
  // No other rank can evict a view, so under a file size limit the caches of all ranks may fill only 1/64 of
  // it.
  static Count get_capacity(const Segment& segment) {
    return std::min(max_cached_bytes, segment.get_capacity() / 64 / segment.get_ranks());
  }

  template <class Predicate>
  static std::optional<View> pop(const Segment& segment, const Predicate& predicate) {
    const std::lock_guard guard(mutex_);
    const auto match = std::find_if(views_->rbegin(), views_->rend(), [&](const View& view) {
      return view.segment.get() == &segment && predicate(view);
    });
    if (match == views_->rend()) return std::nullopt;
    return remove(std::prev(match.base()));
  }

  static void push(View view) {
    const std::lock_guard guard(mutex_);
    const Count capacity = get_capacity(*view.segment);
    size_ += view.mapping.size();
    views_->push_back(std::move(view));
    while (views_->size() > max_cached_regions || size_ > capacity) drop_reference(remove(views_->begin()));
  }

  static void clear() {
    const std::lock_guard guard(mutex_);
    for (View& view : std::exchange(views_.value, {})) drop_reference(std::move(view));
    size_ = 0;
  }

 private:
  static View remove(std::vector<View>::iterator position) {
    View view = std::move(*position);
    views_->erase(position);
    size_ -= view.mapping.size();
    return view;
  }

  static inline NoDestructor<std::vector<View>> views_;  // the newest is last
  static inline constinit std::mutex mutex_;             // the progress contexts share the cache
  static inline Count size_ = 0;
};

SegmentRegion SegmentRegion::allocate(Segment& segment, Layout layout, int user_count) {
  std::optional<View> view = Cache::pop(segment, [&](const View& cached) {
    return cached.is_owner && cached.layout == layout && cached.get_header().is_reusable;
  });
  if (view) {
    view->get_header().is_reusable = false;
    view->get_header().reference_count += user_count - 1;
    std::memset(view->mapping.data() + get_page_size(), 0, layout.zeroed_size);
  } else {
    require_host_memory(layout.size);
    const Count size = get_mapping_size(layout.size), offset = segment.allocate(size);
    try {
      view = View{&segment, offset, layout, segment.map(offset, size), true};
    } catch (...) {
      segment.deallocate(offset, size);
      throw;
    }
    view->get_header().reference_count = user_count;
  }
  view->get_header().user_count = user_count;
  return SegmentRegion(std::move(*view));
}

SegmentRegion SegmentRegion::attach(Segment& segment, Layout layout, Count offset) {
  std::optional<View> view = Cache::pop(segment, [&](const View& cached) { return cached.offset == offset; });
  if (!view)
    return SegmentRegion({&segment, offset, layout, segment.map(offset, get_mapping_size(layout.size))});
  --view->get_header().reference_count;  // allocate() has counted this user too
  return SegmentRegion(std::move(*view));
}

void SegmentRegion::clear_cache() { Cache::clear(); }

void SegmentRegion::drop_reference(View view) {
  const Count size = view.mapping.size();
  const bool is_last = --view.get_header().reference_count == 0;
  view.mapping = {};
  if (is_last) view.segment->deallocate(view.offset, size);
}

// Invalidates this process's registrations of the nonresident pages. It keeps their contents, since other
// ranks may still use them.
bool SegmentRegion::prepare_for_caching() const {
  const Count size = view_.mapping.size(), resident_size = get_mapping_size(view_.layout.resident_size);
  return size <= Cache::get_capacity(*view_.segment) &&
         (size == resident_size ||
          madvise(view_.mapping.data() + resident_size, size - resident_size, MADV_DONTNEED) == 0);
}

SegmentRegion::~SegmentRegion() {
  if (!view_.segment) return;
  const bool should_cache = prepare_for_caching();
  Header& header = view_.get_header();
  if (--header.user_count == 0) {
    const Count size = view_.mapping.size(), resident_size = get_mapping_size(view_.layout.resident_size);
    header.is_reusable = size == resident_size ||
                         view_.segment->discard_pages(view_.offset + resident_size, size - resident_size);
  }
  should_cache ? Cache::push(std::move(view_)) : drop_reference(std::move(view_));
}

}  // namespace weft
