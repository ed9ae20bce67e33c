// Communicators, and messages between two ranks.
#pragma once

#include <weft/mpi/buffer.hpp>
#include <weft/mpi/request.hpp>

namespace weft::mpi {

enum class Comparison { identical, congruent, similar, unequal };

inline constexpr int no_color = MPI_UNDEFINED;

// Copies share the communicator, and the last of them frees it unless it was borrowed.
class Communicator {
 public:
  Communicator() : Communicator(MPI_COMM_WORLD) {}

  explicit Communicator(MPI_Comm borrowed) : native_(borrowed) {
    detail::Runtime::get();
    if (native_ == MPI_COMM_NULL) return;
    detail::install_error_handler(native_);
    int inter = 0;
    detail::call(MPI_Comm_test_inter, native_, &inter);
    if (inter != 0)
      detail::fail(MPI_ERR_COMM, "a Communicator cannot be an intercommunicator: merge it first");
    detail::call(MPI_Comm_rank, native_, &rank_);
    detail::call(MPI_Comm_size, native_, &size_);
  }

  // Takes ownership of a communicator from the C interface.
  static Communicator adopt(MPI_Comm native) {
    Communicator comm(native);
    if (comm && native != MPI_COMM_WORLD && native != MPI_COMM_SELF)
      comm.owner_ = detail::make_handle_owner(native, MPI_Comm_free);
    return comm;
  }

  MPI_Comm native() const { return native_; }
  explicit operator bool() const { return native_ != MPI_COMM_NULL; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  Communicator dup() const { return derive(MPI_Comm_dup); }
  Communicator split(int color, int key = 0) const { return derive(MPI_Comm_split, color, key); }
  Communicator split_by_node(int key = 0) const {
    return derive(MPI_Comm_split_type, MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL);
  }

  Comparison compare(const Communicator& other) const {
    int result = MPI_UNEQUAL;
    detail::call(MPI_Comm_compare, native_, other.native_, &result);
    if (result == MPI_IDENT) return Comparison::identical;
    if (result == MPI_CONGRUENT) return Comparison::congruent;
    return result == MPI_SIMILAR ? Comparison::similar : Comparison::unequal;
  }

  void barrier() const { detail::call(MPI_Barrier, native_); }
  void abort(int status) const { detail::call(MPI_Abort, native_, status); }

  template <Readable Data>
  void send(int destination, int tag, const Data& data) const {
    transfer(WEFT_MPI_LARGE(MPI_Send), data, destination, tag);
  }

  // Returns once the receive has begun.
  template <Readable Data>
  void ssend(int destination, int tag, const Data& data) const {
    transfer(WEFT_MPI_LARGE(MPI_Ssend), data, destination, tag);
  }

  // A container that can be resized takes the size of the message. To prevent that, pass a span of it.
  template <Writable Data>
  Status recv(int source, int tag, Data&& data) const {
    Status status;
    if constexpr (Resizable<Data>) {
      MPI_Message message = MPI_MESSAGE_NULL;
      detail::call(MPI_Mprobe, source, tag, native_, &message, status.native());
      if (source != no_rank) resize_to_message(data, message, status);
      const auto& into = detail::make_buffer(data);
      detail::call(WEFT_MPI_LARGE(MPI_Mrecv), into.data, into.count, into.type.native(), &message,
                   status.native());
    } else {
      transfer(WEFT_MPI_LARGE(MPI_Recv), data, source, tag, status.native());
    }
    return status;
  }

  template <class Data>
  Data recv(int source = any_source, int tag = any_tag) const {
    Data data{};
    recv(source, tag, data);
    return data;
  }

  template <Readable Out, Writable In>
  Status sendrecv(int destination, int send_tag, const Out& out, int source, int receive_tag, In&& in) const {
    if constexpr (Resizable<In>) {
      if (static_cast<const void*>(std::addressof(out)) == std::addressof(in))
        detail::fail(MPI_ERR_BUFFER, "sendrecv cannot receive into the container that it sends");
      Request sending = isend(destination, send_tag, out);
      const Status status = recv(source, receive_tag, in);
      sending.wait();
      return status;
    } else {
      const auto& from = detail::make_buffer(out);
      const auto& into = detail::make_buffer(in);
      Status status;
      detail::call(WEFT_MPI_LARGE(MPI_Sendrecv), from.data, from.count, from.type.native(), destination,
                   send_tag, into.data, into.count, into.type.native(), source, receive_tag, native_,
                   status.native());
      return status;
    }
  }

  // The request keeps a temporary alive. Other data must outlive the request.
  template <Readable Data>
  Request isend(int destination, int tag, Data&& data) const {
    return start_send(WEFT_MPI_LARGE(MPI_Isend), destination, tag, std::forward<Data>(data));
  }

  template <Readable Data>
  Request issend(int destination, int tag, Data&& data) const {
    return start_send(WEFT_MPI_LARGE(MPI_Issend), destination, tag, std::forward<Data>(data));
  }

  // Never resizes.
  template <Writable Data>
  Request irecv(int source, int tag, Data&& data) const {
    MPI_Request request = MPI_REQUEST_NULL;
    transfer(WEFT_MPI_LARGE(MPI_Irecv), data, source, tag, &request);
    return Request(request, detail::Direction::receive);
  }

  template <Sendable T>
  Future<T> irecv(int source = any_source, int tag = any_tag) const {
    auto result = detail::make_operation<detail::Result<T>>();
    result->direction = detail::Direction::receive;
    transfer(WEFT_MPI_LARGE(MPI_Irecv), result->value, source, tag, &result->native);
    return Future<T>(std::move(result));
  }

  Status probe(int source = any_source, int tag = any_tag) const {
    Status status;
    detail::call(MPI_Probe, source, tag, native_, status.native());
    return status;
  }

  std::optional<Status> iprobe(int source = any_source, int tag = any_tag) const {
    Status status;
    int flag = 0;
    detail::call(MPI_Iprobe, source, tag, native_, &flag, status.native());
    return flag != 0 ? std::optional(status) : std::nullopt;
  }

#ifdef WEFT_MPI_H
  void send(int destination, int tag, const Datatype& type) const {
    send(destination, tag, type.serialize());
  }

  Status recv(int source, int tag, Datatype& type) const {
    std::vector<std::byte> bytes;
    const Status status = recv(source, tag, bytes);
    if (source != no_rank) type = Datatype::deserialize(bytes);
    return status;
  }
#endif

 protected:
  template <class Constructor, class... Arguments>
  Communicator derive(Constructor constructor, Arguments... arguments) const {
    MPI_Comm created = MPI_COMM_NULL;
    detail::call(constructor, native_, arguments..., &created);
    return adopt(created);
  }

 private:
  template <class Function, class Data, class... Results>
  [[gnu::always_inline]] void transfer(Function function, Data& data, int peer, int tag,
                                       Results... results) const {
    const auto& buffer = detail::make_buffer(data);
    detail::call(function, buffer.data, buffer.count, buffer.type.native(), peer, tag, native_, results...);
  }

  template <class Function, class Data>
  [[gnu::always_inline]] Request start_send(Function function, int destination, int tag, Data&& data) const {
    if constexpr (detail::Outlives<Data>) {
      MPI_Request request = MPI_REQUEST_NULL;
      transfer(function, data, destination, tag, &request);
      return Request(request);
    } else {
      auto retained =
          detail::make_operation<detail::Result<std::remove_const_t<Data>>>(std::forward<Data>(data));
      transfer(function, retained->value, destination, tag, &retained->native);
      return Request(std::move(retained));
    }
  }

  template <class Data>
  static void resize_to_message(Data& data, MPI_Message& message, const Status& status) {
    const std::optional<Count> count = status.count<detail::Element<Data>>();
    if (!count) discard_and_throw(message, status);
    data.resize(static_cast<std::size_t>(*count));
  }

  // A matched message cannot be requeued, and its sender may block until it is received.
  [[noreturn]] static void discard_and_throw(MPI_Message& message, const Status& status) {
    std::vector<std::byte> bytes(static_cast<std::size_t>(status.count<std::byte>().value_or(0)));
    detail::call(WEFT_MPI_LARGE(MPI_Mrecv), bytes.data(), detail::narrow(std::ssize(bytes)), MPI_BYTE,
                 &message, MPI_STATUS_IGNORE);
    detail::fail(MPI_ERR_TYPE, "the ", bytes.size(), " bytes from rank ", status.source(),
                 " are not a whole number of the container's elements");
  }

  MPI_Comm native_;
  int rank_ = no_rank, size_ = 0;
  std::shared_ptr<void> owner_;
};

inline const Communicator& world() {
  static const Communicator* const comm = new Communicator(MPI_COMM_WORLD);  // for static destructors too
  return *comm;
}

inline const Communicator& self() {
  static const Communicator* const comm = new Communicator(MPI_COMM_SELF);
  return *comm;
}

}  // namespace weft::mpi
