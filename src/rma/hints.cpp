#include "rma/hints.hpp"

#include <bit>

#include "base/check.hpp"

namespace weft::rma {
namespace {

constexpr const char* alignment_key = "mpi_minimum_memory_alignment";
constexpr const char* granularity_key = "mpi_accumulate_granularity";

enum class HintType : std::uint8_t { string, boolean, alignment };

struct HintSpec {
  const char* key;
  HintType type;
  const char* default_value;  // null if the key is absent until it is given
  bool is_creation_only = false;
};

constexpr HintSpec hint_specs[] = {
    {"no_locks", HintType::boolean, "false"},
    {"accumulate_ordering", HintType::string, "rar,raw,war,waw"},
    {"accumulate_ops", HintType::string, "same_op_no_op"},
    {granularity_key, HintType::string, "0"},
    {"same_size", HintType::boolean, "false", true},
    {"same_disp_unit", HintType::boolean, "false", true},
    {"alloc_shared_noncontig", HintType::boolean, "false", true},
    {alignment_key, HintType::alignment, nullptr, true},
    {"mpi_assert_memory_alloc_kinds", HintType::string, nullptr, true},
};

bool has_valid_alignment(const HintReader& reader) {
  const Count value = reader.get_integer(alignment_key).value_or(0);
  return value > 0 && std::has_single_bit(static_cast<std::uint64_t>(value));
}

void copy_hint(Info& hints, const HintReader& reader, const HintSpec& spec) {
  const std::optional<std::string_view> text = reader.get_string(spec.key);
  if (!text) return;
  if (spec.type == HintType::boolean) {
    if (const std::optional<bool> value = reader.get_boolean(spec.key))
      hints.set(spec.key, *value ? "true" : "false");
    return;
  }
  if (spec.type == HintType::alignment && !has_valid_alignment(reader))
    return report_tolerated("the info key {} is '{}', which is not a power of two; it is ignored", spec.key,
                            *text);
  hints.set(spec.key, *text);
}

}  // namespace

Ref<Info> create_hints(const Info* info) {
  Ref<Info> hints = make<Info>();
  for (const HintSpec& spec : hint_specs) {
    if (spec.default_value != nullptr) hints->set(spec.key, spec.default_value);
    copy_hint(*hints, HintReader(info), spec);
  }
  return hints;
}

void update_hints(Info& hints, const Info* info) {
  for (const HintSpec& spec : hint_specs) {
    if (!spec.is_creation_only) copy_hint(hints, HintReader(info), spec);
  }
}

bool prefers_word_accumulates(const Info& hints) {
  const Count granularity = HintReader(&hints).get_integer(granularity_key).value_or(0);
  return granularity > 0 && granularity <= 8;
}

Count get_alignment(const Info* info) {
  const HintReader reader(info);
  if (const std::optional<std::string_view> text = reader.get_string(alignment_key);
      text && !has_valid_alignment(reader))
    fail(ErrorClass::info_value, "the info key {} is '{}', which is not a power of two", alignment_key,
         *text);
  return reader.get_integer(alignment_key).value_or(1);
}

}  // namespace weft::rma
