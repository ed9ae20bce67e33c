#include "io/hints.hpp"

#include <algorithm>
#include <numeric>

#include "base/tuning.hpp"

namespace weft::io {
namespace {

constexpr Count min_cb_buffer_size = 64, max_cb_buffer_size = 1 << 30;
constexpr Count max_whole_stripe_size = 32 << 20;  // bounds the memory that alignment adds to a block

constexpr const char* first_target_keys[] = {"start_iodevice", "romio_lustre_start_iodevice"};

using Choice = Hints::Choice;

void parse_choice(const HintReader& reader, std::string_view key, Choice& choice) {
  using enum Hints::Choice;
  const std::optional<Choice> value = reader.get_choice<Choice>(
      key,
      {{"automatic", automatic}, {"enable", always}, {"true", always}, {"disable", never}, {"false", never}});
  choice = value.value_or(choice);
}

const char* to_string(Choice choice) {
  return choice == Choice::automatic ? "automatic" : choice == Choice::always ? "enable" : "disable";
}

// Blocks start at multiples of their size. Returns a size with which each is a whole number of stripes, so
// that no two aggregators contend for the lock of one stripe; or lies within one stripe, if those are huge.
Count align_to_stripes(Count block_size, Count stripe_size) {
  if (stripe_size == 0) return block_size;
  if (stripe_size > std::max(block_size, max_whole_stripe_size))
    return std::gcd(round_up(block_size, Striping::size_alignment), stripe_size);
  return std::min(round_up(block_size, stripe_size), max_cb_buffer_size - max_cb_buffer_size % stripe_size);
}

}  // namespace

Hints::Hints(int rank_count, int node_count, const Striping& striping)
    : cb_buffer_size(node_count == 1 ? TuningProfile::Io::single_node_cb_buffer_size
                                     : TuningProfile::Io::multi_node_cb_buffer_size),
      aggregator_count(node_count == 1 ? std::min(rank_count, TuningProfile::Io::max_single_node_aggregators)
                                       : node_count),
      striping(striping) {}

void Hints::parse(const Info* info, int rank_count) {
  const HintReader reader(info);
  if (const Count size = reader.get_integer("cb_buffer_size").value_or(0); size > 0)
    cb_buffer_size = std::clamp(size, min_cb_buffer_size, max_cb_buffer_size);
  cb_buffer_size = align_to_stripes(cb_buffer_size, striping.size);
  if (const Count count = reader.get_integer("cb_nodes").value_or(0); count > 0)
    aggregator_count = static_cast<int>(std::min<Count>(count, rank_count));
  // The standard's key only permits or forbids aggregation; it does not force it.
  if (const std::optional<bool> is_allowed = reader.get_boolean("collective_buffering"))
    aggregate_reads = aggregate_writes = *is_allowed ? Choice::automatic : Choice::never;
  parse_choice(reader, "romio_cb_read", aggregate_reads);
  parse_choice(reader, "romio_cb_write", aggregate_writes);
  parse_choice(reader, "romio_ds_read", sieve_reads);
}

void Hints::export_to(Info& info) const {
  info.set("cb_buffer_size", std::to_string(cb_buffer_size));
  info.set("cb_nodes", std::to_string(aggregator_count));
  info.set("collective_buffering",
           aggregate_reads == Choice::never && aggregate_writes == Choice::never ? "false" : "true");
  info.set("romio_cb_read", to_string(aggregate_reads));
  info.set("romio_cb_write", to_string(aggregate_writes));
  info.set("romio_ds_read", to_string(sieve_reads));
  if (striping.size != 0) info.set("striping_unit", std::to_string(striping.size));
  if (striping.count != 0) info.set("striping_factor", std::to_string(striping.count));
  if (striping.first_target == Striping::any_target) return;
  for (const char* key : first_target_keys) info.set(key, std::to_string(striping.first_target));
}

int parse_permissions(const Info* info) {
  const std::int64_t permissions = HintReader(info).get_integer("file_perm", 8).value_or(-1);
  return permissions >= 0 && permissions <= 0777 ? static_cast<int>(permissions) : 0666;
}

Striping parse_striping(const Info* info) {
  const HintReader reader(info);
  Striping striping;
  if (const Count size = reader.get_integer("striping_unit").value_or(0); size > 0)
    striping.size = round_up(std::min(size, Striping::max_size), Striping::size_alignment);
  if (const Count count = reader.get_integer("striping_factor").value_or(0); count >= Striping::all_targets)
    striping.count = static_cast<std::int32_t>(std::min<Count>(count, Striping::max_stripe_count));
  for (const char* key : first_target_keys) {
    if (const Count target = reader.get_integer(key).value_or(-1);
        target >= 0 && target <= Striping::max_target)
      striping.first_target = static_cast<std::int32_t>(target);
  }
  return striping;
}

}  // namespace weft::io
