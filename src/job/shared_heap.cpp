#include "job/shared_heap.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/settings.hpp"
#include "base/tuning.hpp"

namespace weft::shared_heap {
namespace {

// Each block is a mapping, of which Linux allows 65,530 by default.
constexpr size_t max_block_count = 4096;

struct Block {
  Ref<Segment> segment;
  Count offset;
  Mapping mapping;
  void* snapshot = nullptr;  // during a fork
};

struct Heap {
  std::mutex mutex;
  std::map<const Byte*, Block, std::greater<>> blocks;  // by base address
  std::vector<Block> cached_blocks;                     // the oldest first
  Count cached_size = 0;
  bool is_in_child = false;  // whose blocks are private, and whose ranges of the segment are its parent's
};

std::atomic<Heap*> heap;  // null in a program that allocates nothing

// Returns MAP_FAILED or a private copy, in which the pages that have never been touched stay unallocated.
void* create_snapshot(const Block& block) {
  void* snapshot = mmap(nullptr, block.mapping.size(), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const auto seek = [&](Count position, int whence) {
    const Count offset = lseek(block.segment->get_descriptor(), block.offset + position, whence);
    return offset < 0 ? block.mapping.size() : std::min(offset - block.offset, block.mapping.size());
  };
  for (Count end = 0; snapshot != MAP_FAILED && end < block.mapping.size();) {
    const Count begin = seek(end, SEEK_DATA);
    end = seek(begin, SEEK_HOLE);
    std::memcpy(add_offset(snapshot, begin), block.mapping.data() + begin, end - begin);
  }
  return snapshot;
}

// A forked child gets a copy of each block, as it does of private memory.
void before_fork() {
  Heap& state = *heap;
  state.mutex.lock();
  for (auto& [base, block] : state.blocks)
    block.snapshot = state.is_in_child ? MAP_FAILED : create_snapshot(block);
}

void after_fork_in_parent() {
  Heap& state = *heap;
  for (const auto& [base, block] : state.blocks) {
    if (block.snapshot != MAP_FAILED) munmap(block.snapshot, block.mapping.size());
  }
  state.mutex.unlock();
}

void after_fork_in_child() {
  Heap& state = *heap;
  for (auto& [base, block] : state.blocks) {
    const size_t size = block.mapping.size();
    if (!state.is_in_child &&
        mremap(block.snapshot, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, base) == MAP_FAILED)
      mprotect(block.mapping.data(), size, PROT_NONE);
  }
  state.is_in_child = true;
  state.mutex.unlock();
}

Heap& get_or_create_heap() {
  [[maybe_unused]] static const int registration = [] {
    heap = new Heap;
    return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  }();
  return *heap;
}

// Under a limit, the blocks and their readers' mappings would use up what rings and windows need.
bool is_unlimited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

std::optional<Block> try_create_block(Segment& segment, Count size) {
  if (!is_unlimited(RLIMIT_FSIZE) || !is_unlimited(RLIMIT_AS) || size > get_host_memory_size())
    return std::nullopt;
  std::optional<Count> offset;
  try {
    offset = segment.allocate(size);
    return Block{&segment, *offset, segment.map(*offset, size)};
  } catch (const Error&) {
    if (offset) segment.deallocate(*offset, size);
    return std::nullopt;
  }
}

Block remove_cached(Heap& state, std::vector<Block>::iterator position) {
  Block block = std::move(*position);
  state.cached_blocks.erase(position);
  state.cached_size -= block.mapping.size();
  return block;
}

std::optional<Block> try_reuse_block(Heap& state, const Segment& segment, Count size) {
  const auto match =
      std::find_if(state.cached_blocks.rbegin(), state.cached_blocks.rend(), [&](Block& block) {
        return block.segment.get() == &segment && size <= block.mapping.size() &&
               block.mapping.size() / 2 < size;
      });
  if (match == state.cached_blocks.rend()) return std::nullopt;
  return remove_cached(state, std::prev(match.base()));
}

void destroy(Block block) {
  const Count size = std::exchange(block.mapping, {}).size();
  block.segment->deallocate(block.offset, size);
}

void trim_cache(Heap& state, Count max_size) {
  while (state.cached_size > max_size ||
         std::ssize(state.cached_blocks) > TuningProfile::Shm::max_cached_heap_block_count)
    destroy(remove_cached(state, state.cached_blocks.begin()));
}

}  // namespace

Byte* try_allocate(Segment& segment, Count size) {
  const Count min_size = settings::shared_allocation_size.value;
  if (min_size == 0 || size < min_size || size > segment.get_capacity() || segment.get_ranks() == 1)
    return nullptr;
  size = round_up(size, get_page_size());
  Heap& state = get_or_create_heap();
  const std::lock_guard guard(state.mutex);
  if (state.blocks.size() == max_block_count || state.is_in_child) return nullptr;
  std::optional<Block> block = try_reuse_block(state, segment, size);
  if (!block) block = try_create_block(segment, size);
  if (!block) return nullptr;
  Byte* base = block->mapping.data();
  state.blocks.emplace(base, std::move(*block));
  return base;
}

bool try_free(Byte* base) {
  Heap* state = heap;
  if (state == nullptr) return false;
  const std::lock_guard guard(state->mutex);
  auto entry = state->blocks.extract(base);
  if (!entry) return false;
  if (state->is_in_child) return true;
  Block& block = entry.mapped();
  if (block.mapping.size() > TuningProfile::Shm::max_cached_heap_size) {
    destroy(std::move(block));
    return true;
  }
  state->cached_size += state->cached_blocks.emplace_back(std::move(block)).mapping.size();
  trim_cache(*state, TuningProfile::Shm::max_cached_heap_size);
  return true;
}

std::optional<Count> find_offset(const Segment& segment, std::span<const Byte> memory) {
  Heap* state = heap;
  if (state == nullptr) return std::nullopt;
  const std::lock_guard guard(state->mutex);
  const auto entry = state->blocks.lower_bound(memory.data());
  if (entry == state->blocks.end()) return std::nullopt;
  const auto& [base, block] = *entry;
  const Count start = memory.data() - base;
  if (block.segment.get() != &segment || start > block.mapping.size() - std::ssize(memory))
    return std::nullopt;
  return block.offset + start;
}

void clear_cache() {
  Heap* state = heap;
  if (state == nullptr) return;
  const std::lock_guard guard(state->mutex);
  if (!state->is_in_child) trim_cache(*state, 0);
}

}  // namespace weft::shared_heap
