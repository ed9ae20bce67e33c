#include "job/launcher.hpp"

#include <atomic>
#include <cstdlib>

#include "base/module.hpp"
#include "job/pmi_client.hpp"
#include "job/singleton.hpp"
#include "job/stdout_buffering.hpp"

namespace weft {
namespace {

std::atomic<Launcher*> instance = nullptr;

constexpr const char* remedy = "Start it with `srun --mpi=pmi2`, with Hydra or with Weft's mpiexec";

// The variables in which unsupported launchers report the job's size. Slurm sets its variable only in a job
// step.
constexpr const char* size_variables[] = {
    "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",           "MV2_COMM_WORLD_SIZE",
    "MPIRUN_NPROCS",        "FLUX_JOB_SIZE",        "JSM_NAMESPACE_SIZE",
};

Launcher* open_pmix() try {
  auto* open = reinterpret_cast<Launcher* (*)(const char*)>(load_module("pmix", "weft_open_pmix"));
  return open(get_module_directory().c_str());
} catch (const Error& error) {
  fail(ErrorClass::other, "this job was started through PMIx, but {}. {}, or build Weft with PMIx",
       error.what(), remedy);
}

Launcher* create_launcher() {
  line_buffer_stdout();
  reserve_standard_descriptors();
  if (std::getenv("PMI_FD") != nullptr) return new PmiClient;
  if (std::getenv("PMIX_NAMESPACE") != nullptr) return open_pmix();
  if (std::getenv("PMI_PORT") != nullptr) {
    fail(ErrorClass::other, "the launcher offers PMI only at a TCP port. Run Hydra without -pmi-port");
  }
  for (const char* name : size_variables) {
    // A rank of Weft's mpiexec starts a separate job by removing the PMI variables, as it would under Hydra.
    if (std::string_view(name).starts_with("OMPI_") && std::getenv("WEFT_APPNUM") != nullptr) continue;
    const char* value = std::getenv(name);
    if (Count size = 0; value != nullptr && parse_integer(trim(value), size) && size > 1) {
      fail(ErrorClass::other,
           "the launcher started {} ranks (according to {}), but offers neither PMI nor PMIx to connect "
           "them. {}",
           size, name, remedy);
    }
  }
  return new Singleton;
}

}  // namespace

Launcher& Launcher::get_instance() {
  if (instance == nullptr) instance = create_launcher();
  return *instance;
}

Launcher* Launcher::find_instance() { return instance; }

}  // namespace weft
