// The collectives of an intercommunicator. Each runs on the communicator of the local group.
#pragma once

#include "collective/algorithms.hpp"

namespace weft {

// Addresses the remote group for one collective.
class RemoteGroup {
 public:
  explicit RemoteGroup(CollectiveComm& intercomm) : comm_(&intercomm), tag_(intercomm.allocate_tag()) {}

  int size() const { return comm_->size(); }
  SendAddress to(int rank) const { return comm_->to(rank, tag_, Subcontext::collective); }
  ReceiveSpec from(int rank) const { return comm_->from(rank, tag_, Subcontext::collective); }

 private:
  Ref<CollectiveComm> comm_;
  int tag_;
};

// The root's side of the rooted collectives: it communicates with the first `rank_count` remote ranks.
Schedule intercomm_send_blocks(Collective& c, RemoteGroup remote, BlockList blocks, int rank_count);
Schedule intercomm_receive_blocks(Collective& c, RemoteGroup remote, BlockList blocks, int rank_count);

// The other group's side. In the first two, only rank 0 communicates with the root.
Schedule intercomm_broadcast(Collective& c, RemoteGroup remote, Buffer data, int root);
Schedule intercomm_reduce(Collective& c, RemoteGroup remote, Buffer in, Reduction reduction, int root);
Schedule intercomm_gather(Collective& c, RemoteGroup remote, Buffer local, int root);
Schedule intercomm_scatter(Collective& c, RemoteGroup remote, Buffer local, int root);

Schedule intercomm_barrier(Collective& c, RemoteGroup remote);
Schedule intercomm_allgather(Collective& c, RemoteGroup remote, Buffer local, BlockList all);
Schedule intercomm_alltoall(Collective& c, RemoteGroup remote, BlockList send_blocks,
                            BlockList receive_blocks);
Schedule intercomm_allreduce(Collective& c, RemoteGroup remote, Buffer in, Buffer out, Reduction reduction);
Schedule intercomm_reduce_scatter(Collective& c, RemoteGroup remote, Buffer in, Buffer out, BlockList blocks,
                                  Reduction reduction);

}  // namespace weft
