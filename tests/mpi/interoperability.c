// Handles and statuses as numbers, the ABI's queries, and the calls for GPU streams.
// ranks: 1
#include "harness.h"

#ifdef WEFT_ABI_STANDARD
#define THROUGH_FORTRAN(Kind, handle) (handle)
#else
#define THROUGH_FORTRAN(Kind, handle) MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle))
#endif
#ifdef WEFT_ABI_OPENMPI
#define THROUGH_INT(Kind, handle) (handle)
#else
#define THROUGH_INT(Kind, handle) MPI_##Kind##_fromint(MPI_##Kind##_toint(handle))
#endif
#define ASSERT_ROUND_TRIP(Kind, handle) \
  assert_true(THROUGH_FORTRAN(Kind, handle) == (handle) && THROUGH_INT(Kind, handle) == (handle))

TEST(predefined_and_null_handles_round_trip) {
  ASSERT_ROUND_TRIP(Comm, MPI_COMM_WORLD);
  ASSERT_ROUND_TRIP(Comm, MPI_COMM_NULL);
  ASSERT_ROUND_TRIP(Errhandler, MPI_ERRORS_RETURN);
  ASSERT_ROUND_TRIP(Errhandler, MPI_ERRHANDLER_NULL);
  ASSERT_ROUND_TRIP(File, MPI_FILE_NULL);
  ASSERT_ROUND_TRIP(Group, MPI_GROUP_EMPTY);
  ASSERT_ROUND_TRIP(Group, MPI_GROUP_NULL);
  ASSERT_ROUND_TRIP(Info, MPI_INFO_ENV);
  ASSERT_ROUND_TRIP(Info, MPI_INFO_NULL);
  ASSERT_ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
  ASSERT_ROUND_TRIP(Message, MPI_MESSAGE_NULL);
  ASSERT_ROUND_TRIP(Op, MPI_MAXLOC);
  ASSERT_ROUND_TRIP(Op, MPI_OP_NULL);
  ASSERT_ROUND_TRIP(Request, MPI_REQUEST_NULL);
  ASSERT_ROUND_TRIP(Session, MPI_SESSION_NULL);
  ASSERT_ROUND_TRIP(Type, MPI_DOUBLE_INT);
  ASSERT_ROUND_TRIP(Type, MPI_DATATYPE_NULL);
  ASSERT_ROUND_TRIP(Win, MPI_WIN_NULL);
#if defined(WEFT_ABI_MPICH)
  assert_true(MPI_Comm_c2f(WORLD) == 0x44000000 && MPI_Comm_toint(WORLD) == 0x44000000);
#elif defined(WEFT_ABI_STANDARD)
  assert_int_equal(MPI_Comm_toint(WORLD), 0x101);
#else
  assert_true(MPI_Comm_c2f(WORLD) == 0 && MPI_Comm_c2f(MPI_COMM_SELF) == 1);
#endif
}

TEST(user_handles_round_trip) {
  MPI_Datatype type;
  MPI_Info info;
  MPI_Request request;
  MPI_Message message;
  int sent[2] = {4, 5}, received[2] = {0}, keys = -1;
  OK(MPI_Type_contiguous(2, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Isend(sent, 1, THROUGH_FORTRAN(Type, THROUGH_INT(Type, type)), 0, 0, WORLD, &request));
  OK(MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE));
  ASSERT_ROUND_TRIP(Request, request);
  ASSERT_ROUND_TRIP(Message, message);
  OK(MPI_Mrecv(received, 1, type, &message, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  assert_memory_equal(received, sent, sizeof sent);
  OK(MPI_Info_create(&info));
  const MPI_Info again = THROUGH_FORTRAN(Info, THROUGH_INT(Info, info));
  OK(MPI_Info_get_nkeys(again, &keys));
  OK(MPI_Info_free(&info));
  FAILS(MPI_ERR_INFO, MPI_Info_get_nkeys(THROUGH_FORTRAN(Info, THROUGH_INT(Info, again)), &keys));
  OK(MPI_Type_free(&type));
}

TEST(statuses_round_trip) {
#ifdef WEFT_ABI_STANDARD
  skip();
#else
  MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4, .MPI_ERROR = MPI_ERR_TAG}, back[2];
  MPI_Fint array[2][MPI_F_STATUS_SIZE];
  MPI_F08_status f08[2];
  OK(MPI_Status_set_elements_x(&status, MPI_BYTE, 5LL << 32));
  OK(MPI_Status_set_cancelled(&status, 1));
  OK(MPI_Status_c2f(&status, array[0]));
  OK(MPI_Status_f2f08(array[0], &f08[0]));
  OK(MPI_Status_f082c(&f08[0], &back[0]));
  OK(MPI_Status_c2f08(&status, &f08[1]));
  OK(MPI_Status_f082f(&f08[1], array[1]));
  OK(MPI_Status_f2c(array[1], &back[1]));
  for (int i = 0; i < 2; ++i) {
    assert_true(array[i][MPI_F_SOURCE] == 3 && array[i][MPI_F_TAG] == 4 &&
                array[i][MPI_F_ERROR] == MPI_ERR_TAG);
    assert_true(f08[i].MPI_SOURCE == 3 && f08[i].MPI_TAG == 4 && f08[i].MPI_ERROR == MPI_ERR_TAG);
    assert_memory_equal(&back[i], &status, sizeof status);
  }
  FAILS(MPI_ERR_ARG, MPI_Status_c2f(MPI_STATUS_IGNORE, array[0]));
  FAILS(MPI_ERR_ARG, MPI_Status_f2c(MPI_F_STATUS_IGNORE, &status));
  FAILS(MPI_ERR_ARG, MPI_Status_c2f08(&status, MPI_F08_STATUSES_IGNORE));
  FAILS(MPI_ERR_ARG, MPI_Status_c2f(&status, NULL));
#endif
}

static inline void assert_info(MPI_Info info, const char* key, const char* expected) {
  char value[16] = "";
  int length = sizeof value, found = 0;
  OK(MPI_Info_get_string(info, key, &length, value, &found));
  assert_string_equal(value, expected);
}

TEST(the_abi_describes_itself) {
#ifdef WEFT_ABI_OPENMPI
  skip();
#else
  int major = 0, minor = -2, keys = 0, is_set = 0;
  OK(MPI_Abi_get_version(&major, &minor));
#ifdef WEFT_ABI_STANDARD
  assert_true(major == 1 && minor == 0);
#else
  assert_true(major == -1 && minor == -1);
#endif
  MPI_Info info;
  OK(MPI_Abi_get_info(&info));
  assert_info(info, "mpi_aint_size", "8");
  assert_info(info, "mpi_count_size", "8");
  assert_info(info, "mpi_offset_size", "8");
  OK(MPI_Info_free(&info));
  OK(MPI_Abi_get_fortran_info(&info));
  OK(MPI_Info_get_nkeys(info, &keys));
  assert_int_equal(keys, 23);
  assert_info(info, "mpi_logical_size", "4");
  assert_info(info, "mpi_double_precision_size", "8");
  assert_info(info, "mpi_complex32_supported", "true");
  FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
  OK(MPI_Info_free(&info));

  int16_t yes[2] = {-1, -1}, no[2] = {-1, -1};
  OK(MPI_Abi_get_fortran_booleans(2, yes, no, &is_set));
  assert_true(is_set && yes[0] == 1 && no[0] == 0 && yes[1] == -1 && no[1] == -1);
  FAILS(MPI_ERR_ARG, MPI_Abi_get_fortran_booleans(3, yes, no, &is_set));
  FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_booleans(2, yes, no));
#endif
}

TEST(open_mpis_own_types_and_names_work) {
  MPI_Datatype pair;
  OK(MPI_Type_get_value_index(MPI_COMPLEX, MPI_COMPLEX, &pair));
  assert_true(pair == MPI_DATATYPE_NULL);
#ifdef WEFT_ABI_OPENMPI
  double numbers[5] = {rank, 1, rank + 2, 3, rank};
  int size = 0, sum = 0;
  OK(MPI_Type_size(MPI_2COMPLEX, &size));
  assert_int_equal(size, 16);
  OK(MPI_Bcast(numbers, 1, MPI_2DOUBLE_COMPLEX, 0, WORLD));
  assert_true(numbers[0] == 0 && numbers[2] == 2 && numbers[4] == rank);
  FAILS(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, numbers, 1, MPI_2COMPLEX, MPI_MAXLOC, WORLD));

  MPI_Request request;
  OK(MPIX_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request));
  OK(MPI_Start(&request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Request_free(&request));
  assert_int_equal(sum, 16 * ranks);
#endif
}

RUN_TESTS(cmocka_unit_test(open_mpis_own_types_and_names_work),
          cmocka_unit_test(predefined_and_null_handles_round_trip), cmocka_unit_test(user_handles_round_trip),
          cmocka_unit_test(statuses_round_trip), cmocka_unit_test(the_abi_describes_itself))
