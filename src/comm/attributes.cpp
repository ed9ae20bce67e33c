#include "comm/attributes.hpp"

#include <vector>

namespace weft {

Attributes::Table::~Table() {
  while (Entry* entry = entries_.pop_front()) delete entry;
}

Attributes::Entry* Attributes::Table::find(const Keyval& key) const {
  if (!index_.empty()) {
    const auto found = index_.find(&key);
    return found != index_.end() ? found->second : nullptr;
  }
  Entry* entry = entries_.first();
  while (entry != nullptr && entry->key.get() != &key) entry = entries_.after(*entry);
  return entry;
}

Attributes::Entry& Attributes::Table::add(Keyval& key, AttributeValue value) {
  if (count_ >= max_unindexed_count && index_.empty()) {
    std::unordered_map<const Keyval*, Entry*> index;
    entries_.for_each([&](Entry& entry) { index.emplace(entry.key.get(), &entry); });
    index_ = std::move(index);
  }
  auto entry = std::make_unique<Entry>(key, value);
  if (!index_.empty()) index_.emplace(&key, entry.get());
  entries_.push_back(*entry);
  ++count_;
  return *entry.release();
}

std::unique_ptr<Attributes::Entry> Attributes::Table::remove(Entry& entry) {
  if (!index_.empty()) index_.erase(entry.key.get());
  entry.unlink();
  --count_;
  return std::unique_ptr<Entry>(&entry);
}

Attributes::Entry& Attributes::insert(Keyval& key, AttributeValue value) {
  if (!table_) table_ = std::make_unique<Table>();
  Entry* entry = table_->find(key);
  return entry != nullptr ? *entry : table_->add(key, value);
}

void Attributes::set(const Object& owner, Keyval& key, AttributeValue value) {
  const Ref<Keyval> keep_alive = &key;  // the old entry may hold the last reference
  erase(owner, key);
  insert(key, value).value = value;  // the delete callback may have set the key again
}

void Attributes::erase(const Object& owner, Keyval& key) {
  Entry* found = table_ ? table_->find(key) : nullptr;
  if (found == nullptr) return;
  // The entry is removed first, so that its callback runs only once, and restored if the callback fails.
  const std::unique_ptr<Entry> entry = table_->remove(*found);
  try {
    key.destroy(owner, entry->value);
  } catch (...) {
    insert(key, entry->value);
    throw;
  }
}

void Attributes::clear(const Object& owner) {
  while (table_ && !table_->get_entries().empty()) erase(owner, *table_->get_entries().last()->key);
}

void Attributes::copy_to(const Object& owner, Attributes& duplicate) const {
  if (!table_) return;
  std::vector<Ref<Keyval>> keys;
  table_->get_entries().for_each([&](const Entry& entry) { keys.push_back(entry.key); });
  for (const Ref<Keyval>& key : keys) {
    const AttributeValue* current = find(*key);
    if (current == nullptr) continue;
    if (AttributeValue value = *current; key->copy(owner, value)) duplicate.insert(*key, value);
  }
}

}  // namespace weft
