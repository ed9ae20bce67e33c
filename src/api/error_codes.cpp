#include "api/error_codes.hpp"

#include <map>
#include <optional>

#include "api/entry.hpp"
#include "comm/fault/collective_revoker.hpp"

namespace weft::api {
namespace {

struct ClassInfo {
  int value;
  const char* name;
  const char* description;
};

#define CLASS(NAME, DESCRIPTION) \
  { NAME, #NAME, DESCRIPTION }
// In the order of ErrorClass, and then those that only the tool interface returns.
constexpr ClassInfo classes[] = {
    CLASS(MPI_SUCCESS, "no error"),
    CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    CLASS(MPI_ERR_COUNT, "invalid count"),
    CLASS(MPI_ERR_TYPE, "invalid datatype"),
    CLASS(MPI_ERR_TAG, "invalid tag"),
    CLASS(MPI_ERR_COMM, "invalid communicator"),
    CLASS(MPI_ERR_RANK, "invalid rank"),
    CLASS(MPI_ERR_REQUEST, "invalid request"),
    CLASS(MPI_ERR_ROOT, "invalid root"),
    CLASS(MPI_ERR_GROUP, "invalid group"),
    CLASS(MPI_ERR_OP, "invalid operation"),
    CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    CLASS(MPI_ERR_ARG, "invalid argument"),
    CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    CLASS(MPI_ERR_OTHER, "other error"),
    CLASS(MPI_ERR_INTERN, "internal error"),
    CLASS(MPI_ERR_PENDING, "request still pending"),
    CLASS(MPI_ERR_IN_STATUS, "the error is in a status"),
    CLASS(MPI_ERR_ACCESS, "permission denied"),
    CLASS(MPI_ERR_AMODE, "invalid file access mode"),
    CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    CLASS(MPI_ERR_BASE, "invalid base address"),
    CLASS(MPI_ERR_CONVERSION, "data conversion failed"),
    CLASS(MPI_ERR_DISP, "invalid displacement"),
    CLASS(MPI_ERR_DUP_DATAREP, "data representation already registered"),
    CLASS(MPI_ERR_FILE_EXISTS, "file exists"),
    CLASS(MPI_ERR_FILE_IN_USE, "file in use"),
    CLASS(MPI_ERR_FILE, "invalid file"),
    CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    CLASS(MPI_ERR_INFO, "invalid info object"),
    CLASS(MPI_ERR_IO, "input or output failed"),
    CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    CLASS(MPI_ERR_NAME, "no such service name"),
    CLASS(MPI_ERR_NO_MEM, "out of memory"),
    CLASS(MPI_ERR_NOT_SAME, "arguments differ between processes"),
    CLASS(MPI_ERR_NO_SPACE, "no space left"),
    CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    CLASS(MPI_ERR_PORT, "invalid port"),
    CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    CLASS(MPI_ERR_READ_ONLY, "read-only file"),
    CLASS(MPI_ERR_RMA_ATTACH, "memory cannot be attached"),
    CLASS(MPI_ERR_RMA_CONFLICT, "conflicting window accesses"),
    CLASS(MPI_ERR_RMA_RANGE, "access outside the window"),
    CLASS(MPI_ERR_RMA_SHARED, "memory cannot be shared"),
    CLASS(MPI_ERR_RMA_SYNC, "wrong window synchronization"),
    CLASS(MPI_ERR_SERVICE, "invalid service name"),
    CLASS(MPI_ERR_SIZE, "invalid size"),
    CLASS(MPI_ERR_SPAWN, "processes cannot be spawned"),
    CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    CLASS(MPI_ERR_WIN, "invalid window"),
    CLASS(MPI_ERR_RMA_FLAVOR, "wrong kind of window"),
    CLASS(MPI_ERR_PROC_ABORTED, "a process has aborted"),
    CLASS(MPI_ERR_VALUE_TOO_LARGE, "value too large"),
    CLASS(MPI_ERR_SESSION, "invalid session"),
    CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    CLASS(MPI_ERR_ABI, "ABI error"),
    CLASS(MPIX_ERR_PROC_FAILED, "a process has failed"),
    CLASS(MPIX_ERR_PROC_FAILED_PENDING, "a process has failed, and the request is still pending"),
    CLASS(MPIX_ERR_REVOKED, "the communicator has been revoked"),
    CLASS(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot be initialized"),
    CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "not accessible now"),
    CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialized"),
    CLASS(MPI_T_ERR_NOT_SUPPORTED, "not supported"),
    CLASS(MPI_T_ERR_MEMORY, "out of memory"),
    CLASS(MPI_T_ERR_INVALID, "invalid use of the tool interface"),
    CLASS(MPI_T_ERR_INVALID_INDEX, "invalid index"),
    CLASS(MPI_T_ERR_INVALID_ITEM, "invalid item"),
    CLASS(MPI_T_ERR_INVALID_SESSION, "invalid tool session"),
    CLASS(MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"),
    CLASS(MPI_T_ERR_INVALID_NAME, "no such variable or category"),
    CLASS(MPI_T_ERR_OUT_OF_HANDLES, "out of tool handles"),
    CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "out of tool sessions"),
    CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the variable can never be set"),
    CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written"),
    CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"),
    CLASS(MPI_ERR_LASTCODE, "the last predefined error code"),
};
#undef CLASS
static_assert(classes[static_cast<int>(ErrorClass::revoked)].value == MPIX_ERR_REVOKED);

// A code is its class plus a multiple of `class_span` that indexes a cache of the newest messages.
// If MPI_ERR_LASTCODE is too small for that, codes are classes, and each class caches its last message.
constexpr int class_span = 128;
constexpr bool codes_are_classes = MPI_ERR_LASTCODE < class_span;
constexpr int first_serial = 16;  // clear of the standard ABI's classes for the tool interface
constexpr int max_message_count = 100;

struct UserCode {
  int error_class;
  std::optional<std::string> message;
};

struct CodeTable {
  std::map<int, std::string> messages;
  std::map<int, UserCode> added;
  int codes_of_serial[max_message_count] = {};
  unsigned error_count = 0;
};

CodeTable& get_code_table() {
  static auto* const table = new CodeTable;
  return *table;
}

int last_used_class = MPI_ERR_LASTCODE;

const ClassInfo* find_predefined_class(int value) {
  for (const ClassInfo& info : classes) {
    if (info.value == value) return &info;
  }
  return nullptr;
}

std::optional<int> find_class(int code) {
  if (const auto added = get_code_table().added.find(code); added != get_code_table().added.end())
    return added->second.error_class;
  if (find_predefined_class(code) != nullptr) return code;
  const int serial = code / class_span - first_serial;
  if (codes_are_classes || serial < 0 || serial >= max_message_count ||
      find_predefined_class(code % class_span) == nullptr) {
    return std::nullopt;
  }
  return code % class_span;
}

int get_class(int code) {
  const std::optional<int> error_class = find_class(code);
  if (!error_class) fail(ErrorClass::arg, "errorcode is {}, which is not an error code", code);
  return *error_class;
}

UserCode& get_user_code(int code, const char* name) {
  const auto found = get_code_table().added.find(code);
  if (found == get_code_table().added.end())
    fail(ErrorClass::arg, "{} is {}, which the program did not add", name, code);
  return found->second;
}

int get_next_code() {
  return (get_code_table().added.empty() ? MPI_ERR_LASTCODE : get_code_table().added.rbegin()->first) + 1;
}

void Error_class(int errorcode, int& errorclass) { errorclass = get_class(errorcode); }

void Error_string(int errorcode, char* string, int& resultlen) {
  get_class(errorcode);
  resultlen = copy_string(string, get_error_message(errorcode), MPI_MAX_ERROR_STRING);
}

void Add_error_class(int& errorclass) {
  last_used_class = errorclass = get_next_code();
  get_code_table().added[errorclass].error_class = errorclass;
}

void Add_error_code(int errorclass, int& errorcode) {
  if (find_class(errorclass) != errorclass)
    fail(ErrorClass::arg, "errorclass is {}, which is not an error class", errorclass);
  errorcode = get_next_code();
  get_code_table().added[errorcode].error_class = errorclass;
}

void Add_error_string(int errorcode, std::string_view string) {
  if (string.size() > MPI_MAX_ERROR_STRING) {
    fail(ErrorClass::arg, "string has {} characters, and the limit is {}", string.size(),
         MPI_MAX_ERROR_STRING);
  }
  get_user_code(errorcode, "errorcode").message = string;
}

void remove_user_code(int code, const char* name, bool is_class) {
  const UserCode& entry = get_user_code(code, name);
  if ((entry.error_class == code) != is_class)
    fail(ErrorClass::arg, "{} is {}{}", name, code, is_class ? ", a code" : ", a class");
  if (entry.message) fail(ErrorClass::arg, "{} is {}, which still has a string", name, code);
  int last_class = MPI_ERR_LASTCODE;
  for (const auto& [other, info] : get_code_table().added) {
    if (other == code) continue;
    if (info.error_class == code)
      fail(ErrorClass::arg, "{} is {}, which still has the code {}", name, code, other);
    if (info.error_class == other) last_class = other;
  }
  get_code_table().added.erase(code);
  last_used_class = last_class;
}

void Remove_error_class(int errorclass) { remove_user_code(errorclass, "errorclass", true); }
void Remove_error_code(int errorcode) { remove_user_code(errorcode, "errorcode", false); }

void Remove_error_string(int errorcode) {
  if (!std::exchange(get_user_code(errorcode, "errorcode").message, std::nullopt)) {
    fail(ErrorClass::arg, "errorcode is {}, which has no string", errorcode);
  }
}

}  // namespace

int create_error_code(const Error& error) {
  require_primary_lock();
  ErrorClass error_class = error.get_error_class();
  if (error_class == ErrorClass::errhandler && !abi::behaviour.has_errhandler_class)
    error_class = ErrorClass::arg;
  if (error_class == ErrorClass::proc_aborted && get_progress().is_running() &&
      get_progress().get_job().is_fault_tolerant())
    error_class = ErrorClass::proc_failed;
  // The program may now skip its next collectives.
  if (get_progress().is_running() &&
      (error_class == ErrorClass::proc_failed || get_progress().get_inactive_peer_count() > 0))
    start_revoking_collectives(get_progress());
  const ClassInfo& info = classes[static_cast<int>(error_class)];
  CodeTable& table = get_code_table();
  int code = info.value;
  // Programs compare the code of a call with several requests to this class itself.
  if (!codes_are_classes && code != MPI_ERR_IN_STATUS) {
    const int serial = static_cast<int>(table.error_count++ % max_message_count);
    code += (first_serial + serial) * class_span;
    table.messages.erase(std::exchange(table.codes_of_serial[serial], code));
  }
  table.messages[code] = format_text("{}: {} ({})", get_progress().call_name, error.what(), info.name);
  return code;
}

std::string get_error_message(int code) {
  const CodeTable& table = get_code_table();
  if (const auto added = table.added.find(code); added != table.added.end())
    return added->second.message.value_or("");
  if (const auto cached = table.messages.find(code); cached != table.messages.end()) return cached->second;
  const ClassInfo* info = find_predefined_class(find_class(code).value_or(-1));
  return info != nullptr ? format_text("{} ({})", info->description, info->name)
                         : format_text("error code {}", code);
}

int get_exit_status(int code) {
  const int error_class = find_class(code).value_or(0);
  return error_class > 0 && error_class < class_span ? error_class : 1;
}

const int& get_last_used_class() { return last_used_class; }

}  // namespace weft::api

#include "entries/error_codes.inc"
