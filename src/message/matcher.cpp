#include "message/matcher.hpp"

#include "base/tuning.hpp"

namespace weft {
namespace {

constexpr Count max_unindexed_length = TuningProfile::Protocol::max_unindexed_queue_length;

// The first entry is known not to match.
template <class Entry, class Predicate>
Entry* scan(const List<Entry>& queue, Predicate is_match) {
  Entry* entry = queue.after(*queue.first());
  while (entry != nullptr && !is_match(entry->key)) entry = queue.after(*entry);
  return entry;
}

}  // namespace

Matcher::Indexes& Matcher::get_indexes() {
  if (!indexes_) indexes_ = std::make_unique<Indexes>();
  return *indexes_;
}

PostedEntry* Matcher::search_posted(MatchKey message) {
  if (posted_count_ <= max_unindexed_length)
    return scan(posted_queue_, [&](MatchKey receive) { return receive.accepts(message); });
  auto& index = get_indexes().posted;
  index.update(posted_queue_, posted_count_);
  PostedEntry* oldest = nullptr;
  for (int form = 0; form < MatchKey::form_count; ++form) {
    if (!index.may_have_form(form)) continue;
    PostedEntry* found = index.find(message.with_wildcards(form));
    if (found != nullptr && (oldest == nullptr || found->order < oldest->order)) oldest = found;
  }
  return oldest;
}

UnexpectedEntry* Matcher::search_unexpected(MatchKey receive) {
  if (unexpected_count_ <= max_unindexed_length)
    return scan(unexpected_queue_, [&](MatchKey message) { return receive.accepts(message); });
  const auto search = [&](auto& index) {
    index.update(unexpected_queue_, unexpected_count_);
    return index.find(receive);
  };
  if (receive.peer == any_source) return search(get_indexes().by_tag);
  return receive.tag == any_tag ? search(get_indexes().by_peer) : search(get_indexes().exact);
}

}  // namespace weft
