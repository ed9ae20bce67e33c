// Selects the bounds rule of a new type. Each ABI has its policy in src/abi.
#pragma once

#include "datatype/description.hpp"

namespace weft {

// The default is the standard's rule for every constructor.
struct BoundsPolicy {
  struct Rules {
    BoundsRule with_data = BoundsRule::standard;
    BoundsRule without_data = BoundsRule::standard;  // no child type has data
  };

  Rules contiguous{};
  Rules vector{};         // and hvector
  Rules indexed{};        // and hindexed
  Rules indexed_block{};  // and hindexed_block
  Rules structure{};
  Rules uniform_structure{};  // one member type, ignoring markers and wrappers of a single copy

  // `description` need not be valid, except that a struct must not have a negative count.
  BoundsRule select_rule(const Description& description) const;
};

}  // namespace weft
