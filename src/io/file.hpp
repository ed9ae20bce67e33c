// A file that the ranks of a communicator have opened together.
//
// The collective calls here fail on every rank if they fail on any, unless a process is lost: see
// revocation.hpp.
#pragma once

#include "collective/propagate_error.hpp"
#include "comm/communicator.hpp"
#include "io/hints.hpp"
#include "io/queued_accesses.hpp"
#include "io/revocation.hpp"
#include "io/shared_pointer.hpp"
#include "io/view.hpp"
#include "io/workspace.hpp"
#include "message/request.hpp"

namespace weft {
namespace io {

struct Mode {
  bool reads = false, writes = false;
  bool create = false, exclusive = false, append = false, sequential = false, delete_on_close = false;
  int bits = 0;  // the amode argument
};

enum class Whence { start, current, end };

// How an access determines its start position.
enum class Positioning { offset, individual_pointer, shared_pointer };

class Access;

}  // namespace io

class File final : public ErrorScope {
 public:
  // Collective, as are the others up to the next blank line.
  static Ref<File> open(Communicator& comm, std::string_view name, const io::Mode& mode, const Info* info);
  void close();
  void resize(Count size);
  void preallocate(Count size);
  void sync();
  void set_hints(const Info* info);
  void set_atomic(bool atomic);
  void seek_shared(Count offset, io::Whence whence);
  // make_view(start) may throw. `start` is the offset of the shared pointer in sequential mode, and else 0.
  void set_view(FunctionRef<Ref<io::View>(Count start)> make_view, const Info* info);

  ~File() override;

  Communicator& get_comm() const { return *comm_; }
  const io::Mode& get_mode() const { return mode_; }
  const io::View& get_view() const { return *view_; }
  bool is_atomic() const { return atomic_; }
  Count get_size() const;  // includes this rank's queued writes
  Ref<Info> get_info() const;

  // Offsets and positions in these functions are in etypes.
  void seek(Count offset, io::Whence whence);
  Count get_position() const;
  Count get_shared_position();
  Count get_byte_offset(Count offset) const { return view_->get_offset(to_position(offset)); }

  // The active split collective access, if `request` is set.
  struct Split {
    io::AccessKind kind;
    io::Positioning positioning;
    Ref<Request> request;
  } split{};

  const Ref<Info> stored_hints = make<Info>();  // those that get_info() only reports

 private:
  friend class io::Access;

  File(Ref<Communicator> comm, std::string_view name, const io::Mode& mode);
  void initialize(Communicator& parent, const Info* info);
  void open_posix_file(const Info* info);
  void close_collectively(CollectiveError error);
  void require_access(io::AccessKind kind) const;
  void require_random_access() const;
  void require_same(Count value, const char* name) const;
  void change_size(Count size, void (io::PosixFile::*change)(Count));
  void wait_for_accesses() const;

  Count to_position(Count offset) const;
  Count compute_seek_position(Count offset, io::Whence whence, Count current) const;
  Count advance_shared_pointer(Count size);

  // Advances the pointer that `positioning` selects by `size` bytes. Returns the previous view position.
  Count advance_pointer(io::Positioning positioning, Count offset, Count size);
  // Collective. Advances the shared pointer in rank order, and returns this rank's start position.
  Count advance_pointer_ordered(Count size);

  Ref<Communicator> comm_;
  std::string name_;
  std::string delete_on_close_path_;  // empty unless this rank deletes the file
  io::Mode mode_;
  io::PosixFile posix_file_;
  io::Hints hints_;
  std::vector<int> aggregators_;  // all ranks, in order of preference
  bool single_node_ = true, atomic_ = false;

  Ref<const io::View> view_;
  bool all_views_contiguous_ = true;
  Count position_ = 0;
  std::unique_ptr<io::SharedPointer> shared_pointer_;
  Count shared_pointer_base_ = 0;     // added to shared_pointer_, so that MPI_MODE_APPEND need not use it
  bool shared_pointer_used_ = false;  // by this rank, in this view

  int pending_access_count_ = 0;
  io::QueuedAccesses queued_accesses_;
  io::Workspace cached_workspace_;
};

}  // namespace weft
