// Collectives that move data. Each returns a new vector, or fills the `out` that it is given.
#pragma once

#include <weft/mpi/communicator.hpp>

namespace weft::mpi {

// The concatenation of one block from each rank.
template <class T>
struct Gathered {
  Vector<T> values;
  std::vector<Count> offsets;  // one for each rank, and the end

  auto operator[](int rank) const {
    const auto index = static_cast<std::size_t>(rank);
    return std::span(values.data() + offsets.at(index), values.data() + offsets.at(index + 1));
  }
};

namespace detail {

template <class T>
Vector<T> allocate_vector(Count count) {
  return Vector<T>(static_cast<std::size_t>(count));
}

template <class T>
std::span<T> as_span(Vector<T>& values) {
  return {reinterpret_cast<T*>(values.data()), values.size()};
}

template <class Container, class Part>
concept SameElements =
    Contiguous<Container> && Elements<Part> && std::same_as<Element<Container>, Element<Part>>;

// A gather or an allgather, blocking or not. `rest` is what follows the two buffers.
template <class Function, class In, class... Rest>
[[gnu::always_inline]] inline void call_gather(Function function, const In& in, void* out, Rest... rest) {
  const auto& from = make_buffer(in);
  call(function, from.data, from.count, from.type.native(), out, narrow(get_element_count(in)),
       get_native_type<Element<In>>(), rest...);
}

template <class Function, class Out, class... Rest>
[[gnu::always_inline]] inline void call_scatter(Function function, const void* in, Out& out, Rest... rest) {
  const auto& into = make_buffer(out);
  call(function, in, narrow(get_element_count(out)), get_native_type<Element<Out>>(), into.data, into.count,
       into.type.native(), rest...);
}

inline NativeCount get_count_per_rank(const Communicator& comm, Count count) {
  if (!comm) fail(MPI_ERR_COMM, "the communicator is null");
  if (count % comm.size() != 0)
    fail(MPI_ERR_COUNT, count, " elements cannot be divided equally among ", comm.size(), " ranks");
  return narrow(count / comm.size());
}

// The counts and displacements of a vector collective such as MPI_Gatherv.
struct CountsAndOffsets {
  explicit CountsAndOffsets(std::span<const Count> argument) {
    for (const Count count : argument) {
      if (count < 0) fail(MPI_ERR_COUNT, "a count is ", count);
      counts.push_back(narrow(count));
      offsets.push_back(narrow<NativeOffset>(total));
      total += count;
    }
  }

  std::vector<NativeCount> counts;
  std::vector<NativeOffset> offsets;
  Count total = 0;
};

template <class Function, class In, class... Rest>
Gathered<Element<In>> call_gatherv(Function function, const In& in, const CountsAndOffsets& parts,
                                   Rest... rest) {
  Gathered<Element<In>> all{allocate_vector<Element<In>>(parts.total),
                            {parts.offsets.begin(), parts.offsets.end()}};
  all.offsets.push_back(parts.total);
  const auto& from = make_buffer(in);
  call(function, from.data, from.count, from.type.native(), all.values.data(), parts.counts.data(),
       parts.offsets.data(), get_native_type<Element<In>>(), rest...);
  return all;
}

}  // namespace detail

// A container that can be resized, such as a string, takes the root's size. To prevent that, pass a span of
// it.
template <Writable Data>
void broadcast(const Communicator& comm, Data&& data, int root = 0) {
  if constexpr (Resizable<Data>) {
    Count count = detail::get_element_count(data);
    broadcast(comm, count, root);
    data.resize(static_cast<std::size_t>(count));
  }
  const auto& buffer = detail::make_buffer(data);
  detail::call(WEFT_MPI_LARGE(MPI_Bcast), buffer.data, buffer.count, buffer.type.native(), root,
               comm.native());
}

#ifdef WEFT_MPI_H
inline void broadcast(const Communicator& comm, Datatype& type, int root = 0) {
  std::vector<std::byte> bytes;
  if (comm.rank() == root && type) bytes = type.serialize();
  broadcast(comm, bytes, root);
  if (comm.rank() != root) type = bytes.empty() ? Datatype() : Datatype::deserialize(bytes);
}
#endif

template <class In, Writable Out>
requires detail::SameElements<Out, In>
void gather(const Communicator& comm, const In& in, Out&& out, int root) {
  if (comm.rank() == root)
    detail::require_count("out", detail::get_element_count(out), detail::get_element_count(in) * comm.size());
  detail::call_gather(WEFT_MPI_LARGE(MPI_Gather), in, detail::get_data_pointer(out), root, comm.native());
}

// Empty except at the root.
template <Elements In>
Vector<detail::Element<In>> gather(const Communicator& comm, const In& in, int root = 0) {
  auto out = detail::allocate_vector<detail::Element<In>>(
      comm.rank() == root ? detail::get_element_count(in) * comm.size() : 0);
  detail::call_gather(WEFT_MPI_LARGE(MPI_Gather), in, out.data(), root, comm.native());
  return out;
}

template <class In, Writable Out>
requires detail::SameElements<Out, In>
void allgather(const Communicator& comm, const In& in, Out&& out) {
  detail::require_count("out", detail::get_element_count(out), detail::get_element_count(in) * comm.size());
  detail::call_gather(WEFT_MPI_LARGE(MPI_Allgather), in, detail::get_data_pointer(out), comm.native());
}

template <Elements In>
Vector<detail::Element<In>> allgather(const Communicator& comm, const In& in) {
  auto out = detail::allocate_vector<detail::Element<In>>(detail::get_element_count(in) * comm.size());
  detail::call_gather(WEFT_MPI_LARGE(MPI_Allgather), in, out.data(), comm.native());
  return out;
}

// Each rank may contribute a different number of elements.
template <Elements In>
Gathered<detail::Element<In>> gatherv(const Communicator& comm, const In& in, int root = 0) {
  const detail::CountsAndOffsets parts(gather(comm, detail::get_element_count(in), root));
  return detail::call_gatherv(WEFT_MPI_LARGE(MPI_Gatherv), in, parts, root, comm.native());
}

template <Elements In>
Gathered<detail::Element<In>> allgatherv(const Communicator& comm, const In& in) {
  const detail::CountsAndOffsets parts(allgather(comm, detail::get_element_count(in)));
  return detail::call_gatherv(WEFT_MPI_LARGE(MPI_Allgatherv), in, parts, comm.native());
}

// Only the root's `in` is read.
template <class In, Writable Out>
requires detail::SameElements<In, Out>
void scatter(const Communicator& comm, const In& in, Out&& out, int root) {
  if (comm.rank() == root)
    detail::require_count("in", detail::get_element_count(in), detail::get_element_count(out) * comm.size());
  detail::call_scatter(WEFT_MPI_LARGE(MPI_Scatter), detail::get_data_pointer(in), out, root, comm.native());
}

// One element for each rank.
template <Contiguous In>
detail::Element<In> scatter(const Communicator& comm, const In& in, int root = 0) {
  detail::Element<In> out{};
  scatter(comm, in, std::span(&out, 1), root);
  return out;
}

// Rank i gets the next counts[i] elements. Only the root's arguments are read.
template <Contiguous In>
Vector<detail::Element<In>> scatterv(const Communicator& comm, const In& in, const std::vector<Count>& counts,
                                     int root = 0) {
  const detail::CountsAndOffsets parts(comm.rank() == root ? std::span(counts) : std::span<const Count>());
  if (comm.rank() == root) detail::require_count("in", detail::get_element_count(in), parts.total);
  auto out = detail::allocate_vector<detail::Element<In>>(scatter(comm, counts, root));
  const MPI_Datatype type = detail::get_native_type<detail::Element<In>>();
  detail::call(WEFT_MPI_LARGE(MPI_Scatterv), detail::get_data_pointer(in), parts.counts.data(),
               parts.offsets.data(), type, out.data(), detail::narrow(std::ssize(out)), type, root,
               comm.native());
  return out;
}

// An equal part of `in` for each rank. For unequal parts, see exchange().
template <Contiguous In, Writable Out>
requires detail::SameElements<Out, In>
void alltoall(const Communicator& comm, const In& in, Out&& out) {
  detail::require_count("out", detail::get_element_count(out), detail::get_element_count(in));
  const detail::NativeCount each = detail::get_count_per_rank(comm, detail::get_element_count(in));
  const MPI_Datatype type = detail::get_native_type<detail::Element<In>>();
  detail::call(WEFT_MPI_LARGE(MPI_Alltoall), detail::get_data_pointer(in), each, type,
               detail::get_data_pointer(out), each, type, comm.native());
}

template <Contiguous In>
Vector<detail::Element<In>> alltoall(const Communicator& comm, const In& in) {
  auto out = detail::allocate_vector<detail::Element<In>>(detail::get_element_count(in));
  alltoall(comm, in, detail::as_span<detail::Element<In>>(out));
  return out;
}

}  // namespace weft::mpi
