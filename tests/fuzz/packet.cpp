// Feeds any bytes to the decoders of packets and addresses. What they accept must lie inside the input.
#include "transport/fabric/packet.hpp"

#include <cstdlib>

using namespace weft;
using namespace weft::fabric;

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void check_address(std::string_view bytes) {
  if (const auto address = Address::from_bytes(bytes)) {
    require(address->to_bytes() == bytes && std::ssize(bytes) <= Address::max_size);
    require(Address::from_hex(address->to_hex()).value().to_bytes() == bytes);
  }
  if (const auto address = Address::from_hex(bytes)) require(address->to_hex().size() == bytes.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span bytes(reinterpret_cast<const Byte*>(data), size);
  check_address({reinterpret_cast<const char*>(data), size});
  std::uint64_t key = 0;
  if (size >= sizeof key) std::memcpy(&key, data, sizeof key);
  require(!Packet::decode(bytes, key ^ std::uint64_t{1} << size % 64));
  const auto packet = Packet::decode(bytes, key);
  if (!packet) return 0;
  check_address(packet->address);
  const Byte* next = bytes.data() + sizeof(PacketHeader) + get_padded_size(std::ssize(packet->address));
  for_each_frame(packet->frames, [&](const Frame& frame, const Byte* payload) {
    require(packet->header.kind == PacketKind::data && payload == next + sizeof frame);
    require(frame.length <= bytes.data() + size - payload);
    next = payload + get_padded_size(frame.length);
  });
  require(next == bytes.data() + size);
  return 0;
}
