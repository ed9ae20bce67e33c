// An immutable table with a record for each rank, of which few are usually distinct.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "job/compressed_array.hpp"

namespace weft {

// A uniform table stores one record. Another long one stores each distinct record once, and an index for each
// rank.
template <class Record>
class RankTable {
  static_assert(std::has_unique_object_representations_v<Record>, "records are compared as bytes");

 public:
  RankTable() = default;
  RankTable(const Record& common_record) : first_(common_record) {}
  explicit RankTable(std::span<const Record> records) : first_(records.front()) {
    const auto is_like_first = [&](const Record& record) { return get_bytes(record) == get_bytes(first_); };
    if (!std::ranges::all_of(records, is_like_first)) dictionary_ = create_dictionary(records);
  }

  const Record& operator[](int rank) const {
    if (!dictionary_) [[likely]]
      return first_;
    return dictionary_->records[dictionary_->indexes.empty() ? rank : dictionary_->indexes[rank]];
  }
  const Record& front() const { return first_; }

  // Each record at least once.
  std::span<const Record> get_records() const {
    return dictionary_ ? std::span<const Record>(dictionary_->records) : std::span(&first_, 1);
  }

 private:
  struct Dictionary {
    std::vector<Record> records;
    CompressedArray indexes;  // empty if the records are in rank order
  };

  static std::string_view get_bytes(const Record& record) {
    return {reinterpret_cast<const char*>(&record), sizeof record};
  }

  static std::shared_ptr<const Dictionary> create_dictionary(std::span<const Record> records) {
    const auto dictionary = std::make_shared<Dictionary>();
    if (records.size() <= max_uncompressed_size) {
      dictionary->records.assign(records.begin(), records.end());
      return dictionary;
    }
    std::unordered_map<std::string_view, int> index_by_record;
    std::vector<int> indexes;
    indexes.reserve(records.size());
    for (const Record& record : records) {
      const auto [entry, is_new] = index_by_record.try_emplace(get_bytes(record), index_by_record.size());
      if (is_new) dictionary->records.push_back(record);
      indexes.push_back(entry->second);
    }
    dictionary->records.shrink_to_fit();
    dictionary->indexes = CompressedArray(std::move(indexes));
    return dictionary;
  }

  Record first_{};
  std::shared_ptr<const Dictionary> dictionary_;
};

}  // namespace weft
