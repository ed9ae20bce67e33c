#include "tools/mpiexec/debugger.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <filesystem>

// The interface fixes these names.
// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

struct MPIR_PROCDESC {
  const char* host_name;
  const char* executable_name;
  int pid;
};

MPIR_PROCDESC* volatile MPIR_proctable = nullptr;
volatile int MPIR_proctable_size = 0;
volatile int MPIR_being_debugged = 0;
volatile int MPIR_debug_state = 0;

// A debugger only tests whether these exist: this process is no rank, and it releases the ranks itself.
int MPIR_i_am_starter = 1;
int MPIR_partial_attach_ok = 1;

[[gnu::noinline, gnu::used]] void MPIR_Breakpoint() { asm volatile("" ::: "memory"); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace weft::mpiexec {
namespace {

constexpr int debug_state_spawned = 1;

}  // namespace

// Followed by an entry for each rank, and then the path of each program.
struct alignas(MPIR_PROCDESC) ProcessTable::Shared {
  std::atomic<int> rank_count;  // nonzero once the table is complete
  char host_name[HOST_NAME_MAX + 1];

  MPIR_PROCDESC* get_entries() { return reinterpret_cast<MPIR_PROCDESC*>(this + 1); }
};

ProcessTable::ProcessTable(const Options& options) : holds_ranks_(MPIR_being_debugged != 0) {
  const std::size_t size =
      sizeof(Shared) + options.get_rank_count() * sizeof(MPIR_PROCDESC) + options.programs.size() * PATH_MAX;
  void* memory =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fail_system("map the process table");
  shared_ = static_cast<Shared*>(memory);
}

void ProcessTable::fill(const Job& job) {
  gethostname(shared_->host_name, HOST_NAME_MAX);
  MPIR_PROCDESC* entries = shared_->get_entries();
  char* next_path = reinterpret_cast<char*>(entries + job.ranks.size());
  std::vector<const char*> paths;
  for (std::size_t index = 0; index < job.programs.size(); ++index) {
    std::error_code ignored;  // without a working directory, the path is empty
    const std::string path = std::filesystem::absolute(
        std::filesystem::path(job.programs[index].directory) / job.paths[index], ignored);
    paths.push_back(next_path);
    next_path += path.copy(next_path, PATH_MAX - 1) + 1;
  }
  for (const Rank& rank : job.ranks)
    entries[rank.number] = {shared_->host_name, paths[rank.program], rank.pid};
  shared_->rank_count = static_cast<int>(job.ranks.size());
  kill(getppid(), SIGCHLD);
}

bool ProcessTable::announce() {
  if (MPIR_proctable_size > 0 || shared_->rank_count == 0) return false;
  MPIR_proctable = shared_->get_entries();
  MPIR_proctable_size = shared_->rank_count;
  MPIR_debug_state = debug_state_spawned;
  MPIR_Breakpoint();
  return true;
}

}  // namespace weft::mpiexec
