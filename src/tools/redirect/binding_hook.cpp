#include "tools/redirect/binding_hook.hpp"

#include "tools/redirect/containers.hpp"
#include "tools/redirect/elf.hpp"
#include "tools/redirect/process.hpp"
#include "tools/redirect/restart.hpp"

namespace weft::redirect {
namespace {

constexpr char request_prefix[] = "WEFT_AUDIT_BINDINGS=";
constexpr char request_setting[] = "WEFT_AUDIT_BINDINGS=1";

bool is_hidden;

}  // namespace

void hide_unneeded_binding_hook() {
  // Most libraries that interpose malloc are preloaded, and those then cause no restart.
  is_hidden = can_restart() && find_variable(process.environment, request_prefix) == nullptr &&
              find_variable(process.environment, "LD_PRELOAD=") == nullptr &&
              !imports_exec_function(describe_executable());
  if (is_hidden) hide_module_symbol("la_symbind64");
}

void require_binding_hook() {
  if (is_hidden) restart_with_setting(request_prefix, request_setting);
}

}  // namespace weft::redirect
