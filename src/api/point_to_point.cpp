// Sends and receives. A ready send is a standard one.
#include "api/addressing.hpp"
#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/status.hpp"
#include "api/streams.hpp"
#include "api/type_handle.hpp"
#include "message/exchange.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"

namespace weft::api {
namespace {

// A request and its memory belong to its communicator's context, which may later become independent.
Ref<Request> create_send_request(const Communicator& comm, const Buffer& data,
                                 const std::optional<SendAddress>& address, SendMode mode) {
  if (!address) return make<InstantRequest>(comm.get_progress(), from_no_process);
  return comm.get_progress().make<weft::Send>(*address, data, mode);
}

Ref<Request> create_receive_request(const Communicator& comm, const Buffer& buffer,
                                    const std::optional<ReceiveSpec>& spec) {
  if (!spec) return make<InstantRequest>(comm.get_progress(), from_no_process);
  return comm.get_progress().make<Receive>(*spec, buffer);
}

[[gnu::noinline]] void receive_slow(const ReceiveSpec& spec, const Buffer& buffer, StatusSlot status) {
  Receive request(spec, buffer);
  request.start_new();
  status.wait_for(request);
}

[[gnu::always_inline]] inline void receive(const ReceiveSpec& spec, const Buffer& buffer, StatusSlot status) {
  Status result;
  try_receive_fast(spec, buffer, result) ? status.set(result) : receive_slow(spec, buffer, status);
}

[[gnu::always_inline]] inline void Send(const void* buf, Count count, const Datatype& datatype, int dest,
                                        int tag, Communicator& comm) {
  const Buffer data = make_message_buffer(buf, count, datatype, dest);
  if (const auto address = get_send_address(comm, dest, tag)) send(*address, data);
}

void Ssend(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm) {
  const Buffer data = make_message_buffer(buf, count, datatype, dest);
  if (const auto address = get_send_address(comm, dest, tag))
    send_and_wait(*address, data, SendMode::synchronous);
}

[[gnu::always_inline]] inline void Recv(void* buf, Count count, const Datatype& datatype, int source, int tag,
                                        Communicator& comm, StatusSlot status) {
  const Buffer buffer = make_message_buffer(buf, count, datatype, source);
  const auto spec = get_receive_spec(comm, source, tag);
  spec ? receive(*spec, buffer, status) : status.set(from_no_process);
}

// The slow paths take their arguments in parts, so that the fast paths keep them in registers. Copying a
// struct that was just written to the stack would wait for the stores to the ring.
[[gnu::noinline]] void isend_slow(const void* buf, Count count, const Datatype& type, int dest, int tag,
                                  Communicator& comm, HandleSlot<Request> request) {
  start_and_return(
      request,
      create_send_request(comm, {buf, count, type}, get_send_address(comm, dest, tag), SendMode::standard),
      &comm);
}

[[gnu::always_inline]] inline void Isend(const void* buf, Count count, const Datatype& datatype, int dest,
                                         int tag, Communicator& comm, HandleSlot<Request> request) {
  const Buffer data = make_message_buffer(buf, count, datatype, dest);
  if (tag >= 0 && is_addressable(comm, dest)) [[likely]] {
    const SendAddress address = comm.to(dest, tag);
    if (try_send_fast(address, data))
      return request.set(new (comm.get_progress().get_pool()) SendRequest(address));
  }
  isend_slow(data.get_address(), data.count(), data.get_type(), dest, tag, comm, request);
}

void Issend(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm,
            HandleSlot<Request> request) {
  start_and_return(request,
                   create_send_request(comm, make_message_buffer(buf, count, datatype, dest),
                                       get_send_address(comm, dest, tag), SendMode::synchronous),
                   &comm);
}

[[gnu::noinline]] void irecv_slow(void* buf, Count count, const Datatype& type, int source, int tag,
                                  Communicator& comm, HandleSlot<Request> request) {
  start_and_return(
      request, create_receive_request(comm, {buf, count, type}, get_receive_spec(comm, source, tag)), &comm);
}

[[gnu::always_inline]] inline void Irecv(void* buf, Count count, const Datatype& datatype, int source,
                                         int tag, Communicator& comm, HandleSlot<Request> request) {
  const Buffer buffer = make_message_buffer(buf, count, datatype, source);
  // Without an optional, the spec stays in registers.
  if (!is_addressable(comm, source) && source != MPI_ANY_SOURCE) [[unlikely]]
    return irecv_slow(buffer.get_address(), buffer.count(), buffer.get_type(), source, tag, comm, request);
  const ReceiveSpec spec =
      comm.from(source == MPI_ANY_SOURCE ? any_source : source, checked_receive_tag(tag));
  auto* receive = new (comm.get_progress().get_pool()) Receive(spec, buffer);
  receive->scope = &comm;
  request.set(receive);
  receive->start_new();
  receive->expect_background_progress();
}

[[maybe_unused]] void Send_enqueue(const void* buf, Count count, const Datatype& datatype, int dest, int tag,
                                   Communicator& comm) {
  get_stream_queue(comm).wait_for_stream();
  Send(buf, count, datatype, dest, tag, comm);
}

[[maybe_unused]] void Recv_enqueue(void* buf, Count count, const Datatype& datatype, int source, int tag,
                                   Communicator& comm, StatusSlot status) {
  get_stream_queue(comm).wait_for_stream();
  Recv(buf, count, datatype, source, tag, comm, status);
}

[[maybe_unused]] void Isend_enqueue(const void* buf, Count count, const Datatype& datatype, int dest, int tag,
                                    Communicator& comm, HandleSlot<Request> request) {
  const Ref<Request> send = create_send_request(comm, make_message_buffer(buf, count, datatype, dest),
                                                get_send_address(comm, dest, tag), SendMode::standard);
  start_and_return(request, get_stream_queue(comm).defer(send), &comm);
}

[[maybe_unused]] void Irecv_enqueue(void* buf, Count count, const Datatype& datatype, int source, int tag,
                                    Communicator& comm, HandleSlot<Request> request) {
  const Ref<Request> receive = create_receive_request(comm, make_message_buffer(buf, count, datatype, source),
                                                      get_receive_spec(comm, source, tag));
  start_and_return(request, get_stream_queue(comm).defer(receive), &comm);
}

void Send_init(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm,
               HandleSlot<Request> request) {
  return_persistent(request,
                    create_send_request(comm, make_message_buffer(buf, count, datatype, dest),
                                        get_send_address(comm, dest, tag), SendMode::standard),
                    &comm);
}

void Ssend_init(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm,
                HandleSlot<Request> request) {
  return_persistent(request,
                    create_send_request(comm, make_message_buffer(buf, count, datatype, dest),
                                        get_send_address(comm, dest, tag), SendMode::synchronous),
                    &comm);
}

void Recv_init(void* buf, Count count, const Datatype& datatype, int source, int tag, Communicator& comm,
               HandleSlot<Request> request) {
  return_persistent(request,
                    create_receive_request(comm, make_message_buffer(buf, count, datatype, source),
                                           get_receive_spec(comm, source, tag)),
                    &comm);
}

void exchange(const Exchange& operation, bool replace, Communicator& comm, HandleSlot<Request> request) {
  start_and_return(request, operation.create_request(comm.get_progress(), replace), &comm);
}

[[gnu::always_inline]] inline void exchange(const Exchange& operation, bool replace, Communicator& comm,
                                            StatusSlot status) {
  // The peer is waiting for the data, so that goes first if it can.
  if (operation.source &&
      (!operation.destination || try_send_fast(*operation.destination, operation.outgoing)))
    return receive(*operation.source, operation.incoming, status);
  if (replace || !operation.source) {
    const Ref<Request> request = operation.create_request(comm.get_progress(), replace);
    request->start();
    return status.wait_for(*request);
  }
  Receive request(*operation.source, operation.incoming);
  request.start_new();
  send_and_wait(*operation.destination, operation.outgoing, SendMode::standard);
  status.wait_for(request);
}

// The result is a status, or for the nonblocking forms a request.
[[gnu::always_inline]] inline void Sendrecv(const void* sendbuf, Count sendcount, const Datatype& sendtype,
                                            int dest, int sendtag, void* recvbuf, Count recvcount,
                                            const Datatype& recvtype, int source, int recvtag,
                                            Communicator& comm, auto result) {
  exchange({get_send_address(comm, dest, sendtag),
            make_message_buffer(sendbuf, sendcount, sendtype, dest, "sendbuf"),
            get_receive_spec(comm, source, recvtag),
            make_message_buffer(recvbuf, recvcount, recvtype, source, "recvbuf")},
           false, comm, result);
}

void Sendrecv_replace(void* buf, Count count, const Datatype& datatype, int dest, int sendtag, int source,
                      int recvtag, Communicator& comm, auto result) {
  const Buffer buffer = make_message_buffer(buf, count, datatype, dest == MPI_PROC_NULL ? source : dest);
  exchange({get_send_address(comm, dest, sendtag), buffer, get_receive_spec(comm, source, recvtag), buffer},
           true, comm, result);
}

}  // namespace
}  // namespace weft::api

#include "entries/point_to_point.inc"
