// The matcher against a linear search of two lists, which is how the standard defines matching.
#include "message/matcher.hpp"

#include <algorithm>
#include <list>
#include <random>

#include "unit.hpp"

using namespace weft;

namespace {

bool model_matches(MatchKey receive, MatchKey message) {
  return (receive.peer == any_source || receive.peer == message.peer) &&
         (receive.tag == any_tag || receive.tag == message.tag);
}

class Model {
 public:
  ~Model() {
    for (PostedEntry& entry : posted_) matcher_.remove(entry);
    for (UnexpectedEntry& entry : unexpected_) matcher_.remove(entry);
    assert_true(matcher_.empty());
  }

  void post_receive(MatchKey key) {
    const auto expected =
        std::ranges::find_if(unexpected_, [&](auto& entry) { return model_matches(key, entry.key); });
    assert_ptr_equal(matcher_.find_unexpected(key), expected != unexpected_.end() ? &*expected : nullptr);
    if (expected != unexpected_.end()) return remove(unexpected_, expected);
    posted_.emplace_back().key = key;
    matcher_.post(posted_.back());
  }

  void deliver_message(MatchKey key) {
    const auto expected =
        std::ranges::find_if(posted_, [&](auto& entry) { return model_matches(entry.key, key); });
    assert_ptr_equal(matcher_.find_posted(key), expected != posted_.end() ? &*expected : nullptr);
    if (expected != posted_.end()) return remove(posted_, expected);
    unexpected_.emplace_back().key = key;
    matcher_.add(unexpected_.back());
  }

  void cancel_one(std::mt19937& random) {
    const auto cancel_in = [&](auto& queue) {
      if (!queue.empty()) remove(queue, std::next(queue.begin(), static_cast<long>(random() % queue.size())));
    };
    random() % 2 == 0 ? cancel_in(posted_) : cancel_in(unexpected_);
    assert_int_equal(matcher_.empty(), posted_.empty() && unexpected_.empty());
  }

 private:
  template <class Entry>
  void remove(std::list<Entry>& queue, typename std::list<Entry>::iterator entry) {
    matcher_.remove(*entry);
    queue.erase(entry);
  }

  Matcher matcher_;
  std::list<PostedEntry> posted_;
  std::list<UnexpectedEntry> unexpected_;
};

// Bursts make both queues grow and drain, so that each index is built, extended, resized and emptied.
void random_operations_match_as_the_standard_says(void**) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&](unsigned limit) { return static_cast<int>(random() % limit); };
    const int peer_count = 1 + draw(12), tag_count = 1 + draw(seed % 2 == 0 ? 4 : 300),
              wildcard_percent = draw(4) * 10;
    Model model;
    for (int burst = 0; burst < 12; ++burst) {
      const int receive_percent = draw(101);
      for (int count = draw(300); count > 0; --count) {
        MatchKey key{draw(peer_count), draw(tag_count)};
        if (draw(20) == 0) {
          model.cancel_one(random);
        } else if (draw(100) < receive_percent) {
          if (draw(100) < wildcard_percent) key.peer = any_source;
          if (draw(100) < wildcard_percent) key.tag = any_tag;
          model.post_receive(key);
        } else {
          model.deliver_message(key);
        }
      }
    }
  }
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {cmocka_unit_test(random_operations_match_as_the_standard_says)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
