// Buffered sends, and the buffers of the process, of communicators and of sessions.
#include "api/addressing.hpp"
#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/type_handle.hpp"
#include "comm/session.hpp"
#include "message/composite_request.hpp"
#include "message/send_buffer.hpp"

namespace weft::api {
namespace {

struct Process {
  Ref<SendBuffer> send_buffer;
};
NoDestructor<Process> process;

ErrorScope* get_scope(ErrorScope& owner) { return &owner; }
ErrorScope* get_scope(Process&) { return nullptr; }

SendBuffer& select_buffer(Communicator& comm) {
  SendBuffer* buffer = comm.send_buffer.get();
  if (buffer == nullptr && comm.session) buffer = comm.session->send_buffer.get();
  if (buffer == nullptr) buffer = process->send_buffer.get();
  if (buffer == nullptr) fail(ErrorClass::buffer, "no buffer is attached");
  return *buffer;
}

// Complete as soon as it has started, but it can still be cancelled.
class BufferedSend final : public CompositeRequest {
 public:
  BufferedSend(const Buffer& data, const std::optional<SendAddress>& address, Communicator& comm)
      : CompositeRequest(comm.get_progress()),
        data_(data),
        type_(&data.get_type()),
        address_(address),
        comm_(comm) {
    ContextPin::pin_permanently(comm.get_progress());
  }

 private:
  void begin() override {
    clear();
    if (address_) add(select_buffer(comm_).send(*address_, data_));
    complete();
  }

  Buffer data_;
  TypeRef type_;
  std::optional<SendAddress> address_;
  Communicator& comm_;  // which is the request's scope
};

void Bsend(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm) {
  ContextPin::pin_permanently(comm.get_progress());  // a buffer may serve several contexts
  const Buffer data = make_message_buffer(buf, count, datatype, dest);
  if (const auto address = get_send_address(comm, dest, tag)) select_buffer(comm).send(*address, data);
}

void Ibsend(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm,
            HandleSlot<Request> request) {
  start_and_return(request,
                   make<BufferedSend>(make_message_buffer(buf, count, datatype, dest),
                                      get_send_address(comm, dest, tag), comm),
                   &comm);
}

void Bsend_init(const void* buf, Count count, const Datatype& datatype, int dest, int tag, Communicator& comm,
                HandleSlot<Request> request) {
  return_persistent(request,
                    make<BufferedSend>(make_message_buffer(buf, count, datatype, dest),
                                       get_send_address(comm, dest, tag), comm),
                    &comm);
}

void attach(auto& owner, void* buffer, Count size) {
  if (owner.send_buffer) fail(ErrorClass::buffer, "a buffer is attached already");
  if (buffer == MPI_BUFFER_AUTOMATIC) size = SendBuffer::automatic;
  if (size < 0) fail(ErrorClass::arg, "size is {}, which is negative", size);
  if (buffer == nullptr && size > 0)
    fail(ErrorClass::buffer, "buffer is a null pointer, but size is {}", size);
  owner.send_buffer = make<SendBuffer>(buffer, size, MPI_BSEND_OVERHEAD);
}

Ref<Request> begin_flush(auto& owner) {
  Ref<Request> request = owner.send_buffer ? owner.send_buffer->create_flush_request(get_progress())
                                           : make<InstantRequest>(get_progress());
  request->start();
  return request;
}

void start_flush(auto& owner, HandleSlot<Request> request) {
  // The request belongs to the primary context, and retains the communicator.
  if constexpr (requires { owner.get_progress(); }) ContextPin::pin_permanently(owner.get_progress());
  return_request(request, begin_flush(owner), get_scope(owner));
}
void flush(auto& owner) { begin_flush(owner)->wait(); }

// Libraries detach to save the current buffer, so it is not an error if none is attached.
void detach(auto& owner, void* buffer_addr, NumberSlot size) {
  void*& address = *static_cast<void**>(require_non_null(buffer_addr, "buffer_addr"));
  flush(owner);
  const SendBuffer* buffer = owner.send_buffer.get();
  address = buffer != nullptr ? buffer->address : nullptr;
  size.set_or_undefined(buffer != nullptr && address != MPI_BUFFER_AUTOMATIC ? buffer->capacity : 0);
  owner.send_buffer = nullptr;
}

void Buffer_attach(void* buffer, Count size) { attach(process.value, buffer, size); }
void Buffer_detach(void* buffer_addr, NumberSlot size) { detach(process.value, buffer_addr, size); }
void Buffer_flush() { flush(process.value); }
void Buffer_iflush(HandleSlot<Request> request) { start_flush(process.value, request); }

}  // namespace
}  // namespace weft::api

#include "entries/buffered.inc"
