// The posted-receive queue and the unexpected queue of one subcontext. Matching takes constant time at any
// queue depth, and is the same for every transport.
#pragma once

#include "message/match_index.hpp"
#include "message/protocol.hpp"

namespace weft {

struct PostedEntry : ListNode<>, ListNode<Indexed<0>> {
  MatchKey key;
  Sequence order;
};

struct UnexpectedEntry : ListNode<>, ListNode<Indexed<0>>, ListNode<Indexed<1>>, ListNode<Indexed<2>> {
  MatchKey key;
};

// Owns none of its entries.
class Matcher {
 public:
  void post(PostedEntry& receive) {
    receive.order = post_count_++;
    posted_queue_.push_back(receive);
    ++posted_count_;
  }

  void remove(PostedEntry& receive) {
    receive.ListNode<>::unlink();
    unlink_from_index<0>(receive);
    --posted_count_;
  }

  // The oldest posted receive that accepts this message, or null.
  PostedEntry* find_posted(MatchKey message) {
    PostedEntry* oldest = posted_queue_.first();
    return oldest == nullptr || oldest->key.accepts(message) ? oldest : search_posted(message);
  }

  void add(UnexpectedEntry& message) {
    unexpected_queue_.push_back(message);
    ++unexpected_count_;
  }

  void remove(UnexpectedEntry& message) {
    message.ListNode<>::unlink();
    unlink_from_index<0>(message), unlink_from_index<1>(message), unlink_from_index<2>(message);
    --unexpected_count_;
  }

  // The oldest unexpected message that this key accepts, or null.
  UnexpectedEntry* find_unexpected(MatchKey receive) {
    UnexpectedEntry* oldest = unexpected_queue_.first();
    return oldest == nullptr || receive.accepts(oldest->key) ? oldest : search_unexpected(receive);
  }

  bool empty() const { return (posted_count_ | unexpected_count_) == 0; }
  const List<PostedEntry>& get_posted_queue() const { return posted_queue_; }
  const List<UnexpectedEntry>& get_unexpected_queue() const { return unexpected_queue_; }

 private:
  // Two wildcards need no index, since they accept the oldest message.
  struct Indexes {
    MatchIndex<PostedEntry, 0> posted;
    MatchIndex<UnexpectedEntry, 0> exact;
    MatchIndex<UnexpectedEntry, 1> by_tag;
    MatchIndex<UnexpectedEntry, 2> by_peer;
  };

  template <int form>
  static void unlink_from_index(ListNode<Indexed<form>>& node) {
    if (node.is_linked()) node.unlink();
  }

  Indexes& get_indexes();
  PostedEntry* search_posted(MatchKey message);
  UnexpectedEntry* search_unexpected(MatchKey receive);

  List<PostedEntry> posted_queue_;
  List<UnexpectedEntry> unexpected_queue_;
  Count posted_count_ = 0, unexpected_count_ = 0;
  Sequence post_count_ = 0;
  std::unique_ptr<Indexes> indexes_;
};

}  // namespace weft
