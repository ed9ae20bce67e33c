// The collectives that combine data. `form` is nothing, a request, or an info object and a persistent
// request.
#include "api/collective_call.hpp"
#include "api/entry.hpp"
#include "api/local_work.hpp"
#include "api/streams.hpp"
#include "device/copy.hpp"
#include "device/device_reduction.hpp"

namespace weft::api {
namespace {

using LazyType = Lazy<const Datatype>;

[[gnu::always_inline]] inline Reduction create_reduction(const Operation& op, LazyType datatype) {
  if (op.get_operator() == Operator::replace || op.get_operator() == Operator::no_op) [[unlikely]]
    fail(ErrorClass::op, "op is {}, which is only for one-sided calls", get_operator_name(op.get_operator()));
  if (op.is_user()) require_primary_lock();
  const Datatype& type = datatype.get();
  return {op, type, op.is_user() ? find_object<TypeHandle>(datatype.get_raw()) : nullptr};
}

// The operand of a rank whose result goes to `out`. In place, it is the first `count` elements there.
[[gnu::always_inline]] inline Buffer get_input(const Buffer& out, const void* sendbuf, Count count,
                                               const Reduction& reduction, const Communicator& comm) {
  const bool is_in_place = sendbuf == MPI_IN_PLACE && !comm.is_inter();
  const Buffer in = make_buffer(is_in_place ? out.get_address() : sendbuf, count, reduction.get_type(),
                                is_in_place ? "recvbuf" : "sendbuf");
  if (!is_in_place) check_aliasing(in, out);
  return in;
}

void Reduce_local(const void* inbuf, void* inoutbuf, Count count, LazyType datatype, const Operation& op) {
  const Reduction reduction = create_reduction(op, datatype);
  const Buffer in = make_buffer(inbuf, count, reduction.get_type(), "inbuf");
  if (inbuf == inoutbuf && in.size() > 0) fail(ErrorClass::buffer, "inbuf and inoutbuf are the same memory");
  const Buffer inout = make_buffer(inoutbuf, count, reduction.get_type(), "inoutbuf");
  if (device::is_on_device(in) || device::is_on_device(inout))
    return device::combine(reduction, inout, in, inout);
  // A user's function is called without the lock in any case.
  if (op.is_user()) {
    const std::tuple retained{retain_objects(in), retain_objects(reduction)};
    return reduction.apply(in, inout);
  }
  if (!in.is_contiguous()) return reduction.apply(in, inout);
  run_local_work(in, [&] { reduction.apply(in, inout); });
}

void Reduce(const void* sendbuf, void* recvbuf, LazyCount count, LazyType datatype, Lazy<Operation> op,
            int root, Communicator& comm, auto... form) {
  const CollectiveCall call(comm, form...);
  const Role role = get_role(comm, root);
  if (role == Role::proc_null) return call.run_as_proc_null();
  const Reduction reduction = create_reduction(op.get(), datatype);
  if (role == Role::non_root || role == Role::intercomm_non_root) {
    const Buffer in = make_buffer(sendbuf, count.get(), reduction.get_type(), "sendbuf");
    if (role == Role::non_root) return call(reduce, try_reduce_fast, in, {}, reduction, root);
    return call.run_intercomm(intercomm_reduce, in, reduction, root);
  }
  const Buffer out = make_buffer(recvbuf, count.get(), reduction.get_type(), "recvbuf");
  if (role == Role::intercomm_root)
    return call.run_intercomm(intercomm_receive_blocks, BlockList::create_repeated(out), 1);
  call(reduce, try_reduce_fast, get_input(out, sendbuf, out.count(), reduction, comm), out, reduction, root);
}

void Allreduce(const void* sendbuf, void* recvbuf, Count count, LazyType datatype, const Operation& op,
               Communicator& comm, auto... form) {
  const CollectiveCall call(comm, form...);
  const Reduction reduction = create_reduction(op, datatype);
  const Buffer out = make_buffer(recvbuf, count, reduction.get_type(), "recvbuf");
  const Buffer in = get_input(out, sendbuf, count, reduction, comm);
  comm.is_inter() ? call.run_intercomm(intercomm_allreduce, in, out, reduction)
                  : call(allreduce, try_allreduce_fast, in, out, reduction);
}

[[maybe_unused]] void Allreduce_enqueue(const void* sendbuf, void* recvbuf, Count count, LazyType datatype,
                                        const Operation& op, Communicator& comm) {
  get_stream_queue(comm).wait_for_stream();
  Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

[[gnu::always_inline]] inline void run_reduce_scatter(const CollectiveCall& call, const void* sendbuf,
                                                      void* recvbuf, const BlockList& blocks, Count total,
                                                      const Reduction& reduction, Communicator& comm) {
  const Buffer out = make_buffer(recvbuf, blocks[comm.get_rank()].count(), reduction.get_type(), "recvbuf");
  const Buffer in = get_input(out, sendbuf, total, reduction, comm);
  comm.is_inter() ? call.run_intercomm(intercomm_reduce_scatter, in, out, blocks, reduction)
                  : call(reduce_scatter, try_reduce_scatter_fast, in, out, blocks, reduction);
}

void Reduce_scatter_block(const void* sendbuf, void* recvbuf, Count recvcount, LazyType datatype,
                          const Operation& op, Communicator& comm, auto... form) {
  const Reduction reduction = create_reduction(op, datatype);
  run_reduce_scatter(CollectiveCall(comm, form...), sendbuf, recvbuf,
                     BlockList::create_repeated({nullptr, recvcount, reduction.get_type()}),
                     checked_multiply(recvcount, comm.get_local_comm().size()), reduction, comm);
}

void Reduce_scatter(const void* sendbuf, void* recvbuf, NumberArray recvcounts, LazyType datatype,
                    const Operation& op, Communicator& comm, auto... form) {
  const Reduction reduction = create_reduction(op, datatype);
  const Datatype& type = reduction.get_type();
  const int rank_count = comm.get_local_comm().size();
  recvcounts.require(rank_count);
  Count total = 0;
  for (int rank = 0; rank < rank_count; ++rank) total = checked_add(total, get_count_at(recvcounts, rank));
  const auto* counts = static_cast<const int*>(recvcounts.get_raw());
  const BlockList blocks =  // whose addresses are not used
      can_index_blocks(recvcounts, recvcounts, type)
          ? BlockList::create_indexed({nullptr, 0, type}, rank_count, counts, counts)
          : BlockList::create_irregular(rank_count,
                                        [&](int rank) { return Buffer(nullptr, recvcounts[rank], type); });
  run_reduce_scatter(CollectiveCall(comm, form...), sendbuf, recvbuf, blocks, total, reduction, comm);
}

[[gnu::always_inline]] inline void run_scan(const CollectiveCall& call, decltype(scan) schedule,
                                            const void* sendbuf, void* recvbuf, Count count,
                                            LazyType datatype, const Operation& op, Communicator& comm) {
  if (comm.is_inter()) fail(ErrorClass::comm, "comm is an intercommunicator, which has no scans");
  const Reduction reduction = create_reduction(op, datatype);
  const bool has_result = schedule == scan || comm.get_rank() > 0;
  const Buffer out = make_buffer(recvbuf, has_result ? count : 0, reduction.get_type(), "recvbuf");
  call(schedule, schedule == scan ? try_scan_fast : try_exscan_fast,
       get_input(out, sendbuf, count, reduction, comm), out, reduction);
}

void Scan(const void* sendbuf, void* recvbuf, Count count, LazyType datatype, const Operation& op,
          Communicator& comm, auto... form) {
  run_scan(CollectiveCall(comm, form...), scan, sendbuf, recvbuf, count, datatype, op, comm);
}

void Exscan(const void* sendbuf, void* recvbuf, Count count, LazyType datatype, const Operation& op,
            Communicator& comm, auto... form) {
  run_scan(CollectiveCall(comm, form...), exscan, sendbuf, recvbuf, count, datatype, op, comm);
}

}  // namespace
}  // namespace weft::api

#include "entries/reductions.inc"
