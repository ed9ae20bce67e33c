// The PMIx client, for `srun --mpi=pmix` and Open MPI's mpiexec. It is a module, so that
// other jobs neither need nor load the library.
#include <pmix.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <filesystem>
#include <memory>

#include "base/process_state.hpp"
#include "base/system.hpp"
#include "job/job_id.hpp"
#include "job/launcher.hpp"

namespace weft {
namespace {

void check_status(pmix_status_t status, std::string_view action) {
  if (status != PMIX_SUCCESS)
    fail(ErrorClass::other, "PMIx cannot {}: {}", action, PMIx_Error_string(status));
}

struct ValueDeleter {
  void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
};
using Value = std::unique_ptr<pmix_value_t, ValueDeleter>;

pmix_info_t make_flag(const char* key) {
  pmix_info_t info{};
  std::string_view(key).copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = PMIX_BOOL;
  info.value.data.flag = true;
  return info;
}

// Runs the program pmix-abort, which connects to the server as a second client of this rank.
class AbortCommand {
 public:
  // Copies the environment, which holds the server's address, since the program may change it later.
  explicit AbortCommand(std::string path) : path_(std::move(path)) {
    for (char** variable = environ; *variable != nullptr; ++variable) variables_.emplace_back(*variable);
    for (std::string& variable : variables_) environment_.push_back(variable.data());
    environment_.push_back(nullptr);
  }
  AbortCommand(const AbortCommand&) = delete;

  // Async-signal-safe. If this process cannot fork, the command replaces it.
  void run(int status) {
    char status_text[16] = {};
    std::to_chars(status_text, status_text + sizeof status_text - 1, status);
    char* const arguments[] = {path_.data(), status_text, nullptr};
    const pid_t child = _Fork();
    if (child > 0) {
      TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
      return;
    }
    execve(arguments[0], arguments, environment_.data());
    _exit(status);
  }

 private:
  std::string path_;
  std::vector<std::string> variables_;
  std::vector<char*> environment_;
};

class PmixClient final : public Launcher {
 public:
  explicit PmixClient(const std::filesystem::path& module_directory)
      : abort_command_(module_directory / "pmix-abort") {}

  Identity init() override {
    {
      const PreservedProcessState preserved;
      check_status(PMIx_Init(&self_, nullptr, 0),
                   "connect to the launcher (PMI-1 may work, as with `srun --mpi=pmi2`)");
    }
    is_initialized_ = true;
    const auto size = static_cast<int>(get_uint32(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE));
    const Value application_index = get_value(self_.rank, PMIX_APPNUM);
    return {.self = {make_job_id(self_.nspace), self_.rank},
            .size = size,
            .application_index =
                get_delegated_number("WEFT_APPNUM")
                    .value_or(application_index ? static_cast<int>(application_index->data.uint32) : 0)};
  }

  void finalize() override {
    is_initialized_ = false;
    check_status(PMIx_Finalize(nullptr, 0), "finalize");
  }

  // PMIX_NODEID is missing or wrong under Slurm before 25.05.
  std::string get_host_id() override {
    const Value name = get_value(self_.rank, PMIX_HOSTNAME);
    return name && name->type == PMIX_STRING ? name->data.string : "";
  }

  void put(std::string_view key, std::string_view value) override {
    std::string characters(value);
    pmix_value_t pmix_value{};
    pmix_value.type = PMIX_STRING;
    pmix_value.data.string = characters.data();
    pmix_key_t name{};
    key.copy(name, PMIX_MAX_KEYLEN);
    check_status(PMIx_Put(PMIX_GLOBAL, name, &pmix_value), format_text("put {}", key));
    check_status(PMIx_Commit(), format_text("commit {}", key));
  }

  std::string get(int rank, std::string_view key) override {
    const Value value = get_value(rank, std::string(key).c_str(), Source::server);
    if (!value || value->type != PMIX_STRING)
      fail(ErrorClass::other, "PMIx has no {} for rank {}", key, rank);
    return value->data.string;
  }

  void barrier(FunctionRef<void()> make_progress) override {
    struct Fence {
      sem_t completion;
      pmix_status_t status;
    } fence{};
    sem_init(&fence.completion, 0, 0);
    const auto on_complete = [](pmix_status_t status, void* context) {
      static_cast<Fence*>(context)->status = status;
      sem_post(&static_cast<Fence*>(context)->completion);
    };
    const pmix_proc_t all = make_process(PMIX_RANK_WILDCARD);
    const pmix_info_t collect = make_flag(PMIX_COLLECT_DATA);
    const pmix_status_t status = PMIx_Fence_nb(&all, 1, &collect, 1, on_complete, &fence);
    if (status == PMIX_OPERATION_SUCCEEDED) return;
    check_status(status, "wait for the other ranks");
    for (;; make_progress()) {
      const Nanoseconds time = get_time_ns() + millisecond;
      const timespec deadline{time / second, time % second};
      if (sem_clockwait(&fence.completion, CLOCK_MONOTONIC, &deadline) == 0) break;
    }
    check_status(fence.status, "wait for the other ranks");
  }

  int get_universe_size() override { return get_delegated_number("WEFT_UNIVERSE_SIZE").value_or(0); }

  void abort(int status) override {
    if (is_initialized_) abort_command_.run(status);
  }

 private:
  pmix_proc_t make_process(pmix_rank_t rank) const {
    pmix_proc_t process = self_;
    process.rank = rank;
    return process;
  }

  // PMIx_Init caches the job's static data. A server may hold back what ranks put, even after a fence, until
  // a client requests it.
  enum class Source { cache, server };

  // Returns null if the key is absent.
  Value get_value(pmix_rank_t rank, const char* key, Source source = Source::cache) const {
    const pmix_proc_t owner = make_process(rank);
    const pmix_info_t optional = make_flag(PMIX_OPTIONAL);
    pmix_value_t* value = nullptr;
    const pmix_status_t status = source == Source::cache ? PMIx_Get(&owner, key, &optional, 1, &value)
                                                         : PMIx_Get(&owner, key, nullptr, 0, &value);
    return Value(status == PMIX_SUCCESS ? value : nullptr);
  }

  std::uint32_t get_uint32(pmix_rank_t rank, const char* key) const {
    const Value value = get_value(rank, key, Source::server);
    if (!value || value->type != PMIX_UINT32)
      fail(ErrorClass::other, "the PMIx launcher does not provide {}", key);
    return value->data.uint32;
  }

  pmix_proc_t self_{};
  AbortCommand abort_command_;
  std::atomic<bool> is_initialized_ = false;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Launcher* weft_open_pmix(const char* module_directory) {
  return new PmixClient(module_directory);
}

}  // namespace weft
