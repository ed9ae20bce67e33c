#include "tools/command.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"

namespace weft {
namespace {

void print_error(const std::string& message) {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, message.c_str());
}

bool is_shell_safe(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
         std::strchr("_-+=/.,:@%", character) != nullptr;
}

// CMake's FindMPI reads -I"a b" and -Wl,"a b", but not "-Ia b".
std::size_t get_flag_length(std::string_view word) {
  if (word.starts_with("-Wl,")) return 4;
  return word.starts_with("-I") || word.starts_with("-L") ? 2 : 0;
}

std::string quote_word(std::string_view word) {
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_shell_safe)) return std::string(word);
  std::string quoted = format_text("{}\"", word.substr(0, get_flag_length(word)));
  for (const char character : word.substr(get_flag_length(word))) {
    if (std::strchr("\"\\$`", character) != nullptr) quoted += '\\';
    quoted += character;
  }
  return quoted + '"';
}

}  // namespace

StringList split(std::string_view list, std::string_view separators) {
  StringList tokens;
  while (!list.empty()) {
    const std::string_view token = list.substr(0, list.find_first_of(separators));
    if (!token.empty()) tokens.emplace_back(token);
    list.remove_prefix(std::min(token.size() + 1, list.size()));
  }
  return tokens;
}

std::string join_with(const StringList& words, std::string_view separator) {
  std::string joined;
  for (const std::string& word : words) joined.append(&word == words.data() ? "" : separator).append(word);
  return joined;
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string replaced;
  for (std::size_t index = 0; (index = text.find(old)) != std::string_view::npos;
       text.remove_prefix(index + old.size())) {
    replaced.append(text.substr(0, index)).append(replacement);
  }
  return replaced.append(text);
}

std::string to_lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& character : lowered)
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return lowered;
}

StringList split_quoted(std::string_view line) {
  StringList words;
  bool in_word = false;
  char open_quote = 0;
  for (std::size_t index = 0; index < line.size(); ++index) {
    const char character = line[index];
    if (open_quote == 0 && std::isspace(static_cast<unsigned char>(character)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word && character == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (character == '\\' && index + 1 < line.size() &&
        (open_quote == 0 || (open_quote == '"' && std::strchr("\"\\$`", line[index + 1]) != nullptr))) {
      words.back() += line[++index];
    } else if (open_quote != 0 ? character == open_quote : character == '"' || character == '\'') {
      open_quote = open_quote != 0 ? '\0' : character;
    } else {
      words.back() += character;
    }
  }
  if (open_quote != 0) fail(ErrorClass::arg, "unterminated quote in: {}", trim(line).substr(0, 200));
  return words;
}

std::string quote_command(const StringList& words) {
  std::string line;
  for (const std::string& word : words)
    line += format_text("{}{}", line.empty() ? "" : " ", quote_word(word));
  return line;
}

std::string read_file(const std::string& path, size_t max_size) {
  const std::string action = format_text("read {}", path);
  const UniqueFd file(check_system(open(path.c_str(), O_RDONLY | O_CLOEXEC), action));
  std::string content;
  char chunk[4096];
  while (const ssize_t size = check_system(read(file.get(), chunk, sizeof chunk), action)) {
    content.append(chunk, size);
    if (content.size() > max_size) fail(ErrorClass::arg, "{} is longer than {} bytes", path, max_size);
  }
  return content;
}

void for_each_line(const std::string& path, FunctionRef<void(std::string_view line)> visit) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const std::string content = replace_all(read_file(path), "\r\n", "\n");
  if (content.find('\0') != std::string::npos) fail(ErrorClass::arg, "{} is not UTF-8 text", path);
  std::string_view rest = content;
  if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    try {
      visit(trim(line));
    } catch (const Error& error) {
      fail(error.get_error_class(), "{}:{}: {}", path, number, error.what());
    }
  }
}

void make_parent_directories(const std::string& path) {
  std::error_code ignored;  // creating the file reports the error
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
}

UniqueFd open_null_device() {
  return UniqueFd(check_system(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
}

StringList get_environment() {
  StringList variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

std::string_view get_environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string find_program(std::string_view name, std::string_view search_path) {
  for (const std::string& directory : split(search_path, ":")) {
    const std::filesystem::path path = std::filesystem::path(directory) / name;
    if (access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path)) return path;
  }
  return {};
}

std::vector<char*> to_c_strings(const StringList& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

int get_exec_failure_status(int error_number) { return error_number == ENOENT ? 127 : 126; }

void execute(const StringList& command, const StringList& environment) {
  execvpe(command.front().c_str(), to_c_strings(command).data(), to_c_strings(environment).data());
  const int error_number = errno;
  print_error(format_text("cannot run {}: {}", command.front(), std::strerror(error_number)));
  std::exit(get_exec_failure_status(error_number));
}

void print(std::string_view output) {
  if (std::fwrite(output.data(), 1, output.size(), stdout) < output.size() || std::fflush(stdout) != 0) {
    fail_system("write the output");
  }
}

int run_tool(int argc, char** argv, int (*body)(const StringList& arguments)) {
  try {
    return body(StringList(argv + std::min(argc, 1), argv + argc));
  } catch (const std::exception& error) {
    print_error(error.what());
    return 1;
  }
}

}  // namespace weft
