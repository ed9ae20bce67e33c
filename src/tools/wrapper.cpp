// mpicc, and under other names the other compiler wrappers: runs a compiler with the flags that find Weft.
#include <algorithm>
#include <cerrno>
#include <optional>

#include "config.h"
#include "tools/command.hpp"
#include "tools/installation.hpp"

namespace weft {
namespace {

struct Language {
  const char* compiler;  // the default: the one that built Weft
  const char* variable;  // overrides `compiler`; prefixed with WEFT_, MPICH_ or OMPI_
  const char* option;    // overrides `variable`
};

constexpr Language c{WEFT_CC, "CC", "-cc="};
constexpr Language cxx{WEFT_CXX, "CXX", "-cxx="};
constexpr Language fortran{WEFT_FC, "FC", "-fc="};

struct Wrapper {
  const char* names;
  const Language& language;
  const char* headers;  // relative to the include directory
  const char* libraries;
};

constexpr Wrapper wrappers[] = {
    {"mpicc", c, "", "mpi"},
    {"mpicxx mpic++ mpiCC", cxx, "", "mpi"},
    {"mpicc_abi", c, "/weft/abi", "mpi_abi"},
    {"mpicxx_abi", cxx, "/weft/abi", "mpi_abi"},
    {"mpifort mpif90 mpif77", fortran, "", "mpifort mpi"},
    {"mpifort_abi", fortran, "/weft/abi", "mpifort_abi mpi_abi"},
};

bool is_in_list(std::string_view word, std::string_view list) {
  const StringList words = split(list, " ");
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool has_any(const StringList& arguments, std::string_view list) {
  const StringList candidates = split(list, " ");
  return std::find_first_of(arguments.begin(), arguments.end(), candidates.begin(), candidates.end()) !=
         arguments.end();
}

// A packager may add a suffix, as in mpicxx.weft.
const Wrapper& find_wrapper(std::string_view name) {
  for (const Wrapper& wrapper : wrappers) {
    if (is_in_list(name.substr(0, name.find('.')), wrapper.names)) return wrapper;
  }
  return wrappers[0];
}

StringList get_default_compiler(const Language& language) {
  for (const char* family : {"WEFT_", "MPICH_", "OMPI_"}) {
    StringList compiler =
        split_quoted(get_environment_value(format_text("{}{}", family, language.variable).c_str()));
    if (!compiler.empty()) return compiler;
  }
  return split_quoted(language.compiler);
}

// The ABI's own mpi.h comes first. The C++ interface is in the top directory, for every ABI.
StringList get_include_flags(const Wrapper& wrapper, const std::string& flag) {
  const std::string top = flag + installation::get_include_directory();
  StringList flags{top + wrapper.headers};
  if (&wrapper.language == &cxx && flags[0] != top) flags.push_back(top);
  return flags;
}

// These options of gfortran change the size of a kind. The directory has bindings that check kinds.
StringList get_promoted_kind_flags(const Wrapper& wrapper, const StringList& command) {
  const bool is_promoted = std::ranges::any_of(command, [](const std::string& argument) {
    return argument.starts_with("-fdefault-integer-") || argument.starts_with("-fdefault-real-") ||
           argument.starts_with("-finteger-4-") || argument.starts_with("-freal-4-") ||
           argument.starts_with("-freal-8-");
  });
  if (!is_promoted) return {};
  const std::string parent = *wrapper.headers != 0 ? wrapper.headers : "/weft";
  return {"-I" + installation::get_include_directory() + parent + "/promoted"};
}

StringList get_link_flags(const Wrapper& wrapper, const StringList& arguments) {
  const std::string directory = installation::get_library_directory();
  const bool is_static = has_any(arguments, "-static -static-pie");
  StringList flags{"-L" + directory};
  if (!is_static) {
    // -Wl would split the directory's name at a comma.
    append(flags, directory.find(',') == std::string::npos
                      ? StringList{"-Wl,-rpath", "-Wl," + directory}
                      : StringList{"-Xlinker", "-rpath", "-Xlinker", directory});
  }
  // See fortran/deferred_free.hpp.
  if (&wrapper.language == &fortran)
    append(flags, {"-Wl,--wrap=free,--undefined=__wrap_free", "-lmpifort_nonshared"});
  for (const std::string& library : split(wrapper.libraries, " ")) flags.push_back("-l" + library);
  if (is_static) append(flags, {"-lstdc++", "-lm"});
  return flags;
}

// Without input files, as in `mpicc -v`, a library would make the compiler link an empty program.
bool has_input(const StringList& arguments) {
  return std::any_of(arguments.begin(), arguments.end(), [](const std::string& argument) {
    return !argument.starts_with('-') || argument == "-" || argument.starts_with("-l") ||
           argument.starts_with("-Wl,");
  });
}

// Implements the queries that build systems send to Open MPI's and MPICH's wrappers.
std::optional<std::string> answer_query(const Wrapper& wrapper, const StringList& compiler,
                                        const StringList& user_arguments, std::string_view query) {
  if (is_in_list(query, "-showme:compile -show-compile-info"))
    return quote_command(get_include_flags(wrapper, "-I"));
  if (is_in_list(query, "-showme:link -show-link-info"))
    return quote_command(get_link_flags(wrapper, user_arguments));
  if (query == "-showme:incdirs") return quote_command(get_include_flags(wrapper, ""));
  if (query == "-showme:libdirs") return quote_command({installation::get_library_directory()});
  if (query == "-showme:libs") return wrapper.libraries;
  if (query == "-showme:command") return quote_command(compiler);
  if (query == "-showme:version") return "Weft " PACKAGE_VERSION;
  if (query.starts_with("-showme:")) fail(ErrorClass::arg, "unknown query {}", query);
  return std::nullopt;
}

int run_wrapper(const StringList& user_arguments) {
  const Wrapper& wrapper = find_wrapper(program_invocation_short_name);
  StringList command = get_default_compiler(wrapper.language);
  StringList arguments;
  bool show_only = false, compiles_only = false;
  for (const std::string& argument : user_arguments) {
    const std::string_view flag = std::string_view(argument).substr(argument.starts_with("--show") ? 1 : 0);
    if (const std::optional<std::string> reply = answer_query(wrapper, command, user_arguments, flag)) {
      print(*reply + "\n");
      return 0;
    }
    if (is_in_list(flag, "-show -showme -link-info -link_info")) {
      show_only = true;
    } else if (is_in_list(flag, "-compile-info -compile_info")) {
      show_only = compiles_only = true;
    } else if (flag.starts_with(wrapper.language.option)) {
      command = split_quoted(flag.substr(flag.find('=') + 1));
    } else {
      arguments.push_back(argument);
    }
  }
  if (command.empty())
    fail(ErrorClass::arg, "the compiler command is empty: set WEFT_{}", wrapper.language.variable);

  if (&wrapper.language == &fortran) {
    StringList options = command;
    append(options, arguments);
    append(command, get_promoted_kind_flags(wrapper, options));
  }
  // Weft's include directory comes first, because the user's may contain another MPI's mpi.h.
  append(command, get_include_flags(wrapper, "-I"));
  if (!compiles_only && !has_any(arguments, "-c -S -E -M -MM -fsyntax-only") &&
      (show_only || has_input(arguments))) {
    const StringList flags = get_link_flags(wrapper, arguments);
    arguments.insert(arguments.begin(), flags.front());
    arguments.insert(arguments.end(), flags.begin() + 1, flags.end());
  }
  append(command, arguments);
  if (!show_only) execute(command);
  print(quote_command(command) + "\n");
  return 0;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) { return weft::run_tool(argc, argv, weft::run_wrapper); }
