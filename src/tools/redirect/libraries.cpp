#include "tools/redirect/libraries.hpp"

#include <linux/limits.h>

#include <initializer_list>

#include "tools/redirect/elf.hpp"
#include "tools/redirect/freestanding.hpp"
#include "tools/redirect/process.hpp"

namespace weft::redirect {
namespace {

// The C libraries. Each is a whole MPI, so a process may load only one of them.
enum class Abi { none, mpich, standard, open_mpi };

struct Replacement {
  char soname[32];
  char library[32];  // in Weft's library directory
  Abi abi = Abi::none;
};

constexpr Replacement replacements[] = {
    {"libmpi.so.12", "libmpi.so.12", Abi::mpich},
    {"libmpich.so.12", "libmpich.so.12", Abi::mpich},
    {"libmpi_abi.so.1", "libmpi_abi.so.1", Abi::standard},
    {"libmpi.so.40", "libmpi.so.40", Abi::open_mpi},
    {"libmpifort.so.12", "libmpifort.so.12"},
    {"libmpichfort.so.12", "libmpichfort.so.12"},
    {"libmpicxx.so.12", "libmpicxx.so.12"},
    {"libmpichcxx.so.12", "libmpichcxx.so.12"},
    {"libmpifort_abi.so.1", "libmpifort_abi.so.1"},
    {"libmpi_cxx.so.40", "libmpi_cxx.so.40"},
    {"libmpi_mpifh.so.40", "libmpi_mpifh.so.40"},
    {"libmpi_usempi_ignore_tkr.so.40", "libmpi_usempi_ignore_tkr.so.40"},
    {"libmpi_usempif08.so.40", "libmpi_usempif08.so.40"},
    // MVAPICH has MPICH's ABI.
    {"libmpi.so.0", "libmpi.so.12", Abi::mpich},
    {"libmpifort.so.0", "libmpifort.so.12"},
    {"libmpicxx.so.0", "libmpicxx.so.12"},
};

// Name prefixes of MPI implementations' libraries. They exclude tools such as libmpiP.
constexpr char mpi_library_prefixes[][16] = {
    "libmpi.so",     "libmpich",      "libmpifort",   "libmpicxx",  "libmpi_abi.so", "libmpi_mpifh",
    "libmpi_usempi", "libmpi_cxx.so", "libmpi_java",  "libmpi_f77", "libmpi_f90",    "libmpi_ilp64",
    "libmpi_cray",   "libmpi_gnu",    "libmpi_intel", "libmpi_ibm", "liboshmem.so",
};

const Replacement* loaded_mpi;
const link_map* loaded_mpi_map;

// The request that the loader is searching for, if it has no usable replacement.
struct {
  const Replacement* replacement;
  bool is_reported;
} rejected_request;

bool is_mpi_library(const char* name) {
  for (const char* prefix : mpi_library_prefixes) {
    if (strip_prefix(prefix, name) != nullptr) return true;
  }
  return false;
}

// Also for a name with the whole version, such as libmpi.so.12.6.2.
const Replacement* find_replacement(const char* name) {
  for (const Replacement& replacement : replacements) {
    const char* rest = strip_prefix(replacement.soname, name);
    if (rest != nullptr && (*rest == 0 || *rest == '.')) return &replacement;
  }
  return nullptr;
}

// A path such as DIRECTORY/libmpi.so identifies its ABI only by the target of its symbolic link.
[[gnu::noinline]] const Replacement* find_replacement_by_symlink(const char* start) {
  constexpr int max_link_depth = 8;
  char path[PATH_MAX], target[PATH_MAX];
  append(path, start, path + sizeof path);
  for (int link = 0; link < max_link_depth; ++link) {
    if (!read_link(path, target)) break;
    append(target[0] == '/' ? path : const_cast<char*>(get_file_name(path)), target, path + sizeof path);
    if (const Replacement* found = find_replacement(get_file_name(path))) return found;
  }
  return nullptr;
}

// An unversioned libmpi.so resolves to the ABI that is already loaded, if any.
const Replacement* resolve_request(const char* requested) {
  const char* name = get_file_name(requested);
  if (const Replacement* found = find_replacement(name)) return found;
  if (name != requested) return find_replacement_by_symlink(requested);
  if (is_equal("libmpi.so", name) && loaded_mpi != nullptr) return loaded_mpi;
  for (const Replacement& replacement : replacements) {
    const char* version = strip_prefix(name, replacement.soname);
    if (version != nullptr && *version == '.') return &replacement;
  }
  return nullptr;
}

bool is_second_abi(const Replacement& replacement) {
  return replacement.abi != Abi::none && loaded_mpi != nullptr && loaded_mpi->abi != replacement.abi;
}

[[gnu::noinline]] void print_error(std::initializer_list<const char*> parts) {
  char message[PATH_MAX];
  char* end = message;
  for (const char* part : parts) end = append(end, part, message + sizeof message);
  system_call(SYS_write, STDERR_FILENO, message, end - message);
}

void report_rejection(const char* library, const Replacement* replacement) {
  if (replacement != nullptr && is_second_abi(*replacement)) {
    print_error({"weft: parts of this program were built for different MPIs: it needs both ",
                 loaded_mpi->soname, " and ", replacement->soname, ". Rebuild them all for one.\n"});
  } else {
    print_error(
        {"weft: this program needs ", library, ", a part of another MPI that ",
         replacement == nullptr ? "Weft does not replace" : "this installation of Weft was built without",
         ". Rebuild it with Weft's compilers, or run it with its own MPI's launcher.\n"});
  }
}

[[noreturn]] void exit_as_loader_does() {
  for (;;) system_call(SYS_exit_group, 127);
}

}  // namespace

// Only the originally requested name is changed: the loader would misreport a later change to dladdr.
const char* redirect_search(const char* candidate, const link_map& requester, bool is_original_name) {
  const char* name = get_file_name(candidate);
  if (!is_mpi_library(name)) return candidate;
  if (is_original_name) {
    const Replacement* found = resolve_request(candidate);
    if (found != nullptr && !is_second_abi(*found)) {
      const char* path = get_installed_path(found->library);
      if (is_existing_path(path)) return path;
    }
    rejected_request = {found, false};
  }
  // Programs probe for several names with dlopen. One that is not on the system fails as it would without
  // Weft.
  const bool is_dependency = is_original_name && (!process.is_started || depends_on(requester, candidate));
  if (!is_dependency && (name == candidate || !is_existing_path(candidate))) return candidate;
  if (!rejected_request.is_reported) report_rejection(candidate, rejected_request.replacement);
  rejected_request.is_reported = true;
  if (!process.is_started) exit_as_loader_does();
  return nullptr;
}

void register_library(const link_map& library) {
  const char* name = get_file_name(library.l_name);
  if (!is_mpi_library(name)) return;
  const Replacement* found = find_replacement(name);
  // A path that contains $ORIGIN, or that dlmopen was given, has bypassed the check of the search.
  if (found == nullptr || is_second_abi(*found) ||
      !is_equal(get_installed_path(found->library), library.l_name)) {
    report_rejection(library.l_name, found);
    exit_as_loader_does();
  }
  if (found->abi == Abi::none) return;
  loaded_mpi = found;
  loaded_mpi_map = &library;
}

void unregister_library(const link_map& library) {
  if (&library == loaded_mpi_map) loaded_mpi = nullptr;
}

}  // namespace weft::redirect
