// The generated methods and constants, and the methods whose arguments differ from C's in type or order.
#include <algorithm>

#include "abi/cxx_bindings/arrays.hpp"
#include "abi/cxx_bindings/classes.hpp"

namespace MPI {
namespace {

using namespace weft::cxx;

// The caller deletes the result.
template <class Communicator>
Comm& clone(const Communicator& comm) {
  MPI_Comm duplicate = MPI_COMM_NULL;
  if (comm.handle != MPI_COMM_NULL) check(comm, MPI_Comm_dup(comm.handle, &duplicate));
  return *new Communicator(duplicate);
}

int get_peer_count(MPI_Comm comm) {
  int is_inter = 0, count = 0;
  if (PMPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS)
    (is_inter != 0 ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &count);
  return count;
}

}  // namespace

#pragma GCC visibility push(default)
#include "cxx_definitions.inc"
#pragma GCC visibility pop

void Comm::Alltoallw(const void* sendbuf, const int* sendcounts, const int* sdispls,
                     const Datatype* sendtypes, void* recvbuf, const int* recvcounts, const int* rdispls,
                     const Datatype* recvtypes) const {
  const int peer_count = get_peer_count(handle);
  const auto send_handles = to_handles(sendtypes, sendbuf != MPI_IN_PLACE ? peer_count : 0);
  check(*this, MPI_Alltoallw(sendbuf, sendcounts, sdispls, send_handles.data(), recvbuf, recvcounts, rdispls,
                             to_handles(recvtypes, peer_count).data(), handle));
}

Cartcomm Intracomm::Create_cart(int ndims, const int* dims, const bool* periods, bool reorder) const {
  MPI_Comm result = MPI_COMM_NULL;
  check(*this, MPI_Cart_create(handle, ndims, dims, to_integers(periods, ndims).data(), reorder, &result));
  return Cartcomm(result);
}

void Cartcomm::Get_topo(int maxdims, int* dims, bool* periods, int* coords) const {
  std::vector<int> flags(std::max(maxdims, 0));
  check(*this, MPI_Cart_get(handle, maxdims, dims, flags.data(), coords));
  std::ranges::copy(flags, periods);
}

int Cartcomm::Map(int ndims, const int* dims, const bool* periods) const {
  int rank = MPI_UNDEFINED;
  check(*this, MPI_Cart_map(handle, ndims, dims, to_integers(periods, ndims).data(), &rank));
  return rank;
}

Cartcomm Cartcomm::Sub(const bool* remain_dims) const {
  int ndims = 0;
  MPI_Comm result = MPI_COMM_NULL;
  int code = PMPI_Cartdim_get(handle, &ndims);
  if (code == MPI_SUCCESS) code = MPI_Cart_sub(handle, to_integers(remain_dims, ndims).data(), &result);
  check(*this, code);
  return Cartcomm(result);
}

void Datatype::Get_contents(int max_integers, int max_addresses, int max_datatypes, int* integers,
                            MPI_Aint* addresses, Datatype* datatypes) const {
  auto handles = to_handles(datatypes, max_datatypes);
  check(MPI_Type_get_contents(handle, max_integers, max_addresses, max_datatypes, integers, addresses,
                              handles.data()));
  for (const MPI_Datatype type : handles) (datatypes++)->handle = type;
}

void Datatype::Unpack(const void* inbuf, int insize, void* outbuf, int outcount, int& position,
                      const Comm& comm) const {
  check(comm, MPI_Unpack(inbuf, insize, &position, outbuf, outcount, handle, comm.handle));
}

}  // namespace MPI
