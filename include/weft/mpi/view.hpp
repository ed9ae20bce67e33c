// Strided multi-dimensional views, and the cache of their datatypes.
#pragma once

#include <weft/mpi/sendable.hpp>

namespace weft::mpi {

// Elements at regular strides, which count elements and may be negative. It does not own them.
template <class T, std::size_t Rank>
class View {
 public:
  using element_type = T;
  using Indices = std::array<Count, Rank>;

  View(T* data, const Indices& extents, const Indices& strides)
      : data_(data), extents_(extents), strides_(strides) {
    for (const Count extent : extents)
      if (extent < 0) detail::fail(MPI_ERR_COUNT, "a view's extent is ", extent);
  }

  // A dense array, whose last index varies fastest.
  View(T* data, const Indices& extents) : View(data, extents, get_dense_strides(extents)) {}

  // These have std::mdspan's names, and any type that has them can be sent.
  static constexpr std::size_t rank() { return Rank; }
  T* data_handle() const { return data_; }
  Count extent(std::size_t axis) const { return extents_[axis]; }
  Count stride(std::size_t axis) const { return strides_[axis]; }

  template <std::integral... Index>
  T& operator()(Index... index) const {
    static_assert(sizeof...(index) == Rank, "a view takes one index for each axis");
    std::size_t axis = 0;
    Count offset = 0;
    ((offset += static_cast<Count>(index) * strides_[axis++]), ...);
    return data_[offset];
  }

  // The part whose index along `axis` is begin, begin + step, and so on below `end`.
  View slice(std::size_t axis, Count begin, Count end, Count step = 1) const {
    if (axis >= Rank) detail::fail(MPI_ERR_DIMS, "axis is ", axis, ", but the view has ", Rank);
    if (begin < 0 || begin > end || end > extents_[axis] || step < 1) {
      detail::fail(MPI_ERR_ARG, "invalid slice from ", begin, " to ", end, " with step ", step,
                   " for an extent of ", extents_[axis]);
    }
    View part = *this;
    part.extents_[axis] = begin == end ? 0 : (end - begin - 1) / step + 1;
    if (part.extents_[axis] > 0) part.data_ += begin * strides_[axis];
    if (part.extents_[axis] > 1) part.strides_[axis] *= step;
    return part;
  }

  // The part at one index along `axis`, which keeps an extent of 1.
  View layer(std::size_t axis, Count index) const { return slice(axis, index, index + 1); }

 private:
  static Indices get_dense_strides(const Indices& extents) {
    Indices strides{};
    Count stride = 1;
    for (std::size_t axis = Rank; axis-- > 0; stride *= extents[axis]) strides[axis] = stride;
    return strides;
  }

  T* data_;
  Indices extents_, strides_;
};

template <class T, std::integral... Extents>
View<T, sizeof...(Extents)> view(T* data, Extents... extents) {
  return {data, {static_cast<Count>(extents)...}};
}

namespace detail {

template <class V>
concept Strided = requires(const V& view) {
  typename V::element_type;
  { view.data_handle() } -> std::convertible_to<typename V::element_type*>;
  view.extent(V::rank() - 1);
  view.stride(V::rank() - 1);
};

// The datatypes of views of one element type and rank. Entries are never replaced, so readers need no lock.
template <class T, std::size_t Rank>
class ViewTypes {
 public:
  struct Axis {
    Count extent, stride;
    bool operator==(const Axis&) const = default;
  };
  using Shape = std::array<Axis, Rank>;

  static Datatype get(const Shape& shape) {
    std::uint64_t hash = 0;
    for (const Axis& axis : shape)
      hash = (hash + static_cast<std::uint64_t>(axis.extent + (axis.stride << 20))) * 0x9e3779b97f4a7c15;
    for (std::size_t probe = 0; probe < max_probes; ++probe) {
      std::atomic<Entry*>& slot = slots[((hash >> 40) + probe) % slots.size()];
      Entry* entry = slot.load(std::memory_order_acquire);
      if (entry == nullptr) entry = claim(slot, shape);
      if (entry->shape == shape) return Datatype(entry->type.get([&] { return build(shape); }));
    }
    return build(shape);  // a program whose shapes keep changing must not fill memory with them
  }

 private:
  struct Entry {
    Shape shape;
    CachedType type{};
  };

  [[gnu::noinline]] static Entry* claim(std::atomic<Entry*>& slot, const Shape& shape) {
    std::unique_ptr<Entry> entry(new Entry{shape});
    Entry* winner = nullptr;
    return slot.compare_exchange_strong(winner, entry.get()) ? entry.release() : winner;
  }

  [[gnu::noinline]] static Datatype build(const Shape& shape) {
    Datatype type = datatype_of<T>();
    for (std::size_t axis = Rank; axis-- > 0;)
      type = type.strided(shape[axis].extent, shape[axis].stride * Count{sizeof(T)});
    return type;
  }

  static constexpr std::size_t max_probes = 16;
  static inline constinit std::array<std::atomic<Entry*>, 1024> slots{};
};

template <Strided V>
Datatype get_view_type(const V& view) {
  using Types = ViewTypes<std::remove_const_t<typename V::element_type>, V::rank()>;
  typename Types::Shape shape;
  for (std::size_t axis = 0; axis < V::rank(); ++axis)
    shape[axis] = {static_cast<Count>(view.extent(axis)), static_cast<Count>(view.stride(axis))};
  return Types::get(shape);
}

}  // namespace detail
}  // namespace weft::mpi
