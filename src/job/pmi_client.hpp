// The PMI-1 client, for Weft's mpiexec, Hydra and `srun --mpi=pmi2`.
#pragma once

#include <mutex>

#include "job/launcher.hpp"
#include "job/pmi_message.hpp"

namespace weft {

class PmiClient final : public Launcher {
 public:
  PmiClient();

  // Connects to an mpiexec that a singleton has started. Do not call init(): the singleton keeps its
  // identity.
  explicit PmiClient(int socket);

  Identity init() override;
  void finalize() override;
  std::string get_host_id() override;
  UniqueFd get_shared_memory() override;
  void put(std::string_view key, std::string_view value) override;
  std::string get(int rank, std::string_view key) override;
  void barrier(FunctionRef<void()> make_progress) override;
  void abort(int status) override;

  int get_universe_size() override;
  bool is_single_host() const override { return is_weft_mpiexec_; }
  void spawn(std::span<const Program> programs, std::string_view port) override;
  std::string get_parent_port() override;
  bool publish(std::string_view service, std::string_view port) override;
  bool unpublish(std::string_view service) override;
  std::optional<std::string> lookup(std::string_view service) override;

 private:
  struct Reply {
    bool succeeded;
    std::string field;
  };

  void recover_descriptors();
  void send_init();
  void send(std::string_view request);
  Reply read_reply(std::string_view reply, std::string_view field, bool may_fail);
  void receive(std::string_view reply) { read_reply(reply, {}, false); }
  std::string send_request(std::string_view request, std::string_view reply, std::string_view field = {});
  Reply try_request(std::string_view request, std::string_view reply, std::string_view field = {});
  void read_init_reply();
  const std::string& get_kvs_name();

  std::mutex request_mutex_;  // each progress context calls get() under its own lock
  int socket_;
  int memory_ = -1;
  LineReader reader_;
  bool is_weft_mpiexec_;  // Weft's mpiexec, which passes the job's identity and memory without round trips
  bool is_init_reply_pending_ = false;
  bool is_finalized_ = false;
  Identity identity_;
  std::string kvs_name_;
};

}  // namespace weft
