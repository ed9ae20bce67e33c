// Exports the harness to calls.F90.
#include "calls.hpp"

extern "C" {
void bench_fortran_cases();
bool bench_begin(const char* name, bench::DrawnParameters drawn, bench::CallParameters* parameters) {
  return bench::begin_call_case(name, drawn, *parameters);
}
void bench_measure(int operations, void (*batch)(long steps)) { bench::measure_batches(operations, batch); }
void bench_require(int condition) { bench::require(condition != 0); }
}

void bench::run(const std::string&) { bench_fortran_cases(); }
