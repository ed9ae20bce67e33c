// The requests of PMI-1 for dynamic processes: spawn and the name service.
#include "job/pmi_client.hpp"

namespace weft {
namespace {

// One program of a spawn request: a field on each line.
class SpawnBlock {
 public:
  // Only Weft's mpiexec accepts escaped values, which can hold any text.
  explicit SpawnBlock(bool escaped)
      : escaped_(escaped), text_(escaped ? "mcmd=spawn\nescaped=1\n" : "mcmd=spawn\n") {}

  void add(std::string_view key, std::string_view value) {
    if (!escaped_ && value.find('\n') != std::string_view::npos)
      fail(ErrorClass::spawn, "this launcher cannot transmit the newline in '{}'", value.substr(0, 60));
    const std::string line =
        format_text("{}={}\n", key, escaped_ ? escape_for_pmi(value) : std::string(value));
    if (line.size() >= max_pmi_line_length)
      fail(ErrorClass::spawn, "'{}...' exceeds the PMI limit of {} bytes", value.substr(0, 60),
           max_pmi_line_length);
    text_ += line;
  }

  void add_pairs(std::string_view list, const Launcher::Program::Hints& pairs) {
    add(format_text("{}_num", list), std::to_string(pairs.size()));
    for (size_t i = 0; i < pairs.size(); ++i) {
      add(format_text("{}_key_{}", list, i), pairs[i].first);
      add(format_text("{}_val_{}", list, i), pairs[i].second);
    }
  }

  std::string to_string() const { return text_ + "endcmd"; }

 private:
  bool escaped_;
  std::string text_;
};

}  // namespace

int PmiClient::get_universe_size() {
  if (const int size = get_delegated_number("WEFT_UNIVERSE_SIZE").value_or(0); size > 0) return size;
  std::int64_t size = 0;
  const bool known = parse_integer(send_request("cmd=get_universe_size", "universe_size", "size"), size);
  return known && size > 0 && size == static_cast<int>(size) ? static_cast<int>(size) : 0;
}

void PmiClient::spawn(std::span<const Program> programs, std::string_view port) {
  std::string request;
  for (size_t index = 0; index < programs.size(); ++index) {
    const Program& program = programs[index];
    SpawnBlock block(is_weft_mpiexec_);
    block.add("nprocs", std::to_string(program.rank_count));
    block.add("execname", program.command[0]);
    block.add("totspawns", std::to_string(programs.size()));
    block.add("spawnssofar", std::to_string(index + 1));
    for (size_t i = 1; i < program.command.size(); ++i)
      block.add(format_text("arg{}", i), program.command[i]);
    block.add("argcnt", std::to_string(program.command.size() - 1));
    Program::Hints values;
    if (!port.empty()) values.emplace_back(parent_port_key, port);
    block.add_pairs("preput", values);
    block.add_pairs("info", program.hints);
    request += format_text("{}{}", index > 0 ? "\n" : "", block.to_string());
  }
  if (request.size() >= max_spawn_request_size)
    fail(ErrorClass::spawn, "the commands exceed the limit of {} bytes", max_spawn_request_size);
  const Reply reply = try_request(request, "spawn_result", "msg");
  if (!reply.succeeded)
    fail(ErrorClass::spawn, "the launcher rejected the spawn request: {}", unescape_from_pmi(reply.field));
}

std::string PmiClient::get_parent_port() {
  return send_request(format_text("cmd=get kvsname={} key={}", get_kvs_name(), parent_port_key), "get_result",
                      "value");
}

bool PmiClient::publish(std::string_view service, std::string_view port) {
  const std::string request =
      format_text("cmd=publish_name service={} port={}", escape_for_pmi(service), escape_for_pmi(port));
  return try_request(request, "publish_result").succeeded;
}

bool PmiClient::unpublish(std::string_view service) {
  return try_request(format_text("cmd=unpublish_name service={}", escape_for_pmi(service)),
                     "unpublish_result")
      .succeeded;
}

std::optional<std::string> PmiClient::lookup(std::string_view service) {
  const Reply reply = try_request(format_text("cmd=lookup_name service={}", escape_for_pmi(service)),
                                  "lookup_result", "port");
  return reply.succeeded && !reply.field.empty() ? std::optional(unescape_from_pmi(reply.field))
                                                 : std::nullopt;
}

}  // namespace weft
