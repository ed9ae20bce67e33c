#include "datatype/serialized_header.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "datatype/serialize.hpp"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little);

using Checksum = std::uint64_t;

struct [[gnu::packed]] Header {
  char magic[4] = {'\x89', 'W', 'f', 'T'};
  std::uint16_t version = static_cast<std::uint16_t>(FormatVersion::latest);
  std::uint32_t size = 0;
  // Distinguishes a damaged version or size from a newer version or missing bytes.
  std::uint16_t check = 0;

  std::uint16_t compute_check() const { return XXH3_64bits(this, offsetof(Header, check)); }
};
static_assert(sizeof(Header) == serialized_header_size);

constexpr Header current_header;

Header read_header(std::span<const Byte> bytes) {
  Header header;
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof header), reinterpret_cast<Byte*>(&header));
  if (std::memcmp(header.magic, current_header.magic, sizeof header.magic) != 0)
    fail(ErrorClass::type, "the bytes are not a serialized type, or its start is damaged");
  if (bytes.size() < sizeof header)
    fail(ErrorClass::type, "the serialized type is truncated: {} bytes are fewer than its header",
         bytes.size());
  const bool intact = header.check == header.compute_check();
  if (header.version > current_header.version) {
    fail(ErrorClass::type,
         "the serialized type is {} than this library: it has version {}, and the latest known is {}",
         intact ? "newer" : "damaged, or newer", header.version, current_header.version);
  }
  if (!intact || header.version == 0) fail_damaged("its header does not match its check");
  return header;
}

}  // namespace

void check_serialized_size(size_t size) {
  if (size > max_serialized_size)
    fail(ErrorClass::type, "the serialized type is larger than the limit of {} bytes", max_serialized_size);
}

void add_header_and_checksum(std::vector<Byte>& bytes, FormatVersion version) {
  const size_t covered = bytes.size(), size = covered + sizeof(Checksum);
  check_serialized_size(size);
  Header header = {.version = static_cast<std::uint16_t>(version), .size = static_cast<std::uint32_t>(size)};
  header.check = header.compute_check();
  bytes.resize(size);
  std::memcpy(bytes.data(), &header, sizeof header);
  const Checksum checksum = XXH3_64bits(bytes.data(), covered);
  std::memcpy(&bytes[covered], &checksum, sizeof checksum);
}

SerializedRecords validate_and_strip(std::span<const Byte> bytes) {
  const Header header = read_header(bytes);
  const size_t size = header.size;
  check_serialized_size(size);
  if (size <= sizeof(Header) + sizeof(Checksum)) fail_damaged("it has no records");
  if (bytes.size() < size)
    fail(ErrorClass::type, "the serialized type is truncated: there are {} of its {} bytes", bytes.size(),
         size);
  if (bytes.size() > size) fail_damaged("it has {} bytes, but {} were given", size, bytes.size());
  const std::span<const Byte> covered = bytes.first(size - sizeof(Checksum));
  Checksum checksum = 0;
  std::memcpy(&checksum, &bytes[covered.size()], sizeof checksum);
  if (checksum != XXH3_64bits(covered.data(), covered.size())) fail_damaged("its checksum does not match");
  return {covered.subspan(sizeof(Header)), FormatVersion{header.version}};
}

Fingerprint compute_fingerprint(std::span<const Byte> serialized) {
  XXH128_canonical_t digest;
  XXH128_canonicalFromHash(&digest, XXH3_128bits(serialized.data(), serialized.size()));
  return std::bit_cast<Fingerprint>(digest);
}

}  // namespace weft
