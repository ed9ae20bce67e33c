#include "io/data_stream.hpp"

#include <algorithm>
#include <optional>
#include <thread>

#include "base/system.hpp"
#include "base/tuning.hpp"

namespace weft::io {
namespace {

// The mutex is not fair, so this thread would regain it before a sleeping contender has woken up.
void hand_over_lock(ProgressContext& progress) {
  if (!progress.lock.is_contended()) return;
  const ProgressContext::Unlocked unlocked(progress);
  const Nanoseconds deadline = get_time_ns() + TuningProfile::Progress::oversubscribed_stall_time;
  while (progress.lock.is_contended() && get_time_ns() < deadline) std::this_thread::yield();
}

}  // namespace

DataStream::DataStream(ProgressContext& progress, const Buffer& memory, TypeHandleRef handle,
                       const Representation& representation)
    : progress_(progress),
      memory_(memory),
      type_(&memory.get_type()),
      handle_(std::move(handle)),
      representation_(&representation),
      cursor_(memory),
      size_(checked_multiply(memory.count(), representation.get_type_size(memory.get_type()))) {}

const Byte* DataStream::pack_next(Count size, StagingBuffer& staging) {
  Byte* const data = get_read_buffer(size, staging);
  if (is_in_place()) {
    cursor_.seek(cursor_.get_position() + size);
  } else if (!needs_conversion()) {
    move_packed(Direction::pack, data, size);
  } else {
    for (Count done = 0, part = 0; done < size; done += part, position_ += part) {
      if (position_ == batch_.end) {
        advance_batch();
        convert(AccessKind::write, batch_end_);
      }
      part = std::min(size - done, batch_.end - position_);
      copy_bytes(data + done, batch_memory_.reserve(batch_.size()) + (position_ - batch_.begin), part);
    }
  }
  return data;
}

void DataStream::unpack_next(const Byte* read_buffer, Count size) {
  if (is_in_place()) return cursor_.seek(cursor_.get_position() + size);
  if (!needs_conversion()) return move_packed(Direction::unpack, add_offset(read_buffer, 0), size);
  for (Count done = 0, part = 0; done < size; done += part) {
    if (position_ == batch_.end) advance_batch();
    part = std::min(size - done, batch_.end - position_);
    copy_bytes(batch_memory_.reserve(batch_.size()) + (position_ - batch_.begin), read_buffer + done, part);
    position_ += part;
    if (position_ == batch_.end) convert(AccessKind::read, batch_end_);
  }
}

void DataStream::finish_reading() {
  if (position_ < batch_.end) convert(AccessKind::read, find_boundary(position_));
}

// A cursor over host memory reads only plans that exist already, so it needs no lock.
void DataStream::move_packed(Direction direction, Byte* packed, Count size) {
  std::optional<ProgressContext::Unlocked> unlocked;
  if (memory_.get_memory_kind() == MemoryKind::host) unlocked.emplace(progress_);
  direction == Direction::pack ? cursor_.pack(packed, size) : cursor_.unpack(packed, size);
}

void DataStream::advance_batch() {
  hand_over_lock(progress_);
  batch_begin_ = batch_end_;
  const Count size = std::min(TuningProfile::Io::conversion_batch_size, memory_.size() - batch_begin_.bytes);
  batch_end_ = find_last_boundary(*type_, &ElementBoundary::bytes, batch_begin_.bytes + size);
  batch_ = {batch_.end, batch_.end + representation_->get_size_between(*type_, batch_begin_, batch_end_)};
}

void DataStream::convert(AccessKind kind, const ElementBoundary& end) {
  if (end.bytes > batch_begin_.bytes)
    representation_->convert(kind, memory_, handle_, batch_begin_, end, batch_memory_.reserve(batch_.size()));
}

// Returns the end of the last complete element in the first `size` bytes, which have been transferred.
ElementBoundary DataStream::find_boundary(Count size) const {
  Count bytes = 0;
  visit_elements(*type_, 0, batch_end_.bytes, [&](PredefinedType predefined, Count count) {
    const Count element_size = representation_->get_element_size(predefined);
    const Count whole_count = std::min(count, size / element_size);
    bytes += whole_count * get_type_info(predefined).size;
    size = whole_count < count ? 0 : size - whole_count * element_size;
  });
  return find_last_boundary(*type_, &ElementBoundary::bytes, bytes);
}

}  // namespace weft::io
