#pragma once

#include <array>

#include "comm/locality.hpp"

namespace weft {

class Session final : public ErrorScope {
 public:
  Session() : ErrorScope(Kind::session) {}

  // Throws if there is no such process set.
  Ref<Group> create_group(ProgressContext& progress, std::string_view set_name);

  Ref<Info> hints;
  Ref<SendBuffer> send_buffer;
};

struct ProcessSet {
  // Null if there is none. Case does not matter.
  static const ProcessSet* find(std::string_view name);

  std::string_view name;
  Locality::Kind extent;
};

inline constexpr std::array process_sets = {
    ProcessSet{"mpi://WORLD", Locality::Kind::job},
    ProcessSet{"mpi://SELF", Locality::Kind::process},
    ProcessSet{"weft://NODE", Locality::Kind::node},
};

}  // namespace weft
