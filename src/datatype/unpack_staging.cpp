#include "datatype/unpack_staging.hpp"

#include <algorithm>

namespace weft {
namespace {

class BandStaging final : public UnpackStaging {
 public:
  BandStaging(const Cursor& target, Count size)
      : target_(target), end_(target.get_position() + size), buffer_(target.get_band_size()) {}

  void append(const Byte* payload, Count length) override {
    while (length > 0) {
      // Bands end on multiples of their size, and so between two columns.
      const Count position = target_.get_position();
      const Count space =
          std::min(buffer_.size() - position % buffer_.size(), end_ - position) - buffered_size_;
      const Count part = std::min(length, space);
      copy_bytes(buffer_.data() + buffered_size_, payload, part);
      buffered_size_ += part, payload += part, length -= part;
      if (part == space) finish();
    }
  }

  void finish() override { target_.unpack(buffer_.data(), std::exchange(buffered_size_, 0)); }

 private:
  Cursor target_;
  Count end_;
  Array<Byte> buffer_;
  Count buffered_size_ = 0;
};

}  // namespace

Ref<UnpackStaging> try_create_band_staging(const Cursor& target, Count size, Count chunk_size) {
  if (2 * chunk_size >= std::min(target.get_band_size(), size)) return nullptr;
  return make<BandStaging>(target, size);
}

}  // namespace weft
