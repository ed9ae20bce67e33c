// Calls so short that the interface is much of their cost. calls.F90 has the same cases.
#include "calls.hpp"

#include "message_set.hpp"

namespace bench {

void run(const std::string&) {
  CallParameters parameters;
  const int& count = parameters.count;
  Doubles local_data(max_call_count, rank + 1);
  Doubles received(max_call_count + 8);  // has room for any offset
  const auto begin = [&](const char* name, DrawnParameters drawn) {
    std::fill(received.begin(), received.end(), rank + 1);
    return begin_call_case(name, drawn, parameters);
  };
  if (begin("comm-rank", draws_nothing)) {
    int found = -1;
    measure(1, [&] { MPI_Comm_rank(world, &found); });
    require(found == rank);
  }
  if (begin("latency", draws_count)) {
    measure(2, [&] { ping_pong(received.data(), count, MPI_DOUBLE); });
    require(received[count - 1] == 1);
  }
  for (const int other : {rank, peer}) {
    if (!begin(other == rank ? "isend-irecv-self" : "isend-irecv", draws_count)) continue;
    MPI_Status statuses[2];
    received[count - 1] = 0;
    measure(1, [&] {
      MPI_Request requests[2];
      MPI_Irecv(received.data(), count, MPI_DOUBLE, other, 0, world, &requests[0]);
      MPI_Isend(local_data.data(), count, MPI_DOUBLE, other, 0, world, &requests[1]);
      MPI_Waitall(2, requests, statuses);
    });
    require(received[count - 1] == other + 1 && statuses[0].MPI_SOURCE == other);
  }
  if (begin("exchange", draws_variant)) {
    double* const data = &received[parameters.variant.offsets[rank] / sizeof(double)];
    MessageSet messages(parameters.variant, count, MPI_DOUBLE);
    messages.add(MessageSet::receive, data);
    messages.add(MessageSet::send, local_data.data());
    measure(1, [&] { messages.exchange(); });
    require(data[count - 1] == peer + 1);
  }
  if (begin("allreduce-in-place", draws_count)) {
    measure(1, [&] { MPI_Allreduce(MPI_IN_PLACE, received.data(), count, MPI_DOUBLE, MPI_MAX, world); });
    require(received[count - 1] == ranks);
  }
  if (begin("type-vector", draws_count)) {
    int size = 0;
    measure(1, [&] {
      MPI_Datatype type;
      MPI_Type_vector(10, count, 3 * count, MPI_DOUBLE, &type);
      MPI_Type_commit(&type);
      MPI_Type_size(type, &size);
      MPI_Type_free(&type);
    });
    require(size == 80 * count);
  }
}

}  // namespace bench
