// Buffer arguments: a value, a range, a strided view, or memory with an explicit datatype.
#pragma once

#include <weft/mpi/view.hpp>

#include <iterator>

namespace weft::mpi {

// An address, count and datatype, as in the C interface. `Void` is const if it may only be read.
template <class Void>
struct Typed {
  Void* data;
  detail::NativeCount count;
  Datatype type;
};

template <class T>
auto typed(T* data, Count count, Datatype type) {
  using Void = std::conditional_t<std::is_const_v<T>, const void, void>;
  return Typed<Void>{data, detail::narrow(count), std::move(type)};
}

namespace detail {

template <class D>
concept Explicit = OneOf<std::remove_cvref_t<D>, Typed<void>, Typed<const void>>;

template <class D>
concept Range =
    std::ranges::forward_range<D&> && std::is_lvalue_reference_v<std::ranges::range_reference_t<D&>>;

template <class D>
auto get_element_tag() {
  if constexpr (Strided<std::remove_const_t<D>>) {
    return std::type_identity<typename D::element_type>{};
  } else if constexpr (Range<D>) {
    return std::type_identity<std::remove_reference_t<std::ranges::range_reference_t<D&>>>{};
  } else {
    return std::type_identity<D>{};
  }
}

// The type of a range's or a view's elements, or else of the value itself. `Access` keeps its const.
template <class D>
using Access = typename decltype(get_element_tag<std::remove_reference_t<D>>())::type;
template <class D>
using Element = std::remove_const_t<Access<D>>;

template <class D>
concept Single = !Range<D> && !Strided<std::remove_cvref_t<D>>;

template <class T>
inline constexpr bool has_const_member = !std::is_copy_assignable_v<std::remove_all_extents_t<T>>;

// Whether the elements outlive the call to which this is an argument.
template <class D>
concept Outlives = std::is_lvalue_reference_v<D> || Explicit<D> || Strided<std::remove_cvref_t<D>> ||
    std::ranges::borrowed_range<D>;

}  // namespace detail

// Data whose element type is known, data that can be sent, and data that can be received into.
template <class D>
concept Elements = Sendable<detail::Element<D>>;
template <class D>
concept Readable = detail::Explicit<D> || Elements<D>;
template <class D>
concept Writable = std::same_as<std::remove_cvref_t<D>, Typed<void>> ||
    (Elements<D> && !std::is_const_v<detail::Access<D>> && !detail::has_const_member<detail::Element<D>> &&
     detail::Outlives<D>);

// A value or a contiguous range. MPI reduces nothing else with its predefined operations.
template <class D>
concept Contiguous = Elements<D> &&(detail::Single<D> || std::ranges::contiguous_range<D&>);

// A container that a receive resizes to the message size.
template <class D>
concept Resizable = Writable<D&> && detail::Range<D> && requires(D& data) {
  data.resize(std::size_t{});
};

// The container for results. std::vector<bool> is bit-packed, so bools are stored as bytes.
template <class T>
using Vector = std::vector<std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>>;

namespace detail {

template <class D>
Count get_element_count(const D& data) {
  if constexpr (Strided<D>) {
    Count count = 1;
    for (std::size_t axis = 0; axis < D::rank(); ++axis) count *= static_cast<Count>(data.extent(axis));
    return count;
  } else if constexpr (Range<const D>) {
    return std::ranges::distance(data);
  } else {
    return 1;
  }
}

template <Contiguous D>
auto* get_data_pointer(D& data) {
  if constexpr (Single<D>) {
    return std::addressof(data);
  } else {
    return std::ranges::data(data);
  }
}

// Like Typed, but with nothing to destroy, so that it stays in registers.
template <class T>
struct ContiguousBuffer {
  struct Type {
    static MPI_Datatype native() { return get_native_type<T>(); }
  };
  static constexpr Type type{};
  T* data;
  NativeCount count;
};

// A list or a deque is described in place by an indexed datatype, so that it needs no copy that must outlive
// the call.
template <class D>
auto make_indexed_buffer(D& data) {
  Access<D>* first = std::ranges::empty(data) ? nullptr : std::addressof(*std::ranges::begin(data));
  std::vector<Count> offsets;
  for (auto& element : data)
    offsets.push_back(reinterpret_cast<std::intptr_t>(std::addressof(element)) -
                      reinterpret_cast<std::intptr_t>(first));
  return typed(first, 1, datatype_of<Element<D>>().at_offsets(offsets));
}

template <Readable D>
[[gnu::always_inline]] inline decltype(auto) make_buffer(D& data) {
  if constexpr (Explicit<D>) {
    return (data);
  } else if constexpr (Strided<std::remove_const_t<D>>) {
    return typed(data.data_handle(), 1, get_view_type(data));
  } else if constexpr (Contiguous<D>) {
    return ContiguousBuffer<Access<D>>{get_data_pointer(data), narrow(get_element_count(data))};
  } else {
    return make_indexed_buffer(data);
  }
}

inline void require_count(const char* name, Count count, Count expected) {
  if (count != expected) fail(MPI_ERR_COUNT, name, " has ", count, " elements, but must have ", expected);
}

}  // namespace detail
}  // namespace weft::mpi
