#include "tools/redirect/containers.hpp"

#include "tools/redirect/elf.hpp"
#include "tools/redirect/freestanding.hpp"
#include "tools/redirect/process.hpp"

namespace weft::redirect {
namespace {

// They pass their environment on, and are written in Go, which makes system calls without the C library.
constexpr char go_runtimes[][12] = {"apptainer", "singularity"};

// The string is edited in place, so the change also reaches a copy of the array that points to it.
void remove_module(char* audit_list) {
  char* entry = find_module_entry(audit_list);
  if (entry == nullptr) return;
  const char* rest = entry + get_entry_length(entry);
  if (*rest == ':') ++rest;
  while ((*entry++ = *rest++) != 0) continue;
}

void remove_module_if_absent(char* audit_list) {
  // Not get_installed_path, whose buffer a hook in another thread may be using.
  char path[sizeof process.library_directory + sizeof module_suffix];
  append(append(path, process.library_directory, path + sizeof path), module_suffix, path + sizeof path);
  if (!is_existing_path(path)) remove_module(audit_list);
}

enum class Exec { execv, execvp, execve, execvpe };

template <Exec>
ElfW(Addr) original_address;

template <Exec kind>
int execute(const char* program, char* const* arguments) {
  remove_module_if_absent(process.audit_list);
  return reinterpret_cast<decltype(&execv)>(original_address<kind>)(program, arguments);
}

template <Exec kind>
int execute_with_environment(const char* program, char* const* arguments, char* const* environment) {
  remove_module_if_absent(find_variable(environment, "LD_AUDIT="));
  return reinterpret_cast<decltype(&execve)>(original_address<kind>)(program, arguments, environment);
}

template <Exec kind>
ElfW(Addr) wrap_function(ElfW(Addr) address) {
  original_address<kind> = address;
  if constexpr (kind == Exec::execv || kind == Exec::execvp)
    return reinterpret_cast<ElfW(Addr)>(&execute<kind>);
  else
    return reinterpret_cast<ElfW(Addr)>(&execute_with_environment<kind>);
}

}  // namespace

ElfW(Addr) bind_exec_function(const char* name, ElfW(Addr) address) {
  if (is_equal(name, "execv")) return wrap_function<Exec::execv>(address);
  if (is_equal(name, "execvp")) return wrap_function<Exec::execvp>(address);
  if (is_equal(name, "execve")) return wrap_function<Exec::execve>(address);
  if (is_equal(name, "execvpe")) return wrap_function<Exec::execvpe>(address);
  return address;
}

bool imports_exec_function(const link_map& executable) { return imports_function(executable, "execv"); }

void prepare_container_runtime() {
  if (process.arguments[0] == nullptr) return;
  for (const char* runtime : go_runtimes) {
    if (is_equal(get_file_name(process.arguments[0]), runtime)) remove_module(process.audit_list);
  }
}

}  // namespace weft::redirect
