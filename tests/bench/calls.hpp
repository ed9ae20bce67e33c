// The parameters of the cases that calls.cpp and calls.F90 share.
#pragma once

#include "harness.hpp"

namespace bench {

// calls.F90 has the same constant and structure.
inline constexpr int max_call_count = 64;
struct CallParameters {
  int count = 1;  // of doubles
  Variant variant;
};

// What a seeded run draws for a case. Each level includes those before it.
enum DrawnParameters { draws_nothing, draws_count, draws_variant };

// Like begin_case. It also sets the case's parameters.
inline bool begin_call_case(std::string name, DrawnParameters drawn, CallParameters& parameters) {
  parameters = {};
  if (seed != 0 && drawn >= draws_count) {
    parameters.count = draw_size({1, max_call_count});
    name += "/" + format_size(parameters.count * sizeof(double));
  }
  if (seed != 0 && drawn >= draws_variant) {
    parameters.variant = draw_variant(sizeof(double));
    name += parameters.variant.get_suffix();
  }
  return begin_case(name);
}

}  // namespace bench
