// Dynamic processes: spawning, ports and published names.
#include <algorithm>
#include <climits>

#include "api/communicators.hpp"
#include "api/world.hpp"
#include "base/check.hpp"
#include "collective/blocking.hpp"
#include "comm/dynamic/dynamic.hpp"
#include "comm/dynamic/intercomm_builder.hpp"
#include "comm/dynamic/names.hpp"
#include "comm/dynamic/port.hpp"
#include "comm/dynamic/port_name.hpp"
#include "comm/environment.hpp"

namespace weft::api {
namespace {

using Programs = std::vector<Launcher::Program>;

int checked_root(Communicator& comm, int root) {
  if (root < 0 || root >= require_intracomm(comm).size())
    fail(ErrorClass::root, "root is {}, but the ranks are 0 to {}", root, comm.size() - 1);
  return root;
}

Launcher::Program parse_program(const char* command, char* const* argv, int maxprocs, const Info* info) {
  if (maxprocs <= 0) fail(ErrorClass::arg, "maxprocs is {}, which is not positive", maxprocs);
  std::vector<std::string> arguments{require_non_null(command, "command")};
  for (; argv != nullptr && *argv != nullptr; ++argv) arguments.emplace_back(*argv);
  return describe_program(std::move(arguments), maxprocs, info);
}

// A job starts completely or not at all, so all its processes have the same code.
void spawn_and_return(FunctionRef<Programs()> programs_at_root, int root, Communicator& comm,
                      CommSlot intercomm, Array<int> errcodes) {
  checked_root(comm, root);
  Count process_count = 0;
  const auto store_errcodes = [&](int code) {
    if (errcodes.get_raw() != MPI_ERRCODES_IGNORE) std::fill_n(errcodes.get_raw(), process_count, code);
  };
  const auto counted_programs = [&] {
    Programs programs = programs_at_root();
    for (const Launcher::Program& program : programs) process_count += program.rank_count;
    return programs;
  };
  intercomm.set(nullptr);
  try {
    if (const Ref<Communicator> children = spawn(comm, root, counted_programs)) {
      process_count = children->size();
      intercomm.set(inherit_from(comm, children));
    } else {
      broadcast(comm, Buffer::of(process_count), root);
    }
    store_errcodes(MPI_SUCCESS);
  } catch (const Error&) {
    broadcast(comm, Buffer::of(process_count), root);
    store_errcodes(MPI_ERR_SPAWN);
    throw;
  }
}

void Comm_spawn(const char* command, char** argv, int maxprocs, Lazy<Info> info, int root, Communicator& comm,
                CommSlot intercomm, Array<int> array_of_errcodes) {
  const auto programs = [&] { return Programs{parse_program(command, argv, maxprocs, info.get_or_null())}; };
  spawn_and_return(programs, root, comm, intercomm, array_of_errcodes);
}

void Comm_spawn_multiple(int count, char** array_of_commands, char*** array_of_argv,
                         Array<const int> array_of_maxprocs, Array<const MPI_Info> array_of_info, int root,
                         Communicator& comm, CommSlot intercomm, Array<int> array_of_errcodes) {
  const auto programs = [&] {
    if (count <= 0) fail(ErrorClass::arg, "count is {}, which is not positive", count);
    Programs parsed;
    for (int i = 0; i < count; ++i) {
      parsed.push_back(parse_program(
          require_non_null(array_of_commands, "array_of_commands")[i],
          array_of_argv != MPI_ARGVS_NULL ? array_of_argv[i] : nullptr, array_of_maxprocs.first(count)[i],
          get_object_or_null<Info>(array_of_info.first(count)[i], "one of array_of_info")));
    }
    return parsed;
  };
  spawn_and_return(programs, root, comm, intercomm, array_of_errcodes);
}

// It is the same handle each time, and one free ends it.
void Comm_get_parent(CommSlot parent) {
  parent.get_raw() =
      parent_communicator.value ? get_handle<Communicator>(*parent_communicator.value) : MPI_COMM_NULL;
}

void Open_port(const Info* info, char* port_name) {
  const bool local = HintReader(info).get_boolean("weft_this_host_only").value_or(false);
  copy_string(port_name,
              Port::open(get_progress(), local ? Port::Scope::this_host : Port::Scope::any_host).get_name(),
              MPI_MAX_PORT_NAME);
}

void Close_port(const char* port_name) {
  Port* port = nullptr;
  try {
    port = &Port::find(port_name);
  } catch (const Error&) {
    if (PortName::parse(port_name).owner != get_progress().get_job().get_process_id()) throw;
    return report_tolerated("MPI_Close_port: port_name has already been closed");
  }
  port->close();
}

void Comm_accept(const char* port_name, Lazy<Info> info, int root, Communicator& comm, CommSlot newcomm) {
  const auto accept_at_root = [&] {
    info.get_or_null();
    return Port::find(require_non_null(port_name, "port_name")).accept();
  };
  newcomm.set(inherit_from(comm, IntercommBuilder(comm, checked_root(comm, root), accept_at_root).build()));
}

Port::Timeout get_connect_timeout(const Info* info) {
  const std::optional<std::int64_t> seconds = HintReader(info).get_integer("timeout");
  if (!seconds || *seconds < 0) return abi::behaviour.connect_timeout_seconds;
  return static_cast<int>(std::min<std::int64_t>(*seconds, INT_MAX));
}

void Comm_connect(const char* port_name, Lazy<Info> info, int root, Communicator& comm, CommSlot newcomm) {
  const auto connect_at_root = [&] {
    return Port::connect(get_progress(), require_non_null(port_name, "port_name"),
                         get_connect_timeout(info.get_or_null()));
  };
  newcomm.set(inherit_from(comm, IntercommBuilder(comm, checked_root(comm, root), connect_at_root).build()));
}

void Comm_join(int fd, CommSlot intercomm) {
  const Ref<Communicator> joined = join_by_socket(get_progress(), fd);
  const Communicator* self = find_object<Communicator>(MPI_COMM_SELF);
  intercomm.set(self != nullptr ? inherit_from(*self, joined) : joined);
}

void Publish_name(const char* service_name, const Info*, std::string_view port_name) {
  if (port_name.empty() || port_name.size() >= MPI_MAX_PORT_NAME)
    fail(ErrorClass::port, "port_name has {} characters, but must have 1 to {}", port_name.size(),
         MPI_MAX_PORT_NAME - 1);
  publish_name(get_progress().get_job().get_launcher(), service_name, port_name);
}

void Unpublish_name(const char* service_name, const Info*, const char* port_name) {
  unpublish_name(get_progress().get_job().get_launcher(), service_name, port_name);
}

void Lookup_name(const char* service_name, const Info*, char* port_name) {
  copy_string(port_name, lookup_name(get_progress().get_job().get_launcher(), service_name),
              MPI_MAX_PORT_NAME);
}

}  // namespace
}  // namespace weft::api

#include "entries/processes.inc"
