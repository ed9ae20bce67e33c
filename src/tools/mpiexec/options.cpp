#include "tools/mpiexec/options.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tools/mpiexec/binding.hpp"
#include "tools/mpiexec/option_table.hpp"
#include "tools/mpiexec/option_values.hpp"
#include "tools/mpiexec/parameters.hpp"
#include "tools/mpiexec/slurm_allocation.hpp"

namespace weft::mpiexec {
namespace {

using Action = Options::Action;
using ArgumentSpan = std::span<const std::string>;

auto get_option_tables() {
  return std::array{get_general_options(), get_host_options(), get_placement_options()};
}

const Option* find_option(std::span<const Option> table, std::string_view input) {
  const std::string_view name = input.substr(input.starts_with("--") ? 2 : 1);
  for (const Option& option : table) {
    for (std::string_view rest = option.names; !rest.empty();) {
      const auto [first, others] = split_at(rest, ' ');
      if (first == name) return &option;
      rest = others;
    }
  }
  return nullptr;
}

const Option& find_option(std::string_view input) {
  for (const std::span<const Option> table : get_option_tables()) {
    if (const Option* option = find_option(table, input)) return *option;
  }
  fail(ErrorClass::arg, "unknown option {}; --help lists the options", input);
}

std::string_view pop_argument(ArgumentSpan& rest) { return std::exchange(rest, rest.subspan(1)).front(); }

// Accepts "-name value", "--name=value", and for a pair of values also "-name first=second".
void parse_option(ParseState& state, ArgumentSpan& rest) {
  const std::string_view input = pop_argument(rest);
  ParsedOption parsed{input.substr(0, input.find('=')), {}, {}};
  const Option& option = find_option(parsed.name);
  const auto next_value = [&] {
    if (rest.empty()) fail(ErrorClass::arg, "{} must be followed by {}", parsed.name, option.values);
    return pop_argument(rest);
  };
  const bool attached = parsed.name.size() < input.size();
  if (option.values.empty()) {
    if (attached) fail(ErrorClass::arg, "{} takes no value", parsed.name);
  } else {
    parsed.value = attached ? input.substr(parsed.name.size() + 1) : next_value();
  }
  if (option.values.find(' ') != std::string_view::npos) {
    const std::size_t equals = parsed.value.find('=');
    parsed.second_value = equals != std::string::npos ? parsed.value.substr(equals + 1) : next_value();
    parsed.value = parsed.value.substr(0, equals);
  }
  apply_option(state, parsed);
}

// Options that are not followed by a program apply to the next program that is parsed.
void parse_programs(ParseState& state, ArgumentSpan rest) {
  while (!rest.empty()) {
    while (!rest.empty() && rest.front().starts_with('-') && rest.front() != "--") parse_option(state, rest);
    if (!rest.empty() && rest.front() == "--") pop_argument(rest);
    Program& program = state.program;
    while (!rest.empty() && rest.front() != ":") program.command.emplace_back(pop_argument(rest));
    if (!rest.empty()) pop_argument(rest);
    if (program.command.empty()) continue;
    if (const std::string counts = std::exchange(state.soft_counts, {}); !counts.empty()) {
      program.ranks =
          select_soft_count(counts, program.ranks > 0 ? program.ranks : get_allowed_cpus().count());
    }
    state.in_first_segment = false;
    state.options.programs.push_back(std::exchange(program, {}));
  }
}

// A line that ends in a backslash continues on the next line.
void parse_config_file(ParseState& state, const std::string& path) {
  std::string continued_line;
  for_each_line(path, [&](std::string_view line) {
    if (line.starts_with('#')) return;
    continued_line += line;
    if (continued_line.ends_with('\\')) {
      continued_line.back() = ' ';
    } else {
      parse_programs(state, split_quoted(std::exchange(continued_line, {})));
    }
  });
  parse_programs(state, split_quoted(continued_line));
  if (!state.config_files.empty())
    fail(ErrorClass::arg, "{} includes another config file, which is not supported", path);
}

// A launcher that a rank runs stays on that rank's host.
void select_batch_system(Options& options) {
  HostSelection& selection = options.host_selection;
  const bool is_nested = std::getenv("PMI_RANK") != nullptr || std::getenv("PMIX_RANK") != nullptr;
  options.in_slurm_allocation =
      options.launcher == "slurm" || selection.batch_system == "slurm" ||
      (options.launcher.empty() && selection.batch_system.empty() && is_in_slurm_allocation());
  if (selection.batch_system.empty() && (is_nested || options.launcher == "fork"))
    selection.batch_system = "user";
  if (is_nested) selection.default_host_file.clear();
}

}  // namespace

void apply_option(ParseState& state, const ParsedOption& parsed) {
  const Option& option = find_option(parsed.name);
  option.apply(state, parsed);
  const std::span<const Option> table = get_placement_options();
  if (std::ranges::none_of(table, [&](const Option& entry) { return &entry == &option; })) return;
  state.options.placement_arguments.emplace_back(parsed.name);
  if (!option.values.empty()) state.options.placement_arguments.push_back(parsed.value);
}

void finish_options(ParseState& state) {
  Options& options = state.options;
  if (state.needs_rank_file && options.host_selection.rank_file.empty())
    fail(ErrorClass::arg, "-map-by rankfile needs :FILE=PATH");
  if (options.placement.is_pe_list_ordered && options.placement.pe_list.empty())
    fail(ErrorClass::arg, "the qualifier ordered needs -cpu-list or -map-by pe-list=");
  if (!state.sequence.empty()) options.host_selection.hosts = std::move(state.sequence);
  if (options.action == Action::dry_run) adopt_simulated_topology();
  select_batch_system(options);
  compute_layout(options);
  if (const int rank_count = options.get_rank_count(); rank_count > 0 && options.input_rank >= rank_count)
    fail(ErrorClass::arg, "--stdin is {}, but the job has {} ranks", options.input_rank, rank_count);
}

int Options::get_rank_count() const {
  int total = 0;
  for (const Program& program : programs) total += program.ranks;
  return total;
}

Options parse_options(const StringList& arguments) {
  ParseState state;
  Options& options = state.options;
  state.is_task = !arguments.empty() && arguments.front().starts_with("--as-task");
  if (!state.is_task && (arguments.empty() || arguments.front() != "--serve-parent"))
    apply_launcher_variables(state);
  parse_programs(state, arguments);
  state.in_first_segment = false;
  parse_programs(state, split_quoted(state.task_programs));
  for (const std::string& path : std::exchange(state.config_files, {})) parse_config_file(state, path);
  if (options.action == Action::show_help || options.action == Action::show_version) return options;

  if (options.action == Action::serve_parent) {
    options.programs.assign(1, {});
    options.launcher = "fork";
  } else if (options.programs.empty()) {
    fail(ErrorClass::arg, "no program to run; --help shows how to give one");
  } else if (state.program.ranks > 0) {
    fail(ErrorClass::arg, "no program follows -n {}", state.program.ranks);
  } else if (const std::string_view limit = get_environment_value("MPIEXEC_TIMEOUT");
             options.timeout == 0 && !limit.empty() && !limit.starts_with('-')) {
    options.timeout = parse_seconds("MPIEXEC_TIMEOUT", limit);
  }
  if (options.action != Action::execute_task) finish_options(state);
  return options;
}

std::string get_help_text() {
  std::string help =
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Starts an MPI job. Every option may start with one dash or two.\n\n";
  for (const std::span<const Option> table : get_option_tables()) {
    for (const Option& option : table) {
      if (option.help.empty()) continue;
      help += format_text("  {}\n        {}\n",
                          trim(format_text("-{} {}", replace_all(option.names, " ", ", -"), option.values)),
                          option.help);
    }
  }
  return help;
}

}  // namespace weft::mpiexec
