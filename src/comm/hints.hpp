// The info keys that communicators keep. Others are dropped, as the standard asks.
#pragma once

#include "comm/communicator.hpp"

namespace weft {

// Keys that `info` lacks keep their values.
void apply_hints(Communicator& comm, const Info& info);

// Includes the defaults of the keys that were never set, unless a key is longer than the ABI allows.
Ref<Info> get_hints(const Communicator& comm, size_t max_key_length);

}  // namespace weft
