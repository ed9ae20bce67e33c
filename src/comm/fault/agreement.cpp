#include "comm/fault/agreement.hpp"

namespace weft {
namespace {

int get_tree_parent(int rank) { return rank & (rank - 1); }

}  // namespace

void Agreement::merge(const AgreementValue& contribution) {
  if (is_decided_) return;
  value_ ? value_->merge(contribution) : void(value_ = contribution);
}

void Agreement::start(const AgreementValue& contribution) {
  is_started_ = true;
  merge(contribution);
}

void Agreement::on_message(int source, MessageKind kind, const AgreementValue& value) {
  if (kind == MessageKind::decision) {
    if (!std::exchange(is_decided_, true)) value_ = value;
    return;
  }
  waiting_ranks_.insert(source);
  if (kind == MessageKind::contribution && contributors_.insert(source).second) merge(value);
}

// Empty for the root.
std::optional<int> Agreement::find_parent() const {
  const int own_rank = group_.get_rank();
  for (int rank = own_rank; rank != 0;) {
    rank = get_tree_parent(rank);
    if (group_.is_live(rank)) return rank;
  }
  for (int rank = 1; rank < own_rank; ++rank) {
    if (group_.is_live(rank)) return rank;
  }
  return std::nullopt;
}

// The nearest live descendants of `rank`, with this rank's own in place of it.
void Agreement::collect_live_children(int rank, std::vector<int>& children) const {
  for (Count bit = 1; (rank & bit) == 0 && rank + bit < group_.size(); bit *= 2) {
    const auto child = static_cast<int>(rank + bit);
    child != group_.get_rank() && group_.is_live(child) ? children.push_back(child)
                                                        : collect_live_children(child, children);
  }
}

bool Agreement::has_heard_from_children(bool is_root) {
  std::vector<int> children;
  collect_live_children(is_root ? 0 : group_.get_rank(), children);
  std::erase_if(children, [&](int child) { return contributors_.contains(child); });
  for (const int child : children) {
    group_.monitor(awaited_rank_ = child);
    if (get_tree_parent(child) != group_.get_rank() && queried_ranks_.insert(child).second)
      group_.send(child, sequence_, MessageKind::query, {});
  }
  return children.empty();
}

void Agreement::advance() {
  if (!is_started_) return;
  if (!is_decided_) {
    const std::optional<int> parent = find_parent();
    if (!has_heard_from_children(!parent)) return;
    if (parent) {
      awaited_rank_ = *parent;
      if (std::exchange(informed_parent_, parent) == parent) return;
    }
    // Each rank that has not contributed is known to have failed by one that has.
    AgreementValue known{.oldest_open_sequence = max_count,
                         .failed_ranks = group_.get_dead_ranks(),
                         .acked_ranks = value_->acked_ranks};
    value_->merge(known);
    if (parent) return group_.send(*parent, sequence_, MessageKind::contribution, *value_);
    is_decided_ = true;
  }
  // The higher children have the larger subtrees.
  const std::set<int> ranks = std::exchange(waiting_ranks_, {});
  for (auto rank = ranks.rbegin(); rank != ranks.rend(); ++rank)
    group_.send(*rank, sequence_, MessageKind::decision, *value_);
}

}  // namespace weft
