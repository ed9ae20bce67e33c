#include "tools/mpiexec/option_table.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "job/process_mapping.hpp"
#include "tools/mpiexec/option_values.hpp"
#include "tools/mpiexec/parameters.hpp"

namespace weft::mpiexec {
namespace {

using Action = Options::Action;

void add_assignment(EnvironmentChanges& environment, const std::string& name, const std::string& value) {
  if (name.empty() || name.find('=') != std::string::npos) {
    fail(ErrorClass::arg, "'{}' is not a valid variable name", name);
  }
  environment.assignments.push_back(format_text("{}={}", name, value));
}

// As in Open MPI 5, an -x before the first program is the default for all programs.
void export_variable(ParseState& state, const ParsedOption& parsed) {
  EnvironmentChanges& environment =
      state.in_first_segment ? state.options.environment : state.program.environment;
  const std::size_t equals = parsed.value.find('=');
  if (equals != std::string::npos) {
    add_assignment(environment, parsed.value.substr(0, equals), parsed.value.substr(equals + 1));
  } else if (const char* value = std::getenv(parsed.value.c_str())) {
    add_assignment(environment, parsed.value, value);
  }
}

Inheritance inherit_only(std::string_view names) { return {.all = false, .names = split(names, ", ")}; }

void check_architecture(ParseState&, const ParsedOption& parsed) {
  utsname machine{};
  uname(&machine);
  if (parsed.value != machine.machine) {
    fail(ErrorClass::arg, "-arch is '{}', but all ranks run on {}", parsed.value, machine.machine);
  }
}

void set_error_handler(ParseState& state, const ParsedOption& parsed) {
  const std::string name = to_lower_case(parsed.value);
  if (name != "mpi_errors_are_fatal" && name != "mpi_errors_abort" && name != "mpi_errors_return") {
    fail(ErrorClass::arg,
         "{} is '{}', but must be mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return", parsed.name,
         parsed.value);
  }
  add_assignment(state.program.environment, "WEFT_INITIAL_ERRHANDLER", name);
}

void set_universe_size(ParseState& state, const ParsedOption& parsed) {
  int& size = state.options.universe_size;
  if (equal_ignoring_case(parsed.value, "system")) {
    size = Options::system_universe_size;
  } else if (equal_ignoring_case(parsed.value, "infinite")) {
    size = Options::unknown_universe_size;
  } else {
    size = parse_number(parsed.name, parsed.value, 1);
  }
}

void set_output_directory(ParseState& state, const ParsedOption& parsed) {
  const std::string directory = replace_all(parsed.value, "%", "%%");
  state.options.output_file = format_text("{}/rank.%r/stdout", directory);
  state.options.error_file = format_text("{}/rank.%r/stderr", directory);
}

// Open MPI 5's form, as in "tag,dir=logs:nocopy".
void set_output(ParseState& state, const ParsedOption& parsed) {
  for (const std::string& directive : split(parsed.value, ",:")) {
    const auto [key, value] = split_at(directive, '=');
    const std::string keyword =
        match_keyword(parsed.name, key,
                      "tag tag-detailed tag-fullname merge-stderr-to-stdout directory filename nocopy raw");
    if (keyword.starts_with("tag")) apply_option(state, {"-l", {}, {}});
    if (keyword.starts_with("merge")) state.options.merge_errors = true;
    if (keyword != "directory" && keyword != "filename") continue;
    if (value.empty()) fail(ErrorClass::arg, "{} {} must be followed by =PATH", parsed.name, key);
    if (keyword == "directory") {
      set_output_directory(state, {parsed.name, std::string(value), {}});
    } else {
      state.options.output_file = state.options.error_file = replace_all(value, "%", "%%") + ".%r";
    }
  }
}

void set_display(ParseState& state, const ParsedOption& parsed) {
  for (const std::string& directive : split(parsed.value, ",")) {
    const std::string keyword = match_keyword(parsed.name, directive, "allocation bindings map map-devel");
    apply_option(state, {keyword == "bindings"     ? "-report-bindings"
                         : keyword == "allocation" ? "-display-allocation"
                                                   : "-display-map",
                         {},
                         {}});
  }
}

void request_dry_run(ParseState& state, const ParsedOption&) {
  state.options.action = Action::dry_run;
  state.options.display_map = true;
}

void set_runtime_options(ParseState& state, const ParsedOption& parsed) {
  for (const std::string& directive : split(parsed.value, ",")) {
    const auto [key, value] = split_at(directive, '=');
    const std::string keyword =
        match_keyword(parsed.name, key, "donotlaunch timeout report-state-on-timeout");
    if (keyword == "timeout") state.options.timeout = parse_seconds(parsed.name, value);
    if (keyword == "donotlaunch" && (value.empty() || is_true(value))) request_dry_run(state, parsed);
  }
}

void pass_to_hydra(ParseState& state, const ParsedOption& parsed) {
  state.options.hydra_options.push_back(
      format_text("-{}", parsed.name.substr(parsed.name.find_first_not_of('-'))));
  if (!parsed.value.empty()) state.options.hydra_options.push_back(parsed.value);
}

void set_task_layout(ParseState& state, const ParsedOption& parsed) {
  Layout& layout = state.options.layout;
  layout.host_of_rank =
      parse_process_mapping(parsed.second_value, parse_number(parsed.name, parsed.value, 1));
  if (layout.host_of_rank.empty() || std::ranges::max(layout.host_of_rank) >= std::ssize(layout.host_of_rank))
    fail(ErrorClass::arg, "{} has the invalid mapping '{}'", parsed.name, parsed.second_value);
  layout.hosts.resize(std::ranges::max(layout.host_of_rank) + 1);
}

void reject(ParseState&, const ParsedOption& parsed) {
  fail(ErrorClass::arg, "Weft does not support the option {}", parsed.name);
}

void ignore(ParseState&, const ParsedOption&) {}

void set_fault_tolerance(ParseState& state, const ParsedOption& parsed) {
  const std::string& mode = parsed.value;
  state.options.is_fault_tolerant = mode == "ulfm" || mode == "mpi" || is_true(mode);
  if (!state.options.is_fault_tolerant && mode != "no" && mode != "false" && mode != "0")
    fail(ErrorClass::arg, "{} is '{}', but Weft supports only ulfm and no", parsed.name, mode);
  apply_option(state, {"-genv", "WEFT_FAULT_TOLERANCE", state.options.is_fault_tolerant ? "on" : "off"});
}

// clang-format off
constexpr Option table[] = {
    {"n np c", "COUNT", "Start this many ranks of the program",
     [](ParseState& s, const ParsedOption& o) { s.program.ranks = parse_number(o.name, o.value, 1); }},
    {"soft", "LIST", "Start the largest number of ranks that LIST allows, as in 1,2:16:2",
     [](ParseState& s, const ParsedOption& o) { s.soft_counts = o.value; }},
    {"wdir wd", "DIRECTORY", "The working directory of the program",
     [](ParseState& s, const ParsedOption& o) { s.program.directory = o.value; }},
    {"path", "DIRECTORIES", "Search these directories for the program first",
     [](ParseState& s, const ParsedOption& o) { s.program.search_path = o.value; }},
    {"arch", "NAME", "Fail unless the machine is of this architecture", check_architecture},
    {"configfile file app", "FILE", "Read programs and their options from a file, one on each line",
     [](ParseState& s, const ParsedOption& o) { s.config_files.push_back(o.value); }},
    {"initial-errhandler", "NAME", "The error handler that the program starts with", set_error_handler},
    {"memory-alloc-kinds mpi-memory-alloc-kinds", "LIST", "The requested memory allocation kinds",
     [](ParseState& s, const ParsedOption& o) {
       add_assignment(s.program.environment, "WEFT_MEMORY_ALLOC_KINDS", o.value);
     }},
    {"usize", "COUNT", "The value of MPI_UNIVERSE_SIZE, or SYSTEM or INFINITE", set_universe_size},

    {"env", "NAME VALUE", "Set a variable for the program",
     [](ParseState& s, const ParsedOption& o) {
       add_assignment(s.program.environment, o.value, o.second_value);
     }},
    {"genv", "NAME VALUE", "Set a variable for all programs",
     [](ParseState& s, const ParsedOption& o) {
       add_assignment(s.options.environment, o.value, o.second_value);
     }},
    {"x set-env", "NAME[=VALUE]", "Pass on or set a variable for the program; before the first program, for all",
     export_variable},
    {"envlist", "NAMES", "Pass only these variables on to the program",
     [](ParseState& s, const ParsedOption& o) { s.program.environment.inheritance = inherit_only(o.value); }},
    {"genvlist", "NAMES", "Pass only these variables on to all programs",
     [](ParseState& s, const ParsedOption& o) { s.options.environment.inheritance = inherit_only(o.value); }},
    {"envnone", "", "Pass no variables on to the program",
     [](ParseState& s, const ParsedOption&) { s.program.environment.inheritance = inherit_only(""); }},
    {"genvnone", "", "Pass no variables on to any program",
     [](ParseState& s, const ParsedOption&) { s.options.environment.inheritance = inherit_only(""); }},
    {"envall", "", "Pass all variables on to the program",
     [](ParseState& s, const ParsedOption&) { s.program.environment.inheritance = Inheritance(); }},
    {"genvall", "", "Pass all variables on to all programs, which is the default",
     [](ParseState& s, const ParsedOption&) { s.options.environment.inheritance = Inheritance(); }},

    {"l prepend-rank tag-output label", "", "Start each line of output with [RANK]",
     [](ParseState& s, const ParsedOption&) { s.options.label = "[%r] "; }},
    {"prepend-pattern", "PATTERN", "Start each line with this, where %r is the rank",
     [](ParseState& s, const ParsedOption& o) { s.options.label = o.value; }},
    {"outfile-pattern", "PATTERN", "Write standard output to this file, where %r is the rank",
     [](ParseState& s, const ParsedOption& o) { s.options.output_file = o.value; }},
    {"errfile-pattern", "PATTERN", "Write standard error to this file, where %r is the rank",
     [](ParseState& s, const ParsedOption& o) { s.options.error_file = o.value; }},
    {"output-filename output-directory", "DIRECTORY", "Write to DIRECTORY/rank.RANK/stdout and stderr",
     set_output_directory},
    {"output", "DIRECTIVES", "A list of tag, merge, dir=DIRECTORY and file=PREFIX", set_output},
    {"merge-stderr-to-stdout", "", "Send standard error wherever standard output goes",
     [](ParseState& s, const ParsedOption&) { s.options.merge_errors = true; }},
    {"stdin", "RANK", "Give standard input to this rank, or to none",
     [](ParseState& s, const ParsedOption& o) {
       s.options.input_rank = o.value == "none" ? Options::no_rank : parse_number(o.name, o.value, 0);
     }},

    {"timeout", "SECONDS", "Terminate the job after this time",
     [](ParseState& s, const ParsedOption& o) { s.options.timeout = parse_seconds(o.name, o.value); }},
    {"grace", "SECONDS", "The delay between a terminating signal and SIGKILL",
     [](ParseState& s, const ParsedOption& o) { s.options.grace = parse_seconds(o.name, o.value); }},

    {"launcher bootstrap", "NAME", "fork (stay on this machine), slurm, or one of Hydra's, such as ssh",
     [](ParseState& s, const ParsedOption& o) { s.options.launcher = o.value; }},
    {"launcher-exec bootstrap-exec", "PATH", "The remote shell for Hydra or Open MPI's launcher",
     [](ParseState& s, const ParsedOption& o) { s.options.remote_shell = o.value; }},
    {"iface", "NAME", "The network interface for Hydra or Open MPI's launcher",
     [](ParseState& s, const ParsedOption& o) { s.options.interface = o.value; }},
    {"localhost demux", "NAME", "", pass_to_hydra},
    {"enable-x disable-x disable-hostname-propagation hybrid-hosts", "", "", pass_to_hydra},
    {"prefix", "DIRECTORY", "",
     [](ParseState& s, const ParsedOption& o) { append(s.options.open_mpi_options, {"--prefix", o.value}); }},
    {"mca gmca prtemca pmixmca gpmixmca", "NAME VALUE", "Set one of Open MPI's parameters for placing ranks",
     apply_mca_parameter},

    {"display-allocation", "", "Show the hosts and their slots",
     [](ParseState& s, const ParsedOption&) { s.options.display_allocation = true; }},
    {"display-map display-devel-map", "", "Show the host and the CPUs of each rank",
     [](ParseState& s, const ParsedOption&) { s.options.display_map = true; }},
    {"display", "LIST", "", set_display},
    {"do-not-launch", "", "Show the host and the CPUs of each rank, and start nothing", request_dry_run},
    {"runtime-options", "LIST", "", set_runtime_options},
    {"report-pid", "FILE", "Write the launcher's process id to a file, or - or + for its output or errors",
     [](ParseState& s, const ParsedOption& o) { s.options.pid_file = o.value; }},
    {"with-ft", "MODE", "With ulfm, keep the job running when a rank dies", set_fault_tolerance},
    {"disable-auto-cleanup", "", "The same as -with-ft ulfm",
     [](ParseState& s, const ParsedOption& o) { set_fault_tolerance(s, {o.name, "ulfm", {}}); }},
    {"help h", "", "Show this help",
     [](ParseState& s, const ParsedOption&) { s.options.action = Action::show_help; }},
    {"version V info", "", "Show Weft's version",
     [](ParseState& s, const ParsedOption&) { s.options.action = Action::show_version; }},

    // These request Weft's default behavior from other launchers, or concern only their own libraries.
    {"allow-run-as-root quiet q verbose v noprefix novm do-not-resolve disable-recovery "
     "report-state-on-timeout", "", "", ignore},
    {"topolib am", "VALUE", "", ignore},
    {"gpus-per-proc", "COUNT", "",
     [](ParseState& s, const ParsedOption& o) { if (!equal_ignoring_case(o.value, "auto")) reject(s, o); }},
    {"pmi-port print-all-exitcodes profile nameserver ompi-server timestamp-output xml "
     "xml-file xterm s preload-binary preload-files set-cwd-to-session-dir tune debug debugger tv "
     "get-stack-traces continuous enable-recovery max-restarts index-argv-by-rank dvm hnp "
     "report-child-jobs-separately report-uri add-host add-hostfile", "", "", reject},

    // See supervisor.hpp and task.hpp.
    {"serve-parent", "DESCRIPTOR", "",
     [](ParseState& s, const ParsedOption& o) {
       s.options.action = Action::serve_parent;
       s.options.parent_socket = parse_number(o.name, o.value, 0, INT_MAX);
     }},
    {"as-task", "PROGRAMS", "",
     [](ParseState& s, const ParsedOption& o) {
       s.options.action = Action::execute_task;
       s.task_programs += o.value;
     }},
    {"task-layout", "SIZE MAPPING", "", set_task_layout},
    {"task-binding", "HOST BINDING", "",
     [](ParseState& s, const ParsedOption& o) {
       s.options.layout.hosts.at(parse_number(o.name, o.value, 0)).binding = o.second_value;
     }},
    {"task-slots", "RANK LIST", "",
     [](ParseState& s, const ParsedOption& o) {
       s.options.layout.slot_lists[parse_number(o.name, o.value, 0)] = o.second_value;
     }},
};
// clang-format on

}  // namespace

std::span<const Option> get_general_options() { return table; }

}  // namespace weft::mpiexec
