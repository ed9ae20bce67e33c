#include "datatype/cursor.hpp"

#include <algorithm>

#include "datatype/bounce_buffer.hpp"
#include "datatype/plan_item.hpp"

namespace weft {
namespace {

// Moves the bytes [begin, end) of `item`, which are offsets in the packed stream of its parent node.
void move_partial_item(Direction direction, const PlanItem& item, Byte* memory, Byte* packed, Count begin,
                       Count end) {
  memory = add_offset(memory, item.offset);
  if (item.node != nullptr) {
    move_range(direction, *item.node, memory, packed, begin - item.start, end - item.start);
  } else if (direction == Direction::pack) {
    copy_bytes(packed, memory + (begin - item.start), end - begin);
  } else {
    copy_bytes(memory + (begin - item.start), packed, end - begin);
  }
}

[[gnu::noinline]] void move_partial_range(Direction direction, const PlanNode& node, Byte* memory,
                                          Byte* packed, Count begin, Count end) {
  if (begin == end) return;
  Count first = find_item(node, begin);
  if (begin > get_item_start(node, first)) {
    const PlanItem head = get_item(node, first++);
    const Count head_end = std::min(end, head.start + head.size);
    move_partial_item(direction, head, memory, packed, begin, head_end);
    if (head_end == end) return;
    packed += head_end - begin;
    begin = head_end;
  }
  const Count last = find_item(node, end);
  if (last > first) node.get_kernel(direction).move(node, memory, packed, first, last - first);
  if (const Count tail_start = get_item_start(node, last); end > tail_start)
    move_partial_item(direction, get_item(node, last), memory, packed + (tail_start - begin), tail_start,
                      end);
}

}  // namespace

void move_range(Direction direction, const PlanNode& node, Byte* memory, Byte* packed, Count begin,
                Count end) {
  if (end - begin == node.size) return node.get_kernel(direction).move(node, memory, packed, 0, node.count);
  // Several elements of a type are a prefix of its repeated plan.
  if (begin == 0 && end > 0 && node.kind == PlanNode::Kind::loop && end % node.item.size == 0)
    return node.get_kernel(direction).move(node, memory, packed, 0, end / node.item.size);
  move_partial_range(direction, node, memory, packed, begin, end);
}

void Cursor::pack_nontemporal(Byte* packed, Count size) {
  if (is_contiguous()) {
    copy_nontemporal(packed, get_address(), size);
    position_ += size;
    return;
  }
  BounceBuffer<TuningProfile::Datatypes::nontemporal_bounce_size> bounce_buffer(get_preferred_chunk_size(),
                                                                                size);
  for (Count offset = 0, chunk = 0; offset < size; offset += chunk) {
    chunk = std::min(size - offset, bounce_buffer.size());
    pack(bounce_buffer.data(), chunk);
    copy_nontemporal(packed + offset, bounce_buffer.data(), chunk);
  }
}

void copy(Cursor& to, Cursor& from, Count size) {
  if (from.is_contiguous()) {
    to.unpack(from.get_address(), size);
    from.seek(from.get_position() + size);
  } else if (to.is_contiguous()) {
    from.pack(to.get_address(), size);
    to.seek(to.get_position() + size);
  } else {
    BounceBuffer<TuningProfile::Datatypes::copy_bounce_size> bounce_buffer(
        std::max(to.get_preferred_chunk_size(), from.get_preferred_chunk_size()), size);
    for (Count chunk = 0; size > 0; size -= chunk) {
      chunk = std::min(size, bounce_buffer.size());
      from.pack(bounce_buffer.data(), chunk);
      to.unpack(bounce_buffer.data(), chunk);
    }
  }
}

void copy(const Buffer& to, const Buffer& from) {
  if (from.size() > to.size()) {
    fail(ErrorClass::truncate, "{} bytes do not fit a buffer of {}", from.size(), to.size());
  }
  Cursor target(to);
  Cursor source(from);
  copy(target, source, from.size());
}

}  // namespace weft
