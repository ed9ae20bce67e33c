#include "tools/redirect/process.hpp"

#include <link.h>

#include "tools/redirect/freestanding.hpp"

namespace weft::redirect {

void initialize_process(char** arguments, char** environment) {
  process.arguments = arguments;
  process.environment = environment;
  process.audit_list = find_variable(environment, "LD_AUDIT=");
  const char* entry = find_module_entry(process.audit_list);
  if (entry == nullptr) return;
  const std::size_t length = get_entry_length(entry) - (sizeof module_suffix - 1);
  if (length <= NAME_MAX) append(process.library_directory, entry, process.library_directory + length + 1);
}

unsigned long get_auxiliary_value(unsigned long type) {
  char** end = process.environment;
  while (*end++ != nullptr) continue;
  for (auto* entry = reinterpret_cast<ElfW(auxv_t)*>(end); entry->a_type != AT_NULL; ++entry) {
    if (entry->a_type == type) return entry->a_un.a_val;
  }
  return 0;
}

char* find_variable(char* const* environment, const char* prefix) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (const char* value = strip_prefix(prefix, *environment)) return const_cast<char*>(value);
  }
  return nullptr;
}

char* find_module_entry(char* audit_list) {
  constexpr std::size_t suffix_length = sizeof module_suffix - 1;
  for (char* entry = audit_list; entry != nullptr;) {
    const std::size_t length = get_entry_length(entry);
    if (length >= suffix_length && strip_prefix(module_suffix, entry + length - suffix_length) != nullptr)
      return entry;
    entry = entry[length] == ':' ? entry + length + 1 : nullptr;
  }
  return nullptr;
}

char* get_installed_path(const char* name, const char* prefix) {
  static char path[2 * NAME_MAX];
  const char* limit = path + sizeof path;
  append(append(append(path, prefix, limit), process.library_directory, limit), name, limit);
  return path;
}

}  // namespace weft::redirect
