#include "transport/fabric/packet.hpp"

#include <charconv>

#include "base/text.hpp"

namespace weft::fabric {

static_assert(std::has_unique_object_representations_v<ProbeAddress>);

std::string Address::to_bytes() const {
  std::string bytes(reinterpret_cast<const char*>(&key), sizeof key);
  bytes.append(reinterpret_cast<const char*>(&probe), sizeof probe);
  return bytes + static_cast<char>(provider.size()) + provider + endpoint;
}

std::string Address::to_hex() const {
  std::string hex;
  for (const unsigned char byte : to_bytes()) hex += format_text("{:02x}", byte);
  return hex;
}

std::optional<Address> Address::from_bytes(std::string_view bytes) {
  Address address;
  constexpr std::size_t fixed_size = sizeof address.key + sizeof address.probe;
  if (bytes.size() <= fixed_size) return std::nullopt;
  std::memcpy(&address.key, bytes.data(), sizeof address.key);
  std::memcpy(static_cast<void*>(&address.probe), bytes.data() + sizeof address.key, sizeof address.probe);
  const std::size_t provider_size = static_cast<unsigned char>(bytes[fixed_size]);
  bytes.remove_prefix(fixed_size + 1);
  if (bytes.size() <= provider_size || bytes.size() - provider_size > max_name_size) return std::nullopt;
  address.provider = bytes.substr(0, provider_size);
  address.endpoint = bytes.substr(provider_size);
  return address;
}

std::optional<Address> Address::from_hex(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    unsigned char byte = 0;
    const char* end = hex.data() + 2;
    if (std::from_chars(hex.data(), end, byte, 16).ptr != end) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return hex.empty() ? from_bytes(bytes) : std::nullopt;
}

std::optional<Packet> Packet::decode(std::span<const Byte> bytes, std::uint64_t key) {
  Packet packet;
  const PacketHeader& header = packet.header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&packet.header, bytes.data(), sizeof header);
  bytes = bytes.subspan(sizeof header);
  if (header.key != key || header.version != packet_version || header.kind > PacketKind::reset ||
      header.rank < 0 || get_padded_size(header.address_size) > std::ssize(bytes)) {
    return std::nullopt;
  }
  packet.address = {reinterpret_cast<const char*>(bytes.data()), header.address_size};
  packet.frames = bytes = bytes.subspan(get_padded_size(header.address_size));
  if (bytes.empty() == (header.kind == PacketKind::data)) return std::nullopt;
  while (!bytes.empty()) {
    std::uint32_t length = 0;
    if (bytes.size() < sizeof(Frame)) return std::nullopt;
    std::memcpy(&length, bytes.data() + offsetof(Frame, length), sizeof length);
    if (get_frame_size(length) > std::ssize(bytes)) return std::nullopt;
    bytes = bytes.subspan(get_frame_size(length));
  }
  return packet;
}

}  // namespace weft::fabric
