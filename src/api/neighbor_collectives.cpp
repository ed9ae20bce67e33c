// The neighborhood collectives.
#include "api/collective_call.hpp"
#include "api/entry.hpp"
#include "comm/topology/neighbor_exchange.hpp"

namespace weft::api {
namespace {

using LazyType = Lazy<const Datatype>;

int get_source_count(const Communicator& comm) { return static_cast<int>(get_topology(comm).sources.size()); }
int get_destination_count(const Communicator& comm) {
  return static_cast<int>(get_topology(comm).destinations.size());
}

void Neighbor_allgather(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf,
                        LazyCount recvcount, LazyType recvtype, Communicator& comm, auto... form) {
  CollectiveCall(comm, form...)(
      neighbor_exchange, &get_topology(comm),
      BlockList::create_repeated(
          wrap_sendbuf(sendbuf).get_blocks(sendcount, sendtype, get_destination_count(comm)).front()),
      wrap_recvbuf(recvbuf).get_blocks(recvcount, recvtype, get_source_count(comm)));
}

void Neighbor_allgatherv(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf,
                         NumberArray recvcounts, NumberArray displs, LazyType recvtype, Communicator& comm,
                         auto... form) {
  CollectiveCall(comm, form...)(
      neighbor_exchange, &get_topology(comm),
      BlockList::create_repeated(
          wrap_sendbuf(sendbuf).get_blocks(sendcount, sendtype, get_destination_count(comm)).front()),
      wrap_recvbuf(recvbuf).get_blocks(recvcounts, displs, recvtype, get_source_count(comm)));
}

void Neighbor_alltoall(const void* sendbuf, LazyCount sendcount, LazyType sendtype, void* recvbuf,
                       LazyCount recvcount, LazyType recvtype, Communicator& comm, auto... form) {
  CollectiveCall(comm, form...)(
      neighbor_exchange, &get_topology(comm),
      wrap_sendbuf(sendbuf).get_blocks(sendcount, sendtype, get_destination_count(comm)),
      wrap_recvbuf(recvbuf).get_blocks(recvcount, recvtype, get_source_count(comm)));
}

// The v form has one type for each side, and the w form has arrays.
template <class TypeOrTypes>
void Neighbor_alltoallv(const void* sendbuf, NumberArray sendcounts, NumberArray sdispls,
                        TypeOrTypes sendtype, void* recvbuf, NumberArray recvcounts, NumberArray rdispls,
                        TypeOrTypes recvtype, Communicator& comm, auto... form) {
  CollectiveCall(comm, form...)(
      neighbor_exchange, &get_topology(comm),
      wrap_sendbuf(sendbuf).get_blocks(sendcounts, sdispls, sendtype, get_destination_count(comm)),
      wrap_recvbuf(recvbuf).get_blocks(recvcounts, rdispls, recvtype, get_source_count(comm)));
}

void Neighbor_alltoallw(const void* sendbuf, NumberArray sendcounts, Array<const MPI_Aint> sdispls,
                        Array<const MPI_Datatype> sendtypes, void* recvbuf, NumberArray recvcounts,
                        Array<const MPI_Aint> rdispls, Array<const MPI_Datatype> recvtypes,
                        Communicator& comm, auto... form) {
  Neighbor_alltoallv(sendbuf, sendcounts, NumberArray(sdispls.get_raw(), sdispls.get_name()), sendtypes,
                     recvbuf, recvcounts, NumberArray(rdispls.get_raw(), rdispls.get_name()), recvtypes, comm,
                     form...);
}

}  // namespace
}  // namespace weft::api

#include "entries/neighbor_collectives.inc"
