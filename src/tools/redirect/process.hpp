// What the redirection module knows about the process that has loaded it. The loader calls one hook at a
// time.
#pragma once

#include <linux/limits.h>

namespace weft::redirect {

inline constexpr char module_suffix[] = "weft/redirect.so";

struct Process {
  char** arguments;
  char** environment;
  char* audit_list;                      // the value of LD_AUDIT in `environment`
  char library_directory[NAME_MAX + 1];  // Weft's, with a trailing slash
  bool is_started;  // whether the initial libraries are loaded; later ones come from dlopen
};

inline Process process;

// Takes the arguments that the loader passes to constructors.
void initialize_process(char** arguments, char** environment);

// Like getauxval. Call it only before the program starts, which may then change its environment.
unsigned long get_auxiliary_value(unsigned long type);

// Returns the value of the variable that starts with `prefix`, such as "PATH=", or null.
char* find_variable(char* const* environment, const char* prefix);

// Returns the entry of a value of LD_AUDIT that names this module, or null. It ends at a colon or a null
// byte.
char* find_module_entry(char* audit_list);

// Returns the path of `name` in Weft's library directory, after `prefix`. The next call overwrites it.
char* get_installed_path(const char* name, const char* prefix = "");

}  // namespace weft::redirect
