// A datatype handle that frees itself.
#pragma once

#include <weft/mpi/environment.hpp>

#include <array>
#include <cstddef>
#include <span>

namespace weft::mpi {

// Copies share the type. Constructors return committed types.
class Datatype {
 public:
  struct Field;

  Datatype() = default;
  explicit Datatype(MPI_Datatype borrowed) : native_(borrowed) {}

  // Commits a type from the C interface, and takes ownership of it. Predefined types are never freed.
  static Datatype adopt(MPI_Datatype native) {
    detail::Runtime::get();
    Datatype type(native);
    if (type.is_predefined()) return type;
    type.owner_ = detail::make_handle_owner(native, MPI_Type_free);
    detail::call(MPI_Type_commit, &type.native_);
    return type;
  }

  MPI_Datatype native() const { return native_; }
  explicit operator bool() const { return native_ != MPI_DATATYPE_NULL; }

  Count size() const {
    MPI_Count bytes = 0;
    detail::call(MPI_Type_size_x, native_, &bytes);
    return bytes;
  }
  Count lower_bound() const { return get_bounds().first; }
  Count extent() const { return get_bounds().second; }

  Datatype contiguous(Count count) const {
    return make(WEFT_MPI_LARGE(MPI_Type_contiguous), detail::narrow(count), native_);
  }

  // `count` of this type, `stride` bytes apart.
  Datatype strided(Count count, Count stride) const {
    return make(WEFT_MPI_LARGE(MPI_Type_create_hvector), detail::narrow(count), 1, stride, native_);
  }

  // One of this type at each of these distances in bytes.
  Datatype at_offsets(std::span<const Count> offsets) const {
    const std::vector<Address> displacements(offsets.begin(), offsets.end());
    return make(WEFT_MPI_LARGE(MPI_Type_create_hindexed_block), detail::narrow(std::ssize(displacements)), 1,
                displacements.data(), native_);
  }

  Datatype resized(Count lower_bound, Count extent) const {
    return make(MPI_Type_create_resized, native_, lower_bound, extent);
  }

  Datatype duplicate() const { return make(MPI_Type_dup, native_); }

  static Datatype structure(std::span<const Field> fields, Count extent);

#ifdef WEFT_MPI_H  // serialization is an extension of Weft
  std::vector<std::byte> serialize() const {
    MPI_Count size = 0;
    detail::call(MPIX_Type_serialize, native_, nullptr, 0, &size);
    std::vector<std::byte> bytes(static_cast<std::size_t>(size));
    detail::call(MPIX_Type_serialize, native_, bytes.data(), size, &size);
    return bytes;
  }

  static Datatype deserialize(std::span<const std::byte> bytes) {
    return make(MPIX_Type_deserialize, bytes.data(), std::ssize(bytes));
  }

  std::array<unsigned char, 16> fingerprint() const {
    std::array<unsigned char, 16> digest{};
    detail::call(MPIX_Type_fingerprint, native_, digest.data());
    return digest;
  }
#endif

 private:
  using Address = std::conditional_t<(MPI_VERSION >= 4), MPI_Count, MPI_Aint>;

  template <class Constructor, class... Arguments>
  static Datatype make(Constructor constructor, Arguments... arguments) {
    detail::Runtime::get();
    MPI_Datatype native = MPI_DATATYPE_NULL;
    detail::call(constructor, arguments..., &native);
    return adopt(native);
  }

  std::pair<Count, Count> get_bounds() const {
    MPI_Count lower = 0, extent = 0;
    detail::call(MPI_Type_get_extent_x, native_, &lower, &extent);
    return {lower, extent};
  }

  bool is_predefined() const {
    detail::NativeCount integers = 0, addresses = 0, types = 0;
    int combiner = 0;
#if MPI_VERSION >= 4
    MPI_Count counts = 0;
    detail::call(MPI_Type_get_envelope_c, native_, &integers, &addresses, &counts, &types, &combiner);
#else
    detail::call(MPI_Type_get_envelope, native_, &integers, &addresses, &types, &combiner);
#endif
#ifdef WEFT_MPI_H
    if (combiner == MPI_COMBINER_VALUE_INDEX) return true;
#endif
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
  }

  MPI_Datatype native_ = MPI_DATATYPE_NULL;
  std::shared_ptr<void> owner_;
};

struct Datatype::Field {
  Count offset;  // in bytes
  Datatype type;
};

inline Datatype Datatype::structure(std::span<const Field> fields, Count extent) {
  const std::vector<int> lengths(fields.size(), 1);
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> types;
  for (const Field& field : fields) {
    offsets.push_back(field.offset);
    types.push_back(field.type.native());
  }
  const int count = detail::narrow<int>(std::ssize(fields));
  return make(MPI_Type_create_struct, count, lengths.data(), offsets.data(), types.data()).resized(0, extent);
}

namespace detail {

class CachedType {
 public:
  template <class Make>
  MPI_Datatype get(Make make) {
    return cached_.get([&] { return duplicate_and_commit(make()); });
  }

 private:
  static MPI_Datatype duplicate_and_commit(const Datatype& type) {
    MPI_Datatype retained = MPI_DATATYPE_NULL;
    call(MPI_Type_dup, type.native(), &retained);
    call(MPI_Type_commit, &retained);
    return retained;
  }

  CachedHandle<MPI_Datatype, MPI_Type_free> cached_;
};

}  // namespace detail
}  // namespace weft::mpi
