// Lets a process of another job detect that a rank has died: the rank holds a record lock on one byte of its
// segment, which the kernel drops when it exits. Unlike a process id, this works across PID namespaces, and
// sees through a zombie and a forked child.
#pragma once

#include <fcntl.h>

#include "job/segment.hpp"

namespace weft {

inline struct flock describe_liveness_lock(int local_rank) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = local_rank;
  lock.l_len = 1;
  return lock;
}

inline void acquire_liveness_lock(const Segment& segment, int local_rank) {
  struct flock lock = describe_liveness_lock(local_rank);
  check_system(fcntl(segment.get_descriptor(), F_SETLK, &lock), "lock shared memory");
}

inline bool is_liveness_lock_held(const Segment& segment, int local_rank) {
  struct flock lock = describe_liveness_lock(local_rank);
  return fcntl(segment.get_descriptor(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace weft
