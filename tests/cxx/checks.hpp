// What the tests of the C++ interface share.
#pragma once

#include <weft/mpi.hpp>

#include "../mpi/harness.h"

namespace mpi = weft::mpi;

#define CHECK(...) assert_true((__VA_ARGS__))

// Asserts that a statement throws an Error of this class, whose message contains `substring`.
#define ASSERT_THROWS(expected, substring, ...)                                                   \
  try {                                                                                           \
    __VA_ARGS__;                                                                                  \
    assert_string_equal("no exception", substring);                                               \
  } catch (const mpi::Error& error) {                                                             \
    if (strstr(error.what(), substring) == nullptr) assert_string_equal(error.what(), substring); \
    assert_int_equal(error.error_class(), expected);                                              \
  }

inline int next_rank() { return (rank + 1) % ranks; }
inline int previous_rank() { return (rank + ranks - 1) % ranks; }
