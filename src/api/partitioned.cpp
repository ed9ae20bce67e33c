#include "message/partitioned.hpp"

#include "api/addressing.hpp"
#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/type_handle.hpp"
#include "message/wait.hpp"

namespace weft::api {
namespace {

template <class RequestType>
void init_partitioned(const void* buf, int partitions, Count count, const Datatype& datatype, int rank,
                      const char* rank_name, int tag, Communicator& comm, HandleSlot<Request> request) {
  if (partitions < 0) fail(ErrorClass::arg, "partitions is {}, which is negative", partitions);
  const Buffer buffer =
      make_buffer(buf, checked_multiply(partitions, checked_count(count, "count")), datatype);
  if (!is_process(comm, rank, rank_name)) rank = no_process;
  return_persistent(request, make<RequestType>(comm, rank, checked_tag(tag), buffer, partitions), &comm);
}

// Errors of the action are raised on the request's communicator.
template <class RequestType, class Action>
void with_partitioned(Request& request, Action action) try {
  if (request.partitioning != RequestType::kind) [[unlikely]] {
    fail(ErrorClass::request, "request is {:#x}, which is not a partitioned {}", request.handle,
         std::is_same_v<RequestType, PartitionedSend> ? "send" : "receive");
  }
  action(static_cast<RequestType&>(request));
} catch (const Error& error) {
  throw ErrorCode{create_error_code(error), request.scope};
}

// Marking a partition twice in one round has no effect.
[[gnu::always_inline]] inline void mark_ready(PartitionedSend& send, int partition) try {
  send.mark_ready(partition);
} catch (const Error&) {
  send.check_partition(partition);
  if (!send.active) throw;
  report_tolerated("{}: partition {} is ready already", get_progress().call_name, partition);
}

template <class Mark>
void mark_and_send(Request& request, Mark mark) {
  with_partitioned<PartitionedSend>(request, [&](PartitionedSend& send) {
    mark(send);
    if (!send.is_done()) send.send_if_due();
    send.expect_background_progress();
  });
}

void Psend_init(const void* buf, int partitions, Count count, const Datatype& datatype, int dest, int tag,
                Communicator& comm, const Info*, HandleSlot<Request> request) {
  init_partitioned<PartitionedSend>(buf, partitions, count, datatype, dest, "dest", tag, comm, request);
}

void Precv_init(void* buf, int partitions, Count count, const Datatype& datatype, int source, int tag,
                Communicator& comm, const Info*, HandleSlot<Request> request) {
  init_partitioned<PartitionedReceive>(buf, partitions, count, datatype, source, "source", tag, comm,
                                       request);
}

void Pready(int partition, Request& request) {
  mark_and_send(request, [&](PartitionedSend& send) { mark_ready(send, partition); });
}

void Pready_range(int partition_low, int partition_high, Request& request) {
  mark_and_send(request, [&](PartitionedSend& send) {
    if (partition_low > partition_high) {
      fail(ErrorClass::arg, "partition_low is {}, but partition_high is {}", partition_low, partition_high);
    }
    send.check_partition(partition_high);
    for (int partition = partition_low; partition <= partition_high; ++partition) mark_ready(send, partition);
  });
}

void Pready_list(int length, Array<const int> array_of_partitions, Request& request) {
  mark_and_send(request, [&](PartitionedSend& send) {
    for (const int partition : array_of_partitions.first(checked_count(length, "length")))
      mark_ready(send, partition);
  });
}

void Parrived(Request* request, int partition, int& flag) {
  flag = 1;
  if (request == nullptr) return;
  with_partitioned<PartitionedReceive>(*request, [&](const PartitionedReceive& receive) {
    flag = test_for(get_progress(), [&] { return receive.has_arrived(partition); }) ? 1 : 0;
  });
}

}  // namespace
}  // namespace weft::api

#include "entries/partitioned.inc"
