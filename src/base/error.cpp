#include "base/error.hpp"

#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace weft {

Error get_current_error() try { throw; } catch (const Error& error) {
  return error;
} catch (const std::bad_alloc&) {
  return {ErrorClass::no_mem, "out of memory"};
} catch (const std::length_error&) {
  return {ErrorClass::no_mem, "an array would be larger than memory"};
} catch (const std::exception& error) {
  return {ErrorClass::other, error.what()};
}

void throw_error(ErrorClass error_class, fmt::string_view format, fmt::format_args arguments) {
  throw Error(error_class, format_arguments(format, arguments));
}

void fail_system(std::string_view action) {
  const int cause = errno;
  fail(cause == ENOMEM ? ErrorClass::no_mem : ErrorClass::other, "cannot {}: {}", action,
       std::strerror(cause));
}

}  // namespace weft
