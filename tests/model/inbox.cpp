// Model-checks the source of the inbox and its slot tables with Relacy. Two writers and the reader share an
// inbox of one or two entries and a few blocks. Each sleeps until it is woken, so a lost wakeup is a
// deadlock.
//
// MODEL_PREEMPTIONS bounds the preemptions in the exhaustive search, and MODEL_SAMPLES is the number of
// random executions of each scenario.
#undef _FORTIFY_SOURCE  // its longjmp rejects Relacy's switches between stacks

#if !__has_include(<relacy/relacy.hpp>) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
int main() { return 77; }  // skipped
#else

#include <bit>
#include <functional>
#include <mutex>
#include <sstream>
#include <utility>

// What the inbox includes, and which keeps the real atomics.
#include "base/cma_accessor.hpp"
#include "base/object.hpp"
#include "job/doorbell.hpp"
#include "job/launcher.hpp"
#include "job/program_activity.hpp"
#include "job/wait_state.hpp"
#include "transport/frame.hpp"

// From here on they are modelled.
#include "atomic_model.hpp"
#include "transport/shm/inbox.cpp"  // NOLINT(bugprone-suspicious-include)

// CMocka's macros would break the headers above.
#include "../unit/unit.hpp"

namespace {

using model::to_debug_info;
using weft::Byte;
using weft::Count;
using weft::Inbox;

constexpr int writer_count = 2, max_entry_count = 2, max_block_count = 3;

// What happens to the first writer, before any one of its atomic operations.
enum class Fault { none, stopped, killed };

struct Scenario {
  const char* name;
  int entry_count, block_count;
  std::array<std::vector<int>, writer_count> frames;  // the number of blocks of each
  Fault fault = Fault::none;
  bool shares_stall_bit = false;
};

// A writer that stops holds at most one entry and one block, which leaves enough for the other.
const std::vector<Scenario>& get_scenarios() {
  static const std::vector<Scenario> scenarios = {
      {"one entry", 1, 1, {{{0, 0}, {0}}}},
      {"two entries", 2, 1, {{{0, 1}, {1}}}},
      {"overlapping ranges", 2, 3, {{{2, 1}, {2}}}},
      {"shared stall bit", 1, 1, {{{0, 1}, {1}}}, Fault::none, true},
      {"stopped writer", 2, 2, {{{1}, {1, 1}}}, Fault::stopped},
      {"stopped writer with a shared stall bit", 2, 2, {{{1}, {1, 1, 1}}}, Fault::stopped, true},
      {"killed writer", 1, 2, {{{2}, {2}}}, Fault::killed},
  };
  return scenarios;
}

class Semaphore {
 public:
  Semaphore() { semaphore_.init(false, 0, INT_MAX, to_debug_info()); }
  ~Semaphore() { semaphore_.deinit(to_debug_info()); }
  void post() { semaphore_.signal(to_debug_info()); }
  void wait() { semaphore_.wait(false, false, to_debug_info()); }

 private:
  rl::semaphore<Semaphore> semaphore_;
};

const Scenario* scenario;
Inbox inbox;  // only its modelled variables are read before they are written
weft::EndpointControlBlock endpoint;

// One execution. Relacy runs thread() for each writer, and for the reader.
class Execution : public rl::test_suite<Execution, writer_count + 1> {
 public:
  void before() {  // NOLINT(bugprone-derived-method-shadowing-base-method): Relacy calls it
    memory_.add(&endpoint.inbox_head);
    memory_.add(&inbox.stalled_writers[0]);
    memory_.add(&inbox.wakeup_count);
    for (int index = 0; index < scenario->entry_count; ++index)
      memory_.add(get_owner(inbox.entry_owners, index));
    for (int index = 0; index < scenario->block_count; ++index)
      memory_.add(get_owner(inbox.block_owners, index));
  }

  void thread(unsigned index) { index < writer_count ? run_writer(static_cast<int>(index)) : run_reader(); }

  void after() {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    RL_ASSERT(read_counts_ == published_counts_);
    const auto check_released = [&](const void* owner) {
      const weft::WriterTag tag = memory_.find(owner)->debug_value();
      RL_ASSERT(tag == 0 || (scenario->fault == Fault::stopped && tag == get_tag(0)));
    };
    for (int index = 0; index < scenario->entry_count; ++index)
      check_released(get_owner(inbox.entry_owners, index));
    for (int index = 0; index < scenario->block_count; ++index)
      check_released(get_owner(inbox.block_owners, index));
  }

 private:
  static constexpr int max_step_count = 16;  // of a writer that stops; it may also finish first

  static const void* get_owner(const auto& table, int index) {
    return reinterpret_cast<const weft::WriterTag*>(&table) + index;
  }
  static int get_rank(int writer) {
    return writer * (scenario->shares_stall_bit ? Inbox::stall_bit_count : 1);
  }
  static weft::WriterTag get_tag(int writer) { return Inbox::get_tag(0, get_rank(writer)); }
  static Count get_length(int block_count) { return std::max<Count>(block_count * Inbox::block_size, 1); }
  static int get_value(int writer, int frame) { return 1 + frame * writer_count + writer; }

  // Visits the variables that stand for a payload's bytes, on which Relacy detects data races.
  void for_each_part(const Byte* payload, int block_count, const auto& visit) {
    if (block_count == 0)
      visit(entry_payloads_.at((payload - inbox.entries[0].payload) / sizeof(Inbox::Entry)));
    for (int block = 0; block < block_count; ++block)
      visit(block_payloads_.at((payload - inbox.blocks) / Inbox::block_size + block));
  }

  void notify_reader() {
    ++notification_count_;
    reader_doorbell_.post();
  }

  void write_frames(weft::InboxWriter& inbox_writer, int writer) {
    for (const int block_count : scenario->frames[writer]) {
      const Byte* payload = nullptr;
      while ((payload = inbox_writer.reserve(get_length(block_count))) == nullptr)
        writer_doorbells_[writer].wait();
      const int value = get_value(writer, published_counts_[writer]);
      for_each_part(payload, block_count, [&](rl::var<int>& part) { part(to_debug_info()) = value; });
      weft::Frame frame = weft::Frame::create(0, value);
      frame.length = static_cast<std::uint32_t>(get_length(block_count));
      inbox_writer.publish(frame);
      ++published_counts_[writer];
      notify_reader();
    }
  }

  void run_writer(int writer) {
    const bool has_fault = writer == 0 && scenario->fault != Fault::none;
    if (has_fault) {
      memory_.stopping_thread = writer;
      memory_.remaining_step_count = static_cast<int>(rl::rand(max_step_count));
    }
    union Holder {  // a process that stops runs no destructor
      ~Holder() {}
      weft::InboxWriter writer;
    } holder{{inbox, endpoint, 0, scenario->block_count, {{0, writer}, get_rank(writer)}}};
    try {
      write_frames(holder.writer, writer);
    } catch (const model::ThreadStopped&) {
      RL_ASSERT(has_fault);
    }
    if (has_fault) memory_.stopping_thread = -1;
    if (has_fault && scenario->fault == Fault::killed) endpoint.inbox_head.fetch_or(weft::exit_event_bit);
    --running_writer_count_;
    notify_reader();
  }

  void check_frame(const Inbox::Entry& entry, const Byte* payload) {
    const auto writer = static_cast<int>(entry.writer.rank);
    const int frame = read_counts_.at(writer)++, value = get_value(writer, frame);
    RL_ASSERT(entry.frame.get_header<int>() == value);
    const int block_count = scenario->frames[writer][frame];
    RL_ASSERT(entry.frame.length == get_length(block_count));
    for_each_part(payload, block_count,
                  [&](rl::var<int>& part) { RL_ASSERT(part(to_debug_info()) == value); });
  }

  void run_reader() {
    weft::InboxReader reader(inbox, endpoint, [this](int stall_bit) {
      for (int writer = 0; writer < writer_count; ++writer) {
        if (get_rank(writer) % Inbox::stall_bit_count == stall_bit) writer_doorbells_[writer].post();
      }
    });
    const auto handle = [this](const Inbox::Entry& entry, const Byte* payload) {
      check_frame(entry, payload);
    };
    for (; running_writer_count_ > 0 || notification_count_ > 0; --notification_count_) {
      reader_doorbell_.wait();
      if (!reader.is_empty() && reader.read_all(handle)) reader.reclaim(get_tag(0));
    }
  }

  model::Memory memory_;
  std::array<rl::var<int>, max_entry_count> entry_payloads_;
  std::array<rl::var<int>, max_block_count> block_payloads_;
  Semaphore reader_doorbell_, writer_doorbells_[writer_count];
  // Relacy's threads are coroutines, so these need no synchronization, and add none.
  std::array<int, writer_count> published_counts_{}, read_counts_{};
  int running_writer_count_ = writer_count, notification_count_ = 0;
};

unsigned get_limit(const char* variable, unsigned default_value) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoul(value) : default_value;
}

// Returns false if an execution violates a property.
bool search(const Scenario& selected, rl::scheduler_type_e search_type) {
  scenario = &selected;
  rl::ostringstream trace, progress;
  rl::test_params parameters;
  parameters.search_type = search_type;
  parameters.context_bound = get_limit("MODEL_PREEMPTIONS", 1);
  parameters.iteration_count = get_limit("MODEL_SAMPLES", 20000);
  parameters.output_stream = &trace;
  parameters.progress_stream = &progress;
  const bool is_correct = rl::simulate<Execution>(parameters);
  const bool is_weakened = model::ordered_sites.weakened_index >= 0;
  if (!is_correct || !is_weakened) {
    std::printf("%s, %s: %s after %llu executions\n", selected.name, rl::format(search_type),
                rl::test_result_str(parameters.test_result),
                static_cast<unsigned long long>(parameters.stop_iteration));
  }
  if (!is_correct && !is_weakened) std::puts(trace.str().c_str());
  return is_correct;
}

bool search_all(rl::scheduler_type_e search_type) {
  return std::ranges::all_of(get_scenarios(),
                             [&](const Scenario& each) { return search(each, search_type); });
}

void all_executions_with_few_preemptions_are_correct(void**) { assert_true(search_all(rl::sched_bound)); }
void random_executions_are_correct(void**) { assert_true(search_all(rl::sched_random)); }

// The earlier tests have found the sites: the claim, release, push and take, and the two fences.
void weakening_any_order_or_fence_is_detected(void**) {
  model::OrderedSites& sites = model::ordered_sites;
  assert_true(sites.count >= 6);
  for (sites.weakened_index = 0; sites.weakened_index < sites.count; ++sites.weakened_index) {
    const model::Location location = sites.locations[sites.weakened_index];
    std::printf("relaxed at %s:%u: ", location.file_name(), location.line());
    assert_false(search_all(rl::sched_random));
  }
}

}  // namespace

int main() {
  // The slots that are not modelled are never free.
  std::memset(static_cast<void*>(&inbox.entry_owners), 0xff, sizeof inbox.entry_owners);
  const CMUnitTest tests[] = {
      cmocka_unit_test(all_executions_with_few_preemptions_are_correct),
      cmocka_unit_test(random_executions_are_correct),
      cmocka_unit_test(weakening_any_order_or_fence_is_detected),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#endif
