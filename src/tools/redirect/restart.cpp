#include "tools/redirect/restart.hpp"

#include <link.h>

#include "tools/redirect/freestanding.hpp"
#include "tools/redirect/process.hpp"
#include "tools/redirect/valgrind.hpp"

namespace weft::redirect {

bool can_restart() { return get_auxiliary_value(AT_BASE) != 0; }

void restart_with_setting(const char* prefix, const char* setting) {
  char program[PATH_MAX];
  if (!can_restart() || !read_link("/proc/self/exe", program)) return;

  std::size_t count = 0;
  while (process.environment[count] != nullptr) ++count;
  auto* const changed = static_cast<const char**>(__builtin_alloca((count + 2) * sizeof(char*)));
  const char** next = changed;
  for (char** entry = process.environment; *entry != nullptr; ++entry) {
    if (strip_prefix(prefix, *entry) == nullptr) *next++ = *entry;
  }
  next[0] = setting;
  next[1] = nullptr;
  set_valgrind_option("--trace-children=yes");  // or the program would continue outside Valgrind
  system_call(SYS_execve, reinterpret_cast<long>(program), process.arguments,
              reinterpret_cast<long>(changed));
}

}  // namespace weft::redirect
