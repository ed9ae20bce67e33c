// The time that rank 0 spends in MPI calls while a program computes outside MPI.
#include <unistd.h>

#include <algorithm>

#include "harness.hpp"

namespace bench {
namespace {

constexpr double compute_time = 3e6, file_compute_time = 20e6, departure_time = 1e5;  // in nanoseconds

void compute(double duration) {
  for (const double deadline = get_time_ns() + duration; get_time_ns() < deadline;) continue;
}

template <class Call>
double time_call(Call call) {
  const double start = get_time_ns();
  call();
  return get_time_ns() - start;
}

// Both ranks call start(request), which may leave the request null. Rank 1 does so first and then computes,
// while rank 0 is timed until its operation is complete.
template <class Start>
void measure_with_busy_peer(Start start) {
  measure_samples([&] {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) compute(departure_time);
    return time_call([&] {
      start(&request);
      if (rank == 1) compute(compute_time);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    });
  });
}

// The data has gaps of `gap` bytes between blocks of 24.
void time_messages(const std::string& layout, size_t size, int gap) {
  constexpr int block_size = 24;
  const int block_count = static_cast<int>(size / block_size);
  MPI_Datatype type;
  MPI_Type_vector(block_count, block_size, block_size + gap, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  const Bytes pattern = make_pattern(static_cast<size_t>(block_count) * (block_size + gap), 1);
  for (const int sender : {0, 1}) {
    const std::string direction = sender == 0 ? "send-to-busy/" : "receive-from-busy/";
    if (!begin_case(direction + layout + "/" + format_size(size))) continue;
    Bytes buffer = rank == sender ? pattern : Bytes(pattern.size());
    measure_with_busy_peer([&](MPI_Request* request) {
      if (rank == sender) MPI_Isend(buffer.data(), 1, type, peer, 0, world, request);
      if (rank != sender) MPI_Irecv(buffer.data(), 1, type, peer, 0, world, request);
    });
    require(
        std::equal(buffer.end() - gap - block_size, buffer.end() - gap, pattern.end() - gap - block_size));
  }
  MPI_Type_free(&type);
}

void time_passive_target() {
  constexpr int max_count = 8 << 10;
  std::vector<long> memory(max_count), local(max_count);
  MPI_Win win;
  MPI_Win_create(memory.data(), max_count * sizeof(long), sizeof(long), MPI_INFO_NULL, world, &win);
  const auto lock_and_access = [&](auto access) {
    if (rank != 0) return;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    access();
    MPI_Win_unlock(1, win);
  };
  const auto measure_access = [&](auto access) {
    measure_with_busy_peer([&](MPI_Request*) { lock_and_access(access); });
  };
  long value = 0;
  for (const int count : {1, max_count}) {
    const auto put = [&] { MPI_Put(local.data(), count, MPI_LONG, 1, 0, count, MPI_LONG, win); };
    const auto get = [&] { MPI_Get(local.data(), count, MPI_LONG, 1, 0, count, MPI_LONG, win); };
    for (const bool is_put : {true, false}) {
      if (!begin_case((is_put ? "put-to-busy/" : "get-from-busy/") + format_size(count * sizeof(long))))
        continue;
      std::fill(local.begin(), local.end(), ++value);
      is_put ? measure_access(put) : lock_and_access(put);
      std::fill(local.begin(), local.end(), 0);
      is_put ? lock_and_access(get) : measure_access(get);
      require(rank != 0 || local[count - 1] == value);
    }
  }
  if (begin_case("fetch-add-on-busy")) {
    const long one = 1;
    long previous = 0, first = 0, call_count = 0;
    lock_and_access([&] { MPI_Get(&first, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win); });
    measure_access([&] {
      MPI_Fetch_and_op(&one, &previous, MPI_LONG, 1, 0, MPI_SUM, win);
      ++call_count;
    });
    require(rank != 0 || previous == first + call_count - 1);
  }
  MPI_Win_free(&win);
}

void time_collectives(int count) {
  std::vector<double> in(static_cast<size_t>(count) * ranks), out(in.size());
  const auto time = [&](const std::string& name, double expected, auto start) {
    if (!begin_case(name + "-with-busy/" + format_size(count * sizeof(double)))) return;
    std::fill(in.begin(), in.end(), rank + 1);
    out = in;
    measure_with_busy_peer(start);
    require(rank != 0 || out[name == "ialltoall" ? 2 * count - 1 : count - 1] == expected);
  };
  time("ibcast", 2,
       [&](MPI_Request* request) { MPI_Ibcast(out.data(), count, MPI_DOUBLE, 1, world, request); });
  time("iallreduce", 3, [&](MPI_Request* request) {
    MPI_Iallreduce(in.data(), out.data(), count, MPI_DOUBLE, MPI_SUM, world, request);
  });
  time("ialltoall", 2, [&](MPI_Request* request) {
    MPI_Ialltoall(in.data(), count, MPI_DOUBLE, out.data(), count, MPI_DOUBLE, world, request);
  });
}

// Both ranks start an access, compute, and wait. The ranks' blocks of `block_size` bytes alternate.
void time_file_accesses(const std::string& layout, int block_size, bool is_collective) {
  constexpr int size = 4 << 20;
  int id = getpid();
  MPI_Bcast(&id, 1, MPI_INT, 0, world);
  MPI_File file;
  MPI_File_open(world, ("overlap-" + std::to_string(id) + ".dat").c_str(),
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_Datatype filetype;
  MPI_Type_vector(size / block_size, block_size, block_size * ranks, MPI_BYTE, &filetype);
  MPI_Type_commit(&filetype);
  MPI_File_set_view(file, MPI_Offset{block_size} * rank, MPI_BYTE, filetype, "native", MPI_INFO_NULL);
  for (const bool is_write : {true, false}) {
    const std::string call = std::string(is_write ? "iwrite" : "iread") + (is_collective ? "-all/" : "/");
    if (!begin_case(call + layout + "/" + format_size(size))) continue;
    const Bytes pattern = make_pattern(size, 2 * rank + (is_write ? 1 : 0));
    Bytes result(size);
    if (!is_write) MPI_File_write_at_all(file, 0, pattern.data(), size, MPI_BYTE, MPI_STATUS_IGNORE);
    const auto write = is_collective ? MPI_File_iwrite_at_all : MPI_File_iwrite_at;
    const auto read = is_collective ? MPI_File_iread_at_all : MPI_File_iread_at;
    measure_samples([&] {
      MPI_Request request;
      const double start_time = time_call([&] {
        is_write ? write(file, 0, pattern.data(), size, MPI_BYTE, &request)
                 : read(file, 0, result.data(), size, MPI_BYTE, &request);
      });
      compute(file_compute_time);
      return start_time + time_call([&] { MPI_Wait(&request, MPI_STATUS_IGNORE); });
    });
    if (is_write) MPI_File_read_at_all(file, 0, result.data(), size, MPI_BYTE, MPI_STATUS_IGNORE);
    require(result == pattern);
  }
  MPI_Type_free(&filetype);
  MPI_File_close(&file);
}

}  // namespace

void run(const std::string& /*suite*/) {
  for (const size_t size : {300 << 10, 3 << 20}) {
    time_messages("contiguous", size, 0);
    time_messages("vector", size, 16);
  }
  time_passive_target();
  for (const int count : {1 << 10, 128 << 10}) time_collectives(count);
  time_file_accesses("contiguous", 4 << 20, false);
  time_file_accesses("strided", 16 << 10, false);
  time_file_accesses("contiguous", 4 << 20, true);
  time_file_accesses("strided", 512, true);
}

}  // namespace bench
