#include "api/addressing.hpp"
#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/status.hpp"
#include "api/type_handle.hpp"
#include "message/receive.hpp"
#include "message/wait.hpp"

namespace weft::api {

class ProbedMessage final : public Object {
 public:
  ProbedMessage(UnexpectedMessage::Owner matched, Communicator& comm)
      : message(std::move(matched)), scope(&comm) {}

  UnexpectedMessage::Owner message;
  const Ref<ErrorScope> scope;
};

namespace {

// If `handle` is not null, removes the message from the unexpected queue and stores its handle there.
bool probe(ProbeMode mode, int source, int tag, Communicator& comm, const HandleSlot<ProbedMessage>* handle,
           StatusSlot status) {
  const auto spec = get_receive_spec(comm, source, tag);
  if (!spec) {
    status.set(from_no_process);
    if (handle != nullptr) handle->get_raw() = MPI_MESSAGE_NO_PROC;
    return true;
  }
  const Ref<Communicator> keep_alive = &comm;  // another thread may free it meanwhile
  UnexpectedMessage* message = probe_message(*spec, mode);
  if (message != nullptr) status.set(message->get_header().get_status());
  if (handle != nullptr) {
    handle->set(message != nullptr
                    ? make<ProbedMessage>(UnexpectedMessage::dequeue(spec->get_matcher(), *message), comm)
                    : nullptr);
  }
  return message != nullptr;
}

void Probe(int source, int tag, Communicator& comm, StatusSlot status) {
  probe(ProbeMode::blocking, source, tag, comm, nullptr, status);
}

void Iprobe(int source, int tag, Communicator& comm, int& flag, StatusSlot status) {
  flag = probe(ProbeMode::nonblocking, source, tag, comm, nullptr, status) ? 1 : 0;
}

void Mprobe(int source, int tag, Communicator& comm, HandleSlot<ProbedMessage> message, StatusSlot status) {
  probe(ProbeMode::blocking, source, tag, comm, &message, status);
}

void Improbe(int source, int tag, Communicator& comm, int& flag, HandleSlot<ProbedMessage> message,
             StatusSlot status) {
  flag = probe(ProbeMode::nonblocking, source, tag, comm, &message, status) ? 1 : 0;
}

Ref<Request> start_receiving(const Buffer& buffer, HandleSlot<ProbedMessage> message) {
  Ref<Request> request;
  if (message.get_raw() == MPI_MESSAGE_NO_PROC) {
    request = make<InstantRequest>(get_progress(), from_no_process);
    message.set(nullptr);
  } else {
    ProbedMessage& probed = message.get();
    acquire_context(probed.scope->context_index);
    request = make<Receive>(std::move(probed.message), buffer);
    request->scope = probed.scope;
    message.release(probed);
  }
  request->start();
  return request;
}

void Mrecv(void* buf, Count count, const Datatype& datatype, HandleSlot<ProbedMessage> message,
           StatusSlot status) {
  const Ref<Request> request = start_receiving(make_buffer(buf, count, datatype), message);
  request->wait_until_done();
  status.set(request->get_status());
  if (request->get_error() != nullptr)
    throw ErrorCode{create_error_code(*request->get_error()), request->scope};
}

void Imrecv(void* buf, Count count, const Datatype& datatype, HandleSlot<ProbedMessage> message,
            HandleSlot<Request> request) {
  request.set(start_receiving(make_buffer(buf, count, datatype), message));
}

}  // namespace
}  // namespace weft::api

#include "entries/probes.inc"
