// A hash index over a queue, filled only when the head of the queue turns out not to match.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>

#include "base/count.hpp"
#include "base/list.hpp"
#include "message/status.hpp"

namespace weft {

// A peer's index and a tag. In a receive's, either may be a wildcard.
struct MatchKey {
  int peer;
  int tag;

  // Keys have four forms: a bit for each wildcard.
  static constexpr int form_count = 4;
  int get_form() const { return (peer == any_source ? 1 : 0) | (tag == any_tag ? 2 : 0); }
  MatchKey with_wildcards(int form) const {
    return {(form & 1) != 0 ? any_source : peer, (form & 2) != 0 ? any_tag : tag};
  }

  bool accepts(MatchKey message) const {
    return (peer == message.peer || peer == any_source) && (tag == message.tag || tag == any_tag);
  }
  friend bool operator==(MatchKey, MatchKey) = default;
};

template <int form>
struct Indexed;

// Indexes each item by its `key`, with the wildcards of `form`. The indexed items are always a prefix of the
// queue, and each bucket keeps their order. An item leaves the index by unlinking its
// ListNode<Indexed<form>>, which is why this is not a standard container: removal needs no look-up, and
// insertion no allocation.
template <class T, int form>
class MatchIndex {
  using Node = ListNode<Indexed<form>>;

 public:
  void update(const List<T>& queue, Count length) {
    T* first_new = queue.first();
    if (length > bucket_count_) {
      const auto count = static_cast<Count>(std::bit_ceil<std::uint64_t>(2 * length));
      buckets_ = std::make_unique<List<T, Indexed<form>>[]>(count);
      bucket_count_ = count;
    } else {
      first_new = nullptr;
      for (T* item = queue.last(); item != nullptr && !item->Node::is_linked(); item = queue.before(*item)) {
        first_new = item;
      }
    }
    if (first_new == queue.first()) key_forms_ = 0;
    for (T* item = first_new; item != nullptr; item = queue.after(*item)) {
      get_bucket(item->key.with_wildcards(form)).push_back(*item);
      key_forms_ |= 1 << item->key.get_form();
    }
  }

  // False if no item's key has this form.
  bool may_have_form(int key_form) const { return (key_forms_ & 1 << key_form) != 0; }

  // The oldest item with this key.
  T* find(MatchKey key) const {
    const auto& items = get_bucket(key);
    T* item = items.first();
    while (item != nullptr && item->key.with_wildcards(form) != key) item = items.after(*item);
    return item;
  }

 private:
  List<T, Indexed<form>>& get_bucket(MatchKey key) const {
    const std::uint64_t hash = std::bit_cast<std::uint64_t>(key) * 0x9e3779b97f4a7c15;
    return buckets_[hash >> std::countl_zero<std::uint64_t>(bucket_count_ - 1)];
  }

  std::unique_ptr<List<T, Indexed<form>>[]> buckets_;
  Count bucket_count_ = 0;
  int key_forms_ = 0;  // a bit for each
};

}  // namespace weft
