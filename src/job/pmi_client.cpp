#include "job/pmi_client.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/system.hpp"
#include "job/job_id.hpp"
#include "job/process_mapping.hpp"
#include "job/reconnect.hpp"
#include "job/signal_safe_text.hpp"

namespace weft {
namespace {

std::int64_t parse_number(std::string_view source, std::string_view digits, std::int64_t min_value,
                          std::int64_t max_value = INT_MAX) {
  std::int64_t number = 0;
  if (!parse_integer(trim(digits), number) || number < min_value || number > max_value) {
    fail(ErrorClass::other, "the launcher set {} to the invalid value '{}'", source, digits);
  }
  return number;
}

std::int64_t parse_variable(const char* name, std::int64_t min_value, std::int64_t max_value = INT_MAX) {
  const char* value = std::getenv(name);
  return parse_number(name, value != nullptr ? value : "", min_value, max_value);
}

// Hydra drops the output that it has not yet read when it receives an abort request.
void wait_for_output_drain() {
  const Nanoseconds deadline = get_time_ns() + 200 * millisecond;
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat file {};
    if (fstat(output, &file) != 0 || !S_ISFIFO(file.st_mode)) continue;
    for (int unread_size = 0;
         ioctl(output, FIONREAD, &unread_size) == 0 && unread_size > 0 && get_time_ns() < deadline;)
      poll(nullptr, 0, 1);
  }
}

}  // namespace

PmiClient::PmiClient()
    : socket_(static_cast<int>(parse_variable("PMI_FD", 0))),
      reader_(socket_),
      is_weft_mpiexec_(std::getenv("WEFT_JOB") != nullptr) {
  identity_.size = static_cast<int>(parse_variable("PMI_SIZE", 1));
  identity_.self.rank = parse_variable("PMI_RANK", 0, identity_.size - 1);
  identity_.spawned = std::getenv("PMI_SPAWNED") != nullptr && parse_variable("PMI_SPAWNED", 0) != 0;
  if (is_weft_mpiexec_) memory_ = static_cast<int>(parse_variable("WEFT_NODE_FD", 0));
  // Only a memory file has seals: this keeps Weft from resizing some other file with the same number.
  struct stat file {};
  if (fstat(socket_, &file) != 0 || !S_ISSOCK(file.st_mode) ||
      (is_weft_mpiexec_ && fcntl(memory_, F_GET_SEALS) < 0))
    recover_descriptors();
  fcntl(socket_, F_SETFD, FD_CLOEXEC);
  if (is_weft_mpiexec_) fcntl(memory_, F_SETFD, FD_CLOEXEC);
}

// Like the inherited ones, the new descriptors stay open until the process exits.
void PmiClient::recover_descriptors() {
  if (is_weft_mpiexec_) {
    LauncherDescriptors descriptors =
        reconnect_to_mpiexec(parse_variable("WEFT_JOB", 1, max_count), identity_.self.rank);
    socket_ = descriptors.socket.detach();
    memory_ = descriptors.memory.detach();
  } else {
    socket_ = copy_socket_from_ancestor(socket_).detach();
  }
  reader_ = LineReader(socket_);
}

PmiClient::PmiClient(int socket) : socket_(socket), reader_(socket), is_weft_mpiexec_(true) { send_init(); }

void PmiClient::send_init() {
  send("cmd=init pmi_version=1 pmi_subversion=1");
  is_init_reply_pending_ = true;
  is_finalized_ = false;
}

Launcher::Identity PmiClient::init() {
  if (is_finalized_ && !is_weft_mpiexec_) {
    fail(ErrorClass::other, "this launcher cannot start MPI again after MPI_Finalize; Weft's mpiexec can");
  }
  send_init();
  // mpiexec replies when the debugger has attached.
  if (std::getenv("WEFT_AWAIT_DEBUGGER") != nullptr) read_init_reply();
  if (is_weft_mpiexec_) {
    identity_.self.job = parse_variable("WEFT_JOB", 1, max_count);
  } else {
    identity_.self.job = make_job_id(get_kvs_name());
  }
  // Also set when mpiexec has delegated the job to a launcher, which sees only one program.
  if (std::getenv("WEFT_APPNUM") != nullptr) {
    identity_.application_index = static_cast<int>(parse_variable("WEFT_APPNUM", 0));
  } else {
    const std::int64_t application_index =
        parse_number("appnum", send_request("cmd=get_appnum", "appnum", "appnum"), -1);
    identity_.application_index = application_index < 0 ? 0 : static_cast<int>(application_index);
  }
  return identity_;
}

void PmiClient::finalize() {
  send_request("cmd=finalize", "finalize_ack");
  is_finalized_ = true;
}

std::string PmiClient::get_host_id() {
  // Hydra counts each line of its host file as a host, so the mpiexec that has written the file knows better.
  if (const char* index = std::getenv("WEFT_HOST_INDEX")) return index;
  // Hydra omits a mapping that is too long.
  const Reply reply = try_request(format_text("cmd=get kvsname={} key=PMI_process_mapping", get_kvs_name()),
                                  "get_result", "value");
  const std::vector<int> hosts = parse_process_mapping(reply.field, identity_.size);
  return hosts.empty() ? std::string() : std::to_string(hosts[identity_.self.rank]);
}

UniqueFd PmiClient::get_shared_memory() {
  if (!is_weft_mpiexec_) return {};
  check_system(fcntl(memory_, F_GET_SEALS), "use the launcher's shared memory WEFT_NODE_FD");
  return UniqueFd(check_system(fcntl(memory_, F_DUPFD_CLOEXEC, 0), "open the job's shared memory"));
}

void PmiClient::put(std::string_view key, std::string_view value) {
  send_request(
      format_text("cmd=put kvsname={} key={}-{} value={}", get_kvs_name(), key, identity_.self.rank, value),
      "put_result");
}

std::string PmiClient::get(int rank, std::string_view key) {
  return send_request(format_text("cmd=get kvsname={} key={}-{}", get_kvs_name(), key, rank), "get_result",
                      "value");
}

void PmiClient::barrier(FunctionRef<void()> make_progress) {
  read_init_reply();
  send("cmd=barrier_in");
  for (pollfd reply{socket_, POLLIN, 0}; poll(&reply, 1, 1) <= 0;) make_progress();
  receive("barrier_out");
}

void PmiClient::abort(int status) {
  if (is_finalized_) return;
  if (!is_weft_mpiexec_) wait_for_output_drain();
  SignalSafeText request;
  request << "cmd=abort exitcode=" << status << "\n";
  ::send(socket_, request.get_view().data(), request.get_view().size(), MSG_NOSIGNAL);
}

void PmiClient::send(std::string_view request) {
  const std::string line = format_text("{}\n", request);
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t size = TEMP_FAILURE_RETRY(::send(socket_, &line[sent], line.size() - sent, MSG_NOSIGNAL));
    sent += check_system(size, "write to the launcher");
  }
}

PmiClient::Reply PmiClient::read_reply(std::string_view reply, std::string_view field, bool may_fail) {
  const std::optional<std::string_view> line = reader_.read_line();
  if (!line) fail(ErrorClass::other, "the launcher has closed its connection");
  const PmiMessage message(*line);
  const bool succeeded = message["rc"].empty() || message["rc"] == "0";
  if (message["cmd"] != reply || !(succeeded || may_fail)) {
    fail(ErrorClass::other, "the launcher replied '{}' instead of a successful {}", *line, reply);
  }
  return {succeeded, std::string(message[field])};
}

std::string PmiClient::send_request(std::string_view request, std::string_view reply,
                                    std::string_view field) {
  const std::lock_guard guard(request_mutex_);
  read_init_reply();
  send(request);
  return read_reply(reply, field, false).field;
}

PmiClient::Reply PmiClient::try_request(std::string_view request, std::string_view reply,
                                        std::string_view field) {
  const std::lock_guard guard(request_mutex_);
  read_init_reply();
  send(request);
  return read_reply(reply, field, true);
}

void PmiClient::read_init_reply() {
  if (std::exchange(is_init_reply_pending_, false)) receive("response_to_init");
}

const std::string& PmiClient::get_kvs_name() {
  if (kvs_name_.empty()) kvs_name_ = send_request("cmd=get_my_kvsname", "my_kvsname", "kvsname");
  return kvs_name_;
}

}  // namespace weft
