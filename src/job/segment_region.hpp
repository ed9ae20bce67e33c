// A part of the job's segment that several ranks use. One allocates it, and the others attach by its offset.
//
// Mapping and touching new pages takes far longer than the rest of creating a window or a communicator. So
// each rank caches the mappings of the regions that it has released, and the rank that allocated one reuses
// it.
//
// An RDMA provider caches registrations by address, and sees munmap and madvise but not fallocate. So no page
// is replaced under a mapping unless that mapping's own process calls one of the two before it uses it again.
#pragma once

#include "job/segment.hpp"

namespace weft {

class SegmentRegion {
 public:
  struct Layout {
    Count size;
    Count resident_size;  // the bytes at the start that keep their pages while the region is cached
    Count zeroed_size;  // the resident bytes at the start that must be zero; the nonresident ones always are

    friend bool operator==(const Layout&, const Layout&) = default;
  };

  SegmentRegion() = default;
  SegmentRegion(SegmentRegion&&) noexcept = default;
  SegmentRegion& operator=(SegmentRegion other) noexcept {
    std::swap(view_, other.view_);
    return *this;
  }
  ~SegmentRegion();

  // `user_count` includes the caller. The memory is freed when that many users have released the region.
  static SegmentRegion allocate(Segment& segment, Layout layout, int user_count);
  static SegmentRegion attach(Segment& segment, Layout layout, Count offset);

  // Cached regions keep their segment alive until this is called.
  static void clear_cache();

  Count get_offset() const { return view_.offset; }
  Byte* data() const { return view_.mapping.data() + get_page_size(); }  // follows a page for the Header

 private:
  struct Header;
  class Cache;

  // One process's mapping of a region.
  struct View {
    Ref<Segment> segment;
    Count offset = 0;
    Layout layout{};
    Mapping mapping;
    bool is_owner = false;

    Header& get_header() const;
  };

  explicit SegmentRegion(View view) : view_(std::move(view)) {}
  static void drop_reference(View view);
  bool prepare_for_caching() const;

  View view_;
};

}  // namespace weft
