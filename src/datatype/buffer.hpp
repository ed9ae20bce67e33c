// The (address, count, datatype) triple of an MPI call.
#pragma once

#include "datatype/datatype.hpp"

namespace weft {

// Borrows both the memory and the type. A send never writes through it.
class Buffer {
 public:
  Buffer() : Buffer(bytes(nullptr, 0)) {}
  Buffer(const void* address, Count count, const Datatype& type)
      : address_(add_offset(address, 0)),
        count_(count),
        size_(checked_multiply(count, type.size())),
        type_(&type) {}

  static Buffer bytes(const void* address, Count size) {
    return {address, size, Datatype::get_predefined(PredefinedType::byte)};
  }
  template <class Trivial>
  static Buffer of(const Trivial& value) {
    return bytes(&value, sizeof value);
  }
  template <class Trivial>
  static Buffer of(const std::vector<Trivial>& values) {
    return bytes(values.data(), static_cast<Count>(values.size() * sizeof(Trivial)));
  }

  Byte* get_address() const { return address_; }
  Count count() const { return count_; }
  const Datatype& get_type() const { return *type_; }
  Count size() const { return size_; }  // in packed bytes

  // The type carries it, which keeps a buffer at four words: see Datatype::get_device_variant.
  MemoryKind get_memory_kind() const { return type_->get_memory_kind(); }

  // Whether the data is known to be one run of bytes in host memory, which then starts at get_first_byte().
  bool is_contiguous() const { return type_->is_dense() || (count_ <= 1 && type_->get_plan().is_run()); }
  Byte* get_first_byte() const { return add_offset(address_, type_->get_layout().true_lb); }

  // The elements [first, first + count).
  Buffer slice(Count first, Count count) const {
    return {add_offset(address_, checked_multiply(first, type_->get_extent())), count, *type_};
  }

 private:
  Byte* address_;
  Count count_;
  Count size_;
  const Datatype* type_;
};

}  // namespace weft
