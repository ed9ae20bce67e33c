// Nonblocking collectives. Each copies or moves its input, so the future owns every buffer that MPI accesses.
#pragma once

#include <weft/mpi/reductions.hpp>

namespace weft::mpi {
namespace detail {

// The operands are reduced in place, in the result.
template <class Data, class Op>
struct ReductionState : Result<Owned<Data>> {
  ReductionState(Owned<Data> operands, Op argument)
      : Result<Owned<Data>>(std::move(operands)), op(std::move(argument)) {}

  template <class Function, class... Rest>
  void start(Function function, bool has_result, Rest... rest) {
    auto* operands = get_data_pointer(this->value);
    reduce_with(function, operands, has_result ? operands : nullptr, get_element_count(this->value), bound,
                rest..., &this->native);
  }

  const Op op;
  const BoundOperation<Element<Data>, Op> bound{op};
};

template <class Function, class Data, class Op, class... Rest>
Future<Owned<Data>> start_reduction(Function function, Data&& data, Op op, bool has_result, Rest... rest) {
  auto state =
      make_operation<ReductionState<Data, Op>>(make_owned_copy(std::forward<Data>(data)), std::move(op));
  state->start(function, has_result, rest...);
  return Future<Owned<Data>>(std::move(state));
}

// A collective that moves `each` elements between two ranks, from a copy of `in` to `out`.
template <class Function, class In, class Out, class... Rest>
Future<Out> start_transfer(Function function, In&& in, Out out, Count each, Rest... rest) {
  auto state =
      make_operation<ResultWith<Out, Owned<In>>>(std::move(out), make_owned_copy(std::forward<In>(in)));
  const MPI_Datatype type = get_native_type<Element<In>>();
  call(function, get_data_pointer(state->retained), narrow(each), type, get_data_pointer(state->value),
       narrow(each), type, rest..., &state->native);
  return Future<Out>(std::move(state));
}

}  // namespace detail

inline Request ibarrier(const Communicator& comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  detail::call(MPI_Ibarrier, comm.native(), &request);
  return Request(request);
}

// Every rank passes data of the root's size.
template <Contiguous Data>
Future<detail::Owned<Data>> ibroadcast(const Communicator& comm, Data&& data, int root = 0) {
  auto state = detail::make_operation<detail::Result<detail::Owned<Data>>>(
      detail::make_owned_copy(std::forward<Data>(data)));
  detail::call(WEFT_MPI_LARGE(MPI_Ibcast), detail::get_data_pointer(state->value),
               detail::narrow(detail::get_element_count(state->value)),
               detail::get_native_type<detail::Element<Data>>(), root, comm.native(), &state->native);
  return Future<detail::Owned<Data>>(std::move(state));
}

template <class In, Reduces<In> Op>
Future<detail::Owned<In>> iallreduce(const Communicator& comm, In&& in, Op op) {
  return detail::start_reduction(WEFT_MPI_LARGE(MPI_Iallreduce), std::forward<In>(in), std::move(op), true,
                                 comm.native());
}

// For the caller's own buffers, which must outlive the request. With nothing to keep, it allocates nothing.
template <class In, Writable Out, Reduces<In> Op>
requires detail::SameElements<Out, In> && detail::Stateless<Op> && detail::Outlives<In> Request
iallreduce(const Communicator& comm, In&& in, Out&& out, Op op) {
  MPI_Request request = MPI_REQUEST_NULL;
  detail::reduce_into(WEFT_MPI_LARGE(MPI_Iallreduce), in, out, op, comm.native(), &request);
  return Request(request);
}

// Ranks other than the root get their input back.
template <class In, Reduces<In> Op>
Future<detail::Owned<In>> ireduce(const Communicator& comm, In&& in, Op op, int root = 0) {
  return detail::start_reduction(WEFT_MPI_LARGE(MPI_Ireduce), std::forward<In>(in), std::move(op),
                                 comm.rank() == root, root, comm.native());
}

template <class In, Reduces<In> Op>
Future<detail::Owned<In>> iscan(const Communicator& comm, In&& in, Op op) {
  return detail::start_reduction(WEFT_MPI_LARGE(MPI_Iscan), std::forward<In>(in), std::move(op), true,
                                 comm.native());
}

template <class In, Reduces<In> Op>
Future<detail::Owned<In>> iexscan(const Communicator& comm, In&& in, Op op,
                                  const detail::Element<In>& first = {}) {
  auto future = detail::start_reduction(WEFT_MPI_LARGE(MPI_Iexscan), std::forward<In>(in), std::move(op),
                                        true, comm.native());
  if (comm.rank() == 0) future.then([first](auto& out) { detail::fill(out, first); });
  return future;
}

template <Contiguous In>
Future<Vector<detail::Element<In>>> igather(const Communicator& comm, In&& in, int root = 0) {
  const Count each = detail::get_element_count(in);
  return detail::start_transfer(
      WEFT_MPI_LARGE(MPI_Igather), std::forward<In>(in),
      detail::allocate_vector<detail::Element<In>>(comm.rank() == root ? each * comm.size() : 0), each, root,
      comm.native());
}

template <Contiguous In>
Future<Vector<detail::Element<In>>> iallgather(const Communicator& comm, In&& in) {
  const Count each = detail::get_element_count(in);
  return detail::start_transfer(WEFT_MPI_LARGE(MPI_Iallgather), std::forward<In>(in),
                                detail::allocate_vector<detail::Element<In>>(each * comm.size()), each,
                                comm.native());
}

// Each rank gets `each` elements of the root's `in`.
template <Contiguous In>
Future<Vector<detail::Element<In>>> iscatter(const Communicator& comm, In&& in, Count each, int root) {
  if (each < 0) detail::fail(MPI_ERR_COUNT, "each is ", each);
  if (comm.rank() == root) detail::require_count("in", detail::get_element_count(in), each * comm.size());
  return detail::start_transfer(WEFT_MPI_LARGE(MPI_Iscatter), std::forward<In>(in),
                                detail::allocate_vector<detail::Element<In>>(each), each, root,
                                comm.native());
}

template <Contiguous In>
Future<Vector<detail::Element<In>>> ialltoall(const Communicator& comm, In&& in) {
  const Count count = detail::get_element_count(in);
  return detail::start_transfer(WEFT_MPI_LARGE(MPI_Ialltoall), std::forward<In>(in),
                                detail::allocate_vector<detail::Element<In>>(count),
                                detail::get_count_per_rank(comm, count), comm.native());
}

}  // namespace weft::mpi
