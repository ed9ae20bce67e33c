#include "tools/mpiexec/pmi_server.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "job/fd_passer.hpp"
#include "job/name_service.hpp"
#include "job/reconnect.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

constexpr std::size_t max_reply_backlog = 16 << 20;

void send_replies(Rank& rank) {
  if (rank.replies.empty()) return;
  const ssize_t sent = send(rank.socket.get(), rank.replies.data(), rank.replies.size(), MSG_NOSIGNAL);
  if (sent >= 0) {
    rank.replies.erase(0, sent);
  } else if (errno != EAGAIN) {
    rank.replies.clear();  // the rank has exited, which is reported separately
  }
}

std::string make_success_reply(std::string_view command) {
  return PmiMessage::build({{"cmd", command}, {"rc", 0}, {"msg", "success"}});
}

std::string make_error_reply(std::string_view command, std::string reason) {
  std::replace_if(
      reason.begin(), reason.end(), [](char character) { return character == ' ' || character == '\n'; },
      '_');
  return PmiMessage::build({{"cmd", command}, {"rc", -1}, {"msg", reason.substr(0, 512)}});
}

void try_finish_barrier(Job& job) {
  if (job.in_barrier == 0 || job.in_barrier + job.lost_count < job.ranks.size()) return;
  job.in_barrier = 0;
  job.has_passed_barrier = true;
  for (Rank& member : job.ranks) {
    if (!std::exchange(member.in_barrier, false)) continue;
    member.replies += "cmd=barrier_out\n";
    send_replies(member);
  }
}

void enter_barrier(Rank& rank) {
  if (std::exchange(rank.in_barrier, true))
    fail(ErrorClass::other, "barrier_in received while already in a barrier");
  ++rank.job.in_barrier;
  try_finish_barrier(rank.job);
}

// A process that merely descends from an initialized rank must not take that rank's place.
bool may_reconnect(const Rank& rank) {
  return rank.running && !rank.initialized && (rank.has_reconnected ? !rank.socket : !rank.ever_initialized);
}

// Closes `connection`, or makes it the PMI socket of the rank that it names.
void reconnect(Job& job, UniqueFd connection) {
  ReconnectRequest request{};
  if (recv(connection.get(), &request, sizeof request, MSG_DONTWAIT) != sizeof request) return;
  if (request.rank >= job.ranks.size() || !may_reconnect(job.ranks[request.rank])) return;
  try {
    FdPasser::send(connection, job.node_memory.get());
  } catch (const Error&) {
    return;  // the process has exited
  }
  Rank& rank = job.ranks[request.rank];
  rank.attach(std::move(connection));
  rank.replies.clear();
  rank.has_reconnected = true;
}

}  // namespace

void PmiServer::watch(Job& job, Poller& poller) {
  // The ranks come first, so that a reconnection is judged by all that they have sent before it.
  for (Rank& rank : job.ranks) watch(rank, poller);
  job.reconnections.remove_if([](const UniqueFd& connection) { return !connection; });
  for (UniqueFd& connection : job.reconnections)
    poller.on_readable(connection.get(), [&job, &connection] { reconnect(job, std::move(connection)); });
  if (job.listener)
    poller.on_readable(job.listener.get(),
                       [&job] { job.reconnections.push_back(accept_same_user(job.listener)); });
}

void PmiServer::watch(Rank& rank, Poller& poller) {
  if (!rank.socket) return;
  if (!rank.replies.empty()) poller.on_writable(rank.socket.get(), [&rank] { send_replies(rank); });
  if (rank.replies.size() < max_reply_backlog) {
    poller.on_readable(rank.socket.get(), [this, &rank] { serve(rank); });
  }
}

void PmiServer::watch_names(Poller& poller) {
  for (const auto& [service, name] : names_) {
    if (!name.listener) continue;
    poller.on_readable(name.listener.get(), [this, service = service] {
      const auto found = names_.find(service);  // it may have been unpublished in this iteration
      if (found == names_.end() || !found->second.listener) return;
      const std::string& port = found->second.port;
      if (const UniqueFd client = accept_same_user(found->second.listener))
        send(client.get(), port.data(), port.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    });
  }
}

void PmiServer::mark_lost(Rank& rank) {
  rank.is_lost = true;
  ++rank.job.lost_count;
  if (std::exchange(rank.in_barrier, false)) --rank.job.in_barrier;
  try_finish_barrier(rank.job);
}

void PmiServer::finish(Rank& rank) {
  // A surviving child of the rank may hold the other end, and must not prolong the loop.
  shutdown(rank.socket.get(), SHUT_RD);
  while (serve(rank)) continue;
  rank.socket = {};
}

// True if there may be more to read.
bool PmiServer::serve(Rank& rank) {
  if (!rank.socket) return false;
  try {
    const LineReader::FillResult filled = rank.requests.fill();
    while (const auto line = rank.requests.pop_line()) rank.replies += handle_request(rank, *line);
    send_replies(rank);
    if (filled == LineReader::FillResult::end_of_file) rank.socket = {};
    return filled == LineReader::FillResult::data;
  } catch (const Error& error) {
    rank.socket = {};
    delegate_.on_rank_failure(rank, 1, format_text("sent the launcher a bad request: {}", error.what()));
    return false;
  }
}

std::string PmiServer::handle_request(Rank& rank, std::string_view line) {
  const PmiMessage request(line);
  if (rank.spawn.is_in_block() || request["mcmd"] == "spawn") return continue_spawn(rank.spawn, line);

  const std::string_view command = request["cmd"];
  Job& job = rank.job;
  if (command == "init") {
    rank.initialized = rank.ever_initialized = true;
    const int code = request["pmi_version"] == "2" ? -1 : 0;
    return PmiMessage::build(
        {{"cmd", "response_to_init"}, {"pmi_version", 1}, {"pmi_subversion", 1}, {"rc", code}});
  }
  if (command == "finalize") {
    rank.initialized = false;
    return "cmd=finalize_ack\n";
  }
  if (command == "get_maxes") return "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n";
  if (command == "get_appnum")
    return PmiMessage::build({{"cmd", "appnum"}, {"rc", 0}, {"appnum", rank.program}});
  if (command == "get_universe_size") {
    return PmiMessage::build(
        {{"cmd", "universe_size"}, {"rc", 0}, {"size", universe_size_ > 0 ? universe_size_ : -1}});
  }
  if (command == "get_my_kvsname") {
    return PmiMessage::build({{"cmd", "my_kvsname"}, {"rc", 0}, {"kvsname", format_text("weft_{}", job.id)}});
  }
  if (command == "put") {
    job.values[std::string(request["key"])] = request["value"];
    return make_success_reply("put_result");
  }
  if (command == "get") {
    const auto found = job.values.find(std::string(request["key"]));
    if (found == job.values.end())
      return make_error_reply("get_result", format_text("key {} not found", request["key"]));
    return PmiMessage::build(
        {{"cmd", "get_result"}, {"rc", 0}, {"msg", "success"}, {"value", found->second}});
  }
  if (command == "barrier_in") {
    enter_barrier(rank);
    return {};
  }
  if (command == "abort") {
    std::int64_t code = 1;
    parse_integer(request["exitcode"], code);
    const int status = static_cast<int>(code & 0xff);
    delegate_.on_rank_failure(rank, status != 0 ? status : 1,
                              format_text("aborted the job with code {}", code));
    return {};
  }
  return handle_name_request(command, request);
}

std::string PmiServer::handle_name_request(std::string_view command, const PmiMessage& request) {
  const std::string service(request["service"]);
  if (command == "publish_name") {
    if (names_.contains(service)) return make_error_reply("publish_result", "name already published");
    names_[service] = {std::string(request["port"]), listen_at(get_service_address(service))};
    return make_success_reply("publish_result");
  }
  if (command == "unpublish_name") {
    return names_.erase(service) > 0 ? make_success_reply("unpublish_result")
                                     : make_error_reply("unpublish_result", "service not found");
  }
  if (command != "lookup_name") fail(ErrorClass::other, "unknown command '{}'", command.substr(0, 64));
  if (!names_.contains(service)) return make_error_reply("lookup_result", "service not found");
  return PmiMessage::build(
      {{"cmd", "lookup_result"}, {"rc", 0}, {"msg", "success"}, {"port", names_[service].port}});
}

std::string PmiServer::continue_spawn(SpawnRequest& pending, std::string_view line) {
  if (!pending.add_line(line)) return {};
  const SpawnRequest request = std::exchange(pending, {});
  try {
    delegate_.spawn(request.get_options(), request.get_values());
    return make_success_reply("spawn_result");
  } catch (const Error& error) {
    return make_error_reply("spawn_result",
                            request.is_escaped() ? escape_for_pmi(error.what()) : error.what());
  }
}

}  // namespace weft::mpiexec
