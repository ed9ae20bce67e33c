#pragma once

#include <string>

#include "job/launcher.hpp"

namespace weft {

struct PortName {
  static constexpr size_t max_length = 255;

  // Throws for anything that to_string() cannot have returned. Surrounding whitespace is ignored.
  static PortName parse(std::string_view name);
  std::string to_string() const;

  ProcessId owner;
  std::uint64_t number;      // random
  std::uint64_t shm_domain;  // the owner's
  std::string address;       // the owner's network address; may be empty
};

}  // namespace weft
