// Every option of mpiexec, in tables for the parser and for --help.
#pragma once

#include <span>

#include "tools/mpiexec/options.hpp"

namespace weft::mpiexec {

// The intermediate state of the option parser.
struct ParseState {
  Options options;
  Program program;  // the one whose options are being parsed
  std::string soft_counts;
  StringList config_files;
  std::string task_programs;     // the concatenated values of --as-task
  bool in_first_segment = true;  // on the command line, before the first program
  bool is_task = false;
  bool needs_rank_file = false;
  Hosts sequence;  // from -map-by seq:FILE=
};

// An option and its values, as they appear on the command line.
struct ParsedOption {
  std::string_view name;
  std::string value;
  std::string second_value;
};

struct Option {
  std::string_view names;   // separated by spaces; each may follow one dash or two
  std::string_view values;  // one placeholder for each value
  std::string_view help;    // empty for the options that are not listed
  void (*apply)(ParseState& state, const ParsedOption& parsed);
};

std::span<const Option> get_general_options();
std::span<const Option> get_host_options();

// These also take effect on the host of each rank.
std::span<const Option> get_placement_options();

// Applies the option that `parsed.name` names, with its dash.
void apply_option(ParseState& state, const ParsedOption& parsed);

// Completes the options once all programs are parsed, and computes the layout.
void finish_options(ParseState& state);

}  // namespace weft::mpiexec
