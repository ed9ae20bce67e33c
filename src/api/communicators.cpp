#include "api/communicators.hpp"

#include "api/addressing.hpp"
#include "api/attributes.hpp"
#include "api/freed_handle.hpp"
#include "api/query_cache.hpp"
#include "api/request.hpp"
#include "api/world.hpp"
#include "comm/constructors.hpp"
#include "comm/dynamic/dynamic.hpp"
#include "comm/dynamic/intercomm_builder.hpp"
#include "comm/group_constructors.hpp"
#include "comm/groups.hpp"
#include "comm/session.hpp"
#include "message/stream_queue.hpp"

namespace weft::api {
namespace {

[[gnu::noinline]] int query_slow(const char* call, MPI_Comm comm, int* result, const char* name,
                                 QueryCache& cache, int (*query)(Communicator&)) {
  return enter<Requires::initialization, NoLock>(call, {Kind::comm, abi::to_id(comm)}, [&] {
    const int value = query(get_object<Communicator>(comm, "comm"));
    *require_non_null(result, name) = value;
    cache.store(abi::to_id(comm), value);
  });
}

int Comm_rank(MPI_Comm comm, int* rank) {
  if (rank_cache.try_load(abi::to_id(comm), rank)) [[likely]]
    return MPI_SUCCESS;
  return query_slow("MPI_Comm_rank", comm, rank, "rank", rank_cache,
                    [](Communicator& c) { return c.get_rank(); });
}

int Comm_size(MPI_Comm comm, int* size) {
  if (size_cache.try_load(abi::to_id(comm), size)) [[likely]]
    return MPI_SUCCESS;
  return query_slow("MPI_Comm_size", comm, size, "size", size_cache,
                    [](Communicator& c) { return c.get_local_comm().size(); });
}

void Comm_group(Communicator& comm, HandleSlot<const Group> group) {
  group.set(&comm.get_local_comm().get_group());
}

void Comm_compare(Communicator& comm1, Communicator& comm2, int& result) {
  constexpr int results[] = {MPI_CONGRUENT, MPI_SIMILAR, MPI_UNEQUAL};
  const GroupComparison comparison =
      std::max(compare(comm1.get_local_comm().get_group(), comm2.get_local_comm().get_group()),
               compare(comm1.get_group(), comm2.get_group()));
  result = &comm1 == &comm2 ? MPI_IDENT : results[static_cast<int>(comparison)];
}

void Comm_test_inter(Communicator& comm, int& flag) { flag = comm.is_inter() ? 1 : 0; }
void Comm_remote_size(Communicator& comm, int& size) {
  size = comm.size();
  if (comm.is_inter()) return;
  report_tolerated("MPI_Comm_remote_size: comm is not an intercommunicator");
  if (abi::behaviour.intracomm_has_empty_remote_group) size = 0;
}
void Comm_remote_group(Communicator& comm, HandleSlot<const Group> group) {
  group.set(&require_intercomm(comm).get_group());
}

void Comm_set_name(Communicator& comm, std::string_view comm_name) {
  comm.name = truncate_object_name(comm_name);
}

void Comm_get_name(const Communicator* comm, char* comm_name, int& resultlen) {
  resultlen = copy_string(comm_name, comm != nullptr ? comm->name : "MPI_COMM_NULL", MPI_MAX_OBJECT_NAME);
}

void Comm_set_info(Communicator& comm, const Info* info) {
  if (info != nullptr) apply_hints(comm, *info);
}
void Comm_get_info(const Communicator& comm, HandleSlot<Info> info_used) {
  info_used.set(get_hints(comm, MPI_MAX_INFO_KEY - 1));
}

void return_duplicate(CommSlot newcomm, const Ref<Communicator>& duplicate, Communicator& comm,
                      const Info* info) {
  duplicate->topology = comm.topology;
  if (comm.stream_queue) duplicate->stream_queue = comm.stream_queue->clone(duplicate->get_progress());
  try {
    return_with_attributes(newcomm, *inherit_from(comm, duplicate, info), comm);
  } catch (...) {
    clear_query_caches();  // a copy callback may have queried the released handle
    throw;
  }
}

void Comm_dup_with_info(Communicator& comm, const Info* info, CommSlot newcomm) {
  return_duplicate(newcomm, comm.clone(), comm, info);
}
void Comm_dup(Communicator& comm, CommSlot newcomm) { Comm_dup_with_info(comm, nullptr, newcomm); }

void Comm_idup_with_info(Communicator& comm, const Info* info, CommSlot newcomm,
                         HandleSlot<Request> request) {
  // The parent's progress loop binds the duplicate, so the two have the same context.
  const Ref<Communicator> unbound = create_unbound_like(comm, comm.get_progress());
  const Ref<Request> id_exchange = create_id_exchange(*unbound, comm.get_union_comm());
  id_exchange->start();  // before any callback can fail, since the other ranks wait for this one
  try {
    return_duplicate(newcomm, unbound, comm, info);
  } catch (...) {
    id_exchange->detach();
    throw;
  }
  return_request(request, id_exchange, &comm);
}
void Comm_idup(Communicator& comm, CommSlot newcomm, HandleSlot<Request> request) {
  Comm_idup_with_info(comm, nullptr, newcomm, request);
}

void Comm_split(Communicator& comm, int color, int key, CommSlot newcomm) {
  if (color < 0 && color != MPI_UNDEFINED) fail(ErrorClass::arg, "color is {}, which is negative", color);
  newcomm.set(inherit_from(comm, split(comm, color >= 0 ? std::optional(color) : std::nullopt, key)));
}

Locality get_guided_locality(const Info* info) {
  const std::optional<std::string_view> type = HintReader(info).get_string(resource_type_key);
  return type ? Locality::from_resource(*type) : Locality{};
}

Locality get_locality([[maybe_unused]] const Communicator& comm, int split_type, const Info* info) {
  switch (split_type) {
    case MPI_UNDEFINED: return {};
    case MPI_COMM_TYPE_SHARED: return {Locality::Kind::node};
    case MPI_COMM_TYPE_HW_UNGUIDED: return {Locality::Kind::largest_hardware};
    case MPI_COMM_TYPE_HW_GUIDED: return get_guided_locality(info);
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
    case MPI_COMM_TYPE_RESOURCE_GUIDED: {
      const std::optional<std::string_view> name = HintReader(info).get_string("mpi_pset_name");
      if (!name) return get_guided_locality(info);
      const ProcessSet* set = comm.session ? ProcessSet::find(*name) : nullptr;
      return set != nullptr ? Locality{set->extent} : Locality{};
    }
#endif
#ifdef WEFT_ABI_OPENMPI
    case OMPI_COMM_TYPE_HWTHREAD: return Locality::from_resource("PU");
    case OMPI_COMM_TYPE_CORE: return Locality::from_resource("Core");
    case OMPI_COMM_TYPE_L1CACHE: return Locality::from_resource("L1Cache");
    case OMPI_COMM_TYPE_L2CACHE: return Locality::from_resource("L2Cache");
    case OMPI_COMM_TYPE_L3CACHE: return Locality::from_resource("L3Cache");
    case OMPI_COMM_TYPE_SOCKET: return Locality::from_resource("Package");
    case OMPI_COMM_TYPE_NUMA: return Locality::from_resource("NUMANode");
    case OMPI_COMM_TYPE_BOARD:
    case OMPI_COMM_TYPE_HOST:
    case OMPI_COMM_TYPE_CU: return {Locality::Kind::node};
    case OMPI_COMM_TYPE_CLUSTER: return {Locality::Kind::job};
#endif
    default: fail(ErrorClass::arg, "split_type is {}, which is not a split type", split_type);
  }
}

void Comm_split_type(Communicator& comm, int split_type, int key, Info* info, CommSlot newcomm) {
  Ref<Communicator> part = split_by(comm, get_locality(comm, split_type, info), key);
#ifdef WEFT_ABI_OPENMPI
  // Open MPI's own splits give every rank a communicator.
  if (!part && !comm.is_inter() && split_type >= OMPI_COMM_TYPE_HWTHREAD && split_type <= OMPI_COMM_TYPE_NUMA)
    part = Communicator::create_self(comm.get_progress());
#endif
  if (part && info != nullptr && split_type == MPI_COMM_TYPE_HW_UNGUIDED)
    info->set(resource_type_key, *part->hints->find(resource_type_key));
  newcomm.set(inherit_from(comm, part, info));
}

void Get_hw_resource_info(HandleSlot<Info> hw_info) { hw_info.set(create_hardware_info()); }

void Comm_create(Communicator& comm, const Group& group, CommSlot newcomm) {
  const Ref<const Group> keep_alive = &group;
  const Ref<Communicator> created = inherit_from(comm, create(comm, group));
  if (created) created->creation_group = keep_alive;
  newcomm.set(created);
}

void Comm_create_group(Communicator& comm, const Group& group, int tag, CommSlot newcomm) {
  newcomm.set(inherit_from(comm, create_from_group(require_intracomm(comm), group, checked_tag(tag))));
}

void free_communicator(CommSlot comm, bool should_disconnect) {
  Communicator& freed = comm.get();
  if (is_predefined(freed)) fail(ErrorClass::comm, "comm is predefined, and cannot be freed");
  freed.attributes.clear(freed);
  int code = MPI_SUCCESS;
  try {
    if (should_disconnect) disconnect(freed);
  } catch (const Error& error) {
    // A communicator that has lost a process is of no further use, so it is freed if the handler returns.
    code = raise(Kind::comm, &freed, create_error_code(error));
  }
  if (parent_communicator->get() == &freed) parent_communicator.value = nullptr;
  invalidate_query_caches(freed.handle);
  const Id group_ids[] = {freed.get_group().handle, freed.get_local_comm().get_group().handle,
                          freed.creation_group ? freed.creation_group->handle : 0};
  freed.pin = ContextPin(freed.get_progress());
  comm.release(freed);
  // A group keeps the processes of other jobs in the peer table, so it must not wait for the next sweep.
  for (const Id id : group_ids) LingeringHandles<const Group>::release_if_unreferenced(id);
  if (code != MPI_SUCCESS) throw RaisedError{code};
}
void Comm_free(CommSlot comm) { free_communicator(comm, false); }
void Comm_disconnect(CommSlot comm) { free_communicator(comm, true); }

void Intercomm_create(Communicator& local_comm, int local_leader, Lazy<Communicator> peer_comm,
                      int remote_leader, int tag, CommSlot newintercomm) {
  require_rank(local_leader, require_intracomm(local_comm, "local_comm").size(), "local_leader");
  const auto open = [&] {
    const Communicator& peers = peer_comm.get();
    require_rank(remote_leader, peers.size(), "remote_leader");
    return open_leader_channel(peers, remote_leader, checked_tag(tag), Subcontext::setup);
  };
  newintercomm.set(inherit_from(local_comm, IntercommBuilder(local_comm, local_leader, open).build()));
}

void Intercomm_merge(Communicator& intercomm, int high, CommSlot newintracomm) {
  newintracomm.set(inherit_from(intercomm, merge(require_intercomm(intercomm, "intercomm"), high != 0)));
}

}  // namespace
}  // namespace weft::api

#include "entries/communicators.inc"
