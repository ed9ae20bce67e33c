// What the chapters of collectives share: the three forms of a call, and the checks of its arguments.
#pragma once

#include <climits>
#include <tuple>

#include "api/progress.hpp"
#include "api/request.hpp"
#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "collective/argument_check.hpp"
#include "collective/intercomm.hpp"
#include "comm/communicator.hpp"

namespace weft::api {

// The objects that a call retains for each kind of argument, since the program may free any handle meanwhile.
inline TypeRef retain_objects(const Buffer& buffer) { return &buffer.get_type(); }
inline TypeRef retain_objects(const BlockList& blocks) { return retain_objects(blocks.front()); }
inline std::pair<Ref<const Object>, Ref<const Object>> retain_objects(const Reduction& reduction) {
  return {&reduction.get_operation(), reduction.get_type_handle()};
}
inline bool retain_objects(const auto&) { return false; }

// What a request stores of each argument. Programs reuse the arrays of counts before it completes.
inline BlockList copy_argument(const BlockList& blocks) { return blocks.detach_from_arrays(); }
inline auto copy_argument(const auto& argument) { return argument; }

inline bool is_user_operation(const Reduction& reduction) { return reduction.get_operation().is_user(); }
inline bool is_user_operation(const auto&) { return false; }

template <class... Arguments>
using FastPath = std::type_identity_t<bool (*)(FastCollective&, Arguments...)>;

// Runs a schedule in the blocking, nonblocking or persistent form, which the arguments after `comm` select.
class CollectiveCall {
 public:
  explicit CollectiveCall(Communicator& comm) : comm_(comm) {}
  CollectiveCall(Communicator& comm, const HandleSlot<Request>& request) : comm_(comm), request_(&request) {}
  CollectiveCall(Communicator& comm, const Info*, const HandleSlot<Request>& request)
      : comm_(comm), request_(&request), is_persistent_(true) {}

  template <class... Arguments>
  [[gnu::always_inline]] void operator()(Schedule (*schedule)(Collective&, Arguments...),
                                         const std::type_identity_t<Arguments>&... arguments) const {
    CollectiveCall(*this).run_schedule<Arguments...>(schedule, nullptr, arguments...);
  }

  // Tries the fast path before it creates a Collective, unless the call needs one in any case.
  template <class... Arguments>
  [[gnu::always_inline]] void operator()(Schedule (*schedule)(Collective&, Arguments...),
                                         FastPath<Arguments...> fast_path,
                                         const std::type_identity_t<Arguments>&... arguments) const {
    const auto attempt = [&](FastCollective & c) __attribute__((always_inline)) {
      return fast_path(c, arguments...);
    };
    if (is_persistent_ || settings::check.value != 0 || (is_user_operation(arguments) || ...) ||
        !FastCollective::try_run(comm_, request_ == nullptr, attempt))
      return CollectiveCall(*this).run_schedule<Arguments...>(schedule, fast_path, arguments...);
    if (request_ != nullptr) return_completed_request(*request_, comm_);
  }

  // For the schedules of an intercommunicator.
  template <class... Arguments>
  [[gnu::always_inline]] void run_intercomm(Schedule (*schedule)(Collective&, RemoteGroup, Arguments...),
                                            const std::type_identity_t<Arguments>&... arguments) const {
    (*this)(schedule, RemoteGroup(comm_), arguments...);
  }

  // For the ranks of an intercommunicator that pass MPI_PROC_NULL as the root.
  [[gnu::always_inline]] void run_as_proc_null() const { run_intercomm(intercomm_send_blocks, {}, 0); }

 private:
  // The two groups of an intercommunicator give different arguments, so only their calls are compared.
  [[gnu::noinline]] void check_arguments(const auto&... arguments) const {
    ArgumentCheck check(get_progress().call_name);
    if (!comm_.is_inter()) (check.add(arguments), ...);
    check.compare(comm_.get_union_comm(), request_ == nullptr);
  }

  // `fast_path` may be null. Call this on a copy, so that the form stays a constant in the caller.
  template <class... Arguments>
  [[gnu::noinline]] void run_schedule(Schedule (*schedule)(Collective&, Arguments...),
                                      FastPath<Arguments...> fast_path, const Arguments&... arguments) const {
    [[maybe_unused]] const std::tuple retained{retain_objects(arguments)...};
    if (settings::check.value != 0) [[unlikely]]
      check_arguments(arguments...);
    if (request_ != nullptr) return return_request<Arguments...>(schedule, fast_path, arguments...);
    Collective::run_blocking(comm_.get_local_comm(), [&](Collective& c) {
      static_cast<void>(retained);
      if ((is_user_operation(arguments) || ...) && fast_path != nullptr &&
          c.try_run_fast([&](FastCollective& attempt) { return fast_path(attempt, arguments...); }))
        return Schedule();
      return schedule(c, arguments...);
    });
  }

  static void return_completed_request(HandleSlot<Request> request, Communicator& comm);

  template <class... Arguments>
  [[gnu::noinline]] void return_request(Schedule (*schedule)(Collective&, Arguments...),
                                        FastPath<Arguments...> fast_path,
                                        const Arguments&... arguments) const {
    const Ref<Collective> request = Collective::create_request(
        comm_.get_local_comm(),
        [schedule, fast_path, ... stored = copy_argument(arguments),
         retained = std::tuple(retain_objects(arguments)...)]<class Runner>(Runner& c) {
          static_cast<void>(retained);
          if constexpr (std::is_same_v<Runner, FastCollective>) {
            return fast_path != nullptr && fast_path(c, stored...);
          } else {
            return schedule(static_cast<Collective&>(c), stored...);
          }
        });
    if ((is_user_operation(arguments) || ...)) request->allow_user_code();
    is_persistent_ ? return_persistent(*request_, request, &comm_)
                   : start_and_return(*request_, request, &comm_);
  }

  Communicator& comm_;
  const HandleSlot<Request>* request_ = nullptr;
  bool is_persistent_ = false;
};

// This process's role in a rooted collective.
enum class Role { root, non_root, intercomm_root, intercomm_non_root, proc_null };

[[gnu::always_inline]] inline Role get_role(const Communicator& comm, int root) {
  if (root >= 0 && root < comm.size()) [[likely]]
    return comm.is_inter() ? Role::intercomm_non_root : root == comm.get_rank() ? Role::root : Role::non_root;
  if (!comm.is_inter() || (root != MPI_ROOT && root != MPI_PROC_NULL))
    fail(ErrorClass::root, "root is {}, but the ranks are 0 to {}", root, comm.size() - 1);
  return root == MPI_ROOT ? Role::intercomm_root : Role::proc_null;
}

inline bool are_aliased(const Buffer& sent, const Buffer& received) {
  return sent.get_first_byte() == received.get_first_byte() && sent.size() > 0 && received.size() > 0;
}

// For aliased buffers. MPICH and Open MPI both accept the same contiguous bytes under two datatypes.
[[gnu::cold]] bool tolerate_aliasing(Buffer sent, Buffer received);
[[noreturn, gnu::cold]] void reject_aliasing();

// For the calls that can treat aliased buffers as MPI_IN_PLACE.
[[gnu::always_inline]] inline void check_aliasing(const Buffer& sent, const Buffer& received) {
  if (abi::behaviour.accepts_aliased_buffers) return;
  if (are_aliased(sent, received) && !tolerate_aliasing(sent, received)) reject_aliasing();
}

// The send or receive buffer of a call. Its count and datatype are checked only if they are used.
struct BufferArgument {
  const void* address;
  const char* name;

  bool is_in_place() const { return address == MPI_IN_PLACE; }

  [[gnu::always_inline]] Buffer get_buffer(LazyCount count, Lazy<const Datatype> type) const {
    return make_buffer(address, count.get(), type.get(), name);
  }
  [[gnu::always_inline]] BlockList get_blocks(LazyCount count, Lazy<const Datatype> type,
                                              int rank_count) const {
    const Buffer first = rank_count > 0 ? get_buffer(count, type) : Buffer(address, count.get(), type.get());
    const Count elements = checked_multiply(first.count(), rank_count);
    checked_multiply(elements, first.get_type().size());
    checked_multiply(elements, first.get_type().get_extent());
    return BlockList::create_regular(first);
  }
  BlockList get_blocks(NumberArray counts, NumberArray displacements, Lazy<const Datatype> type,
                       int rank_count) const;
  BlockList get_blocks(NumberArray counts, NumberArray byte_displacements, Array<const MPI_Datatype> types,
                       int rank_count) const;
};

inline BufferArgument wrap_sendbuf(const void* sendbuf) { return {sendbuf, "sendbuf"}; }
inline BufferArgument wrap_recvbuf(const void* recvbuf) { return {recvbuf, "recvbuf"}; }

// Whether BlockList::create_indexed can borrow these arrays: no product with an int overflows.
inline bool can_index_blocks(const NumberArray& counts, const NumberArray& displacements,
                             const Datatype& type) {
  return !counts.is_wide() && !displacements.is_wide() && type.size() <= INT_MAX &&
         type.get_extent() == static_cast<int>(type.get_extent());
}

// counts[rank], which must not be negative.
inline Count get_count_at(const NumberArray& counts, int rank) {
  const Count count = counts[rank];
  if (count < 0) [[unlikely]]
    fail(ErrorClass::count, "{}[{}] is {}, which is negative", counts.get_name(), rank, count);
  return count;
}

}  // namespace weft::api
