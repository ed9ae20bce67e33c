#pragma once

#include "comm/info.hpp"
#include "job/job.hpp"
#include "job/launcher.hpp"

namespace weft {

// The keys of MPI_INFO_ENV. An empty command stands for that of this process.
// `job` is null before initialization.
Ref<Info> create_environment_info(const Job* job, std::vector<std::string> command);

// A program to spawn. Its working directory is the key `wdir`, relative to that of this process.
Launcher::Program describe_program(std::vector<std::string> command, int ranks, const Info* info);

std::string get_host_name();

}  // namespace weft
