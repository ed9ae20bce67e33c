// MPI-IO on a file in the current directory. Only the rows named "durable-write" wait for the disk; in the
// others the file stays in the page cache.
#include <unistd.h>

#include "harness.hpp"

namespace bench {
namespace {

MPI_File open_scratch_file() {
  int id = getpid();
  MPI_Bcast(&id, 1, MPI_INT, 0, world);
  MPI_File file;
  MPI_File_open(world, ("files-" + std::to_string(id) + ".dat").c_str(),
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  return file;
}

// The ranks' views tile a file of doubles, each of which holds its own index.
struct Layout {
  MPI_Datatype filetype;
  Doubles values;  // this rank's
};

// A cube that is cut along one axis, of which the last is the fastest.
Layout make_cube_layout(int edge, int axis) {
  const int sizes[] = {edge, edge, edge};
  int subsizes[] = {edge, edge, edge};
  int starts[] = {0, 0, 0};
  starts[axis] = edge * rank / ranks;
  subsizes[axis] = edge * (rank + 1) / ranks - starts[axis];
  Layout layout;
  MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &layout.filetype);
  for (int i = starts[0]; i < starts[0] + subsizes[0]; ++i) {
    for (int j = starts[1]; j < starts[1] + subsizes[1]; ++j) {
      for (int k = starts[2]; k < starts[2] + subsizes[2]; ++k)
        layout.values.push_back((i * edge + j) * edge + k);
    }
  }
  return layout;
}

// Records that are distributed round-robin over the ranks, with `width` doubles each or, if `ragged`, up to
// that many.
Layout make_record_layout(int doubles, int width, bool ragged) {
  Layout layout;
  std::vector<int> lengths, starts;
  unsigned seed = 1;
  for (int record = 0, offset = 0; offset < doubles; ++record) {
    seed = seed * 1664525 + 1013904223;
    const int length = ragged ? 1 + static_cast<int>(seed >> 16) % width : width;
    if (record % ranks == rank) {
      lengths.push_back(length);
      starts.push_back(offset);
      for (int i = 0; i < length; ++i) layout.values.push_back(offset + i);
    }
    offset += length;
  }
  if (ragged) {
    MPI_Type_indexed(static_cast<int>(lengths.size()), lengths.data(), starts.data(), MPI_DOUBLE,
                     &layout.filetype);
  } else {
    const int period = width * ranks;
    MPI_Type_create_subarray(1, &period, &width, starts.data(), MPI_ORDER_C, MPI_DOUBLE, &layout.filetype);
  }
  return layout;
}

void check_file(MPI_File file, const Layout& layout, const char* representation) {
  MPI_File_sync(file);
  MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_DOUBLE, representation, MPI_INFO_NULL);
  MPI_Barrier(world);
  std::vector<double> all(static_cast<size_t>(layout.values.back()) + 1, -1);
  MPI_File_read_at(file, 0, all.data(), static_cast<int>(all.size()), MPI_DOUBLE, MPI_STATUS_IGNORE);
  bool is_correct = true;
  for (size_t i = 0; i < all.size(); ++i) is_correct &= all[i] == static_cast<double>(i);
  require(is_correct);
}

void time_layout(const std::string& name, const std::function<Layout()>& make_layout) {
  if (!begin_case(name)) return;
  const bool collective = !name.starts_with("independent"), external = name.starts_with("external32");
  const char* const representation = external ? "external32" : "native";
  Layout layout = make_layout();
  MPI_Type_commit(&layout.filetype);
  const int count = static_cast<int>(layout.values.size());
  Doubles read_back(count, -1);
  MPI_File file = open_scratch_file();
  MPI_File_set_view(file, 0, MPI_DOUBLE, layout.filetype, representation, MPI_INFO_NULL);
  const auto write = [&](long) {
    (collective ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, layout.values.data(), count, MPI_DOUBLE,
                                                             MPI_STATUS_IGNORE);
  };
  const auto read = [&](long) {
    (collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, read_back.data(), count, MPI_DOUBLE,
                                                           MPI_STATUS_IGNORE);
  };
  const auto write_durably = [&](long steps) {
    write(steps);
    MPI_File_sync(file);
  };
  const auto truncate = [&] { MPI_File_set_size(file, 0); };
  time_batches({{name + "/durable-write", write_durably, truncate}}, 1, 1);
  time_batches({{name + "/write", write, truncate}}, 1, 1);
  time_batches({{name + "/rewrite", write}}, 1, 1);
  time_batches({{name + "/read", read}}, 1, 1);
  require(read_back == layout.values);
  check_file(file, layout, representation);
  MPI_File_close(&file);
  MPI_Type_free(&layout.filetype);
}

constexpr int small_steps = 1000;

// `write` and `read` move one double at an offset.
template <class Write, class Read>
void time_small(const std::string& name, Write write, Read read) {
  if (!begin_case(name)) return;
  MPI_File file = open_scratch_file();
  const auto get_offset = [](long step) { return static_cast<MPI_Offset>(step * ranks + rank) * 8; };
  const auto writes = [&](long steps) {
    for (long step = 0; step < steps; ++step) {
      const auto value = static_cast<double>(step);
      write(file, get_offset(step), &value, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
    }
  };
  const auto reads = [&](long steps) {
    for (long step = 0; step < steps; ++step) {
      double value = -1;
      read(file, get_offset(step), &value, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
      require(value == static_cast<double>(step));
    }
  };
  time_batches({{name + "/write", writes}, {name + "/read", reads}}, 1, small_steps);
  MPI_File_close(&file);
}

// Wraps a nonblocking call in the signature of a blocking one.
template <class Start>
auto make_blocking(Start start) {
  return [start](MPI_File file, MPI_Offset offset, auto* data, int count, MPI_Datatype type,
                 MPI_Status* status) {
    MPI_Request request;
    start(file, offset, data, count, type, &request);
    MPI_Wait(&request, status);
  };
}

void time_shared_pointer(const std::string& name, decltype(MPI_File_write_shared)* write) {
  if (!begin_case(name)) return;
  MPI_File file = open_scratch_file();
  const auto step = [&] { write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE); };
  time_batches({{name, make_batch(step), [&] { MPI_File_seek_shared(file, 0, MPI_SEEK_SET); }}}, 1,
               small_steps);
  MPI_Offset position = 0;
  MPI_File_get_position_shared(file, &position);
  require(position == MPI_Offset{4} * small_steps * ranks);
  MPI_Barrier(world);
  MPI_File_close(&file);
}

}  // namespace

void run(const std::string&) {
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  time_layout("collective/cube-64-rows", [] { return make_cube_layout(64, 2); });
  time_layout("collective/cube-160-rows", [] { return make_cube_layout(160, 2); });
  time_layout("collective/cube-160-planes", [] { return make_cube_layout(160, 1); });
  time_layout("collective/cube-160-slabs", [] { return make_cube_layout(160, 0); });
  time_layout("collective/records-8", [] { return make_record_layout(1 << 18, 1, false); });
  time_layout("collective/records-40", [] { return make_record_layout(1 << 20, 5, false); });
  time_layout("collective/records-ragged", [] { return make_record_layout(1 << 18, 8, true); });
  time_layout("independent/cube-64-rows", [] { return make_cube_layout(64, 2); });
  time_layout("independent/records-40", [] { return make_record_layout(1 << 16, 5, false); });
  time_layout("external32/cube-64-rows", [] { return make_cube_layout(64, 2); });
  time_small("small/at", MPI_File_write_at, MPI_File_read_at);
  time_small("small/at-all", MPI_File_write_at_all, MPI_File_read_at_all);
  time_small("small/nonblocking-at", make_blocking(MPI_File_iwrite_at), make_blocking(MPI_File_iread_at));
  time_small("small/nonblocking-at-all", make_blocking(MPI_File_iwrite_at_all),
             make_blocking(MPI_File_iread_at_all));
  time_shared_pointer("small/write-shared", MPI_File_write_shared);
  time_shared_pointer("small/write-ordered", MPI_File_write_ordered);
  if (begin_case("small/open-and-close")) {
    measure(1, [] {
      MPI_File file = open_scratch_file();
      require(file != MPI_FILE_NULL);
      MPI_File_close(&file);
    });
  }
}

}  // namespace bench
