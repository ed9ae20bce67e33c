// Sets and reads the layout of a Lustre file, through the kernel interface of its client.
#pragma once

#include <fcntl.h>

#include "message/progress_context.hpp"

namespace weft::io {

// A file is divided into stripes of `size` bytes, which are stored round-robin on `count` object storage
// targets (OSTs). The initial values mean Lustre's default in a request, and unknown in a result.
struct Striping {
  static constexpr std::int32_t all_targets = -1, any_target = -1;
  static constexpr Count size_alignment = 64 << 10, max_size = (Count{4} << 30) - size_alignment;
  static constexpr std::int32_t max_stripe_count = 2000, max_target = 0xfffe;

  bool operator==(const Striping&) const = default;

  Count size = 0;
  std::int32_t count = 0;
  std::int32_t first_target = any_target;
};

namespace lustre {

inline constexpr long super_magic = 0x0bd00bd0;

// O_LOV_DELAY_CREATE, which opens a new file without a layout. Other file systems ignore these flags.
inline constexpr int delay_layout_flags = O_NOCTTY | O_ASYNC;

// For a descriptor that was opened with delay_layout_flags. A file that has a layout keeps it, and one for
// which Lustre rejects `striping` gets the default.
void set_striping(ProgressContext& progress, int descriptor, const Striping& striping);

// For a composite layout, returns the striping of the component at the highest offsets.
Striping get_striping(ProgressContext& progress, int descriptor);

}  // namespace lustre
}  // namespace weft::io
