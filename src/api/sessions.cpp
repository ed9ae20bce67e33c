#include "api/communicators.hpp"
#include "api/world.hpp"
#include "base/check.hpp"
#include "comm/group_constructors.hpp"
#include "comm/memory_kinds.hpp"
#include "comm/session.hpp"

namespace weft::api {
namespace {

// These calls raise their errors with the handler that they were given for the new object.
void run_with_handler(ErrorHandler* errhandler, Kind kind, FunctionRef<void()> body) {
  if (errhandler == nullptr) return body();
  const Ref<ErrorScope> temporary_scope = make<ErrorScope>(static_cast<ErrorScope::Kind>(kind));
  if (kind == Kind::session && errhandler->action == ErrorHandler::Action::call_user &&
      errhandler->kind != kind) {
    report_tolerated("MPI_Session_init: errhandler is for a {}", get_kind_name(errhandler->kind));
  } else {
    errhandler->check_kind(kind);
  }
  temporary_scope->error_handler = errhandler;
  try {
    body();
  } catch (const Error& error) {
    throw ErrorCode{create_error_code(error), temporary_scope};
  }
}

// Every level is safe, so a session is provided the one that it requests.
std::string_view parse_thread_level(const Info* info) {
  constexpr std::string_view levels[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED",
                                         "MPI_THREAD_MULTIPLE"};
  const std::optional<std::string_view> requested = HintReader(info).get_string("thread_level");
  if (!requested) return "MPI_THREAD_MULTIPLE";
  for (const std::string_view level : levels) {
    if (equal_ignoring_case(*requested, level)) return level;
  }
  fail(ErrorClass::info_value, "thread_level is '{}', which is not the name of a level", *requested);
}

void Session_init(Lazy<Info> info, ErrorHandler* errhandler, MPI_Session* session) {
  run_with_handler(errhandler, Kind::session, [&] {
    const HandleSlot<Session> slot(session, "session");
    const Ref<Session> started = make<Session>();
    started->error_handler = errhandler;
    started->hints = make<Info>();
    const std::string_view thread_level = parse_thread_level(info.get_or_null());
    started->hints->set("thread_level", thread_level);
    started->hints->set(memory_kinds_key, select_memory_kinds(info.get_or_null()));
    begin_session(thread_level == "MPI_THREAD_MULTIPLE");
    slot.set(started);
  });
}

void Session_finalize(HandleSlot<Session> session) {
  session.release(session.get());
  end_session();
}

void Session_get_info(const Session& session, HandleSlot<Info> info_used) {
  info_used.set(session.hints->copy());
}

// Open MPI 5.0 has this call. A session's hints are fixed when it starts, so every key is ignored.
[[maybe_unused]] void Session_set_info(const Session&, const Info*) {}

void Session_get_num_psets(const Session&, const Info*, int& npset_names) {
  npset_names = static_cast<int>(process_sets.size());
}

void Session_get_nth_pset(const Session&, const Info*, int n, int& pset_len, char* pset_name) {
  if (n < 0 || n >= std::ssize(process_sets))
    fail(ErrorClass::arg, "n is {}, but there are {} process sets", n, process_sets.size());
  if (checked_length(pset_len, "pset_len") > 0)
    copy_string(require_non_null(pset_name, "pset_name"), process_sets[n].name, pset_len);
  pset_len = static_cast<int>(process_sets[n].name.size()) + 1;
}

void Session_get_pset_info(Session& session, const char* pset_name, HandleSlot<Info> info) {
  const Ref<Info> pset_info = make<Info>();
  pset_info->set("mpi_size", std::to_string(session.create_group(get_progress(), pset_name)->size()));
  info.set(pset_info);
}

void Group_from_session_pset(Session& session, const char* pset_name, HandleSlot<const Group> newgroup) {
  newgroup.set(session.create_group(get_progress(), pset_name).get());
}

std::string_view checked_stringtag(const char* stringtag) {
  const std::string_view tag = require_non_null(stringtag, "stringtag");
  if (tag.size() > MPI_MAX_STRINGTAG_LEN)
    fail(ErrorClass::arg, "stringtag has {} characters, and the limit is {}", tag.size(),
         MPI_MAX_STRINGTAG_LEN);
  return tag;
}

void construct_from_groups(MPI_Comm* pointer, const char* name, Lazy<Info> info, ErrorHandler* errhandler,
                           FunctionRef<Ref<Communicator>()> construct) {
  run_with_handler(errhandler, Kind::comm, [&] {
    const CommSlot slot(pointer, name);
    const Info* hints = info.get_or_null();
    const Ref<Communicator> comm = construct();
    if (comm) {
      comm->error_handler = errhandler;
      comm->session = comm->get_local_comm().get_group().session;
      if (hints != nullptr) apply_hints(*comm, *hints);
    }
    slot.set(comm);
  });
}

void Comm_create_from_group(Lazy<const Group> group, const char* stringtag, Lazy<Info> info,
                            ErrorHandler* errhandler, MPI_Comm* newcomm) {
  construct_from_groups(newcomm, "newcomm", info, errhandler, [&] {
    return create_from_group(get_progress(), group.get(), checked_stringtag(stringtag));
  });
}

void Intercomm_create_from_groups(Lazy<const Group> local_group, int local_leader,
                                  Lazy<const Group> remote_group, int remote_leader, const char* stringtag,
                                  Lazy<Info> info, ErrorHandler* errhandler, MPI_Comm* newintercomm) {
  construct_from_groups(newintercomm, "newintercomm", info, errhandler, [&] {
    return create_from_groups(get_progress(), local_group.get(), local_leader, remote_group.get_or_null(),
                              remote_leader, checked_stringtag(stringtag));
  });
}

}  // namespace
}  // namespace weft::api

#include "entries/sessions.inc"
