// Calling the C interface: errors become exceptions, and counts have 64 bits.
#pragma once

#if __cplusplus <= 201703L
#error "weft::mpi needs C++20: compile with -std=c++20"
#endif

#include <mpi.h>

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>

// Names a function's large-count form, if this MPI has those.
#if MPI_VERSION >= 4
#define WEFT_MPI_LARGE(function) function##_c
#else
#define WEFT_MPI_LARGE(function) function
#endif

namespace weft::mpi {

using Count = std::int64_t;

class [[gnu::visibility("default")]] Error : public std::runtime_error {
 public:
  Error(int error_class, const std::string& message) : std::runtime_error(message), class_(error_class) {}

  int error_class() const noexcept { return class_; }  // such as MPI_ERR_RANK

 private:
  int class_;
};

namespace detail {

template <class Part>
void append(std::string& message, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    message += std::to_string(part);
  } else {
    message += part;
  }
}

template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param): by value, so that a check needs no stack space
[[noreturn, gnu::cold, gnu::noinline]] void fail(int error_class, Parts... parts) {
  std::string message;
  (append(message, parts), ...);
  throw Error(error_class, message);
}

[[gnu::cold, gnu::noinline]] inline Error make_error(int code) {
  char message[MPI_MAX_ERROR_STRING] = "an unknown MPI error";
  int length = 0, error_class = MPI_ERR_UNKNOWN;
  MPI_Error_class(code, &error_class);
  MPI_Error_string(code, message, &length);
  return {error_class, message};
}

// Tells the error handler whether this interface made the call. All shared libraries must see one flag.
[[gnu::visibility("default"), gnu::tls_model("initial-exec")]] inline thread_local bool caller_throws = false;

template <class Function, class... Arguments>
[[gnu::always_inline]] inline int try_call(Function function, Arguments... arguments) noexcept {
  caller_throws = true;
  const int code = function(arguments...);
  caller_throws = false;
  return code;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(int code) { throw make_error(code); }

inline void check_error(int code) {
  if (code != MPI_SUCCESS) throw_error(code);
}

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void call(Function function, Arguments... arguments) {
  check_error(try_call(function, arguments...));
}

inline void handle_error(MPI_Comm* comm, int* code, ...) {
  if (caller_throws) return;
  MPI_Comm_set_errhandler(*comm, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_call_errhandler(*comm, *code);
}

// Lets errors on `comm` return to this interface, while they stay fatal to C code that shares it. A handler
// that the program chose is left alone.
inline void install_error_handler(MPI_Comm comm) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  call(MPI_Comm_get_errhandler, comm, &handler);
  const bool fatal = handler == MPI_ERRORS_ARE_FATAL;
  call(MPI_Errhandler_free, &handler);
  if (!fatal) return;
  call(MPI_Comm_create_errhandler, handle_error, &handler);
  call(MPI_Comm_set_errhandler, comm, handler);
  call(MPI_Errhandler_free, &handler);
}

using NativeCount = std::conditional_t<(MPI_VERSION >= 4), MPI_Count, int>;
using NativeOffset = std::conditional_t<(MPI_VERSION >= 4), MPI_Aint, int>;

template <class To = NativeCount>
To narrow(Count count) {
  if constexpr (sizeof(To) < sizeof count) {
    if (count > std::numeric_limits<To>::max() || count < std::numeric_limits<To>::min())
      fail(MPI_ERR_COUNT, "the count ", count, " does not fit this MPI's int");
  }
  return static_cast<To>(count);
}

}  // namespace detail
}  // namespace weft::mpi
