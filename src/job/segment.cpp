#include "job/segment.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/copy.hpp"
#include "job/range_allocator.hpp"

namespace weft {

namespace {

constexpr Count view_size = 256 << 20;

[[noreturn]] void fail_file_size_limit(Count size) {
  fail(ErrorClass::no_mem, "{} more bytes of shared memory do not fit the file size limit (ulimit -f)", size);
}

}  // namespace

struct alignas(RankControlBlock) Segment::Header {
  std::atomic<int> report_count, endpoint_count;
  std::atomic<Count> inbox_offsets[max_endpoint_count];
  std::atomic<std::uint64_t> processors[CPU_SETSIZE / 64];
  RangeAllocator allocator;  // its offsets start after the directory
};

// A record lock, which the kernel releases if its holder dies. The bytes before it are the liveness locks.
// The threads of a process share its record locks, hence the mutex.
class Segment::AllocatorLock {
 public:
  explicit AllocatorLock(const Segment& segment)
      : guard_(segment.allocator_mutex_), segment_(segment), is_held_(set_lock(F_WRLCK)) {}
  ~AllocatorLock() { set_lock(F_UNLCK); }
  AllocatorLock(const AllocatorLock&) = delete;

  explicit operator bool() const { return is_held_; }

 private:
  bool set_lock(short type) const {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = segment_.ranks_;
    lock.l_len = 1;
    return TEMP_FAILURE_RETRY(fcntl(segment_.memory_.get(), F_SETLKW, &lock)) == 0;
  }

  const std::lock_guard<std::mutex> guard_;
  const Segment& segment_;
  bool is_held_;
};

UniqueFd Segment::create_memory() {
  return UniqueFd(check_system(memfd_create("weft", MFD_CLOEXEC), "create shared memory"));
}

Segment::Segment(UniqueFd memory, int ranks) : memory_(std::move(memory)), ranks_(ranks) {
  struct stat file {};
  check_system(fstat(memory_.get(), &file), "inspect shared memory");
  capacity_ = file.st_size;
  if (capacity_ == 0) {
    rlimit file_size{};
    getrlimit(RLIMIT_FSIZE, &file_size);
    capacity_ = static_cast<Count>(std::min<rlim_t>(file_size.rlim_cur, max_count / 2));
    check_system(ftruncate(memory_.get(), capacity_), "size shared memory");
    fchmod(memory_.get(), S_IRUSR | S_IWUSR);
  }
  constexpr Count size_per_rank =
      sizeof(RankControlBlock) + max_endpoint_count * sizeof(EndpointControlBlock);
  const Count size = round_up(Count{sizeof(Header)} + ranks * size_per_rank, get_page_size());
  if (size > capacity_)
    fail(ErrorClass::no_mem, "shared memory does not fit the file size limit (ulimit -f)");
  directory_ = map(0, size);
}

RankControlBlock& Segment::get_control_block(int local_rank) const {
  return reinterpret_cast<RankControlBlock*>(directory_.as<Header>() + 1)[local_rank];
}

EndpointControlBlock& Segment::get_endpoint(int local_rank, int endpoint_index) const {
  return reinterpret_cast<EndpointControlBlock*>(
      &get_control_block(ranks_))[endpoint_index * ranks_ + local_rank];
}

int Segment::propose_endpoint_count(int count) {
  int decided_count = 0;
  return directory_.as<Header>()->endpoint_count.compare_exchange_strong(decided_count, count)
             ? count
             : decided_count;
}

int Segment::get_endpoint_count() const { return directory_.as<Header>()->endpoint_count; }

Count Segment::allocate_inboxes(int endpoint_index, Count size) {
  std::atomic<Count>& offset = directory_.as<Header>()->inbox_offsets[endpoint_index];
  if (offset == 0) {
    const AllocatorLock lock(*this);  // or each rank that starts would allocate an array
    if (offset == 0) {
      const auto extension =
          directory_.as<Header>()->allocator.try_extend(ranks_ * size, capacity_ - directory_.size());
      if (!extension) fail_file_size_limit(ranks_ * size);
      Count expected = 0;
      offset.compare_exchange_strong(expected, directory_.size() + *extension);
    }
  }
  return offset;
}

std::vector<WaitReason> Segment::load_wait_reasons() const {
  std::vector<WaitReason> reasons(ranks_);
  for (int rank = 0; rank < ranks_; ++rank) reasons[rank] = get_control_block(rank).wait_state.load_reason();
  return reasons;
}

Count Segment::allocate(Count size) {
  RangeAllocator& allocator = directory_.as<Header>()->allocator;
  const Count capacity = capacity_ - directory_.size();
  std::optional<Count> offset;
  if (size <= capacity) {
    size = round_up(size, get_page_size());
    if (!allocator.has_free_ranges()) offset = allocator.try_extend(size, capacity);
    if (!offset) {
      const AllocatorLock lock(*this);
      if (lock) offset = allocator.try_reuse(size);
      if (!offset) offset = allocator.try_extend(size, capacity);
    }
  }
  if (offset) return directory_.size() + *offset;
  fail_file_size_limit(size);
}

const Byte* Segment::get_view(Count offset) {
  const std::lock_guard guard(views_mutex_);
  Mapping& view = views_[offset];
  if (view.data() == nullptr) view = map(offset, view_size);
  return view.data();
}

void Segment::read(Count offset, Byte* target, Count size) {
  for (const Count end = offset + size; offset < end;) {
    const Count start = offset % view_size, length = std::min(end - offset, view_size - start);
    copy_bytes(target, get_view(offset - start) + start, length);
    offset += length;
    target += length;
  }
}

bool Segment::discard_pages(Count offset, Count size) const {
  return fallocate(memory_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) == 0;
}

void Segment::deallocate(Count offset, Count size) const {
  size = round_up(size, get_page_size());
  if (!discard_pages(offset, size)) return;  // it would not be zero for its next user
  if (const AllocatorLock lock(*this); lock)
    directory_.as<Header>()->allocator.deallocate(offset - directory_.size(), size);
}

void Segment::report_processors() {
  Header& header = *directory_.as<Header>();
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!known || CPU_ISSET(cpu, &allowed)) header.processors[cpu / 64] |= std::uint64_t{1} << cpu % 64;
  }
  ++header.report_count;
}

int Segment::get_processors() const {
  const Header& header = *directory_.as<Header>();
  if (header.report_count < ranks_) return 0;
  int total = 0;
  for (const auto& word : header.processors) total += std::popcount(word.load());
  return total;
}

}  // namespace weft
