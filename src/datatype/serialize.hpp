// A datatype's description as bytes that any process can rebuild it from. doc/serialized-datatypes.md
// specifies them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "datatype/datatype.hpp"

namespace weft {

inline constexpr Count max_serialized_size = Count{1} << 30;

// Equal constructions yield equal bytes.
std::vector<Byte> serialize(const Datatype& type);

// Throws MPI_ERR_TYPE unless `bytes` are exactly one serialized type. Time and memory are linear in their
// size, for any input.
TypeRef deserialize(std::span<const Byte> bytes);

// Like the above, and calls `inspect` for each distinct type, children first.
TypeRef deserialize(std::span<const Byte> bytes, FunctionRef<void(const Datatype&)> inspect);

using Fingerprint = std::array<std::uint8_t, 16>;
Fingerprint compute_fingerprint(std::span<const Byte> serialized);
inline Fingerprint compute_fingerprint(const Datatype& type) { return compute_fingerprint(serialize(type)); }

}  // namespace weft
