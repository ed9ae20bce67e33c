// Command lines and environments, as all the tools handle them.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "base/unique_fd.hpp"

namespace weft {

using StringList = std::vector<std::string>;

inline void append(StringList& words, const StringList& suffix) {
  words.insert(words.end(), suffix.begin(), suffix.end());
}

// Returns the non-empty tokens between separators.
StringList split(std::string_view list, std::string_view separators);

std::string join_with(const StringList& words, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement);
std::string to_lower_case(std::string_view text);

// Splits a line as a shell does, with quotes, backslashes and a # comment, but expands nothing.
StringList split_quoted(std::string_view line);

// The inverse of split_quoted.
std::string quote_command(const StringList& words);

std::string read_file(const std::string& path, size_t max_size = 16 << 20);

// Calls `visit` for each trimmed line of a text file. Prefixes its errors with the path and line number.
void for_each_line(const std::string& path, FunctionRef<void(std::string_view line)> visit);

void make_parent_directories(const std::string& path);
UniqueFd open_null_device();

StringList get_environment();

// Returns an empty string if the variable is not set.
std::string_view get_environment_value(const char* name);

// Searches colon-separated directories for an executable file. Returns an empty string if there is none.
std::string find_program(std::string_view name, std::string_view search_path);

// Returns the null-terminated array that execve takes. It points into `words`.
std::vector<char*> to_c_strings(const StringList& words);

// Returns the exit status that a shell uses when execve fails with `error_number`.
int get_exec_failure_status(int error_number);

// Replaces this process with `command`. On failure, prints the error and exits as a shell would.
[[noreturn]] void execute(const StringList& command, const StringList& environment = get_environment());

void print(std::string_view output);

// Calls `body` with the arguments. An exception is printed, and results in exit status 1.
int run_tool(int argc, char** argv, int (*body)(const StringList& arguments));

}  // namespace weft
