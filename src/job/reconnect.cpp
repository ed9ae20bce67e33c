#include "job/reconnect.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "base/system.hpp"
#include "job/fd_passer.hpp"

namespace weft {
namespace {

// Returns the number after "`name`:" in a file of /proc, or 0 if there is none.
long read_field(const std::string& path, std::string_view name, int base) {
  const std::string content = read_small_file(path);
  const std::size_t offset = content.find(format_text("\n{}:", name));
  return offset != std::string::npos ? std::strtol(&content[offset + name.size() + 2], nullptr, base) : 0;
}

bool has_variable(long pid, std::string_view assignment) {
  const UniqueFd file(open(format_text("/proc/{}/environ", pid).c_str(), O_RDONLY | O_CLOEXEC));
  std::string content(1, '\0');
  char chunk[4096];
  for (ssize_t size = 0; (size = read(file.get(), chunk, sizeof chunk)) > 0;) content.append(chunk, size);
  return content.find(format_text("{0}{1}{0}", '\0', assignment)) != std::string::npos;
}

// A process that has initialized MPI has set close-on-exec, and its descendants must not act as its rank.
bool has_inheritable_socket(long pid, int descriptor) {
  struct stat file {};
  return stat(format_text("/proc/{}/fd/{}", pid, descriptor).c_str(), &file) == 0 && S_ISSOCK(file.st_mode) &&
         (read_field(format_text("/proc/{}/fdinfo/{}", pid, descriptor), "flags", 8) & O_CLOEXEC) == 0;
}

}  // namespace

LauncherDescriptors reconnect_to_mpiexec(std::uint64_t job, std::uint64_t rank) {
  UniqueFd socket = connect_same_user(get_reconnect_address(job));
  const ReconnectRequest request{rank};
  if (!socket || TEMP_FAILURE_RETRY(send(socket.get(), &request, sizeof request, MSG_NOSIGNAL)) < 0)
    fail_system("reach mpiexec after the launcher's socket PMI_FD was closed");
  try {
    UniqueFd memory = FdPasser::receive(socket);
    return {std::move(socket), std::move(memory)};
  } catch (const Error&) {
    fail(ErrorClass::other,
         "the launcher's socket PMI_FD is closed, and rank {} has ended or another process has initialized "
         "it. To "
         "run this program as a job of its own, start it with mpiexec",
         rank);
  }
}

UniqueFd copy_socket_from_ancestor(int descriptor) {
  const std::string assignment = format_text("PMI_FD={}", descriptor);
  for (long pid = getppid(); pid > 0 && has_variable(pid, assignment);
       pid = read_field(format_text("/proc/{}/status", pid), "PPid", 10)) {
    if (!has_inheritable_socket(pid, descriptor)) continue;
    const UniqueFd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    UniqueFd socket(process ? static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), descriptor, 0)) : -1);
    if (!socket)
      fail_system(format_text(
          "copy the launcher's socket PMI_FD from process {}, which has closed it for this one", pid));
    return socket;
  }
  fail(ErrorClass::other, "the launcher's socket {} is closed, and no parent process can pass it on",
       assignment);
}

}  // namespace weft
