#include "comm/dynamic/port_name.hpp"

#include <charconv>
#include <climits>

namespace weft {
namespace {

constexpr std::string_view prefix = "weft:";

// Consumes a hexadecimal number and the colon after it.
bool consume_number(std::string_view& rest, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number, 16);
  rest.remove_prefix(end - rest.data());
  if (error != std::errc() || !rest.starts_with(':')) return false;
  rest.remove_prefix(1);
  return true;
}

}  // namespace

PortName PortName::parse(std::string_view name) {
  std::string_view rest = trim(name);
  bool valid = rest.starts_with(prefix) && rest.size() <= max_length;
  if (valid) rest.remove_prefix(prefix.size());
  PortName port{};
  std::uint64_t rank = 0;
  for (std::uint64_t* field : {&port.owner.job, &rank, &port.number, &port.shm_domain})
    valid = valid && consume_number(rest, *field);
  if (!valid || rank > INT_MAX)
    fail(ErrorClass::port, "port_name is '{}', which is not the name of a port", name.substr(0, 40));
  port.owner.rank = static_cast<std::int64_t>(rank);
  port.address = rest;
  return port;
}

std::string PortName::to_string() const {
  return format_text("{}{:x}:{:x}:{:x}:{:x}:{}", prefix, owner.job, owner.rank, number, shm_domain, address);
}

}  // namespace weft
