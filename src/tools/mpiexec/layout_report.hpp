// The output of -display-allocation, -display-map and -do-not-launch.
#pragma once

#include "tools/mpiexec/options.hpp"

namespace weft::mpiexec {

// Prints what the options request. The CPUs are those that each host would use if it were like this machine.
void print_layout(const Options& options);

}  // namespace weft::mpiexec
