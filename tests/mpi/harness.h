// CMocka across ranks. Every rank runs every test, rank 0 reports, and a failure on any rank ends the job.
#ifndef WEFT_TESTS_HARNESS_H
#define WEFT_TESTS_HARNESS_H

#include <mpi.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <cmocka.h>
#ifdef __cplusplus
}
#endif

#ifndef TEST_THREAD_LEVEL
#define TEST_THREAD_LEVEL MPI_THREAD_MULTIPLE
#endif

#define WORLD MPI_COMM_WORLD
#define TEST(name) static void name(void** state __attribute__((unused)))

// The expected value where the ABIs behave differently.
#if defined(WEFT_ABI_MPICH)
#define BY_ABI(mpich, openmpi, standard) (mpich)
#elif defined(WEFT_ABI_OPENMPI)
#define BY_ABI(mpich, openmpi, standard) (openmpi)
#else
#define BY_ABI(mpich, openmpi, standard) (standard)
#endif

static int rank, ranks;

// Errors return, so check each call: OK for success, and FAILS for an error of the given class.
#define OK(call) expect_class((call), MPI_SUCCESS, #call, __FILE__, __LINE__)
#define FAILS(error_class, call) expect_class((call), (error_class), #call, __FILE__, __LINE__)

static inline void expect_class(int code, int expected, const char* call, const char* file, int line) {
  char message[MPI_MAX_ERROR_STRING] = "an unknown code";
  int length = 0, error_class = code;
  if (code != MPI_SUCCESS) MPI_Error_class(code, &error_class);
  if (error_class == expected) return;
  MPI_Error_string(code, message, &length);
  fprintf(stderr, "%s:%d: rank %d: %s gave class %d, not %d: %s\n", file, line, rank, call, error_class,
          expected, message);
  abort();
}

// Asserts that a call fails with a message that contains `text`.
static inline void assert_message(int code, const char* text) {
  char message[MPI_MAX_ERROR_STRING];
  int length = 0;
  OK(MPI_Error_string(code, message, &length));
  if (strstr(message, text) == NULL) assert_string_equal(message, text);
}

// SplitMix64. Ranks that start from the same seed draw the same numbers.
static inline uint64_t random_next(uint64_t* seed) {
  uint64_t bits = *seed += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}
static inline int random_below(uint64_t* seed, int limit) {
  return (int)(random_next(seed) % (uint64_t)limit);
}

static inline int get_int_setting(const char* name, int default_value) {
  const char* text = getenv(name);
  return text != NULL ? atoi(text) : default_value;
}

static inline int wait_for_all_ranks(void** state __attribute__((unused))) { return MPI_Barrier(WORLD); }

static inline int run_on_all_ranks(const struct CMUnitTest* tests, size_t count) {
  int provided = 0;
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  OK(MPI_Init_thread(NULL, NULL, TEST_THREAD_LEVEL, &provided));
  OK(MPI_Comm_rank(WORLD, &rank));
  OK(MPI_Comm_size(WORLD, &ranks));
  OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  struct CMUnitTest* synchronized_tests =
      (struct CMUnitTest*)memcpy(malloc(count * sizeof *tests), tests, count * sizeof *tests);
  for (size_t i = 0; i < count; ++i) synchronized_tests[i].setup_func = wait_for_all_ranks;
  if (rank != 0) assert_non_null(freopen("/dev/null", "w", stdout));
  const int failures = _cmocka_run_group_tests("ranks", synchronized_tests, count, NULL, NULL);
  free(synchronized_tests);
  OK(MPI_Finalize());
  return failures;
}

// main() for a list of cmocka_unit_test entries.
#define RUN_TESTS(...)                                            \
  int main(void) {                                                \
    const struct CMUnitTest tests[] = {__VA_ARGS__};              \
    return run_on_all_ranks(tests, sizeof tests / sizeof *tests); \
  }

#endif
