#include "api/handles.hpp"

#include "base/check.hpp"

namespace weft::api {
namespace {

struct KindInfo {
  const char* kind_name;
  ErrorClass error_class;
};

// In the order of Kind.
constexpr KindInfo kinds[] = {
    {"communicator", ErrorClass::comm}, {"window", ErrorClass::win},
    {"file", ErrorClass::file},         {"session", ErrorClass::session},
    {"group", ErrorClass::group},       {"datatype", ErrorClass::type},
    {"operation", ErrorClass::op},      {"request", ErrorClass::request},
    {"info object", ErrorClass::info},  {"error handler", ErrorClass::errhandler},
    {"message", ErrorClass::request},   {"attribute key", ErrorClass::keyval},
};

}  // namespace

const Object* SecondaryRequests::find(Id id) {
  return tables_.value[get_context_index(id)].find(get_table_id(id));
}

Id SecondaryRequests::insert(const Object& request) {
  return tables_.value[request.context_index].insert(&request) | Id{request.context_index} << slot_bits;
}

void SecondaryRequests::erase(Id id) { tables_.value[get_context_index(id)].erase(get_table_id(id)); }

void SecondaryRequests::for_each(FunctionRef<void(const Object&)> visit) {
  for (int index = 1; index < max_endpoint_count; ++index) {
    if (acquire_context(index))
      tables_.value[index].for_each([&](Id, const Object& request) { visit(request); });
  }
}

const char* get_kind_name(Kind kind) { return kinds[static_cast<int>(kind)].kind_name; }

void report_use_after_free(const char* name, Id id) {
  report_tolerated("{}: {} is {:#x}, which has been freed", get_progress().call_name, name, id);
}

void fail_handle(Kind kind, const char* name, Id id, bool null) {
  const auto [kind_name, error_class] = kinds[static_cast<int>(kind)];
  if (null) fail(error_class, "{} is the null {}", name, kind_name);
  const Id actual_kind =
      has_kind(id, Kind::request) ? static_cast<Id>(Kind::request) : (id - first_user_id) >> id_bits;
  if (id < first_user_id || actual_kind >= std::size(kinds))
    fail(error_class, "{} is {:#x}, which is not a valid {}", name, id, kind_name);
  if (actual_kind == static_cast<Id>(kind)) fail(error_class, "{} is {:#x}, which has been freed", name, id);
  fail(error_class, "{} is {:#x}, whose kind is {} and not {}", name, id, kinds[actual_kind].kind_name,
       kind_name);
}

}  // namespace weft::api
