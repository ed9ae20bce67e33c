// The wire format: a header, the sender's address if the receiver may lack it, and whole frames.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "job/launcher.hpp"
#include "transport/fabric/liveness_probe.hpp"
#include "transport/frame.hpp"

namespace weft::fabric {

// All but `data` are control packets, which are not numbered.
enum class PacketKind : std::uint8_t {
  data,       // has frames
  syn,        // opens a connection, and requests an ack
  ping,       // requests an ack on an open connection
  ack,        // has only the header's counts
  keepalive,  // the sender is accessing the receiver's memory, which must go on polling
  fin,        // no more data packets follow
  reset,      // the sender has abandoned the connection, or does not know it
};

struct PacketHeader {
  std::uint64_t key;  // the receiver's
  std::uint64_t job;
  std::int32_t rank;
  std::uint32_t sequence;          // the number of data packets before this one
  std::uint32_t credits_returned;  // for all that the sender has consumed of the receiver's packets
  std::uint16_t address_size;
  PacketKind kind;
  std::uint8_t version;
};
static_assert(sizeof(PacketHeader) == 32);

inline constexpr std::uint8_t packet_version = 3;

// The address and each payload are padded, so that payloads are aligned for any type.
constexpr Count get_padded_size(Count size) { return (size + 15) & -16; }
constexpr Count get_frame_size(Count length) { return Count{sizeof(Frame)} + get_padded_size(length); }

// How to reach a process, and the secret that it requires in every packet.
struct Address {
  static constexpr Count max_name_size = 255;
  static constexpr Count max_size = 8 + sizeof(ProbeAddress) + 1 + 2 * max_name_size;

  std::uint64_t key = 0;
  ProbeAddress probe;
  std::string provider;
  std::string endpoint;

  std::string to_bytes() const;
  std::string to_hex() const;
  static std::optional<Address> from_bytes(std::string_view bytes);
  static std::optional<Address> from_hex(std::string_view hex);
};

// The most that a packet of one frame holds beyond its payload.
inline constexpr Count packet_overhead =
    sizeof(PacketHeader) + get_padded_size(Address::max_size) + sizeof(Frame);

// A packet that has passed every check. It borrows its bytes.
struct Packet {
  PacketHeader header;
  std::string_view address;
  std::span<const Byte> frames;

  // Accepts any input. Gives nothing unless `bytes` is a whole packet that carries `key`.
  static std::optional<Packet> decode(std::span<const Byte> bytes, std::uint64_t key);

  ProcessId get_sender() const { return {header.job, header.rank}; }
};

// Calls visit(frame, payload) for each of a decoded packet's frames.
template <class Visit>
void for_each_frame(std::span<const Byte> frames, Visit visit) {
  while (!frames.empty()) {
    Frame frame;
    std::memcpy(static_cast<void*>(&frame), frames.data(), sizeof frame);
    visit(frame, frames.data() + sizeof frame);
    frames = frames.subspan(get_frame_size(frame.length));
  }
}

}  // namespace weft::fabric
