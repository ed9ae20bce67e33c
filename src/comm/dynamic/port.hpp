// Where a server accepts connections from groups that it has no communicator with.
//
// A client that can share memory with it connects to a local socket, and needs no network. Any other sends a
// connect_request frame, and gets a message in reply. The name holds what both kinds need, and is a secret.
#pragma once

#include <deque>
#include <optional>

#include "comm/dynamic/leader_channel.hpp"

namespace weft {

class Port final : public Object {
 public:
  enum class Scope { this_host, any_host };
  using Timeout = std::optional<int>;  // in seconds, or none

  // It stays open until close(). Where libfabric cannot be used, its scope is this host.
  static Port& open(ProgressContext& progress, Scope scope);
  void close();
  static void close_all();

  // Throws unless this process has it open.
  static Port& find(std::string_view name);

  const std::string& get_name() const { return name_; }

  // These two wait for each other, for as long as the port is open. A client that times out withdraws, and
  // accept() skips it.
  Ref<LeaderChannel> accept();
  static Ref<LeaderChannel> connect(ProgressContext& progress, std::string_view name, Timeout timeout = {});

  static void set_frame_handler(ProgressContext& progress);

 private:
  struct PendingConnection {
    Ref<Peer> client;
    int tag;
  };

  Port(ProgressContext& progress, Scope scope);
  Ref<LeaderChannel> try_accept();

  ProgressContext& progress_;
  std::uint64_t number_;
  std::string name_;
  UniqueFd listener_;
  std::deque<PendingConnection> pending_;
  bool is_closed_ = false;
};

}  // namespace weft
