// Runs the real constructors as rank 0 of a simulated job of 100,000 ranks, and measures the heap memory that
// they keep and the requests that they send to the launcher.
//
// The launcher is a mock. The linker prefers this file's definitions of a few functions to the library's: no
// network is loaded, no message leaves, and every rank seems to have passed the same data as this one.
#include <malloc.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "base/settings.hpp"
#include "collective/blocking.hpp"
#include "collective/node/shm_setup.hpp"
#include "comm/groups.hpp"
#include "job/fd_passer.hpp"
#include "rma/window.hpp"
#include "unit.hpp"

namespace weft {

void Transports::join_network() {}
void Collective::send(int rank, const Buffer& /*data*/) { get_peer(rank); }
void Collective::receive(int rank, const Buffer& /*buffer*/) { get_peer(rank); }

// Rank 0's operand is on the left, and the constructors' operations are idempotent.
void Collective::combine(const Reduction& /*reduction*/, Byte* result, const Byte* left,
                         const Byte* /*right*/, Count size) {
  copy(result, left, size);
}

}  // namespace weft

namespace {

using namespace weft;

constexpr int job_size = 100'000, ranks_per_host = 128,
              host_count = (job_size + ranks_per_host - 1) / ranks_per_host;
constexpr Count max_state_size = 64 << 10;

using GetHost = int (*)(int rank);
int get_block_host(int rank) { return rank / ranks_per_host; }
int get_cyclic_host(int rank) { return rank % host_count; }

using Store = std::map<std::pair<int, std::string>, std::string>;
struct Interruption {};

class MockLauncher final : public Launcher {
 public:
  MockLauncher(Store& store, GetHost get_host, int rank) : store_(store), get_host_(get_host), rank_(rank) {}

  Identity init() override { return {.self = {1, rank_}, .size = job_size}; }
  void finalize() override {}
  void abort(int /*status*/) override { std::abort(); }

  // The store outlives a restart, so the keys lose their count of restarts.
  void put(std::string_view key, std::string_view value) override {
    store_[{rank_, strip_count(key)}] = value;
  }
  std::string get(int rank, std::string_view key) override {
    ++get_count;
    if (strip_count(key) == "weft-host") return format_text("{:016x}", get_host_(rank));
    const auto entry = store_.find({rank, strip_count(key)});
    if (entry == store_.end()) run_until_published(rank);
    return store_.at({rank, strip_count(key)});
  }

  // Only rank 0 gets past the second barrier, and the other ranks of its host then fetch the segment.
  void barrier(FunctionRef<void()> /*make_progress*/) override {
    if (++barrier_count_ == 2 && rank_ != 0) throw Interruption();
    if (barrier_count_ != 3) return;
    clients_ = std::jthread([this, name = store_.at({0, "weft-socket"})] {
      for (int rank = 1; rank < job_size; ++rank) {
        if (get_host_(rank) == 0) FdPasser::fetch(name);
      }
    });
  }

  void release_memory() {
    clients_ = {};
    store_.clear();
  }

  int get_count = 0;

 private:
  static std::string strip_count(std::string_view key) {
    return std::string(key.substr(0, key.find_last_not_of("0123456789") + 1));
  }

  void run_until_published(int rank) {
    MockLauncher launcher(store_, get_host_, rank);
    try {
      const Job job(launcher);
    } catch (const Interruption&) {
      assert_in_range(launcher.get_count, 1, 320);
    }
  }

  Store& store_;
  GetHost get_host_;
  int rank_, barrier_count_ = 0;
  std::jthread clients_;
};

Count get_heap_size() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<Count>(heap.uordblks + heap.hblkhd);
}

// Checks the growth of the heap since the last call.
class HeapMeter {
 public:
  void check(const char* name) {
    const Count growth = get_heap_size() - size_;
    print_message("%-24s %5.1f KiB\n", name, static_cast<double>(growth) / 1024);
    assert_true(growth < max_state_size);
    size_ = get_heap_size();
  }

 private:
  Count size_ = get_heap_size();
};

void check_layout(const Job& job, const NodeHierarchy& hierarchy, GetHost get_host) {
  int rank_counts[host_count] = {};
  for (int rank = 0; rank < job_size; ++rank) {
    const int host = get_host(rank), local_rank = rank_counts[host]++;
    assert_int_equal(job.get_host(rank), host);
    assert_int_equal(job.get_local_rank(rank), local_rank);
    assert_int_equal(hierarchy.get_node(rank), host);
    assert_int_equal(hierarchy.get_rank_in_node(rank), local_rank);
    assert_int_equal(hierarchy.get_rank_at(hierarchy.get_first_index(host) + local_rank), rank);
    if (local_rank == 0) assert_int_equal(hierarchy.get_leader(host), rank);
  }
}

void simulate_job(GetHost get_host, int max_get_count) {
  Store store;
  MockLauncher launcher(store, get_host, 0);
  const auto progress = std::make_unique<ProgressContext>();
  HeapMeter meter;
  const Job job(launcher);
  launcher.release_memory();
  progress->start(job);
  {
    const std::scoped_lock lock(progress->lock);
    const Ref<Communicator> world = Communicator::create_world(*progress);
    barrier(*world);  // which creates the node hierarchy, and the peers that it needs
    meter.check("initialization");
    print_message("%-24s %5d\n", "gets of rank 0", launcher.get_count);
    assert_in_range(launcher.get_count, 1, max_get_count);
    check_layout(job, world->get_hierarchy(), get_host);

    const Ref<Communicator> duplicate = world->clone();
    meter.check("duplicate");
    assert_int_equal(duplicate->get_context_id(job_size - 1), duplicate->get_context().get_id());

    Collective::run_blocking(*duplicate, [](Collective& c) {
      const Collective::SubgroupScope scope(c, c.get_comm().get_hierarchy().get_node_subgroup());
      return create_shm_buffer(c);
    });
    meter.check("its shared buffer");

    const Ref<Window> window = Window::create(*world, rma::Flavor::allocated, {nullptr, 4096, 8}, nullptr);
    meter.check("window");
    assert_int_equal(window->get_memory().get_info(job_size - 1).size, 4096);
    window->close();
  }
  const std::scoped_lock lock(progress->lock);
  progress->stop(false);
  SegmentRegion::clear_cache();
}

void a_block_layout_takes_little_state(void**) { simulate_job(get_block_host, 700); }
void a_cyclic_layout_takes_little_state(void**) { simulate_job(get_cyclic_host, 3000); }

// The ranks' ids differ once they have created different numbers of communicators.
void differing_context_ids_take_little_state(void**) {
  std::mt19937 generator(1);
  for (const unsigned distinct_count : {2, 16}) {
    std::vector<ContextId> ids(job_size);
    for (ContextId& id : ids) id = 1 + 4096 * (generator() % distinct_count);
    HeapMeter meter;
    const ContextIds table(ids);
    meter.check(distinct_count == 2 ? "2 ids in random order" : "16 ids in random order");
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return 77;  // skipped, since mallinfo2 does not see their allocators
#endif
  // mallinfo2 counts the free blocks in malloc's thread cache as used.
  if (std::getenv("GLIBC_TUNABLES") == nullptr) {
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    return execv(argv[0], argv);
  }
  settings::collective_nodes.value = static_cast<int>(NodeMode::messages);
  const CMUnitTest tests[] = {
      cmocka_unit_test(a_block_layout_takes_little_state),
      cmocka_unit_test(a_cyclic_layout_takes_little_state),
      cmocka_unit_test(differing_context_ids_take_little_state),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
