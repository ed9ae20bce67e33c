// PMI-1's wire format: lines of key=value fields, separated by spaces.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace weft {

// Exceeds the longest argument that Linux passes to a program, which a spawn request carries on one line.
inline constexpr std::size_t max_pmi_line_length = 132 << 10;
inline constexpr std::size_t max_spawn_request_size = 16 << 20;

// In the key-value space of a spawned job.
inline constexpr std::string_view parent_port_key = "PARENT_ROOT_PORT_NAME";

// Encodes spaces, control characters, '=' and '%' as %XX, so that any text can be a value.
std::string escape_for_pmi(std::string_view text);
std::string unescape_from_pmi(std::string_view value);

// A view of one line, which must outlive it. The line may hold any bytes.
class PmiMessage {
 public:
  struct Field {
    template <class Value>
    Field(std::string_view field_key, const Value& field_value)
        : key(field_key), value(format_text("{}", field_value)) {}

    std::string_view key;
    std::string value;
  };

  explicit PmiMessage(std::string_view line) : line_(line) {}

  // The first value of this key, or an empty string if it is absent.
  std::string_view operator[](std::string_view key) const;

  // Returns a line with its newline. Throws if it is too long, or if a value holds a space or a newline.
  static std::string build(std::initializer_list<Field> fields);

 private:
  std::string_view line_;
};

// Splits the input of a descriptor into lines, without their newlines. It does not own the descriptor.
// A line stays valid until the next read.
class LineReader {
 public:
  enum class FillResult { data, would_block, end_of_file };

  explicit LineReader(int descriptor) : descriptor_(descriptor) {}

  // Waits for a line. Returns nullopt at end of file.
  std::optional<std::string_view> read_line();

  // For an event loop: fill() reads once, and pop_line() returns the next complete line.
  // Throws for a line longer than max_pmi_line_length.
  FillResult fill();
  std::optional<std::string_view> pop_line();

 private:
  int descriptor_;
  std::string buffer_;
  std::size_t consumed_size_ = 0;
};

}  // namespace weft
