// Runs a group of tests on each instruction set that the processor has and WEFT_ISA allows.
#pragma once

#include "base/settings.hpp"
#include "base/simd.hpp"

// Calls run_group(name) for each, and returns the sum of its results, which count failures.
template <class RunGroup>
int run_on_each_instruction_set(RunGroup run_group) {
  int failure_count = 0;
  for (auto isa = static_cast<int>(weft::get_instruction_set()); isa >= 0; --isa) {
    weft::settings::isa.value = isa;
    if (weft::get_instruction_set() == static_cast<weft::Isa>(isa))
      failure_count += run_group(weft::get_isa_name(weft::get_instruction_set()));
  }
  return failure_count;
}
