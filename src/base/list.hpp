// An intrusive, circular, doubly linked list. It owns nothing and never allocates.
#pragma once

namespace weft {

// Derive from ListNode<Tag> once for each list that an object can be in at the same time.
template <class Tag = void>
class ListNode {
 public:
  constexpr ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;

  bool is_linked() const { return next_ != nullptr; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
  }

 private:
  template <class, class>
  friend class List;
  ListNode* next_ = nullptr;
  ListNode* previous_ = nullptr;
};

template <class T, class Tag = void>
class List {
  using Node = ListNode<Tag>;

 public:
  constexpr List() { sentinel_.next_ = sentinel_.previous_ = &sentinel_; }

  bool empty() const { return sentinel_.next_ == &sentinel_; }

  // These four return null past either end.
  T* first() const { return to_item(sentinel_.next_); }
  T* last() const { return to_item(sentinel_.previous_); }
  T* after(const Node& node) const { return to_item(node.next_); }
  T* before(const Node& node) const { return to_item(node.previous_); }

  void push_back(Node& node) { insert_before(sentinel_, node); }
  static void insert_after(Node& previous, Node& node) { insert_before(*previous.next_, node); }
  void push_front(Node& node) { insert_before(*sentinel_.next_, node); }

  T* pop_front() {
    T* front = first();
    if (front != nullptr) sentinel_.next_->unlink();
    return front;
  }

  // Visits each item in order. The visitor may unlink or destroy the item that it is given, but no other.
  template <class Visit>
  void for_each(Visit visit) const {
    for (T* current = first(); current != nullptr;) {
      T* next = after(*current);
      visit(*current);
      current = next;
    }
  }

 private:
  static void insert_before(Node& next, Node& node) {
    node.next_ = &next;
    node.previous_ = next.previous_;
    next.previous_->next_ = &node;
    next.previous_ = &node;
  }

  T* to_item(Node* node) const { return node == &sentinel_ ? nullptr : static_cast<T*>(node); }

  Node sentinel_;
};

}  // namespace weft
