// The unit that transports move between two processes: whole, and in order.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/count.hpp"

namespace weft {

// Transports read only `length`. The other fields belong to the handler of the frame's kind.
struct Frame {
  std::uint16_t sequence_number = 0;  // reserved for the transport
  std::uint8_t kind = 0;
  std::uint8_t flags = 0;
  std::uint32_t length = 0;  // of the payload
  std::array<std::uint64_t, 3> words = {};

  template <class Kind>
  static Frame create(Kind kind) {
    return {.kind = static_cast<std::uint8_t>(kind)};
  }

  template <class Kind, class Header>
  static Frame create(Kind kind, const Header& header, std::uint8_t flags = 0) {
    static_assert(sizeof(Header) <= sizeof words && std::has_unique_object_representations_v<Header>);
    Frame frame{.kind = static_cast<std::uint8_t>(kind), .flags = flags};
    std::memcpy(frame.words.data(), &header, sizeof header);
    return frame;
  }

  template <class Header>
  Header get_header() const {
    Header header;
    std::memcpy(static_cast<void*>(&header), words.data(), sizeof header);
    return header;
  }
};
static_assert(sizeof(Frame) == 32);

// Every transport accepts a payload of this size in one frame.
inline constexpr Count max_unsplit_payload = 8 << 10;

}  // namespace weft
