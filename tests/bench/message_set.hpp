// Messages to and from the peer that a case repeats, in any call form.
#pragma once

#include "harness.hpp"

namespace bench {

class MessageSet {
 public:
  enum Direction { send, receive };

  MessageSet(const Variant& variant, int count, MPI_Datatype type, int tag = 0, MPI_Comm comm = world)
      : form_(variant.form),
        count_(count),
        type_(type),
        comm_(comm),
        tag_(tag),
        source_(variant.has_wildcards ? MPI_ANY_SOURCE : peer),
        receive_tag_(variant.has_wildcards ? MPI_ANY_TAG : tag) {}
  MessageSet(const MessageSet&) = delete;

  ~MessageSet() {
    if (form_ == persistent)
      for (MPI_Request& request : requests_) MPI_Request_free(&request);
  }

  void add(Direction direction, void* data) {
    messages_.push_back({direction, data});
    MPI_Request* const request = &requests_.emplace_back();
    if (form_ != persistent) return;
    if (direction == send) MPI_Send_init(data, count_, type_, peer, tag_, comm_, request);
    if (direction == receive) MPI_Recv_init(data, count_, type_, source_, receive_tag_, comm_, request);
  }

  // For a set of one message.
  void transfer_one() {
    if (form_ == blocking) return transfer(messages_[0]);
    if (form_ == nonblocking) start(messages_[0], requests_.data());
    if (form_ == persistent) MPI_Start(requests_.data());
    MPI_Wait(requests_.data(), MPI_STATUS_IGNORE);
  }

  // Except in the blocking form, all messages are in flight at once.
  void transfer_all() {
    const int size = static_cast<int>(messages_.size());
    if (form_ == blocking) {
      for (const Message& message : messages_) transfer(message);
      return;
    }
    if (form_ == persistent) MPI_Startall(size, requests_.data());
    if (form_ == nonblocking)
      for (int i = 0; i < size; ++i) start(messages_[i], &requests_[i]);
    MPI_Waitall(size, requests_.data(), MPI_STATUSES_IGNORE);
  }

  // For a set of a receive and then a send.
  void exchange() {
    if (form_ != blocking) return transfer_all();
    MPI_Sendrecv(messages_[1].data, count_, type_, peer, tag_, messages_[0].data, count_, type_, source_,
                 receive_tag_, comm_, MPI_STATUS_IGNORE);
  }

 private:
  struct Message {
    Direction direction;
    void* data;
  };

  void transfer(const Message& message) {
    if (message.direction == send)
      MPI_Send(message.data, count_, type_, peer, tag_, comm_);
    else
      MPI_Recv(message.data, count_, type_, source_, receive_tag_, comm_, MPI_STATUS_IGNORE);
  }

  void start(const Message& message, MPI_Request* request) {
    if (message.direction == send)
      MPI_Isend(message.data, count_, type_, peer, tag_, comm_, request);
    else
      MPI_Irecv(message.data, count_, type_, source_, receive_tag_, comm_, request);
  }

  const Form form_;
  const int count_;
  const MPI_Datatype type_;
  const MPI_Comm comm_;
  const int tag_, source_, receive_tag_;
  std::vector<Message> messages_;
  std::vector<MPI_Request> requests_;
};

// Times one way of a ping-pong of rank 0's data.
template <class Callback>
void measure_ping_pong(const Variant& variant, void* data, int count, MPI_Datatype type,
                       Callback on_receive) {
  MessageSet outgoing(variant, count, type), incoming(variant, count, type);
  outgoing.add(MessageSet::send, data);
  incoming.add(MessageSet::receive, data);
  measure(2, [&] {
    round_trip([&] { outgoing.transfer_one(); },
               [&] {
                 incoming.transfer_one();
                 on_receive();
               });
  });
}

}  // namespace bench
