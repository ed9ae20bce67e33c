#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "base/system.hpp"
#include "job/pmi_client.hpp"

namespace weft {

// A program that was started without a launcher is a job of one rank. To spawn, or to publish a name, it
// starts its own mpiexec.
class Singleton final : public Launcher {
 public:
  Identity init() override { return {.self = {.job = job_}}; }
  void finalize() override;
  void put(std::string_view key, std::string_view value) override { values_[std::string(key)] = value; }
  std::string get(int, std::string_view key) override { return values_[std::string(key)]; }
  void barrier(FunctionRef<void()>) override {}
  void abort(int) override {}

  bool is_single_host() const override { return true; }
  void spawn(std::span<const Program> programs, std::string_view port) override {
    get_server().spawn(programs, port);
  }
  bool publish(std::string_view service, std::string_view port) override {
    return get_server().publish(service, port);
  }
  bool unpublish(std::string_view service) override { return server_ && server_->unpublish(service); }
  std::optional<std::string> lookup(std::string_view service) override {
    return server_ ? server_->lookup(service) : std::nullopt;
  }

 private:
  PmiClient& get_server();

  std::uint64_t job_ = get_random_uint64() >> 1 | 1;
  std::map<std::string, std::string> values_;
  UniqueFd socket_;
  std::optional<PmiClient> server_;
  pid_t server_pid_ = 0;
};

}  // namespace weft
