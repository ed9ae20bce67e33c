// One rank's part in a consensus that tolerates any number of failures.
//
// Contributions go up a binomial tree, and the root's decision comes down, in 2 log n steps. A rank's parent
// is its nearest live ancestor, or if there is none, the lowest live rank, which is the root. When its parent
// fails, a rank sends its contribution again to the next.
//
// A rank returns as soon as it has the decision, and a root may die after telling only some. So a rank that
// inherits children queries them, and adopts the decision of any that has one. That is safe because no frame
// is accepted from a rank once it counts as failed: a child that has answered without a decision can get one
// only from its new parent.
#pragma once

#include <optional>
#include <set>

#include "comm/fault/agreement_value.hpp"

namespace weft {

class Agreement {
 public:
  enum class MessageKind : std::uint8_t { contribution, query, decision };

  // What the protocol needs of a group. A rank that is not live never is again.
  class Group {
   public:
    virtual int get_rank() const = 0;
    virtual int size() const = 0;
    virtual bool is_live(int rank) const = 0;
    virtual std::vector<Count> get_dead_ranks() const = 0;  // sorted
    // Ensures that the rank's failure will be noticed.
    virtual void monitor(int rank) = 0;
    virtual void send(int rank, Count sequence, MessageKind kind, const AgreementValue& value) = 0;

   protected:
    ~Group() = default;
  };

  Agreement(Group& group, Count sequence) : group_(group), sequence_(sequence) {}

  // Messages may precede start(). Call advance() after each of these two, and after each failure.
  void start(const AgreementValue& contribution);
  void on_message(int source, MessageKind kind, const AgreementValue& value);
  void advance();

  const AgreementValue* get_decision() const { return is_started_ && is_decided_ ? &*value_ : nullptr; }
  // The rank whose message it needs next, if it has started and has no decision.
  int get_awaited_rank() const { return awaited_rank_; }

 private:
  void merge(const AgreementValue& contribution);
  std::optional<int> find_parent() const;
  void collect_live_children(int rank, std::vector<int>& children) const;
  bool has_heard_from_children(bool is_root);

  Group& group_;
  Count sequence_;
  bool is_started_ = false, is_decided_ = false;
  std::optional<AgreementValue> value_;
  std::set<int> contributors_, queried_ranks_;
  std::set<int> waiting_ranks_;  // to be sent the decision
  std::optional<int> informed_parent_;
  int awaited_rank_ = 0;
};

}  // namespace weft
