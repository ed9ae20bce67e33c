#include "tools/mpiexec/job.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>

#include "job/reconnect.hpp"
#include "job/segment.hpp"

namespace weft::mpiexec {
namespace {

constexpr std::size_t max_local_rank_count = 1 << 16;

}  // namespace

std::string Rank::get_name() const {
  return job.number == 0 ? format_text("rank {}", number)
                         : format_text("rank {} of spawned job {}", number, job.number);
}

void Rank::attach(UniqueFd connection) {
  socket = std::move(connection);
  check_system(fcntl(socket.get(), F_SETFL, O_NONBLOCK), "use the PMI socket");
  requests = LineReader(socket.get());
}

Job::Job(int job_number, std::vector<Program> job_programs)
    : number(job_number),
      id(std::max<std::uint64_t>(get_random_uint64() >> 1, 1)),
      programs(std::move(job_programs)),
      node_memory(check_system(memfd_create("weft-node", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                               "create the job's shared memory")),
      listener(listen_at(get_reconnect_address(id))) {
  for (std::size_t program = 0; program < programs.size(); ++program) {
    for (int copy = 0; copy < programs[program].ranks; ++copy) {
      if (ranks.size() == max_local_rank_count)
        fail(ErrorClass::arg, "a job can have at most {} ranks on one machine", max_local_rank_count);
      ranks.push_back({*this, static_cast<int>(ranks.size()), static_cast<int>(program)});
    }
  }
  values["PMI_process_mapping"] = format_text("(vector,(0,1,{}))", ranks.size());
}

void Job::compute_bindings(const Options& options, DefaultBinding default_binding) {
  std::vector<int> numbers(ranks.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  bindings = mpiexec::compute_bindings(options.placement, options.layout, options.layout.hosts.front(),
                                       numbers, default_binding);
}

bool Job::has_rank_with(bool Rank::*flag) const { return std::ranges::any_of(ranks, flag); }

std::string Job::describe_waits() const {
  if (!node_memory || !has_rank_with(&Rank::initialized)) return {};
  UniqueFd memory(fcntl(node_memory.get(), F_DUPFD_CLOEXEC, 0));
  if (!memory) return {};
  std::vector<WaitReason> waits =
      Segment(std::move(memory), static_cast<int>(ranks.size())).load_wait_reasons();
  for (const Rank& rank : ranks) {
    if (!rank.running) waits[rank.number] = "has ended";
  }
  return format_text("{}{}", number > 0 ? format_text("\nin spawned job {}", number) : "",
                     format_wait_report(waits));
}

}  // namespace weft::mpiexec
