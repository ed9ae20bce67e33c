#include "tools/mpiexec/environment.hpp"

#include <algorithm>
#include <filesystem>

#include "tools/installation.hpp"

namespace weft::mpiexec {
namespace {

std::string_view get_variable_name(std::string_view assignment) {
  return assignment.substr(0, assignment.find('='));
}

std::string_view get_variable_value(const StringList& environment, std::string_view name) {
  for (const std::string& entry : environment) {
    if (get_variable_name(entry) == name)
      return std::string_view(entry).substr(std::min(name.size() + 1, entry.size()));
  }
  return {};
}

std::string to_absolute_path(const std::string& path) { return std::filesystem::absolute(path); }

// The process manager and Slingshot's libfabric provider need their variables whatever the user selects.
bool is_inherited(std::string_view name, const Inheritance& inheritance) {
  return inheritance.all || name.starts_with("PMI_") || name.starts_with("PMIX_") ||
         name.starts_with("SLINGSHOT_") ||
         std::ranges::find(inheritance.names, name) != inheritance.names.end();
}

}  // namespace

void set_variable(StringList& environment, std::string assignment) {
  std::erase_if(environment, [&](const std::string& entry) {
    return get_variable_name(entry) == get_variable_name(assignment);
  });
  environment.push_back(std::move(assignment));
}

Inheritance get_inheritance(const Program& program, const Options& options) {
  return program.environment.inheritance.value_or(options.environment.inheritance.value_or(Inheritance()));
}

bool is_job_variable(const std::string& variable) {
  constexpr std::string_view prefixes[] = {
      "PMI_",
      "PMIX_NAMESPACE=",
      "PMIX_RANK=",
      "MPI_LOCALRANKID=",
      "MPI_LOCALNRANKS=",
      "OMPI_COMM_WORLD_",
      "OMPI_UNIVERSE_SIZE=",
      "WEFT_JOB=",
      "WEFT_NODE_FD=",
      "WEFT_APPNUM=",
      "WEFT_HOST_INDEX=",
      "WEFT_UNIVERSE_SIZE=",
      "WEFT_AWAIT_DEBUGGER=",
  };
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return variable.starts_with(prefix); });
}

StringList get_rank_variables(const RankPosition& position, int universe_size) {
  const std::pair<const char*, int> values[] = {
      {"PMI_RANK", position.rank},
      {"PMI_SIZE", position.size},
      {"MPI_LOCALRANKID", position.local_rank},
      {"MPI_LOCALNRANKS", position.local_size},
      {"OMPI_COMM_WORLD_RANK", position.rank},
      {"OMPI_COMM_WORLD_SIZE", position.size},
      {"OMPI_COMM_WORLD_LOCAL_RANK", position.local_rank},
      {"OMPI_COMM_WORLD_LOCAL_SIZE", position.local_size},
      {"OMPI_COMM_WORLD_NODE_RANK", position.local_rank},
      {"OMPI_UNIVERSE_SIZE", std::max(universe_size, position.size)},
  };
  StringList variables;
  for (const auto& [name, value] : values) variables.push_back(format_text("{}={}", name, value));
  return variables;
}

StringList build_environment(const Program& program, const Options& options) {
  const Inheritance inheritance = get_inheritance(program, options);
  StringList environment = get_environment();
  std::erase_if(environment, [&](const std::string& variable) {
    return !is_inherited(get_variable_name(variable), inheritance);
  });
  if (!program.directory.empty())
    set_variable(environment, format_text("PWD={}", to_absolute_path(program.directory)));
  for (const std::string& assignment : options.environment.assignments) set_variable(environment, assignment);
  for (const std::string& assignment : program.environment.assignments) set_variable(environment, assignment);
  set_variable(
      environment,
      format_text("LD_AUDIT={}", installation::make_audit_list(get_variable_value(environment, "LD_AUDIT"))));
  return environment;
}

std::string resolve_program_path(const Program& program, const StringList& environment) {
  const std::string& name = program.command.front();
  const bool changes_directory = !program.directory.empty();
  if (name.find('/') != std::string::npos) {
    // A relative path is tried in the program's directory first.
    return !changes_directory || name.starts_with('/') || !find_program(name, program.directory).empty()
               ? name
               : to_absolute_path(name);
  }
  const std::string path = find_program(name, format_text("{}:{}:{}:/usr/bin:/bin:{}:.", program.search_path,
                                                          get_variable_value(environment, "PATH"),
                                                          get_environment_value("PATH"), program.directory));
  return changes_directory && !path.empty() ? to_absolute_path(path) : path;
}

std::string expand_rank(std::string_view pattern, std::string_view rank, std::string_view percent) {
  std::string expanded;
  for (std::size_t index = 0; index < pattern.size(); ++index) {
    const std::string_view pair = pattern.substr(index, 2);
    expanded += pair == "%r" ? rank : pair[0] == '%' ? percent : pair.substr(0, 1);
    if (pair == "%r" || pair == "%%") ++index;
  }
  return expanded;
}

}  // namespace weft::mpiexec
