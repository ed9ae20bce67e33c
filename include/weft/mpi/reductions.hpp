// Reductions and scans. A range is reduced element by element.
#pragma once

#include <weft/mpi/collectives.hpp>
#include <weft/mpi/operations.hpp>

#include <algorithm>

namespace weft::mpi {

template <class Op, class Data>
concept Reduces = Contiguous<Data> && OperationOn<Op, detail::Element<Data>>;

namespace detail {

// A copy that owns its elements: a value or a container keeps its type, and a span or a C array becomes a
// vector.
template <Contiguous Data>
auto make_owned_copy(Data&& data) {
  using Plain = std::remove_cvref_t<Data>;
  if constexpr (Single<Data> || is_std_array<Plain> || Resizable<Plain>) {
    return Plain(std::forward<Data>(data));
  } else {
    return Vector<Element<Data>>(std::ranges::begin(data), std::ranges::end(data));
  }
}

template <class Data>
using Owned = decltype(make_owned_copy(std::declval<Data>()));

template <class Data>
Owned<const Data&> allocate_like(const Data& data) {
  Owned<const Data&> room{};
  if constexpr (Resizable<decltype(room)>) room.resize(std::ranges::size(data));
  return room;
}

// Any reduction or scan. `rest` is what follows the operation.
template <class T, class Function, class Op, class... Rest>
[[gnu::always_inline]] inline void reduce_with(Function function, const void* in, void* out, Count count,
                                               const BoundOperation<T, Op>& bound, Rest... rest) {
  call(function, in == out && count > 0 ? MPI_IN_PLACE : in, out, narrow(count), bound.type(), bound.op(),
       rest...);
}

template <class Function, class In, class Out, class Op, class... Rest>
[[gnu::always_inline]] inline void reduce_into(Function function, const In& in, Out& out, const Op& op,
                                               Rest... rest) {
  require_count("out", get_element_count(out), get_element_count(in));
  reduce_with(function, get_data_pointer(in), get_data_pointer(out), get_element_count(in),
              BoundOperation<Element<In>, Op>(op), rest...);
}

template <class Function, class In, class Op, class... Rest>
[[gnu::always_inline]] inline auto reduce_to_value(Function function, const In& in, const Op& op,
                                                   Rest... rest) {
  auto out = allocate_like(in);
  reduce_into(function, in, out, op, rest...);
  return out;
}

template <class Data, class T>
void fill(Data& data, const T& value) {
  std::fill_n(get_data_pointer(data), get_element_count(data), value);
}

}  // namespace detail

template <class In, Reduces<In> Op>
auto allreduce(const Communicator& comm, const In& in, Op op) {
  return detail::reduce_to_value(WEFT_MPI_LARGE(MPI_Allreduce), in, op, comm.native());
}

// Here and below, `out` may be `in`.
template <class In, Writable Out, Reduces<In> Op>
requires detail::SameElements<Out, In>
void allreduce(const Communicator& comm, const In& in, Out&& out, Op op) {
  detail::reduce_into(WEFT_MPI_LARGE(MPI_Allreduce), in, out, op, comm.native());
}

// Only the root's `out` is used.
template <class In, Writable Out, Reduces<In> Op>
requires detail::SameElements<Out, In>
void reduce(const Communicator& comm, const In& in, Out&& out, Op op, int root) {
  if (comm.rank() == root)
    return detail::reduce_into(WEFT_MPI_LARGE(MPI_Reduce), in, out, op, root, comm.native());
  detail::reduce_with(WEFT_MPI_LARGE(MPI_Reduce), detail::get_data_pointer(in), nullptr,
                      detail::get_element_count(in), detail::BoundOperation<detail::Element<In>, Op>(op),
                      root, comm.native());
}

// Has a value only at the root.
template <class In, Reduces<In> Op>
std::optional<detail::Owned<const In&>> reduce(const Communicator& comm, const In& in, Op op, int root = 0) {
  if (comm.rank() == root)
    return detail::reduce_to_value(WEFT_MPI_LARGE(MPI_Reduce), in, op, root, comm.native());
  reduce(comm, in, std::span<detail::Element<In>>(), std::move(op), root);
  return std::nullopt;
}

template <class In, Reduces<In> Op>
auto scan(const Communicator& comm, const In& in, Op op) {
  return detail::reduce_to_value(WEFT_MPI_LARGE(MPI_Scan), in, op, comm.native());
}

template <class In, Writable Out, Reduces<In> Op>
requires detail::SameElements<Out, In>
void scan(const Communicator& comm, const In& in, Out&& out, Op op) {
  detail::reduce_into(WEFT_MPI_LARGE(MPI_Scan), in, out, op, comm.native());
}

// Rank 0, which has no rank before it, gets `first` in every element.
template <class In, Reduces<In> Op>
auto exscan(const Communicator& comm, const In& in, Op op, const detail::Element<In>& first = {}) {
  auto out = detail::reduce_to_value(WEFT_MPI_LARGE(MPI_Exscan), in, op, comm.native());
  if (comm.rank() == 0) detail::fill(out, first);
  return out;
}

template <Contiguous In>
auto sum(const Communicator& comm, const In& in) {
  static_assert(!std::is_same_v<detail::Element<In>, bool>, "a sum of bools is a bool: count with an int");
  return allreduce(comm, in, std::plus{});
}

template <Contiguous In>
auto product(const Communicator& comm, const In& in) {
  return allreduce(comm, in, std::multiplies{});
}

template <Contiguous In>
auto min(const Communicator& comm, const In& in) {
  return allreduce(comm, in, Min{});
}

template <Contiguous In>
auto max(const Communicator& comm, const In& in) {
  return allreduce(comm, in, Max{});
}

// The least or greatest value, with the index that came with it. The index is the rank unless one is given.
template <Sendable T, Sendable Index>
Located<T, Index> arg_min(const Communicator& comm, const T& value, const Index& index) {
  return allreduce(comm, Located<T, Index>{value, index}, ArgMin{});
}

template <Sendable T, Sendable Index>
Located<T, Index> arg_max(const Communicator& comm, const T& value, const Index& index) {
  return allreduce(comm, Located<T, Index>{value, index}, ArgMax{});
}

template <Sendable T>
Located<T> arg_min(const Communicator& comm, const T& value) {
  return arg_min(comm, value, comm.rank());
}

template <Sendable T>
Located<T> arg_max(const Communicator& comm, const T& value) {
  return arg_max(comm, value, comm.rank());
}

template <class T>
struct PrefixSum {
  T before;  // the sum over the lower ranks
  T total;
};

template <Contiguous In>
PrefixSum<detail::Owned<const In&>> prefix_sum(const Communicator& comm, const In& in) {
  return {exscan(comm, in, std::plus{}), sum(comm, in)};
}

}  // namespace weft::mpi
