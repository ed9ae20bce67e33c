#include "job/fd_passer.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "job/local_socket.hpp"

namespace weft {
namespace {

// One byte of data, with a control buffer for one descriptor.
struct FdMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{nullptr, 0, &data, 1, control, sizeof control, 0};
};

}  // namespace

FdPasser::FdPasser() : listener_(create_local_socket(SOCK_STREAM)), name_(autobind(listener_)) {
  check_system(listen(listener_.get(), SOMAXCONN), "listen for ranks on this node");
}

bool FdPasser::send_to_next_client(int descriptor) {
  const UniqueFd client = accept_same_user(listener_);
  if (client) send(client, descriptor);
  return static_cast<bool>(client);
}

void FdPasser::send(const UniqueFd& client, int descriptor) {
  FdMessage fd_message;
  cmsghdr* header = CMSG_FIRSTHDR(&fd_message.message);
  header->cmsg_len = CMSG_LEN(sizeof descriptor);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  check_system(TEMP_FAILURE_RETRY(sendmsg(client.get(), &fd_message.message, MSG_NOSIGNAL)),
               "send the descriptor of shared memory");
}

UniqueFd FdPasser::connect(std::string_view name) {
  UniqueFd connection = connect_same_user(LocalAddress(name));
  if (!connection) fail_system("connect to a rank on this node");
  return connection;
}

UniqueFd FdPasser::receive(const UniqueFd& connection) {
  FdMessage fd_message;
  check_system(TEMP_FAILURE_RETRY(recvmsg(connection.get(), &fd_message.message, MSG_CMSG_CLOEXEC)),
               "receive shared memory");
  const cmsghdr* header = CMSG_FIRSTHDR(&fd_message.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) {
    fail(ErrorClass::other, "cannot receive shared memory: its owner exited, or too many files are open");
  }
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  return UniqueFd(descriptor);
}

}  // namespace weft
