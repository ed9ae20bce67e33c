// Operations on file names.
#pragma once

#include <string>

#include "base/unique_fd.hpp"
#include "message/progress_context.hpp"

namespace weft::io {

// Returns the path in a filename argument, which may have a prefix as in "ufs:data".
std::string strip_file_system_prefix(std::string_view name);

// open(2), which also finds a file that another NFS client has just created. `is_created_elsewhere` says that
// another rank has done so. On error, returns no descriptor and sets errno.
UniqueFd open_path(ProgressContext& progress, const std::string& path, int flags, int permissions,
                   bool is_created_elsewhere);

void remove_file(ProgressContext& progress, const std::string& path, bool ignore_missing = false);

}  // namespace weft::io
