// Values that users cache on communicators, datatypes and windows.
#pragma once

#include <memory>
#include <unordered_map>
#include "base/list.hpp"
#include "base/object.hpp"

namespace weft {

struct AttributeValue {
  // How it was set, which decides what each language reads back.
  enum class Form : std::uint8_t { pointer, integer, address };

  std::intptr_t bits = 0;
  Form form = Form::pointer;
};

// The API layer implements this over the user's callbacks. Both throw if the callback fails.
class Keyval : public Object {
 public:
  // Changes `value` to what a duplicate of `owner` gets. Returns false if the attribute is not copied.
  virtual bool copy(const Object& owner, AttributeValue& value) = 0;
  virtual void destroy(const Object& owner, AttributeValue value) = 0;
};

// Callbacks may set and erase other attributes of the same owner while these run.
class Attributes {
 public:
  // Null if there is none. The value stays at this address until it is erased.
  const AttributeValue* find(const Keyval& key) const {
    const Entry* entry = table_ ? table_->find(key) : nullptr;
    return entry != nullptr ? &entry->value : nullptr;
  }

  bool empty() const { return !table_ || table_->get_entries().empty(); }

  void set(const Object& owner, Keyval& key, AttributeValue value);
  void erase(const Object& owner, Keyval& key);

  // Newest first.
  void clear(const Object& owner);

  void copy_to(const Object& owner, Attributes& duplicate) const;

 private:
  struct Entry : ListNode<>, Pooled {
    Entry(Keyval& entry_key, AttributeValue entry_value) : key(&entry_key), value(entry_value) {}

    Ref<Keyval> key;
    AttributeValue value;
  };

  // Owns its entries. A few are searched faster than they are hashed, so only a long table has an index.
  class Table {
   public:
    Table() = default;
    ~Table();
    Table(const Table&) = delete;

    const List<Entry>& get_entries() const { return entries_; }  // the oldest first
    Entry* find(const Keyval& key) const;
    Entry& add(Keyval& key, AttributeValue value);
    std::unique_ptr<Entry> remove(Entry& entry);

   private:
    static constexpr int max_unindexed_count = 16;

    List<Entry> entries_;
    int count_ = 0;
    std::unordered_map<const Keyval*, Entry*> index_;  // empty, or of all entries
  };

  // Returns the key's entry. An existing entry keeps its value.
  Entry& insert(Keyval& key, AttributeValue value);

  std::unique_ptr<Table> table_;  // most owners never have one
};

}  // namespace weft
