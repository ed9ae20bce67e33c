#include "api/leaks.hpp"

#include <cstdio>

#include "api/progress.hpp"
#include "api/type_handle.hpp"
#include "api/world.hpp"
#include "comm/communicator.hpp"

namespace weft::api {
namespace {

constexpr int max_example_count = 3;

// Returns nullopt for a handle that the program has freed, or cannot free.
std::optional<std::string> describe_handle(const Object& object) {
  if (object.handle_uses == 0) return std::nullopt;
  if (const auto* type = dynamic_cast<const TypeHandle*>(&object)) {
    if (type->permanent) return std::nullopt;
    if (!type->name.empty()) return format_text("\"{}\"", type->name);
  } else if (const auto* comm = dynamic_cast<const Communicator*>(&object)) {
    if (comm == parent_communicator.value.get()) return std::nullopt;
    if (!comm->name.empty()) return format_text("\"{}\"", comm->name);
  }
  return format_text("{:#x}", object.handle);
}

template <Kind kind>
std::string describe_leaks() {
  std::string examples;
  Count leak_count = 0;
  Registry<kind>::for_each([&](const Object& object) {
    const std::optional<std::string> description = describe_handle(object);
    if (description && ++leak_count <= max_example_count)
      examples += format_text("{}{}", leak_count > 1 ? ", " : "", *description);
  });
  if (leak_count == 0) return "";
  return format_text("\n  {} {}{}{}{}", leak_count, get_kind_name(kind), leak_count > 1 ? "s: " : ": ",
                     examples, leak_count > max_example_count ? ", ..." : "");
}

template <Kind... kinds>
std::string describe_all_leaks() {
  return (describe_leaks<kinds>() + ...);
}

}  // namespace

void report_leaked_handles() {
  using enum Kind;
  const std::string leaks = describe_all_leaks<comm, win, file, session, group, datatype, op, request, info,
                                               errhandler, message, keyval>();
  if (leaks.empty()) return;
  std::fputs(
      format_text("Weft: rank {} leaked these handles:{}\n", get_progress().get_job().get_rank(), leaks)
          .c_str(),
      stderr);
}

}  // namespace weft::api
