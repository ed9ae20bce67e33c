#include "io/paths.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "io/system_call.hpp"

namespace weft::io {
namespace {

// An NFS client caches a failed lookup until it sees that the directory has changed, which takes up to a
// minute. This fetches the attributes of each directory of `path`, and returns whether the last is on NFS.
bool revalidate_directories(ProgressContext& progress, const std::filesystem::path& path) {
  std::filesystem::path directory;
  for (const std::filesystem::path& component : ("." / path).parent_path()) {
    directory /= component;
    struct statx attributes {};
    if (retry_unlocked(progress, [&] {
          return statx(AT_FDCWD, directory.c_str(), AT_STATX_FORCE_SYNC, STATX_MTIME, &attributes);
        }) < 0)
      return false;
  }
  struct statfs file_system {};
  return retry_unlocked(progress, [&] { return statfs(directory.c_str(), &file_system); }) == 0 &&
         file_system.f_type == NFS_SUPER_MAGIC;
}

}  // namespace

std::string strip_file_system_prefix(std::string_view name) {
  constexpr std::string_view prefixes[] = {
      "beegfs:", "daos:", "gpfs:", "ime:", "lustre:", "nfs:", "panfs:", "quobyte:", "pvfs2:", "ufs:", "xfs:"};
  for (const std::string_view prefix : prefixes) {
    if (equal_ignoring_case(name.substr(0, prefix.size()), prefix)) {
      name.remove_prefix(prefix.size());
      break;
    }
  }
  if (name.empty()) fail(ErrorClass::bad_file, "filename is empty");
  return std::string(name);
}

UniqueFd open_path(ProgressContext& progress, const std::string& path, int flags, int permissions,
                   bool is_created_elsewhere) {
  const auto try_open = [&] {
    return retry_unlocked(progress, [&] { return open(path.c_str(), flags, permissions); });
  };
  const int descriptor = try_open();
  if (descriptor >= 0 || errno != ENOENT) return UniqueFd(descriptor);
  // NFSv3 misses a change within one tick of the server's clock, but O_CREAT always bypasses the cache. On a
  // file system that is local to the node, O_CREAT would split the data over several files.
  if (revalidate_directories(progress, path) && is_created_elsewhere) flags |= O_CREAT;
  return UniqueFd(try_open());
}

void remove_file(ProgressContext& progress, const std::string& path, bool ignore_missing) {
  const auto try_unlink = [&] { return retry_unlocked(progress, [&] { return unlink(path.c_str()); }) == 0; };
  if (try_unlink()) return;
  if (errno == ENOENT) {
    revalidate_directories(progress, path);
    if (try_unlink() || (errno == ENOENT && ignore_missing)) return;
  }
  fail_for_path(path, "delete", errno);
}

}  // namespace weft::io
