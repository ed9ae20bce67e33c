// Broadcasts through the nodes' leaders.
#include "collective/hierarchical/algorithms.hpp"
#include "collective/hierarchical/segments.hpp"
#include "collective/node/packing.hpp"
#include "collective/node/pipeline.hpp"

namespace weft {
namespace {

// Segments are ranges of packed bytes, so ranks with different datatypes agree on them. They may split an
// element, so noncontiguous data is staged, unless it is a single segment.
class SegmentedBuffer {
 public:
  // If the sizes differ, the segments are only forwarded.
  SegmentedBuffer(const Buffer& data, Segmentation segments)
      : data_(data),
        segments_(segments),
        has_root_size_(data.size() == segments.size),
        is_whole_(has_root_size_ && segments.get_count() == 1),
        staging_(is_whole_ || (has_root_size_ && data.is_contiguous()) ? 0 : segments.get_staging_size()) {}

  Buffer get(Count segment) const {
    if (is_whole_) return data_;
    return Buffer::bytes(staging_.empty()
                             ? add_offset(data_.get_first_byte(), segments_.get_offset(segment))
                             : add_offset(staging_.data(), segments_.get_staging_offset(segment)),
                         segments_.get_size(segment));
  }

  void move(Direction direction, Count segment) const {
    if (staging_.empty() || !has_root_size_) return;
    Cursor cursor = create_cursor(data_, segments_.get_offset(segment));
    const Buffer packed = get(segment);
    direction == Direction::pack ? cursor.pack(packed.get_address(), packed.size())
                                 : cursor.unpack(packed.get_address(), packed.size());
  }

 private:
  Buffer data_;
  Segmentation segments_;
  bool has_root_size_, is_whole_;
  Scratch staging_;
};

}  // namespace

Schedule hierarchical_broadcast(Collective& c, Buffer data, int root, Count segment_size) {
  Segmentation segments{data.size(), segment_size};
  if (segments.get_count() > 1) {
    // The root's size determines the segments, so the ranks stay in step even if their own size is wrong.
    Segmentation root_segments = segments;
    co_await hierarchical_broadcast(c, Buffer::of(root_segments), root, sizeof root_segments);
    if (!c.has_invalid_data()) segments = root_segments;
    if (segments.size != data.size()) record_size_error(c, root, segments.size, data.size());
  }

  const NodeHierarchy& hierarchy = get_hierarchy(c);
  const int root_node = hierarchy.get_node(root);
  const int source = hierarchy.get_local_node() == root_node ? hierarchy.get_rank_in_node(root) : 0;
  const bool is_root = c.get_rank() == root;
  const SegmentedBuffer buffer(data, segments);
  const auto broadcast_in_node = [&](Count segment) -> Schedule {
    const Collective::SubgroupScope scope(c, hierarchy.get_node_subgroup());
    const Buffer part = buffer.get(segment);
    co_await broadcast(c, part, source);
    if (!is_root && !c.has_invalid_data()) buffer.move(Direction::unpack, segment);
  };
  const auto before = [&](Count segment) {
    if (is_root) buffer.move(Direction::pack, segment);
    return source != 0 ? broadcast_in_node(segment) : Schedule();
  };
  const auto across = [&](Collective& leaders, Count segment) {
    return broadcast(leaders, buffer.get(segment), root_node);
  };
  const auto after = [&](Count segment) { return source == 0 ? broadcast_in_node(segment) : Schedule(); };
  co_await run_segments(c, segments.get_count(), before, across, after);
}

}  // namespace weft
