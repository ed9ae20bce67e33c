#include "device/staging.hpp"

#include <algorithm>

#include "base/tuning.hpp"
#include "device/device_plan.hpp"
#include "device/ipc.hpp"

namespace weft::device {
namespace {

constexpr Count chunk_size = TuningProfile::Device::pipeline_chunk_size;

// Two pinned buffers, which the host and the device use in turn, for a transfer of `size` bytes of `data`.
class DoubleBuffer {
 public:
  DoubleBuffer(const Cursor& data, Count size)
      : plan_(DevicePlan::get(data)),
        origin_(data.get_origin()),
        memory_(get_context(origin_), MemoryKind::host, std::min(size, 2 * chunk_size)) {}
  DoubleBuffer(const DoubleBuffer&) = delete;
  DoubleBuffer& operator=(const DoubleBuffer&) = delete;
  ~DoubleBuffer() {
    try {
      wait();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the transfer has been abandoned
    }
  }

  Byte* get_chunk(Count index) const { return memory_.data() + index % 2 * chunk_size; }

  // Moves a chunk to or from the bytes of the packed stream that begin at `position`.
  void start(Direction direction, Count index, Count position, Count size) {
    plan_.start_move(memory_.get_context(), {direction, origin_, get_chunk(index), position, size},
                     MemoryKind::host);
    is_busy_ = true;
  }
  void wait() {
    if (std::exchange(is_busy_, false)) memory_.get_context().synchronize();
  }

 private:
  const DevicePlan& plan_;
  Byte* origin_;
  ScratchBuffer memory_;
  bool is_busy_ = false;
};

class PinnedReceiveStaging final : public ReceiveStaging {
 public:
  PinnedReceiveStaging(const Cursor& data, Count size)
      : buffer_(data, size), begin_(data.get_position()), end_(begin_ + size) {}

  void append(const Byte* payload, Count length) override {
    for (Count size = 0; length > 0; payload += size, length -= size) {
      size = std::min(length, chunk_size - buffered_size_);
      copy_bytes(buffer_.get_chunk(chunk_index_) + buffered_size_, payload, size);
      buffered_size_ += size;
      if (buffered_size_ < chunk_size && begin_ + buffered_size_ < end_) continue;
      buffer_.wait();
      buffer_.start(Direction::unpack, chunk_index_++, begin_, buffered_size_);
      begin_ += std::exchange(buffered_size_, 0);
    }
    if (begin_ == end_) buffer_.wait();
  }

 private:
  DoubleBuffer buffer_;
  Count begin_, end_;  // the range of the packed stream that has not been passed to the device
  Count chunk_index_ = 0, buffered_size_ = 0;
};

}  // namespace

// A plan node, so that the connection reads it through an ordinary cursor.
class SendStaging::Reader final : public ByteLoopNode {
 public:
  explicit Reader(const Cursor& data) : ByteLoopNode(data.size(), pack, nullptr), data_(data) {}

  Cursor create_cursor() const {
    return ready_index_ == 0 && size <= chunk_size ? Cursor(Buffer::bytes(buffer_->get_chunk(0), size))
                                                   : Cursor(*this, data_.get_origin(), size);
  }

  // Waits until a chunk is in its pinned buffer, and starts the next.
  void load_chunk(Count index) const {
    if (!buffer_) buffer_.emplace(data_, size);
    const bool is_started = ready_index_ != no_chunk && index == ready_index_ + 1;
    ready_index_ = no_chunk;
    if (!is_started) start_chunk(index);
    buffer_->wait();
    if ((index + 1) * chunk_size < size) start_chunk(index + 1);
    ready_index_ = index;
  }

 private:
  static constexpr Count no_chunk = -1;

  void start_chunk(Count index) const {
    buffer_->start(Direction::pack, index, index * chunk_size,
                   std::min(size - index * chunk_size, chunk_size));
  }

  static void pack(const PlanNode& node, Byte* /*memory*/, Byte* packed, Count position, Count length) {
    const auto& self = static_cast<const Reader&>(node);
    for (Count part = 0; length > 0; position += part, packed += part, length -= part) {
      const Count index = position / chunk_size, offset = position % chunk_size;
      if (index != self.ready_index_) self.load_chunk(index);
      part = std::min(length, chunk_size - offset);
      copy_bytes(packed, self.buffer_->get_chunk(index) + offset, part);
    }
  }

  Cursor data_;
  mutable std::optional<DoubleBuffer> buffer_;
  mutable Count ready_index_ = no_chunk;
};

// Exported data is read only if the receiver cannot map it.
SendStaging::SendStaging(const Buffer& buffer, bool must_copy, bool may_export)
    : export_(may_export ? IpcExport::try_create(buffer, must_copy) : nullptr) {
  if (export_) {
    reader_ = std::make_unique<Reader>(Cursor(export_->get_bytes()));
  } else if (must_copy && buffer.size() > chunk_size) {
    pageable_copy_ = Array<Byte>(buffer.size());
    Cursor(buffer).pack(pageable_copy_.data(), buffer.size());
  } else {
    reader_ = std::make_unique<Reader>(Cursor(buffer));
    reader_->load_chunk(0);
  }
}

SendStaging::SendStaging(const Buffer& buffer) : reader_(std::make_unique<Reader>(Cursor(buffer))) {}

SendStaging::~SendStaging() = default;

Cursor SendStaging::create_cursor() const {
  return reader_ ? reader_->create_cursor()
                 : Cursor(Buffer::bytes(pageable_copy_.data(), pageable_copy_.size()));
}

std::span<const Byte> SendStaging::get_ipc_descriptor() const {
  return export_ ? std::as_bytes(std::span(&export_->get_descriptor(), 1)) : std::span<const Byte>();
}

std::pair<std::span<Byte>, int> SendStaging::get_exported_run() const {
  const Buffer bytes = export_->get_bytes();
  return {{bytes.get_address(), bytes.get_address() + bytes.size()},
          get_context(bytes.get_address()).get_device_ordinal()};
}

// Memory that cannot be exported, like that of a pool, cannot be registered either.
Ref<ReadTarget> ReadTarget::try_create(const Cursor& data, Count initial_size, Count size) {
  if (DevicePlan::get(data).is_run() && export_range(data.get_origin(), size))
    return make<ReadTarget>(data, initial_size, size, nullptr);
  if (size > TuningProfile::Device::max_exported_size) return nullptr;
  Ref<ScratchBuffer> scratch = ScratchBuffer::try_create(get_context(data.get_origin()), size);
  return scratch ? make<ReadTarget>(data, initial_size, size, std::move(scratch)) : nullptr;
}

ReadTarget::ReadTarget(const Cursor& data, Count initial_size, Count size, Ref<ScratchBuffer> scratch)
    : data_(data), initial_size_(initial_size), size_(size), scratch_(std::move(scratch)) {
  initial_data_.reserve(initial_size);
}

// It must not fail while the read is pending.
void ReadTarget::append(const Byte* payload, Count length) {
  initial_data_.insert(initial_data_.end(), payload, payload + length);
}

void ReadTarget::finish() {
  if (initial_size_ > 0)
    Cursor(wrap_device_bytes(get_packed_data(), initial_size_)).unpack(initial_data_.data(), initial_size_);
  if (scratch_) data_.unpack(scratch_->data(), size_);
}

Ref<ReceiveStaging> ReceiveStaging::create(const Cursor& data, Count size) {
  return make<PinnedReceiveStaging>(data, size);
}

}  // namespace weft::device
