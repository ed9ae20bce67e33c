// The agreement protocol and the flooding overlay, in a simulated group with crashes and arbitrary delays.
#include "comm/fault/agreement.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <random>

#include "message/overlay.hpp"
#include "unit.hpp"

namespace {

using namespace weft;

struct Message {
  Agreement::MessageKind kind;
  std::vector<Count> words;
  int depth;  // the length of the chain of messages that led to it
};

using Network = std::map<std::pair<int, int>, std::deque<Message>>;  // by source and destination

struct Rank final : Agreement::Group {
  Rank(Network& shared_network, int own_rank, int rank_count)
      : network(shared_network), rank(own_rank), is_known_dead(rank_count) {}

  int get_rank() const override { return rank; }
  int size() const override { return static_cast<int>(is_known_dead.size()); }
  bool is_live(int other) const override { return !is_known_dead[other]; }
  std::vector<Count> get_dead_ranks() const override {
    std::vector<Count> ranks;
    for (int other = 0; other < size(); ++other) {
      if (!is_live(other)) ranks.push_back(other);
    }
    return ranks;
  }
  void monitor(int other) override { monitored_ranks.insert(other); }
  void send(int other, Count /*sequence*/, Agreement::MessageKind kind,
            const AgreementValue& value) override {
    monitor(other);
    network[{rank, other}].push_back({kind, value.encode(), depth + 1});
    ++sent_count;
  }

  Network& network;
  int rank, depth = 0, sent_count = 0;
  bool has_started = false, is_dead = false;
  std::vector<bool> is_known_dead;
  std::set<int> monitored_ranks;
  Agreement agreement{*this, 0};
};

// A rank learns only of the failures of those that it monitors, and a crash loses a suffix of each channel.
class Simulation {
 public:
  Simulation(int rank_count, unsigned seed) : random_(seed) {
    for (int rank = 0; rank < rank_count; ++rank) ranks.emplace_back(network_, rank, rank_count);
  }

  void run(int crash_count) {
    const size_t crash_interval = 1 + random_() % (3 * ranks.size());
    while (step()) {
      if (crash_count > 0 && random_() % crash_interval == 0) crash_count -= crash_one() ? 1 : 0;
    }
  }

  std::deque<Rank> ranks;

 private:
  // The low ranks are the likeliest to be roots, and their failures the hardest.
  bool crash_one() {
    auto victim = ranks.begin() + static_cast<int>(random_() % 2 == 0 ? 0 : random_() % ranks.size());
    victim = std::find_if(victim, ranks.end(), [](const Rank& rank) { return !rank.is_dead; });
    if (victim == ranks.end()) return false;
    victim->is_dead = true;
    for (auto& [pair, messages] : network_) {
      if (pair.first == victim->rank) messages.resize(random_() % (messages.size() + 1));
    }
    return true;
  }

  bool step() {
    enum class Kind { start, detect, deliver };
    std::vector<std::tuple<Kind, int, int>> events;
    for (const Rank& rank : ranks) {
      if (rank.is_dead) continue;
      if (!rank.has_started) events.emplace_back(Kind::start, rank.rank, 0);
      for (const int other : rank.monitored_ranks) {
        if (ranks[other].is_dead && rank.is_live(other)) events.emplace_back(Kind::detect, rank.rank, other);
      }
    }
    for (const auto& [pair, messages] : network_) {
      const Rank& receiver = ranks[pair.second];
      if (!messages.empty() && !receiver.is_dead && receiver.is_live(pair.first))
        events.emplace_back(Kind::deliver, pair.second, pair.first);
    }
    if (events.empty()) return false;
    const auto [kind, index, other] = events[random_() % events.size()];
    Rank& rank = ranks[index];
    if (kind == Kind::start) {
      rank.has_started = true;
      rank.agreement.start({.flags = {~(Count{1} << index), -1}, .members = {{index, {}}}});
    } else if (kind == Kind::detect) {
      rank.is_known_dead[other] = true;
    } else {
      std::deque<Message>& messages = network_[{other, index}];
      rank.depth = std::max(rank.depth, messages.front().depth);
      rank.agreement.on_message(other, messages.front().kind,
                                AgreementValue::decode(messages.front().words, rank.size()));
      messages.pop_front();
    }
    rank.agreement.advance();
    return true;
  }

  Network network_;
  std::mt19937 random_;
};

void survivors_decide_the_same_value_despite_crashes(void**) {
  for (unsigned seed = 0; seed < 6000; ++seed) {
    const int rank_count = 1 + static_cast<int>(seed % (seed < 5000 ? 9 : 33));
    Simulation simulation(rank_count, seed);
    simulation.run(static_cast<int>(seed / 9 % rank_count));
    const AgreementValue* first = nullptr;
    for (const Rank& rank : simulation.ranks) {
      if (rank.is_dead) continue;
      const AgreementValue* decision = rank.agreement.get_decision();
      assert_non_null(decision);
      if (first == nullptr) first = decision;
      assert_true(decision->encode() == first->encode());
    }
    for (const Rank& rank : simulation.ranks) {
      const bool has_contributed = (first->flags[0] >> rank.rank & 1) == 0;
      const bool is_reported = std::ranges::count(first->failed_ranks, rank.rank) == 1;
      assert_true(rank.is_dead ? has_contributed || is_reported : has_contributed && !is_reported);
      assert_int_equal(std::ranges::count(first->members, rank.rank, &AgreementValue::Member::rank) > 0,
                       has_contributed);
    }
  }
}

void without_failures_it_takes_logarithmic_rounds(void**) {
  for (const int rank_count : {1, 2, 3, 16, 47, 63}) {
    Simulation simulation(rank_count, rank_count);
    simulation.run(0);
    int message_count = 0;
    for (const Rank& rank : simulation.ranks) {
      assert_non_null(rank.agreement.get_decision());
      assert_in_range(rank.depth, 0, 2 * (std::bit_width<unsigned>(rank_count) - 1));
      message_count += rank.sent_count;
    }
    assert_int_equal(message_count, 2 * (rank_count - 1));
  }
}

void a_malformed_value_is_rejected(void**) {
  const std::vector<Count> words =
      AgreementValue{.failed_ranks = {1, 3}, .members = {{2, {7, 8, 9}}}}.encode();
  assert_fails(ErrorClass::intern, "rank 3", [&] { AgreementValue::decode(words, 3); });
  for (const size_t size : {size_t{0}, size_t{4}, words.size() - 1})
    assert_fails(ErrorClass::intern, "truncated",
                 [&] { AgreementValue::decode(std::span(words).first(size), 4); });
}

void the_overlay_reaches_every_present_rank(void**) {
  std::mt19937 random(1);
  for (int size = 1; size < 200; ++size) {
    std::set<int> present{0}, reached{0};
    for (int rank = 1; rank < size; ++rank) {
      if (random() % (1 + size % 7) == 0) present.insert(rank);
    }
    for (std::deque<int> queue{0}; !queue.empty(); queue.pop_front()) {
      int degree = 0;
      for_each_overlay_neighbor(
          queue.front(), size, [&](int rank) { return present.contains(rank); },
          [&](int rank) {
            ++degree;
            if (reached.insert(rank).second) queue.push_back(rank);
          });
      assert_in_range(degree, 0, 2 * std::bit_width<unsigned>(size));
    }
    assert_true(reached == present);
  }
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(survivors_decide_the_same_value_despite_crashes),
      cmocka_unit_test(without_failures_it_takes_logarithmic_rounds),
      cmocka_unit_test(a_malformed_value_is_rejected),
      cmocka_unit_test(the_overlay_reaches_every_present_rank),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
