// The message counters as performance variables.
#include <memory>

#include "api/tool.hpp"
#include "message/counters.hpp"

namespace weft::api {
namespace {

using namespace tool;
using Value = unsigned long long;

bool is_total(const Counter& counter) { return counter.kind == Counter::Kind::total; }
int get_pvar_class(const Counter& counter) {
  return is_total(counter) ? MPI_T_PVAR_CLASS_COUNTER : MPI_T_PVAR_CLASS_LEVEL;
}

// One handle's view of a counter. A total accumulates while it is started; a level is read directly.
class PvarHandle {
 public:
  PvarHandle(MPI_T_pvar_session owner, const Counter& counter)
      : session(owner), counter_(counter), running_(!is_writable()) {}

  bool is_writable() const { return is_total(counter_); }
  Value read() const { return base_ + read_if_running(); }
  void write(Value value) { base_ = value - read_if_running(); }
  void set_running(bool running) {
    const Value value = read();
    running_ = running;
    write(value);
  }

  const MPI_T_pvar_session session;

 private:
  Value read_if_running() const { return running_ ? counter_.read(get_progress()) : 0; }

  const Counter& counter_;
  bool running_;
  Value base_ = 0;
};

// A session has no state: each PvarHandle stores the handle of its session.
struct PvarSession {
} any_session;

NoDestructor<HandleTable<MPI_T_pvar_session, PvarSession, 2, MPI_T_ERR_INVALID_SESSION>> sessions;
NoDestructor<HandleTable<MPI_T_pvar_handle, PvarHandle, 3, MPI_T_ERR_INVALID_HANDLE>> handles;

template <class Visit>
void for_each_pvar(MPI_T_pvar_session session, Visit visit) {
  sessions->get(session);
  handles->for_each([&](MPI_T_pvar_handle handle, PvarHandle& pvar) {
    if (pvar.session == session) visit(handle, pvar);
  });
}

void free_session(MPI_T_pvar_session session) {
  for_each_pvar(session, [](MPI_T_pvar_handle handle, PvarHandle&) { delete &handles->remove(handle); });
  sessions->remove(session);
}

PvarHandle& get_pvar(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  sessions->get(session);
  PvarHandle& pvar = handles->get(handle);
  require(pvar.session == session, MPI_T_ERR_INVALID_HANDLE);
  return pvar;
}

PvarHandle& get_writable_pvar(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int error_code) {
  PvarHandle& pvar = get_pvar(session, handle);
  require(pvar.is_writable(), error_code);
  return pvar;
}

// MPI_T_PVAR_ALL_HANDLES skips the read-only variables.
int modify(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int error_code,
           void (*change)(PvarHandle&)) {
  return run_call([&] {
    if (handle != MPI_T_PVAR_ALL_HANDLES) return change(get_writable_pvar(session, handle, error_code));
    for_each_pvar(session, [&](MPI_T_pvar_handle, PvarHandle& pvar) {
      if (pvar.is_writable()) change(pvar);
    });
  });
}

int T_pvar_get_num(int* num_pvar) {
  return run_call([&] { dereference(num_pvar) = static_cast<int>(get_counters().size()); });
}

int T_pvar_get_index(const char* name, int var_class, int* pvar_index) {
  return run_call([&] {
    const std::string_view requested = &dereference(name);
    dereference(pvar_index) = find_index(get_counters(), [&](const Counter& item) {
      return item.name == requested && get_pvar_class(item) == var_class;
    });
  });
}

int T_pvar_get_info(int pvar_index, char* name, int* name_len, int* verbosity, int* var_class,
                    MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind,
                    int* readonly, int* continuous, int* atomic) {
  return run_call([&] {
    const Counter& counter = get_item(get_counters(), pvar_index);
    store_string(name, name_len, counter.name);
    store_string(desc, desc_len, counter.description);
    store_optional(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    store_optional(var_class, get_pvar_class(counter));
    store_optional(datatype, MPI_UNSIGNED_LONG_LONG);
    store_optional(enumtype, MPI_T_ENUM_NULL);
    store_optional(bind, MPI_T_BIND_NO_OBJECT);
    store_optional(readonly, is_total(counter) ? 0 : 1);
    store_optional(continuous, is_total(counter) ? 0 : 1);
    store_optional(atomic, is_total(counter) ? 1 : 0);
  });
}

int T_pvar_session_create(MPI_T_pvar_session* session) {
  return run_call([&] {
    MPI_T_pvar_session& pointer = dereference(session);
    pointer = sessions->add(any_session);
  });
}

int T_pvar_session_free(MPI_T_pvar_session* session) {
  return run_call([&] {
    free_session(dereference(session));
    *session = MPI_T_PVAR_SESSION_NULL;
  });
}

int T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void*, MPI_T_pvar_handle* handle,
                        int* count) {
  return run_call([&] {
    MPI_T_pvar_handle& pointer = dereference(handle);
    sessions->get(session);
    auto pvar = std::make_unique<PvarHandle>(session, get_item(get_counters(), pvar_index));
    pointer = handles->add(*pvar);
    static_cast<void>(pvar.release());  // NOLINT(bugprone-unused-return-value): the table owns it
    store_optional(count, 1);
  });
}

int T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle* handle) {
  return run_call([&] {
    get_pvar(session, dereference(handle));
    delete &handles->remove(std::exchange(*handle, MPI_T_PVAR_HANDLE_NULL));
  });
}

int T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return modify(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP,
                [](PvarHandle& pvar) { pvar.set_running(true); });
}

int T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return modify(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP,
                [](PvarHandle& pvar) { pvar.set_running(false); });
}

int T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return modify(session, handle, MPI_T_ERR_PVAR_NO_WRITE, [](PvarHandle& pvar) { pvar.write(0); });
}

int T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  return run_call([&] { dereference(static_cast<Value*>(buf)) = get_pvar(session, handle).read(); });
}

int T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  return run_call([&] {
    PvarHandle& pvar = get_writable_pvar(session, handle, MPI_T_ERR_PVAR_NO_WRITE);
    dereference(static_cast<Value*>(buf)) = pvar.read();
    pvar.write(0);
  });
}

int T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buf) {
  return run_call([&] {
    get_writable_pvar(session, handle, MPI_T_ERR_PVAR_NO_WRITE)
        .write(dereference(static_cast<const Value*>(buf)));
  });
}

}  // namespace

void tool::free_pvar_sessions() {
  sessions->for_each([](MPI_T_pvar_session session, PvarSession&) { free_session(session); });
}

}  // namespace weft::api

#include "entries/tool_counters.inc"
