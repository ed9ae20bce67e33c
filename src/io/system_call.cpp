#include "io/system_call.hpp"

#include <cstring>

#include "base/error.hpp"

namespace weft::io {
namespace {

ErrorClass get_error_class(int error_number) {
  switch (error_number) {
    case ENOENT: return ErrorClass::no_such_file;
    case EEXIST: return ErrorClass::file_exists;
    case EACCES:
    case EPERM: return ErrorClass::access;
    case EROFS: return ErrorClass::read_only;
    case ENOSPC: return ErrorClass::no_space;
    case EDQUOT: return ErrorClass::quota;
    case EBUSY:
    case ETXTBSY: return ErrorClass::file_in_use;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return ErrorClass::bad_file;
    case ENOMEM: return ErrorClass::no_mem;
    case ENOLCK:
    case ENOSYS:
    case EOPNOTSUPP:
    case ESPIPE: return ErrorClass::unsupported_operation;
    default: return ErrorClass::io;
  }
}

}  // namespace

void fail_for_path(const std::string& path, const char* action, int error_number) {
  fail(get_error_class(error_number), "cannot {} \"{}\": {}", action, path, std::strerror(error_number));
}

}  // namespace weft::io
