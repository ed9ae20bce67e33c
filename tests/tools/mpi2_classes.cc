// A program that uses MPI-2's C++ classes on two ranks. peer_programs.py builds it with each peer's header.
#include <mpi.h>

#include <complex>
#include <string>

#include "../mpi/harness.h"

#define CHECK(...) assert_true((__VA_ARGS__))
#define ASSERT_THROWS(expected_class, ...)                       \
  try {                                                          \
    __VA_ARGS__;                                                 \
    fail_msg("no exception");                                    \
  } catch (MPI::Exception error) {                               \
    assert_int_equal(error.Get_error_class(), (expected_class)); \
    CHECK(strlen(error.Get_error_string()) > 0);                 \
  }

// Calls through this pointer use the virtual table that the library gave to the object.
static MPI::Intracomm* volatile world = &MPI::COMM_WORLD;

TEST(constants_have_their_c_values) {
  const MPI_Datatype actual[] = {MPI::INT, MPI::TWOINT, MPI::BOOL, MPI::COMPLEX, MPI::F_COMPLEX};
  const MPI_Datatype expected[] = {MPI_INT, MPI_2INT, MPI_CXX_BOOL, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX};
  assert_memory_equal(actual, expected, sizeof expected);
  CHECK(MPI::ANY_SOURCE == MPI_ANY_SOURCE && MPI::IN_PLACE == MPI_IN_PLACE && MPI::TAG_UB == MPI_TAG_UB);
  CHECK(MPI::COMM_NULL == MPI::Intracomm() && MPI::REQUEST_NULL == MPI::Request());
  CHECK(MPI::GROUP_EMPTY.Get_size() == 0 && MPI::COMM_SELF.Get_size() == 1);
}

TEST(point_to_point) {
  const int peer = 1 - world->Get_rank(), sent[3] = {rank, 5, 6};
  int received[4] = {};
  MPI::Status status;
  MPI::Request request = world->Isend(sent, 3, MPI::INT, peer, 7);
  world->Probe(MPI::ANY_SOURCE, MPI::ANY_TAG, status);
  CHECK(status.Get_source() == peer && status.Get_tag() == 7 && status.Get_count(MPI::INT) == 3);
  CHECK(world->Iprobe(peer, 7) && !world->Iprobe(peer, 8, status));
  world->Recv(received, 4, MPI::INT, peer, 7);
  request.Wait();
  CHECK(received[0] == peer && received[2] == 6 && request == MPI::REQUEST_NULL);

  MPI::Prequest persistent = world->Recv_init(received, 1, MPI::INT, peer, 1);
  static_cast<MPI::Prequest* volatile>(&persistent)->Start();
  world->Ssend(sent + 1, 1, MPI::INT, peer, 1);
  while (!persistent.Test(status)) continue;
  persistent.Free();
  CHECK(received[0] == 5 && status.Get_tag() == 1);

  char space[1000];
  void* detached = nullptr;
  MPI::Attach_buffer(space, sizeof space);
  CHECK(MPI::Detach_buffer(detached) == sizeof space && detached == space);
}

static void append_digit(const void* in, void* inout, int length, const MPI::Datatype& type) {
  CHECK(type == MPI::INT);
  for (int i = 0; i < length; ++i) static_cast<int*>(inout)[i] += 10 * static_cast<const int*>(in)[i];
}

TEST(collectives) {
  std::complex<double> sum(1, rank);
  world->Allreduce(MPI::IN_PLACE, &sum, 1, MPI::DOUBLE_COMPLEX, MPI::SUM);
  CHECK(sum == std::complex<double>(2, 1));

  MPI::Op append;
  append.Init(append_digit, false);
  int digits[2] = {rank + 1, rank + 3}, result[2] = {};
  world->Allreduce(digits, result, 2, MPI::INT, append);
  CHECK(result[0] == 12 && result[1] == 34 && !append.Is_commutative());
  append.Free();

  const int counts[2] = {1, 1}, offsets[2] = {0, sizeof(int)};
  const MPI::Datatype types[2] = {MPI::INT, MPI::INT};
  world->Alltoallw(digits, counts, offsets, types, result, counts, offsets, types);
  CHECK(result[0] == 1 + 2 * rank && result[1] == 2 + 2 * rank);
}

TEST(datatypes) {
  MPI::Datatype vector = MPI::INT.Create_vector(2, 1, 3), parts[1];
  vector.Commit();
  int integers[3] = {}, source[4] = {1, 2, 3, 4}, unpacked[2] = {}, position = 0;
  vector.Get_contents(3, 0, 1, integers, nullptr, parts);
  CHECK(vector.Get_size() == 8 && integers[2] == 3 && parts[0] == MPI::INT);
  char packed[64];
  vector.Pack(source, 1, packed, vector.Pack_size(1, *world), position, *world);
  const int size = position;
  MPI::INT.Unpack(packed, size, unpacked, 2, position = 0, *world);
  CHECK(unpacked[0] == 1 && unpacked[1] == 4 && position == size);
  vector.Free();
  CHECK(vector == MPI::DATATYPE_NULL);
}

TEST(communicators) {
  int dims[2] = {}, coords[2] = {}, source = 0, destination = 0;
  bool periods[2] = {true, false}, remaining[2] = {false, true};
  MPI::Compute_dims(2, 2, dims);
  MPI::Cartcomm grid = world->Create_cart(2, dims, periods, false);
  MPI::Cartcomm* volatile virtual_grid = &grid;
  virtual_grid->Get_topo(2, dims, periods, coords);
  virtual_grid->Shift(0, 1, source, destination);
  CHECK(periods[0] && !periods[1] && coords[0] == rank && source == 1 - rank);
  CHECK(virtual_grid->Map(2, dims, periods) == rank);
  MPI::Cartcomm row = virtual_grid->Sub(remaining);
  CHECK(row.Get_size() == 1 && row.Get_dim() == 1);

  MPI::Comm& clone = static_cast<MPI::Comm*>(virtual_grid)->Clone();
  CHECK(dynamic_cast<MPI::Cartcomm*>(&clone) != nullptr && clone.Get_topology() == MPI::CART);
  MPI::Intercomm bridge = row.Create_intercomm(0, *world, 1 - rank, 0);
  MPI::Intracomm merged = bridge.Merge(rank == 0);
  CHECK(bridge.Is_inter() && bridge.Get_remote_size() == 1 && merged.Get_rank() == 1 - rank);
  CHECK(MPI::Comm::Get_parent() == MPI::COMM_NULL);
  for (MPI::Comm* comm : std::initializer_list<MPI::Comm*>{&merged, &bridge, &clone, &row, &grid})
    comm->Free();
  delete &clone;
}

template <class Object, class Value>
static int copy_attribute(const Object&, int, void*, Value in, void* out, bool& flag) {
  *static_cast<const char**>(out) = static_cast<const char*>(in) + 1;
  flag = true;
  return MPI::SUCCESS;
}

template <class Object>
static int log_deletion(Object&, int, void* value, void* log) {
  *static_cast<std::string*>(log) += *static_cast<char*>(value);
  return MPI::SUCCESS;
}

TEST(attributes) {
  std::string log;
  char letters[] = "abcde", *value = nullptr;
  int keyval = MPI::Comm::Create_keyval(copy_attribute<MPI::Comm, void*>, log_deletion<MPI::Comm>, &log);
  world->Set_attr(keyval, letters);
  MPI::Intracomm duplicate = world->Dup();
  CHECK(duplicate.Get_attr(keyval, &value) && value == letters + 1);
  duplicate.Free();
  world->Delete_attr(keyval);
  MPI::Comm::Free_keyval(keyval);

  keyval = MPI::Datatype::Create_keyval(copy_attribute<MPI::Datatype>, log_deletion<MPI::Datatype>, &log);
  MPI::Datatype type = MPI::INT.Dup();
  type.Set_attr(keyval, letters + 2);
  type.Dup().Free();
  type.Free();
  MPI::Datatype::Free_keyval(keyval);

  keyval = MPI::Win::Create_keyval(copy_attribute<MPI::Win, void*>, log_deletion<MPI::Win>, &log);
  MPI::Win window = MPI::Win::Create(letters, sizeof letters, 1, MPI::INFO_NULL, *world);
  window.Set_attr(keyval, letters + 4);
  window.Free();
  MPI::Win::Free_keyval(keyval);
  assert_string_equal(log.c_str(), "badce");
}

static int handled_code;
static void record_error(MPI::Comm& comm, int* code, ...) {
  CHECK(comm == MPI::COMM_WORLD && dynamic_cast<MPI::Intracomm*>(&comm) != nullptr);
  handled_code = *code;
}
static void record_file_error(MPI::File&, int* code, ...) { handled_code = *code; }

TEST(error_handlers) {
  MPI::Errhandler handler = MPI::Comm::Create_errhandler(record_error);
  world->Set_errhandler(handler);
  handler.Free();
  world->Send(nullptr, 0, MPI::INT, 99, 0);
  assert_int_equal(MPI::Get_error_class(handled_code), MPI::ERR_RANK);

  world->Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  CHECK(world->Get_errhandler() == MPI::ERRORS_THROW_EXCEPTIONS);
  ASSERT_THROWS(MPI::ERR_RANK, world->Send(nullptr, 0, MPI::INT, 99, 0));
  ASSERT_THROWS(MPI::ERR_TAG, MPI::COMM_WORLD.Send(nullptr, 0, MPI::INT, 0, -5));
  ASSERT_THROWS(MPI::ERR_OTHER, world->Call_errhandler(MPI::ERR_OTHER));
  ASSERT_THROWS(MPI::ERR_COUNT, MPI::INT.Create_contiguous(-1));
  world->Set_errhandler(MPI::ERRORS_RETURN);
  world->Send(nullptr, 0, MPI::INT, 99, 0);
}

TEST(windows) {
  int* memory = static_cast<int*>(MPI::Alloc_mem(sizeof(int), MPI::INFO_NULL));
  MPI::Win window = MPI::Win::Create(memory, sizeof(int), sizeof(int), MPI::INFO_NULL, *world);
  window.Fence(0);
  window.Put(&rank, 1, MPI::INT, 1 - rank, 0, 1, MPI::INT);
  window.Fence(0);
  CHECK(*memory == 1 - rank);
  window.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  ASSERT_THROWS(MPI::ERR_RANK, window.Put(&rank, 1, MPI::INT, 99, 0, 1, MPI::INT));
  window.Free();
  MPI::Free_mem(memory);
}

#ifdef OPEN_MPI  // MPICH's header does not declare Register_datarep
static void negate_to_file(void* user, MPI::Datatype& type, int count, void* file, MPI::Offset position,
                           void*) {
  CHECK(type == MPI::INT);
  for (int i = 0; i < count; ++i) static_cast<int*>(file)[i] = -static_cast<int*>(user)[position + i];
}
static void get_file_extent(const MPI::Datatype& type, MPI::Aint& extent, void*) { extent = type.Get_size(); }

static void check_data_representation(MPI::File& file) {
  MPI::Register_datarep("negated", MPI_CONVERSION_FN_NULL, negate_to_file, get_file_extent, nullptr);
  int value = rank + 1;
  file.Set_view(0, MPI::INT, MPI::INT, "negated", MPI::INFO_NULL);
  file.Write_at(rank, &value, 1, MPI::INT);
  file.Read_at(rank, &value, 1, MPI::INT);
  assert_int_equal(value, -1 - rank);
}
#endif

TEST(files) {
  const int mode = MPI::MODE_CREATE | MPI::MODE_RDWR | MPI::MODE_DELETE_ON_CLOSE;
  MPI::File file = MPI::File::Open(*world, "file", mode, MPI::INFO_NULL);
  int value = -1;
  MPI::Status status;
  file.Set_view(0, MPI::INT, MPI::INT, "native", MPI::INFO_NULL);
  file.Write_at_all(rank, &rank, 1, MPI::INT);
  file.Read_at(rank, &value, 1, MPI::INT, status);
  CHECK(value == rank && status.Get_count(MPI::INT) == 1 && file.Get_amode() == mode);
#ifdef OPEN_MPI
  check_data_representation(file);
#endif

  MPI::Errhandler handler = MPI::File::Create_errhandler(record_file_error);
  file.Set_errhandler(handler);
  handler.Free();
  file.Call_errhandler(MPI::ERR_IO);
  assert_int_equal(handled_code, MPI::ERR_IO);
  file.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  ASSERT_THROWS(MPI::ERR_ARG, file.Set_size(-1));
  file.Close();
  CHECK(file == MPI::FILE_NULL);
}

static int query_request(void*, MPI::Status& status) {
  status.Set_elements(MPI::INT, 3);
  status.Set_cancelled(false);
  return MPI::SUCCESS;
}
static int free_request(void* log) {
  *static_cast<std::string*>(log) += "free";
  return MPI::SUCCESS;
}
static int cancel_request(void* log, bool complete) {
  *static_cast<std::string*>(log) += complete ? "late " : "cancel ";
  return MPI::SUCCESS;
}

TEST(generalized_requests) {
  std::string log;
  MPI::Status status;
  MPI::Grequest request = MPI::Grequest().Start(query_request, free_request, cancel_request, &log);
  request.Cancel();
  request.Complete();
  request.Wait(status);
  CHECK(status.Get_count(MPI::INT) == 3 && log == "cancel free");
}

int main(int argc, char** argv) {
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  MPI::Init(argc, argv);
  rank = world->Get_rank();
  const CMUnitTest tests[] = {cmocka_unit_test(constants_have_their_c_values),
                              cmocka_unit_test(point_to_point),
                              cmocka_unit_test(collectives),
                              cmocka_unit_test(datatypes),
                              cmocka_unit_test(communicators),
                              cmocka_unit_test(attributes),
                              cmocka_unit_test(error_handlers),
                              cmocka_unit_test(windows),
                              cmocka_unit_test(files),
                              cmocka_unit_test(generalized_requests)};
  const int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
  MPI::Finalize();
  return MPI::Is_finalized() ? failure_count : 1;
}
