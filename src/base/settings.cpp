#include "base/settings.hpp"

#include <cstdlib>

#include "base/count.hpp"

namespace weft {
namespace settings {

constinit Setting transport{
    .name = "WEFT_TRANSPORT",
    .description = "fabric sends everything between different ranks through libfabric",
    .value = 0,
    .choices = "auto|fabric"};
constinit Setting rdma{
    .name = "WEFT_RDMA",
    .description = "When libfabric's remote reads, writes and atomics are used; auto decides by provider",
    .value = 0,
    .choices = "auto|never|always"};
constinit Setting isa{.name = "WEFT_ISA",
                      .description = "The widest instruction set that kernels may use",
                      .value = 4,
                      .choices = "baseline|neon|avx2|avx512|avx512vbmi"};
constinit Setting eager_limit{.name = "WEFT_EAGER_LIMIT",
                              .description = "Bytes in the largest message that uses the eager protocol",
                              .value = 128 << 10,
                              .max_value = 1 << 30};
constinit Setting unexpected_budget{
    .name = "WEFT_UNEXPECTED_BUDGET",
    .description = "Bytes of unexpected messages that a rank buffers before senders use rendezvous",
    .value = 64 << 20,
    .max_value = max_count};
constinit Setting spin_time{.name = "WEFT_SPIN_TIME",
                            .description = "Microseconds that a blocked call polls before it sleeps",
                            .value = 2000,
                            .max_value = 1'000'000'000};
constinit Setting progress_contexts{
    .name = "WEFT_PROGRESS_CONTEXTS",
    .description =
        "Progress contexts of each rank, for threads that communicate in parallel; 0 decides by processors",
    .value = 0,
    .max_value = 16};
constinit Setting peer_timeout{
    .name = "WEFT_PEER_TIMEOUT",
    .description =
        "Seconds after which an unresponsive peer on another node counts as failed, or 0 for never",
    .value = 60,
    .max_value = 1'000'000};
constinit Setting fault_tolerance{
    .name = "WEFT_FAULT_TOLERANCE",
    .description =
        "Whether the ranks expect the launcher to let them outlive a dead one; auto does under srun",
    .value = 0,
    .choices = "auto|off|on"};
constinit Setting streaming{
    .name = "WEFT_STREAMING",
    .description =
        "Whether shared memory is written with non-temporal stores; auto does so for distant cores",
    .value = 0,
    .choices = "auto|never|always"};
constinit Setting check{
    .name = "WEFT_CHECK",
    .description = "1 compares type signatures and collectives between ranks, and lists leaked handles",
    .value = 0,
    .max_value = 1};
constinit Setting deadlock{
    .name = "WEFT_DEADLOCK",
    .description = "What a job on one host does when all its ranks wait for each other",
    .value = 0,
    .choices = "end|wait"};
constinit Setting imitated_nodes{
    .name = "WEFT_IMITATE_NODES",
    .description = "For testing: distributes the ranks of each host over this many imitated nodes",
    .value = 1,
    .min_value = 1,
    .max_value = 1 << 16};
constinit Setting collective_algorithm{
    .name = "WEFT_COLLECTIVE_ALGORITHM",
    .description = "Forces the collective algorithms for one size of data; rotate cycles through them",
    .value = 0,
    .choices = "auto|small|medium|large|rotate"};
constinit Setting collective_nodes{
    .name = "WEFT_COLLECTIVE_NODES",
    .description =
        "How collectives use nodes: shared memory from the first call, messages only, or not at all",
    .value = 0,
    .choices = "auto|shared|messages|flat"};
constinit Setting window_copy_size{
    .name = "WEFT_WINDOW_COPY_SIZE",
    .description = "Bytes from which the kernel copies a put or get between processes, or 0 for never",
    .value = 32 << 10,
    .max_value = max_count};
constinit Setting shared_allocation_size{
    .name = "WEFT_SHARED_ALLOCATION_SIZE",
    .description = "Bytes from which MPI_Alloc_mem returns memory that other ranks can map, or 0 for never",
    .value = 4 << 10,
    .max_value = max_count};

std::span<Setting* const> get_all() {
  static constexpr Setting* table[] = {
      &transport,
      &rdma,
      &isa,
      &eager_limit,
      &unexpected_budget,
      &spin_time,
      &progress_contexts,
      &streaming,
      &check,
      &deadlock,
      &peer_timeout,
      &fault_tolerance,
      &imitated_nodes,
      &collective_algorithm,
      &collective_nodes,
      &window_copy_size,
      &shared_allocation_size,
  };
  return table;
}

void load() {
  static bool is_loaded = false;
  if (is_loaded) return;
  for (Setting* setting : get_all()) {
    const char* input = std::getenv(setting->name);
    if (input != nullptr && !trim(input).empty()) setting->assign(input);
  }
  is_loaded = true;
}

}  // namespace settings

namespace {

std::string_view pop_choice(std::string_view& choices) {
  const std::string_view choice = choices.substr(0, choices.find('|'));
  choices.remove_prefix(std::min(choice.size() + 1, choices.size()));
  return choice;
}

bool parse_size(std::string_view input, std::int64_t& size) {
  const size_t unit = input.empty() ? std::string_view::npos : std::string_view("kKmMgG").find(input.back());
  if (unit == std::string_view::npos) return parse_integer(input, size);
  input.remove_suffix(1);
  return parse_integer(trim(input), size) && !__builtin_mul_overflow(size, 1024 << (unit / 2 * 10), &size);
}

}  // namespace

void Setting::assign(std::string_view input) {
  input = trim(input);
  std::int64_t parsed = 0;
  if (choices.empty()) {
    if (!parse_size(input, parsed) || parsed < min_value || parsed > max_value) {
      fail(ErrorClass::arg, "{} is '{}', but must be a number from {} to {}", name, input, min_value,
           max_value);
    }
  } else {
    for (std::string_view remaining = choices;; ++parsed) {
      if (remaining.empty()) fail(ErrorClass::arg, "{} is '{}', but must be one of {}", name, input, choices);
      const std::string_view choice = pop_choice(remaining);
      if (equal_ignoring_case(choice, input)) break;
    }
  }
  value = parsed;
}

std::string Setting::to_string() const {
  if (choices.empty()) return std::to_string(value);
  std::string_view remaining = choices;
  for (std::int64_t skipped = 0; skipped < value; ++skipped) pop_choice(remaining);
  return std::string(pop_choice(remaining));
}

}  // namespace weft
