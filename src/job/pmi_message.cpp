#include "job/pmi_message.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/error.hpp"

namespace weft {
namespace {

void check_length(std::size_t length) {
  if (length > max_pmi_line_length) {
    fail(ErrorClass::other, "a PMI line is longer than {} bytes", max_pmi_line_length);
  }
}

}  // namespace

std::string_view PmiMessage::operator[](std::string_view key) const {
  for (std::string_view rest = line_; !rest.empty();) {
    const std::string_view field = rest.substr(0, rest.find_first_of(" \n"));
    if (field.starts_with(key) && field.substr(key.size()).starts_with('=')) {
      return field.substr(key.size() + 1);
    }
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  }
  return {};
}

std::string PmiMessage::build(std::initializer_list<Field> fields) {
  std::string line;
  for (const Field& field : fields) {
    if (!line.empty()) line += ' ';
    line.append(field.key).append("=");
    const std::size_t start = line.size();
    line += field.value;
    if (line.find_first_of(" \n", start) != std::string::npos) {
      fail(ErrorClass::arg, "PMI cannot carry the space or newline in {} '{}'", field.key,
           line.substr(start));
    }
  }
  check_length(line.size());
  return line + '\n';
}

std::optional<std::string_view> LineReader::read_line() {
  for (;;) {
    if (const auto line = pop_line()) return line;
    const FillResult result = fill();
    if (result == FillResult::end_of_file) return std::nullopt;
    if (result == FillResult::would_block) {
      pollfd readable{descriptor_, POLLIN, 0};
      poll(&readable, 1, -1);
    }
  }
}

LineReader::FillResult LineReader::fill() {
  buffer_.erase(0, std::exchange(consumed_size_, 0));
  char chunk[4096];
  const ssize_t size = read(descriptor_, chunk, sizeof chunk);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return FillResult::would_block;
  if (size == 0 || (size < 0 && errno == ECONNRESET)) return FillResult::end_of_file;
  buffer_.append(chunk, check_system(size, "read from the PMI socket"));
  return FillResult::data;
}

std::optional<std::string_view> LineReader::pop_line() {
  const std::string_view rest = std::string_view(buffer_).substr(consumed_size_);
  const std::string_view line = rest.substr(0, rest.find('\n'));
  check_length(line.size());
  if (line.size() == rest.size()) return std::nullopt;
  consumed_size_ += line.size() + 1;
  return line;
}

std::string escape_for_pmi(std::string_view text) {
  std::string value;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code > ' ' && character != '=' && character != '%') {
      value += character;
    } else {
      value += format_text("%{:02x}", code);
    }
  }
  return value;
}

std::string unescape_from_pmi(std::string_view value) {
  std::string text;
  for (std::size_t index = 0; index < value.size(); ++index) {
    auto code = static_cast<unsigned char>(value[index]);
    if (code == '%' && index + 2 < value.size()) {
      const char* digits = &value[index + 1];
      index += std::from_chars(digits, digits + 2, code, 16).ptr - digits;
    }
    text += static_cast<char>(code);
  }
  return text;
}

}  // namespace weft
