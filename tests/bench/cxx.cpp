// The C++ interface, which builds with any MPI: each typed call beside its C call, and the irregular exchange
// beside the usual pattern.
#include <weft/mpi.hpp>

#include <algorithm>

#include "harness.hpp"

namespace bench {
namespace {

namespace mpi = weft::mpi;

template <class Plain, class Typed, class Check>
void compare(const std::string& name, Plain plain, Typed typed, Check check) {
  if (!begin_case(name)) return;
  time_batches({{name + "/c", make_batch(plain)}, {name + "/c++", make_batch(typed)}}, 1);
  require(check());
}

struct Particle {
  double position[3];
  int kind;
};

// A round trip of `data`, which the C side knows as `count` of `type`. Rank 0's `last` must arrive.
template <class Data>
void time_ping_pong(const std::string& name, Data data, void* address, int count, MPI_Datatype type,
                    double& last) {
  const mpi::Communicator comm;
  last = rank;
  compare(
      name, [&] { ping_pong(address, count, type); },
      [&] { round_trip([&] { comm.send(peer, 0, data); }, [&] { comm.recv(peer, 0, data); }); },
      [&] { return last == 0; });
}

void time_messages() {
  const mpi::Communicator comm;
  const int length = seed == 0 ? 1 : draw_size({1, 64}),
            particle_count = seed == 0 ? 16 : draw_size({2, 128});
  const int edge = seed == 0 ? 32 : draw_size({8, 128});
  const auto get_name = [](const char* kind, int count) {
    return std::string("ping-pong/") + kind + (seed == 0 ? "" : "-" + std::to_string(count));
  };
  std::vector<double> grid(size_t(edge) * edge);
  std::vector<Particle> particles(particle_count);
  const mpi::Datatype column = mpi::datatype_of<double>().strided(edge, edge * sizeof(double));
  time_ping_pong(get_name("double", length), std::span(grid).first(length), grid.data(), length, MPI_DOUBLE,
                 grid[length - 1]);
  time_ping_pong(get_name("structs", particle_count), std::span(particles), particles.data(), particle_count,
                 mpi::datatype_of<Particle>().native(), particles.back().position[2]);
  time_ping_pong(get_name("view", edge), mpi::view(grid.data(), edge, edge).layer(1, 0), grid.data(), 1,
                 column.native(), grid[size_t(edge - 1) * edge]);

  int received = -1;
  compare(
      "isend-irecv",
      [&] {
        MPI_Request requests[2];
        MPI_Irecv(&received, 1, MPI_INT, peer, 0, world, &requests[0]);
        MPI_Isend(&rank, 1, MPI_INT, peer, 0, world, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      },
      [&] {
        received = -1;
        mpi::Request requests[] = {comm.irecv(peer, 0, received), comm.isend(peer, 0, rank)};
        mpi::wait_all(requests);
      },
      [&] { return received == peer; });
}

void time_collectives() {
  const mpi::Communicator comm;
  const double one = 1;
  double ignored = 0, total = 0;
  const auto reduce = [&](MPI_Op op) {
    return [&, op] { MPI_Allreduce(&one, &ignored, 1, MPI_DOUBLE, op, world); };
  };
  compare(
      "sum", reduce(MPI_SUM), [&] { total = mpi::sum(comm, one); }, [&] { return total == ranks; });

  MPI_Op twice = MPI_OP_NULL;
  MPI_User_function* const function = [](void* in, void* inout, int* count, MPI_Datatype*) {
    for (int i = 0; i < *count; ++i) static_cast<double*>(inout)[i] *= 2 * static_cast<double*>(in)[i];
  };
  MPI_Op_create(function, 0, &twice);
  compare(
      "lambda", reduce(twice),
      [&] { total = mpi::allreduce(comm, one, [](double a, double b) { return 2 * a * b; }); },
      [&] { return total == ignored; });
  MPI_Op_free(&twice);

  const auto start_and_wait = [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(&one, &ignored, 1, MPI_DOUBLE, MPI_SUM, world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  };
  total = 0;
  compare(
      "iallreduce/into", start_and_wait, [&] { mpi::iallreduce(comm, one, total, std::plus{}).wait(); },
      [&] { return total == ranks; });
  total = 0;
  compare(
      "iallreduce/future", start_and_wait, [&] { total = mpi::iallreduce(comm, one, std::plus{}).get(); },
      [&] { return total == ranks; });

  std::vector<int> all(ranks);
  compare(
      "allgather", [&] { MPI_Allgather(&rank, 1, MPI_INT, all.data(), 1, MPI_INT, world); },
      [&] { mpi::allgather(comm, rank, all); }, [&] { return all.back() == ranks - 1; });
}

// What graph codes write by hand, with all of its memory reused.
class BaselineExchange {
 public:
  void run(const std::vector<int>& destinations, const std::vector<long>& keys,
           const std::vector<double>& values) {
    std::fill(send_counts_.begin(), send_counts_.end(), 0);
    for (const int to : destinations) ++send_counts_[to];
    MPI_Alltoall(send_counts_.data(), 1, MPI_INT, counts_.data(), 1, MPI_INT, world);
    for (int i = 0; i < ranks; ++i) {
      send_offsets_[i + 1] = send_offsets_[i] + send_counts_[i];
      offsets_[i + 1] = offsets_[i] + counts_[i];
    }
    next_ = send_offsets_;
    sorted_keys_.resize(keys.size());
    sorted_values_.resize(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      const int offset = next_[destinations[i]]++;
      sorted_keys_[offset] = keys[i];
      sorted_values_[offset] = values[i];
    }
    move(sorted_keys_, std::get<0>(arrays), MPI_LONG);
    move(sorted_values_, std::get<1>(arrays), MPI_DOUBLE);
    total = std::ssize(keys);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, world);
  }

  std::tuple<std::vector<long>, std::vector<double>> arrays;
  long total = 0;

 private:
  template <class T>
  void move(const std::vector<T>& from, std::vector<T>& to, MPI_Datatype type) {
    to.resize(offsets_.back());
    MPI_Alltoallv(from.data(), send_counts_.data(), send_offsets_.data(), type, to.data(), counts_.data(),
                  offsets_.data(), type, world);
  }

  std::vector<int> counts_ = std::vector<int>(ranks), send_counts_ = counts_;
  std::vector<int> offsets_ = std::vector<int>(ranks + 1), send_offsets_ = offsets_, next_;
  std::vector<long> sorted_keys_;
  std::vector<double> sorted_values_;
};

void time_exchange(int items, bool ring) {
  const std::string name = (ring ? "exchange/ring/" : "exchange/all/") + std::to_string(items);
  std::vector<int> destinations;
  std::vector<long> keys;
  std::vector<double> values;
  for (int i = 0; i < items; ++i) {
    destinations.push_back((rank + 1 + (ring ? 0 : i)) % ranks);
    keys.push_back(long{rank} * items + i);
    values.push_back(i * 0.5);
  }
  BaselineExchange baseline;
  mpi::Received<long, double> received;
  compare(
      name, [&] { baseline.run(destinations, keys, values); },
      [&] { mpi::exchange_into(received, mpi::world(), destinations, keys, values); },
      [&] { return received.arrays == baseline.arrays && received.total == baseline.total; });
}

}  // namespace

void run(const std::string&) {
  const mpi::Environment environment;
  if (ranks <= 2) {
    time_messages();
    time_collectives();
  }
  const auto vary = [](int items) { return seed == 0 ? items : draw_size({(items + 1) / 2, items * 2}); };
  for (const int items : {1, 16}) time_exchange(vary(items), true);
  for (const int items : {16, 128, 1024, 100000}) time_exchange(vary(items), false);
}

}  // namespace bench
