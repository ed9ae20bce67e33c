// The individual and shared file pointers. MPI counts etypes; the pointers store view positions in bytes.
#include "collective/blocking.hpp"
#include "collective/propagate_error.hpp"
#include "io/file.hpp"

namespace weft {

using namespace io;

// Returns the previous position.
Count File::advance_shared_pointer(Count size) {
  shared_pointer_used_ = true;
  return shared_pointer_base_ + std::min(shared_pointer_->advance(size), max_count - shared_pointer_base_);
}

Count File::to_position(Count offset) const {
  if (offset < 0) fail(ErrorClass::arg, "offset is {}, which is negative", offset);
  Count position = 0;
  if (__builtin_mul_overflow(offset, view_->get_etype_size(), &position) ||
      (position > view_->get_limit() && view_->get_limit() > 0))
    fail(ErrorClass::arg, "offset is {}, which exceeds the end of the view", offset);
  return position;
}

Count File::compute_seek_position(Count offset, Whence whence, Count current) const {
  const Count from = whence == Whence::start     ? 0
                     : whence == Whence::current ? current
                                                 : view_->find_position(get_size(), {0, view_->get_limit()});
  const Count base = divide_up(from, view_->get_etype_size());
  if (offset < -base || offset > max_count - base)
    fail(ErrorClass::arg, "offset is {}, which is outside the view when added to position {}", offset, base);
  return to_position(base + offset);
}

void File::seek(Count offset, Whence whence) {
  require_random_access();
  position_ = compute_seek_position(offset, whence, position_);
}

Count File::get_position() const {
  require_random_access();
  return position_ / view_->get_etype_size();
}

void File::seek_shared(Count offset, Whence whence) try {
  require_random_access();
  queued_accesses_.wait(posix_file_);  // any rank's writes may move the end of the file
  require_same(offset, "offset");
  propagate_error(*comm_, [&] {
    if (comm_->get_rank() == 0)
      shared_pointer_->set(compute_seek_position(offset, whence, advance_shared_pointer(0)));
  });
  shared_pointer_base_ = 0;
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

Count File::get_shared_position() {
  require_random_access();
  return advance_shared_pointer(0) / view_->get_etype_size();
}

Count File::advance_pointer(Positioning positioning, Count offset, Count size) {
  if (positioning == Positioning::shared_pointer) return size > 0 ? advance_shared_pointer(size) : 0;
  if (positioning == Positioning::offset) return to_position(offset);
  return std::exchange(position_, checked_add(position_, size));
}

Count File::advance_pointer_ordered(Count size) try {
  const std::vector<Count> sizes = allgather_value(*comm_, size);
  Count prefix_size = 0;
  Count total = 0;
  for (int rank = 0; rank < comm_->size(); ++rank) {
    if (rank == comm_->get_rank()) prefix_size = total;
    total = checked_add(total, sizes[rank]);
  }
  CollectiveError error;
  Count start = -1;
  if (comm_->get_rank() == 0) error.attempt([&] { start = advance_shared_pointer(total); });
  broadcast(*comm_, Buffer::of(start), 0);
  if (start < 0) error.propagate_and_throw(*comm_);
  return start + std::min(prefix_size, max_count - start);
} catch (const Error&) {
  io::revoke_and_rethrow(*comm_);
}

}  // namespace weft
