// Passes arbitrary bytes to the PMI line reader and parser, and checks them against plain splitting.
#include "job/pmi_message.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/unique_fd.hpp"

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void check_fields(std::string_view line) {
  const weft::PmiMessage message(line);
  const std::string padded = weft::format_text(" {} ", line);
  for (const std::string_view key : {"cmd", "rc", "key", "value"}) {
    const std::size_t field = padded.find(weft::format_text(" {}=", key));
    const std::size_t start = field + key.size() + 2;
    const std::string expected =
        field == std::string::npos ? "" : padded.substr(start, padded.find(' ', start) - start);
    require(message[key] == expected);
    require(weft::PmiMessage(weft::PmiMessage::build({{key, expected}}))[key] == expected);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const weft::UniqueFd file(memfd_create("input", 0));
  require(pwrite(file.get(), data, size, 0) == static_cast<ssize_t>(size));
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  weft::LineReader reader(file.get());
  try {
    while (const auto line = reader.read_line()) {
      require(*line == rest.substr(0, rest.find('\n')));
      rest.remove_prefix(line->size() + 1);
      check_fields(*line);
    }
    require(rest.find('\n') == std::string_view::npos);
  } catch (const weft::Error&) {
    require(size >= weft::max_pmi_line_length);
  }
  return 0;
}
