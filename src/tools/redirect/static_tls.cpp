#include "tools/redirect/static_tls.hpp"

#include <linux/limits.h>

#include "tools/redirect/elf.hpp"
#include "tools/redirect/freestanding.hpp"
#include "tools/redirect/process.hpp"
#include "tools/redirect/restart.hpp"

namespace weft::redirect {
namespace {

constexpr char variable[] = "GLIBC_TUNABLES=";
constexpr char tunable[] = "glibc.rtld.optional_static_tls=";
constexpr std::size_t default_reserve = 512;
constexpr std::size_t audit_module_surplus = 288;  // what glibc adds to the reserve for each audit module
constexpr std::size_t dlopen_reserve = 1024;

std::size_t required_size;

const char* get_tunables() {
  const char* value = find_variable(process.environment, variable);
  return value != nullptr ? value : "";
}

// The last setting wins.
std::size_t parse_reserve(const char* tunables) {
  std::size_t reserve = default_reserve;
  for (; *tunables != 0; ++tunables) {
    const char* digit = strip_prefix(tunable, tunables);
    if (digit == nullptr) continue;
    for (reserve = 0; *digit >= '0' && *digit <= '9'; ++digit) reserve = 10 * reserve + (*digit - '0');
  }
  return reserve;
}

void restart_with_reserve(std::size_t reserve) {
  char setting[PATH_MAX], digits[24];
  char* number = digits + sizeof digits - 1;
  *number = 0;
  for (; reserve > 0; reserve /= 10) *--number = static_cast<char>('0' + reserve % 10);

  const char* limit = setting + sizeof setting;
  const char* tunables = get_tunables();
  char* end = append(append(setting, variable, limit), tunables, limit);
  end = append(append(append(end, *tunables != 0 ? ":" : "", limit), tunable, limit), number, limit);
  if (end + 1 < limit) restart_with_setting(variable, setting);
}

}  // namespace

void reserve_static_tls(const link_map& library) {
  const std::size_t size = get_tls_size(library);
  if (size == 0 || !has_static_tls(library)) return;
  required_size += size;
  if (default_reserve + required_size > parse_reserve(get_tunables()) + audit_module_surplus)
    restart_with_reserve(default_reserve + required_size + dlopen_reserve);
}

}  // namespace weft::redirect
