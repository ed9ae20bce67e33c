// Passes arbitrary input to the port name parser and to PMI escaping, and checks the round trip of each.
#include "comm/dynamic/port_name.hpp"

#include <cstdlib>

#include "job/pmi_message.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string escaped = weft::escape_for_pmi(input);
  if (escaped.find_first_of(" \n=") != std::string::npos || weft::unescape_from_pmi(escaped) != input)
    std::abort();
  if (weft::unescape_from_pmi(input).size() > size) std::abort();
  try {
    const std::string name = weft::PortName::parse(weft::format_text("weft:{}", input)).to_string();
    if (name.size() > weft::PortName::max_length || weft::PortName::parse(name).to_string() != name)
      std::abort();
  } catch (const weft::Error& error) {
    if (error.get_error_class() != weft::ErrorClass::port) std::abort();
  }
  return 0;
}
