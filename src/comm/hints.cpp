#include "comm/hints.hpp"

#include "comm/memory_kinds.hpp"

namespace weft {
namespace {

// No algorithm would be faster under these assertions, so they change nothing.
constexpr std::string_view assertions[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

void store_hint(Communicator& comm, std::string_view key, std::string_view value) {
  if (!comm.hints) comm.hints = make<Info>();
  comm.hints->set(key, value);
}

}  // namespace

void apply_hints(Communicator& comm, const Info& info) {
  const HintReader reader(&info);
  for (const std::string_view key : assertions) {
    if (const auto value = reader.get_boolean(key)) store_hint(comm, key, *value ? "true" : "false");
  }
  constexpr std::string_view asserted_kinds_key = "mpi_assert_memory_alloc_kinds";
  if (const auto kinds = reader.get_string(asserted_kinds_key)) store_hint(comm, asserted_kinds_key, *kinds);
}

Ref<Info> get_hints(const Communicator& comm, size_t max_key_length) {
  Ref<Info> info = make<Info>();
  for (const std::string_view key : assertions) {
    if (key.size() <= max_key_length) info->set(key, "false");
  }
  info->set(memory_kinds_key, get_memory_kinds(comm));
  if (comm.hints) info->set_all(*comm.hints);
  return info;
}

}  // namespace weft
