#include "job/singleton.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/module.hpp"
#include "directories.h"

namespace weft {

PmiClient& Singleton::get_server() {
  if (server_) return *server_;
  int sockets[2];
  check_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), "create a socket for mpiexec");
  UniqueFd local_end(sockets[0]);
  const UniqueFd remote_end(sockets[1]);

  std::string command[] = {std::filesystem::path(get_module_directory()) / WEFT_MODULES_TO_BIN / "mpiexec",
                           "--serve-parent", "3"};
  char* arguments[] = {command[0].data(), command[1].data(), command[2].data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, remote_end.get(), 3);
  // Otherwise the children would keep this program's files open.
  posix_spawn_file_actions_addclosefrom_np(&actions, 4);
  const int error = posix_spawn(&server_pid_, arguments[0], &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorClass::spawn, "cannot run {}: {}", command[0], std::strerror(error));

  socket_ = std::move(local_end);
  return server_.emplace(socket_.get());
}

// Waits for the children, whose output mpiexec forwards.
void Singleton::finalize() {
  if (!server_) return;
  server_->finalize();
  server_.reset();
  shutdown(socket_.get(), SHUT_RDWR);
  socket_ = {};
  TEMP_FAILURE_RETRY(waitpid(server_pid_, nullptr, 0));
}

}  // namespace weft
