#include "config.h"
#include "tools/weft/subcommands.hpp"

namespace weft::subcommands {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view arguments;
  std::string_view help;
  int (*body)(const StringList& arguments);
};

constexpr Subcommand table[] = {
    {"info", "", "Show the version, ABIs, instruction set and settings", run_info_command},
    {"run", "COMMAND [ARGUMENT...]", "Run a program built for another MPI on Weft, under any launcher",
     run_program},
    {"type", "[--svg] FILE", "Show a serialized datatype's tree, bounds, plan and layout", run_type_command},
};

std::string get_usage() {
  std::string lines = "Usage:\n";
  for (const Subcommand& subcommand : table) {
    lines += format_text("  weft {}\n        {}\n",
                         trim(format_text("{} {}", subcommand.name, subcommand.arguments)), subcommand.help);
  }
  return lines;
}

int dispatch(const StringList& arguments) {
  if (arguments.empty()) fail(ErrorClass::arg, "no subcommand was given\n{}", trim(get_usage()));
  const std::string& name = arguments.front();
  for (const Subcommand& subcommand : table) {
    if (name == subcommand.name) return subcommand.body(StringList(arguments.begin() + 1, arguments.end()));
  }
  if (name == "--version") {
    print("weft " PACKAGE_VERSION "\n");
  } else if (name == "--help" || name == "-h" || name == "help") {
    print(get_usage());
  } else {
    fail(ErrorClass::arg, "unknown subcommand '{}'\n{}", name, trim(get_usage()));
  }
  return 0;
}

}  // namespace
}  // namespace weft::subcommands

int main(int argc, char** argv) { return weft::run_tool(argc, argv, weft::subcommands::dispatch); }
