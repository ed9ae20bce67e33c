// Serves PMI-1 requests, with the same replies as Hydra.
#pragma once

#include <map>
#include <string>

#include "tools/mpiexec/job.hpp"
#include "tools/mpiexec/poller.hpp"

namespace weft::mpiexec {

class PmiServer {
 public:
  // Handles the requests that affect processes.
  class Delegate {
   public:
    virtual void on_rank_failure(Rank& rank, int status, const std::string& cause) = 0;
    // Throws if the job cannot be started.
    virtual void spawn(const Options& options, std::map<std::string, std::string> values) = 0;

   protected:
    ~Delegate() = default;
  };

  PmiServer(Delegate& delegate, int universe_size) : delegate_(delegate), universe_size_(universe_size) {}

  void watch(Job& job, Poller& poller);
  void watch_names(Poller& poller);

  // Serves the remaining requests of a rank that has exited, and closes its socket.
  void finish(Rank& rank);
  // No barrier waits for the rank from now on.
  static void mark_lost(Rank& rank);

 private:
  struct PublishedName {
    std::string port;
    UniqueFd listener;  // for other jobs on this host; none if one of them has published the name too
  };

  void watch(Rank& rank, Poller& poller);
  bool serve(Rank& rank);
  std::string handle_request(Rank& rank, std::string_view line);
  std::string handle_name_request(std::string_view command, const PmiMessage& request);
  std::string continue_spawn(SpawnRequest& pending, std::string_view line);

  Delegate& delegate_;
  int universe_size_;
  std::map<std::string, PublishedName> names_;
};

}  // namespace weft::mpiexec
