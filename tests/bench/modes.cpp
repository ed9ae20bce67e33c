// The other ways to send and receive between two ranks. Each is a round trip of rank 0's data.
#include "harness.hpp"

namespace bench {
namespace {

constexpr int tag = 5;

class Modes {
 public:
  explicit Modes(int size) : size_(size), buffer_(size) {}

  void time_sends() {
    if (start("synchronous")) time([&] { MPI_Ssend(data(), size_, MPI_BYTE, peer, tag, world); }, receive());
    if (start("buffered")) {
      int buffer_size = 4 * (size_ + MPI_BSEND_OVERHEAD);
      Bytes attached(buffer_size);
      MPI_Buffer_attach(attached.data(), buffer_size);
      time([&] { MPI_Bsend(data(), size_, MPI_BYTE, peer, tag, world); }, receive());
      void* detached = nullptr;
      MPI_Buffer_detach(&detached, &buffer_size);
    }
    if (start("replace")) {
      const auto swap = [&] {
        MPI_Sendrecv_replace(data(), size_, MPI_BYTE, peer, tag, peer, tag, world, MPI_STATUS_IGNORE);
      };
      measure(1, swap);
      swap();  // makes the number of steps odd
      require(buffer_ == make_pattern(size_, peer));
    }
  }

  void time_receives() {
    MPI_Status status;
    if (start("wildcards")) {
      time(send(), [&] { MPI_Recv(data(), size_, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status); });
      require(status.MPI_SOURCE == peer && status.MPI_TAG == tag);
    }
    if (start("probe")) {
      time(send(), [&] {
        MPI_Probe(MPI_ANY_SOURCE, tag, world, &status);
        MPI_Recv(data(), get_byte_count(status), MPI_BYTE, status.MPI_SOURCE, tag, world, MPI_STATUS_IGNORE);
      });
    }
    if (start("matched-probe")) {
      time(send(), [&] {
        MPI_Message message;
        MPI_Mprobe(MPI_ANY_SOURCE, tag, world, &message, &status);
        MPI_Mrecv(data(), get_byte_count(status), MPI_BYTE, &message, MPI_STATUS_IGNORE);
      });
    }
    if (start("test-loop")) {
      time(send(), [&] {
        MPI_Request request;
        MPI_Irecv(data(), size_, MPI_BYTE, peer, tag, world, &request);
        for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      });
    }
  }

  void time_persistent() {
    if (!start("persistent")) return;
    MPI_Request out, in;
    MPI_Send_init(data(), size_, MPI_BYTE, peer, tag, world, &out);
    MPI_Recv_init(data(), size_, MPI_BYTE, peer, tag, world, &in);
    time_requests(out, in, 0);
  }

  void time_partitioned([[maybe_unused]] int parts) {
#ifdef BENCH_MPI_4
    if (size_ % parts != 0 || !start("partitioned-" + std::to_string(parts))) return;
    MPI_Request out, in;
    MPI_Psend_init(data(), parts, size_ / parts, MPI_BYTE, peer, tag, world, MPI_INFO_NULL, &out);
    MPI_Precv_init(data(), parts, size_ / parts, MPI_BYTE, peer, tag, world, MPI_INFO_NULL, &in);
    time_requests(out, in, parts);
#endif
  }

 private:
  unsigned char* data() { return buffer_.data(); }

  static int get_byte_count(const MPI_Status& status) {
    int count = 0;
    MPI_Get_count(&status, MPI_BYTE, &count);
    return count;
  }

  std::function<void()> send() {
    return [this] { MPI_Send(data(), size_, MPI_BYTE, peer, tag, world); };
  }

  std::function<void()> receive() {
    return [this] { MPI_Recv(data(), size_, MPI_BYTE, peer, tag, world, MPI_STATUS_IGNORE); };
  }

  bool start(const std::string& name) {
    if (!begin_case(name + "/" + format_size(size_))) return false;
    buffer_ = make_pattern(size_, rank);
    return true;
  }

  void time(const std::function<void()>& send, const std::function<void()>& receive) {
    measure(2, [&] {
      round_trip([&] { send(); },
                 [&] {
                   receive();
                   toggle_cache_lines(buffer_);
                 });
    });
    if (rank == 1) toggle_cache_lines(buffer_);
    require(buffer_ == make_pattern(size_, 0));
  }

  void time_requests(MPI_Request& out, MPI_Request& in, [[maybe_unused]] int parts) {
    time(
        [&] {
          MPI_Start(&out);
#ifdef BENCH_MPI_4
          for (int part = 0; part < parts; ++part) MPI_Pready(part, out);
#endif
          MPI_Wait(&out, MPI_STATUS_IGNORE);
        },
        [&] {
          MPI_Start(&in);
          MPI_Wait(&in, MPI_STATUS_IGNORE);
        });
    MPI_Request_free(&out);
    MPI_Request_free(&in);
  }

  const int size_;
  Bytes buffer_;
};

// A window of persistent messages, started together and completed by `complete`.
void time_persistent_stream(const std::string& name, void (*complete)(MPI_Request*)) {
  if (!begin_case(name)) return;
  constexpr size_t size = 24;
  Bytes buffer = make_pattern(size * window, rank);
  MPI_Request requests[window];
  for (size_t i = 0; i < window; ++i) {
    if (rank == 0) MPI_Send_init(&buffer[i * size], size, MPI_BYTE, 1, tag, world, &requests[i]);
    if (rank == 1) MPI_Recv_init(&buffer[i * size], size, MPI_BYTE, 0, tag, world, &requests[i]);
  }
  measure(window, [&] {
    MPI_Startall(window, requests);
    complete(requests);
    acknowledge(tag);
  });
  for (MPI_Request& request : requests) MPI_Request_free(&request);
  require(buffer == make_pattern(buffer.size(), 0));
}

}  // namespace

void run(const std::string&) {
  for (const int size : {8, 3000, 500000}) {
    Modes modes(size);
    modes.time_sends();
    modes.time_receives();
    modes.time_persistent();
    for (const int parts : {4, 100}) modes.time_partitioned(parts);
  }
  time_persistent_stream("startall/waitall",
                         [](MPI_Request* all) { MPI_Waitall(window, all, MPI_STATUSES_IGNORE); });
  time_persistent_stream("startall/waitany", [](MPI_Request* all) {
    for (int i = 0, index = 0; i < window; ++i) MPI_Waitany(window, all, &index, MPI_STATUS_IGNORE);
  });
  time_persistent_stream("startall/testsome", [](MPI_Request* all) {
    int indices[window];
    for (int remaining = window, done = 0; remaining > 0; remaining -= done)
      MPI_Testsome(window, all, &done, indices, MPI_STATUSES_IGNORE);
  });
}

}  // namespace bench
