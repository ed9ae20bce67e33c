// The core throws Error, and the API entry point passes it to the error handler of the MPI object.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace weft {

// MPI's error classes, named without MPI_ERR_. Each ABI has its own numbers for them.
enum class ErrorClass : std::uint8_t {
  success,
  buffer,
  count,
  type,
  tag,
  comm,
  rank,
  request,
  root,
  group,
  op,
  topology,
  dims,
  arg,
  unknown,
  truncate,
  other,
  intern,
  pending,
  in_status,
  access,
  amode,
  assert,
  bad_file,
  base,
  conversion,
  disp,
  dup_datarep,
  file_exists,
  file_in_use,
  file,
  info_key,
  info_nokey,
  info_value,
  info,
  io,
  keyval,
  locktype,
  name,
  no_mem,
  not_same,
  no_space,
  no_such_file,
  port,
  quota,
  read_only,
  rma_attach,
  rma_conflict,
  rma_range,
  rma_shared,
  rma_sync,
  service,
  size,
  spawn,
  unsupported_datarep,
  unsupported_operation,
  win,
  rma_flavor,
  proc_aborted,
  value_too_large,
  session,
  errhandler,
  abi,
  proc_failed,  // the API reports proc_aborted as this in a fault-tolerant job
  proc_failed_pending,
  revoked,
};

class Error : public std::exception {
 public:
  Error(ErrorClass error_class, std::string message) : class_(error_class), message_(std::move(message)) {}

  ErrorClass get_error_class() const { return class_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorClass class_;
  std::string message_;
};

// The Error for the exception that is being handled. An allocation failure becomes ErrorClass::no_mem.
[[gnu::cold]] Error get_current_error();

[[noreturn, gnu::cold]] void throw_error(ErrorClass error_class, fmt::string_view format,
                                         fmt::format_args arguments);

// Throws an Error. Name the argument and its value; the entry point adds the call's name.
// The arguments are passed by value, so that a check costs its caller no stack space.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorClass error_class,
                                                 fmt::format_string<Arguments...> format,
                                                 Arguments... arguments) {
  throw_error(error_class, format, fmt::make_format_args(arguments...));
}

// Throws for a failed system call, as "cannot ACTION: strerror(errno)".
[[noreturn, gnu::cold]] void fail_system(std::string_view action);

// Returns the result of a system call, or throws if it is negative.
template <class Result>
Result check_system(Result result, std::string_view action) {
  if (result < 0) fail_system(action);
  return result;
}

}  // namespace weft
