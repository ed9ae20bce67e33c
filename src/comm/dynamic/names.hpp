// Published names. The launcher keeps them, and Weft's mpiexec also shows them to the user's other jobs on
// its host.
#pragma once

#include <string>

#include "job/launcher.hpp"

namespace weft {

void publish_name(Launcher& launcher, std::string_view service, std::string_view port);
void unpublish_name(Launcher& launcher, std::string_view service, std::string_view port);
std::string lookup_name(Launcher& launcher, std::string_view service);

}  // namespace weft
