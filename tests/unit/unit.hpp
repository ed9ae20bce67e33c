// CMocka for the C++ tests of the core.
#pragma once

#include <csetjmp>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstring>

extern "C" {
#include <cmocka.h>
}
#undef fail  // the core has a function of this name

#include "base/error.hpp"

// Asserts that `action` throws an Error of `error_class` whose message contains `expected_text`.
template <class Action>
void assert_fails(weft::ErrorClass error_class, const char* expected_text, Action action) {
  bool thrown = false;
  try {
    action();
  } catch (const weft::Error& error) {
    thrown = true;
    assert_int_equal(static_cast<int>(error.get_error_class()), static_cast<int>(error_class));
    if (std::strstr(error.what(), expected_text) == nullptr) assert_string_equal(error.what(), expected_text);
  }
  assert_true(thrown);
}
