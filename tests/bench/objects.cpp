// Making and freeing communicators and windows, and what each object costs as their number grows.
#include <cstdint>
#include <numeric>

#include "harness.hpp"

namespace bench {
namespace {

void time_communicator_creation() {
  const auto time = [](const std::string& name, const std::function<void(MPI_Comm*)>& make) {
    measure_new_communicator(name, rank, make);
  };
  MPI_Group all;
  MPI_Comm_group(world, &all);
  time("comm-idup", [](MPI_Comm* new_comm) {
    MPI_Request request;
    MPI_Comm_idup(world, new_comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  time("comm-dup-and-use", [](MPI_Comm* new_comm) {
    MPI_Comm_dup(world, new_comm);
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, *new_comm);
    require(sum == ranks);
  });
  time("comm-create", [&](MPI_Comm* new_comm) { MPI_Comm_create(world, all, new_comm); });
  time("comm-create-group", [&](MPI_Comm* new_comm) { MPI_Comm_create_group(world, all, 7, new_comm); });
  time("comm-split-shared", [](MPI_Comm* new_comm) {
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, new_comm);
  });
  const int one = 1, next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  time("cart-create", [&](MPI_Comm* new_comm) { MPI_Cart_create(world, 1, &ranks, &one, 0, new_comm); });
  time("dist-graph-adjacent", [&](MPI_Comm* new_comm) {
    MPI_Dist_graph_create_adjacent(world, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0, new_comm);
  });
  time("dist-graph", [&](MPI_Comm* new_comm) {
    MPI_Dist_graph_create(world, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, new_comm);
  });
  MPI_Comm half;
  const int upper = rank >= ranks / 2;
  MPI_Comm_split(world, upper, rank, &half);
  time("intercomm-and-merge", [&](MPI_Comm* new_comm) {
    MPI_Comm inter;
    MPI_Intercomm_create(half, 0, world, upper ? 0 : ranks / 2, 7, &inter);
    MPI_Intercomm_merge(inter, upper, new_comm);
    MPI_Comm_free(&inter);
  });
  MPI_Comm_free(&half);
#ifdef BENCH_MPI_4
  time("comm-from-group", [&](MPI_Comm* new_comm) {
    MPI_Comm_create_from_group(all, "bench", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, new_comm);
  });
#endif
  MPI_Group_free(&all);
}

void require_size(MPI_Win win, MPI_Aint expected) {
  MPI_Aint* size = nullptr;
  int found = 0;
  MPI_Win_get_attr(win, MPI_WIN_SIZE, &size, &found);
  require(found && *size == expected);
}

void time_window_creation() {
  const auto time = [](const std::string& name, MPI_Aint size, const std::function<void(MPI_Win*)>& make) {
    if (!begin_case(name)) return;
    measure(1, [&] {
      MPI_Win win;
      make(&win);
      require_size(win, size);
      MPI_Win_fence(0, win);  // or a library could put off its work until the first use
      MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
      MPI_Win_free(&win);
    });
  };
  for (const MPI_Aint size : {1000, 4 << 20}) {
    const std::string suffix = "/" + format_size(size);
    Bytes memory(size);
    void* base = nullptr;
    time("win-create" + suffix, size,
         [&](MPI_Win* win) { MPI_Win_create(memory.data(), size, 1, MPI_INFO_NULL, world, win); });
    time("win-allocate" + suffix, size,
         [&](MPI_Win* win) { MPI_Win_allocate(size, 1, MPI_INFO_NULL, world, &base, win); });
    time("win-shared" + suffix, size,
         [&](MPI_Win* win) { MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, world, &base, win); });
  }
  time("win-dynamic", 0, [](MPI_Win* win) { MPI_Win_create_dynamic(MPI_INFO_NULL, world, win); });
}

// In the rest, `count` objects are alive at once and the figure is for one, so it should not rise.

void time_requests(int count) {
  std::vector<int> out(count), in(count, -1);
  std::iota(out.begin(), out.end(), 0);
  std::vector<MPI_Request> requests(2 * out.size());
  measure(count, [&] {
    for (int i = 0; i < count; ++i) MPI_Irecv(&in[i], 1, MPI_INT, peer, 0, world, &requests[i]);
    for (int i = 0; i < count; ++i) MPI_Isend(&out[i], 1, MPI_INT, peer, 0, world, &requests[count + i]);
    MPI_Waitall(2 * count, requests.data(), MPI_STATUSES_IGNORE);
  });
  require(in == out);
}

void time_collectives(int count) {
  std::vector<int> out(count), in(count, -1);
  std::iota(out.begin(), out.end(), 0);
  std::vector<MPI_Request> requests(count);
  measure(count, [&] {
    for (int i = 0; i < count; ++i) MPI_Iallreduce(&out[i], &in[i], 1, MPI_INT, MPI_MAX, world, &requests[i]);
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  });
  require(in == out);
}

void time_communicators(int count) {
  std::vector<MPI_Comm> comms(count);
  measure(count, [&] {
    for (MPI_Comm& comm : comms) MPI_Comm_dup(world, &comm);
    for (MPI_Comm& comm : comms) {
      int highest = -1;
      MPI_Allreduce(&rank, &highest, 1, MPI_INT, MPI_MAX, comm);
      require(highest == ranks - 1);
    }
    for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  });
}

void time_windows(int count) {
  std::vector<MPI_Win> wins(count);
  measure(count, [&] {
    void* base = nullptr;
    for (MPI_Win& win : wins) MPI_Win_allocate(64, 1, MPI_INFO_NULL, world, &base, &win);
    for (MPI_Win& win : wins) require_size(win, 64), MPI_Win_free(&win);
  });
}

void time_attributes(int count) {
  std::vector<int> keys(count);
  for (int& key : keys) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
  measure(count, [&] {
    for (int& key : keys) MPI_Comm_set_attr(world, key, &key);
    for (int& key : keys) {
      int *value = nullptr, found = 0;
      MPI_Comm_get_attr(world, key, &value, &found);
      require(found && value == &key);
      MPI_Comm_delete_attr(world, key);
    }
  });
  for (int& key : keys) MPI_Comm_free_keyval(&key);
}

// Builds, commits, packs and frees a type of irregular blocks.
void time_blocks(int count) {
  std::vector<int> lengths, starts, source, expected;
  for (uint32_t seed = 1; std::ssize(starts) < count; source.push_back(-1)) {
    seed = seed * 1664525 + 1013904223;
    starts.push_back(static_cast<int>(source.size()));
    lengths.push_back(1 + static_cast<int>(seed >> 30));
    for (int i = 0; i < lengths.back(); ++i) {
      source.push_back(static_cast<int>(source.size()));
      expected.push_back(source.back());
    }
  }
  std::vector<int> packed(expected.size());
  measure(count, [&] {
    MPI_Datatype type;
    MPI_Type_indexed(count, lengths.data(), starts.data(), MPI_INT, &type);
    MPI_Type_commit(&type);
    int offset = 0;
    MPI_Pack(source.data(), 1, type, packed.data(), packed.size() * sizeof(int), &offset, world);
    MPI_Type_free(&type);
  });
  require(packed == expected);
}

void time_growth(const std::string& name, int min_count, void (*time)(int count)) {
  for (const int count : {min_count, 10 * min_count, 100 * min_count})
    if (begin_case(name + "/" + std::to_string(count))) time(count);
}

}  // namespace

void run(const std::string& suite) {
  if (suite == "create") {
    time_communicator_creation();
    time_window_creation();
    return;
  }
  time_growth("requests", 200, time_requests);
  time_growth("collectives", 10, time_collectives);
  time_growth("communicators", 10, time_communicators);
  time_growth("windows", 1, time_windows);
  time_growth("attributes", 10, time_attributes);
  time_growth("blocks", 2000, time_blocks);
}

}  // namespace bench
