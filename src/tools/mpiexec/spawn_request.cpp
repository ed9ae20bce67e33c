#include "tools/mpiexec/spawn_request.hpp"

#include "job/pmi_message.hpp"
#include "tools/mpiexec/option_table.hpp"
#include "tools/mpiexec/option_values.hpp"

namespace weft::mpiexec {
namespace {

using Fields = std::map<std::string, std::string>;

// The info keys of the standard, MPICH and Open MPI whose value is that of an option.
constexpr std::pair<std::string_view, std::string_view> options_by_key[] = {
    {"wdir", "-wdir"},
    {"path", "-path"},
    {"arch", "-arch"},
    {"mpi_initial_errhandler", "-initial-errhandler"},
    {"mpi_memory_alloc_kinds", "-memory-alloc-kinds"},
    {"host", "-host"},
    {"hosts", "-host"},
    {"add-host", "-host"},
    {"hostfile", "-hostfile"},
    {"add-hostfile", "-hostfile"},
    {"map_by", "-map-by"},
    {"rank_by", "-rank-by"},
    {"bind_to", "-bind-to"},
    {"npernode", "-npernode"},
    {"ppr", "-ppr"},
};

const std::string& get_field(const Fields& block, const std::string& key) {
  static const std::string absent;
  const auto found = block.find(key);
  return found != block.end() ? found->second : absent;
}

// Calls visit(key, value) for one of the numbered lists in a block.
template <class Visit>
void for_each_pair(const Fields& block, std::string_view list, Visit visit) {
  for (int index = 0; block.contains(format_text("{}_key_{}", list, index)); ++index) {
    visit(get_field(block, format_text("{}_key_{}", list, index)),
          get_field(block, format_text("{}_val_{}", list, index)));
  }
}

// An unknown key is a hint, which the standard allows to be ignored.
void apply_info(ParseState& state, const std::string& key, const std::string& value) try {
  for (const auto& [name, option] : options_by_key) {
    if (name == key) return apply_option(state, {option, value, {}});
  }
  if (key == "env") {
    for (const std::string& variable : split(value, "\n")) apply_option(state, {"-x", variable, {}});
  }
} catch (const Error& error) {
  fail(ErrorClass::spawn, "the info key {} is invalid: {}", key, error.what());
}

}  // namespace

bool SpawnRequest::add_line(std::string_view line) {
  size_ += line.size() + 1;
  if (size_ > max_spawn_request_size)
    fail(ErrorClass::other, "a spawn request exceeds {} bytes", max_spawn_request_size);
  if (!is_in_block_) blocks_.emplace_back();
  Block& block = blocks_.back();
  is_in_block_ = trim(line) != "endcmd";
  if (is_in_block_) {
    const std::size_t equals = line.find('=');
    block[std::string(line.substr(0, equals))] = line.substr(equals + 1);
    return false;
  }
  is_escaped_ = block.contains("escaped");
  for (auto& [key, value] : block) {
    if (is_escaped_) value = unescape_from_pmi(value);
  }
  parse_number("nprocs", block["nprocs"], 1);
  return block["spawnssofar"] == block["totspawns"];
}

Options SpawnRequest::get_options() const {
  ParseState state;
  state.in_first_segment = false;
  state.options.launcher = "fork";
  for (const Block& block : blocks_) {
    Program& program = state.program;
    program.command = {get_field(block, "execname")};
    program.ranks = parse_number("nprocs", get_field(block, "nprocs"), 1);
    for (int index = 1; block.contains(format_text("arg{}", index)); ++index)
      program.command.push_back(get_field(block, format_text("arg{}", index)));
    for_each_pair(block, "info",
                  [&](const std::string& key, const std::string& value) { apply_info(state, key, value); });
    state.options.programs.push_back(std::exchange(program, {}));
  }
  finish_options(state);
  for (const Host& host : state.options.layout.hosts) {
    if (!host.is_local())
      fail(ErrorClass::spawn, "the info selects the host {}, but this job can spawn only on its own",
           host.name);
  }
  return std::move(state.options);
}

std::map<std::string, std::string> SpawnRequest::get_values() const {
  Fields values;
  for (const Block& block : blocks_)
    for_each_pair(block, "preput",
                  [&](const std::string& key, const std::string& value) { values[key] = value; });
  return values;
}

}  // namespace weft::mpiexec
