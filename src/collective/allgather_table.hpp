// Gathers a record from each rank into a RankTable.
#pragma once

#include <array>
#include <bit>

#include "collective/algorithms.hpp"
#include "job/rank_table.hpp"

namespace weft {

// Sets `is_uniform` if all ranks pass the same bytes: then no bit is set both in a record and in a
// complement.
template <class Record>
Schedule test_uniformity(Collective& c, const Record& record, bool& is_uniform) {
  using Bytes = std::array<std::uint8_t, sizeof(Record)>;
  std::array<Bytes, 2> bits{std::bit_cast<Bytes>(record), std::bit_cast<Bytes>(record)};
  for (std::uint8_t& byte : bits[1]) byte = ~byte;
  const Buffer data = Buffer::bytes(bits.data(), sizeof bits);
  const Reduction bitwise_or(Operator::bor, PredefinedType::byte);
  co_await allreduce(c, data, data, bitwise_or);
  is_uniform = std::ranges::equal(bits[0], bits[1], [](int set, int clear) { return (set & clear) == 0; });
}

// Calls store(table) unless it fails. Many ranks first test whether their records are equal, which takes
// neither time nor memory for each rank.
template <class Record, class Store>
Schedule allgather_table(Collective& c, Record record, Store store) {
  if (c.size() > max_uncompressed_size) {
    bool is_uniform = false;
    co_await test_uniformity(c, record, is_uniform);
    c.require_valid_data();
    if (is_uniform) co_return store(RankTable<Record>(record));
  }
  const Array<Record> records(c.size());
  records[c.get_rank()] = record;
  co_await allgather(c, Buffer::bytes(records.data(), records.size() * Count{sizeof(Record)}));
  c.require_valid_data();
  store(RankTable<Record>(std::span<const Record>(records.begin(), records.end())));
}

}  // namespace weft
