// The frames of revocation and agreement.
#pragma once

#include "message/protocol.hpp"

namespace weft {

struct RevocationHeader {
  ContextId context, reply_context;
  std::int32_t receiver, first_tag;
};
// The last two mark a reply, whose sender takes part in no collective: it does not have the communicator, or
// not even its context.
enum RevocationFlag : std::uint8_t { total_flag = 1, by_program_flag = 2, absent_flag = 4, bounce_flag = 8 };

// The flags of an agreement frame are its MessageKind, and this if more of its value follows.
inline constexpr std::uint8_t continued_flag = 4;
struct AgreementHeader {
  ContextId context;
  Count sequence;
  std::int32_t source, rank_count;
};

}  // namespace weft
