// Assertions for erroneous calls that succeed, and that WEFT_CHECK=1 reports.
#ifndef WEFT_TESTS_TOLERATED_H
#define WEFT_TESTS_TOLERATED_H

#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

static int original_stderr;

static inline void capture_stderr(void) {
  const int capture = memfd_create("stderr", 0);
  original_stderr = dup(STDERR_FILENO);
  dup2(capture, STDERR_FILENO);
  close(capture);
}

static inline void assert_report(int code, const char* expected) {
  char report[1000] = "";
  const ssize_t size = pread(STDERR_FILENO, report, sizeof report - 1, 0);
  dup2(original_stderr, STDERR_FILENO);
  close(original_stderr);
  OK(code);
  const char* check = getenv("WEFT_CHECK");
  if (check == NULL || strcmp(check, "1") != 0) {
    assert_int_equal(size, 0);
  } else if (strstr(report, expected) == NULL) {
    assert_string_equal(report, expected);
  }
}

// Each kind of error is reported once, so later calls of the same kind use OK.
#define TOLERATED(expected, call) (capture_stderr(), assert_report((call), (expected)))

#endif
