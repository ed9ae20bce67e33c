// The collectives that move data. `form` is nothing, a request, or an info object and a persistent request.
#include "api/collective_call.hpp"
#include "api/entry.hpp"

namespace weft::api {
namespace {

using LazyType = Lazy<const Datatype>;

void Barrier(Communicator& comm, auto... form) {
  const CollectiveCall call(comm, form...);
  comm.is_inter() ? call.run_intercomm(intercomm_barrier) : call(barrier, try_barrier_fast);
}

void Bcast(void* buffer, LazyCount count, LazyType datatype, int root, Communicator& comm, auto... form) {
  const CollectiveCall call(comm, form...);
  const Role role = get_role(comm, root);
  if (role == Role::proc_null) return call.run_as_proc_null();
  const Buffer data = BufferArgument{buffer, "buffer"}.get_buffer(count, datatype);
  if (role == Role::intercomm_root)
    return call.run_intercomm(intercomm_send_blocks, BlockList::create_repeated(data), 1);
  if (role == Role::intercomm_non_root) return call.run_intercomm(intercomm_broadcast, data, root);
  call(broadcast, try_broadcast_fast, data, root);
}

// Checks the block that a rank sends to itself.
[[gnu::always_inline]] inline void check_local_block(const Buffer& sent, const Buffer& received) {
  check_aliasing(sent, received);
  if (sent.size() < received.size()) [[unlikely]]
    report_tolerated("a collective sends a block of {} bytes, but receives it as {}", sent.size(),
                     received.size());
}

// In these two, `block` is the rank's own block of the other buffer, where its data is with MPI_IN_PLACE.
[[gnu::always_inline]] inline Buffer get_sent_block(BufferArgument send, LazyCount count, LazyType type,
                                                    const Buffer& block) {
  if (send.is_in_place()) return block;
  const Buffer data = send.get_buffer(count, type);
  check_local_block(data, block);
  return data;
}

[[gnu::always_inline]] inline Buffer get_received_block(BufferArgument receive, LazyCount count,
                                                        LazyType type, const Buffer& block) {
  if (receive.is_in_place()) return block;
  const Buffer data = receive.get_buffer(count, type);
  check_local_block(block, data);
  return data;
}

// In these two, all() returns the root's blocks.
[[gnu::always_inline]] inline void run_gather(const CollectiveCall& call, decltype(gather) schedule,
                                              BufferArgument send, LazyCount count, LazyType type,
                                              const auto& all, int root, Communicator& comm) {
  switch (get_role(comm, root)) {
    case Role::root: {
      const BlockList blocks = all();
      return call(schedule, try_gather_fast, get_sent_block(send, count, type, blocks[root]), blocks, root);
    }
    case Role::non_root: return call(schedule, try_gather_fast, send.get_buffer(count, type), {}, root);
    case Role::intercomm_root: return call.run_intercomm(intercomm_receive_blocks, all(), comm.size());
    case Role::intercomm_non_root:
      return call.run_intercomm(intercomm_gather, send.get_buffer(count, type), root);
    case Role::proc_null: return call.run_as_proc_null();
  }
}

[[gnu::always_inline]] inline void run_scatter(const CollectiveCall& call, decltype(scatter) schedule,
                                               const auto& all, BufferArgument receive, LazyCount count,
                                               LazyType type, int root, Communicator& comm) {
  switch (get_role(comm, root)) {
    case Role::root: {
      const BlockList blocks = all();
      return call(schedule, try_scatter_fast, blocks, get_received_block(receive, count, type, blocks[root]),
                  root);
    }
    case Role::non_root: return call(schedule, try_scatter_fast, {}, receive.get_buffer(count, type), root);
    case Role::intercomm_root: return call.run_intercomm(intercomm_send_blocks, all(), comm.size());
    case Role::intercomm_non_root:
      return call.run_intercomm(intercomm_scatter, receive.get_buffer(count, type), root);
    case Role::proc_null: return call.run_as_proc_null();
  }
}

[[gnu::always_inline]] inline void run_allgather(const CollectiveCall& call, BufferArgument send,
                                                 LazyCount count, LazyType type, const BlockList& all,
                                                 Communicator& comm) {
  if (comm.is_inter()) return call.run_intercomm(intercomm_allgather, send.get_buffer(count, type), all);
  call(allgatherv, try_allgatherv_fast, get_sent_block(send, count, type, all[comm.get_rank()]), all);
}

[[gnu::always_inline]] inline void run_alltoall(const CollectiveCall& call, BufferArgument send,
                                                const auto& out, const BlockList& in, Communicator& comm) {
  if (comm.is_inter()) return call.run_intercomm(intercomm_alltoall, out(), in);
  if (send.is_in_place()) return call(alltoall_in_place, try_alltoall_in_place_fast, in);
  const BlockList blocks = out();
  const Buffer sent = blocks[comm.get_rank()], received = in[comm.get_rank()];
  // With more ranks, the other blocks would be overwritten before they are sent.
  if (are_aliased(sent, received) && (comm.size() > 1 || !tolerate_aliasing(sent, received)))
    reject_aliasing();
  call(alltoall, try_alltoall_fast, blocks, in);
}

void Gather(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf, LazyCount recvcount,
            LazyType recvtype, int root, Communicator& comm, auto... form) {
  const auto all = [&] { return wrap_recvbuf(recvbuf).get_blocks(recvcount, recvtype, comm.size()); };
  run_gather(CollectiveCall(comm, form...), gather, wrap_sendbuf(sendbuf), sendcount, sendtype, all, root,
             comm);
}

void Gatherv(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf,
             NumberArray recvcounts, NumberArray displs, LazyType recvtype, int root, Communicator& comm,
             auto... form) {
  const auto all = [&] {
    return wrap_recvbuf(recvbuf).get_blocks(recvcounts, displs, recvtype, comm.size());
  };
  run_gather(CollectiveCall(comm, form...), gatherv, wrap_sendbuf(sendbuf), sendcount, sendtype, all, root,
             comm);
}

void Scatter(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf, LazyCount recvcount,
             LazyType recvtype, int root, Communicator& comm, auto... form) {
  const auto all = [&] { return wrap_sendbuf(sendbuf).get_blocks(sendcount, sendtype, comm.size()); };
  run_scatter(CollectiveCall(comm, form...), scatter, all, wrap_recvbuf(recvbuf), recvcount, recvtype, root,
              comm);
}

void Scatterv(const void* sendbuf, NumberArray sendcounts, NumberArray displs, LazyType sendtype,
              void* recvbuf, LazyCount recvcount, LazyType recvtype, int root, Communicator& comm,
              auto... form) {
  const auto all = [&] {
    return wrap_sendbuf(sendbuf).get_blocks(sendcounts, displs, sendtype, comm.size());
  };
  run_scatter(CollectiveCall(comm, form...), scatterv, all, wrap_recvbuf(recvbuf), recvcount, recvtype, root,
              comm);
}

void Allgather(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf,
               LazyCount recvcount, LazyType recvtype, Communicator& comm, auto... form) {
  run_allgather(CollectiveCall(comm, form...), wrap_sendbuf(sendbuf), sendcount, sendtype,
                wrap_recvbuf(recvbuf).get_blocks(recvcount, recvtype, comm.size()), comm);
}

void Allgatherv(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf,
                NumberArray recvcounts, NumberArray displs, LazyType recvtype, Communicator& comm,
                auto... form) {
  run_allgather(CollectiveCall(comm, form...), wrap_sendbuf(sendbuf), sendcount, sendtype,
                wrap_recvbuf(recvbuf).get_blocks(recvcounts, displs, recvtype, comm.size()), comm);
}

void Alltoall(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf, LazyCount recvcount,
              LazyType recvtype, Communicator& comm, auto... form) {
  const auto out = [&] { return wrap_sendbuf(sendbuf).get_blocks(sendcount, sendtype, comm.size()); };
  run_alltoall(CollectiveCall(comm, form...), wrap_sendbuf(sendbuf), out,
               wrap_recvbuf(recvbuf).get_blocks(recvcount, recvtype, comm.size()), comm);
}

// The v form has one type for each side, and the w form has arrays.
template <class TypeOrTypes>
void Alltoallv(const void* sendbuf, NumberArray sendcounts, NumberArray sdispls, TypeOrTypes sendtype,
               void* recvbuf, NumberArray recvcounts, NumberArray rdispls, TypeOrTypes recvtype,
               Communicator& comm, auto... form) {
  const auto out = [&] {
    return wrap_sendbuf(sendbuf).get_blocks(sendcounts, sdispls, sendtype, comm.size());
  };
  run_alltoall(CollectiveCall(comm, form...), wrap_sendbuf(sendbuf), out,
               wrap_recvbuf(recvbuf).get_blocks(recvcounts, rdispls, recvtype, comm.size()), comm);
}

}  // namespace
}  // namespace weft::api

#include "entries/collectives.inc"
