// The extensions of MPICH and Open MPI that programs bind.
//
// ranks: 1 3
#include <math.h>
#include <mpi-ext.h>

#include "members.h"

#if !defined(MPIX_CUDA_AWARE_SUPPORT) || MPIX_ROCM_AWARE_SUPPORT || !OMPI_HAVE_MPI_EXT_CUDA
#error "mpi-ext.h lacks the macros of the GPU queries"
#endif

TEST(gpu_queries_agree_with_each_other_and_with_the_memory_kinds) {
  MPI_Info info = create_info("mpi_memory_alloc_kinds", "cuda:device"), used;
  MPI_Session session;
  int flag = -1;
  OK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &flag));
  assert_int_equal(flag, MPIX_Query_cuda_support());
  assert_true(flag <= MPIX_CUDA_AWARE_SUPPORT);
  OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
  OK(MPI_Session_get_info(session, &used));
  expect_info(used, "mpi_memory_alloc_kinds", flag ? "mpi,system,cuda:device" : "mpi,system");
#ifdef WEFT_ABI_OPENMPI
  OK(MPI_Session_set_info(session, info));
  FAILS(MPI_ERR_SESSION, MPI_Session_set_info(MPI_SESSION_NULL, info));
#endif
  OK(MPI_Session_finalize(&session));
  OK(MPI_Info_free(&used));
  OK(MPI_Info_free(&info));

  OK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &flag));
  assert_false(flag || MPIX_Query_hip_support() || MPIX_Query_rocm_support() || MPIX_Query_ze_support());
  assert_message(MPIX_GPU_query_support(9, &flag), "gpu_type is 9");
}

// An operation that completes once `receive` has, and `remaining_calls` callbacks have run after that.
typedef struct {
  MPI_Request request, receive;
  int remaining_calls, code, is_freed;
} Operation;

static int query_operation(void* state __attribute__((unused)), MPI_Status* status) {
  status->MPI_TAG = 42;
  return MPI_SUCCESS;
}
static int free_operation(void* state) {
  ((Operation*)state)->is_freed = 1;
  return MPI_SUCCESS;
}
static int poll_operation(void* state, MPI_Status* status __attribute__((unused))) {
  Operation* operation = state;
  int has_received = 0;
  assert_true(operation->remaining_calls > 0);
  if (operation->code != MPI_SUCCESS) return operation->code;
  OK(MPI_Test(&operation->receive, &has_received, MPI_STATUS_IGNORE));
  return has_received && --operation->remaining_calls == 0 ? MPI_Grequest_complete(operation->request)
                                                           : MPI_SUCCESS;
}
static int wait_operations(int count, void** states, double timeout __attribute__((unused)),
                           MPI_Status* status) {
  for (int i = 0; i < count; ++i) OK(poll_operation(states[i], status));
  return MPI_SUCCESS;
}

enum { wait_one, waitall, waitany, waitsome, test_one, testall, testany, testsome, call_count };

static void complete_by(int call, MPI_Request* request, MPI_Status* status) {
  int flag = 0, index = 0;
  if (call == wait_one) OK(MPI_Wait(request, status));
  if (call == waitall) OK(MPI_Waitall(1, request, status));
  if (call == waitany) OK(MPI_Waitany(1, request, &index, status));
  if (call == waitsome) OK(MPI_Waitsome(1, request, &flag, &index, status));
  while (call == test_one && !flag) OK(MPI_Test(request, &flag, status));
  while (call == testall && !flag) OK(MPI_Testall(1, request, &flag, status));
  while (call == testany && !flag) OK(MPI_Testany(1, request, &index, &flag, status));
  while (call == testsome && !flag) OK(MPI_Testsome(1, request, &flag, &index, status));
}

TEST(every_completion_call_advances_an_extended_request) {
  for (int callbacks = 1; callbacks <= 3; ++callbacks) {
    MPIX_Grequest_poll_function* poll_fn = callbacks & 1 ? poll_operation : NULL;
    MPIX_Grequest_wait_function* wait_fn = callbacks & 2 ? wait_operations : NULL;
    for (int call = 0; call < (poll_fn != NULL ? call_count : test_one); ++call) {
      Operation operation = {.remaining_calls = 3};
      MPI_Status status = {0};
      OK(MPI_Irecv(NULL, 0, MPI_INT, (rank + 1) % ranks, 0, WORLD, &operation.receive));
      OK(MPIX_Grequest_start(query_operation, free_operation, NULL, poll_fn, wait_fn, &operation,
                             &operation.request));
      OK(MPI_Send(NULL, 0, MPI_INT, (rank + ranks - 1) % ranks, 0, WORLD));
      MPI_Request request = operation.request;
      complete_by(call, &request, &status);
      assert_true(request == MPI_REQUEST_NULL && status.MPI_TAG == 42 && operation.is_freed);
    }
  }
}

static int send_when_polled(void* state, MPI_Status* status __attribute__((unused))) {
  OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF));
  return MPI_Grequest_complete(*(MPI_Request*)state);
}

TEST(waitall_polls_a_request_that_an_earlier_one_depends_on) {
  MPIX_Grequest_class request_class = 0;
  MPI_Request requests[2];
  OK(MPIX_Grequest_class_create(NULL, NULL, NULL, send_when_polled, NULL, &request_class));
  OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]));
  OK(MPIX_Grequest_class_allocate(request_class, &requests[1], &requests[1]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  assert_true(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
  FAILS(MPI_ERR_ARG, MPIX_Grequest_class_allocate(request_class + 1, NULL, &requests[0]));
}

TEST(a_failed_poll_leaves_the_request_incomplete) {
  Operation operation = {.receive = MPI_REQUEST_NULL, .remaining_calls = 1, .code = MPI_ERR_IO};
  OK(MPIX_Grequest_start(NULL, free_operation, NULL, poll_operation, NULL, &operation, &operation.request));
  FAILS(MPI_ERR_IO, MPI_Wait(&operation.request, MPI_STATUS_IGNORE));
  operation.code = MPI_SUCCESS;
  OK(MPI_Wait(&operation.request, MPI_STATUS_IGNORE));
  assert_true(operation.is_freed);
}

#ifdef WEFT_ABI_MPICH
static double decode_bfloat16(uint16_t bits) {
  const uint32_t wide = (uint32_t)bits << 16;
  float value = 0;
  memcpy(&value, &wide, sizeof value);
  return value;
}

// Scales the value so that its last significant bit is the unit, and rounds that to an integer.
static double round_to_bfloat16(double value) {
  int exponent = 0;
  frexp(value, &exponent);
  const int unit_exponent = (exponent > -125 ? exponent : -125) - 8;
  const double rounded = ldexp(nearbyint(ldexp(value, -unit_exponent)), unit_exponent);
  return fabs(rounded) >= 0x1p128 ? copysign(INFINITY, value) : rounded;
}

static void check_bfloat16_rounding(void) {
  uint64_t seed = rank;
  for (int i = 0; i < 1 << 16; ++i) {
    const uint16_t left = i,
                   right = i % 2 == 0 ? random_below(&seed, 1 << 16) : i + random_below(&seed, 1024);
    const double a = decode_bfloat16(left), b = decode_bfloat16(right);
    const double expected[] = {round_to_bfloat16(a + b), round_to_bfloat16(a * b), isnan(a) || a > b ? a : b};
    const MPI_Op operations[] = {MPI_SUM, MPI_PROD, MPI_MAX};
    for (int k = 0; k < 3; ++k) {
      uint16_t result = right;
      OK(MPI_Reduce_local(&left, &result, 1, MPIX_BFLOAT16, operations[k]));
      assert_true(isnan(expected[k]) ? isnan(decode_bfloat16(result))
                                     : decode_bfloat16(result) == expected[k]);
    }
  }
}
#endif

static void check_serialization(MPI_Datatype type, int expected_code) {
  unsigned char bytes[64];
  MPI_Count size = 0;
  MPI_Datatype copy;
  OK(MPIX_Type_serialize(type, bytes, sizeof bytes, &size));
  assert_int_equal(bytes[13], expected_code);
  OK(MPIX_Type_deserialize(bytes, size, &copy));
  assert_true(copy == type);
}

TEST(short_floating_types_are_reduced_and_serialized) {
  check_serialization(MPI_REAL2, 50);
#if defined(WEFT_ABI_MPICH)
  const uint16_t one = 0x3f80;
  uint16_t sum = 0;
  check_bfloat16_rounding();
  OK(MPI_Allreduce(&one, &sum, 1, MPIX_BFLOAT16, MPI_SUM, WORLD));
  assert_true(decode_bfloat16(sum) == ranks);
  FAILS(MPI_ERR_OP, MPI_Reduce_local(&one, &sum, 1, MPIX_BFLOAT16, MPI_BAND));
  check_serialization(MPIX_BFLOAT16, 75);
#elif defined(WEFT_ABI_OPENMPI)
  const MPI_Datatype types[] = {MPIX_C_SHORT_FLOAT_COMPLEX, MPIX_CXX_SHORT_FLOAT_COMPLEX};
  for (int i = 0; i < 2; ++i) {
    uint16_t factor[] = {0x3c00, 0x4000}, product[] = {0x3c00, 0x4000};  // 1 + 2i
    OK(MPI_Reduce_local(factor, product, 1, types[i], MPI_PROD));
    assert_true(product[0] == 0xc200 && product[1] == 0x4400);  // -3 + 4i
    check_serialization(types[i], 76 + i);
  }
  assert_true(MPIX_SHORT_FLOAT == MPIX_C_FLOAT16);
#endif
}

TEST(error_codes_can_be_deleted_by_the_names_of_mpich_4) {
  int error_class = 0, code = 0;
  OK(MPI_Add_error_class(&error_class));
  OK(MPI_Add_error_code(error_class, &code));
  OK(MPI_Add_error_string(code, "solver diverged"));
  OK(BY_ABI(MPIX_Delete_error_string, MPI_Remove_error_string, MPI_Remove_error_string)(code));
  OK(BY_ABI(MPIX_Delete_error_code, MPI_Remove_error_code, MPI_Remove_error_code)(code));
  OK(BY_ABI(MPIX_Delete_error_class, MPI_Remove_error_class, MPI_Remove_error_class)(error_class));
  FAILS(MPI_ERR_ARG, MPI_Error_class(error_class, &code));
}

RUN_TESTS(cmocka_unit_test(gpu_queries_agree_with_each_other_and_with_the_memory_kinds),
          cmocka_unit_test(every_completion_call_advances_an_extended_request),
          cmocka_unit_test(waitall_polls_a_request_that_an_earlier_one_depends_on),
          cmocka_unit_test(a_failed_poll_leaves_the_request_incomplete),
          cmocka_unit_test(short_floating_types_are_reduced_and_serialized),
          cmocka_unit_test(error_codes_can_be_deleted_by_the_names_of_mpich_4))
