#include <cstdlib>

#include "tools/installation.hpp"
#include "tools/weft/subcommands.hpp"

namespace weft::subcommands {

int run_program(const StringList& arguments) {
  const bool has_separator = !arguments.empty() && arguments.front() == "--";
  const StringList command(arguments.begin() + (has_separator ? 1 : 0), arguments.end());
  if (command.empty()) fail(ErrorClass::arg, "run needs a command");
  setenv("LD_AUDIT", installation::make_audit_list(get_environment_value("LD_AUDIT")).c_str(), 1);
  execute(command);
}

}  // namespace weft::subcommands
