// Lets a program start although it refers to an extension that Weft does not have, and reports a call of one.
//
// Each symbol has only a non-default version. The loader binds a prebuilt program's unversioned reference to
// it, since it is the library's first version. The linker and dlsym do not see it, so a build system's test
// or a program's probe still finds that the function is absent.
#include "api/entry.hpp"
#include "job/launcher.hpp"

namespace weft::api {
namespace {

constexpr char reason[] = "Weft does not have this extension of the MPI that the program was built for";

[[gnu::noinline]] int raise_unsupported(const char* name) {
  return enter<Requires::nothing>(name, {}, [] { fail(ErrorClass::unsupported_operation, "{}", reason); });
}

// Without the subroutine's signature, a stub cannot find `ierror`.
[[noreturn, gnu::noinline, maybe_unused]] void abort_unsupported(const char* name) {
  abort_job(EXIT_FAILURE, format_text("Weft: {}: {}", name, reason));
}

}  // namespace

#define DEFINE_C_STUB(name) \
  int weft_c_##name() { return raise_unsupported(#name); }
#define DEFINE_FORTRAN_STUB(name) \
  void weft_fortran_##name() { abort_unsupported(#name); }
#define EXPORT_STUB(stub, symbol) asm(".symver " #stub ", " #symbol "@WEFT_UNSUPPORTED");

#pragma GCC visibility push(default)
extern "C" {
#include "unsupported.inc"
}
#pragma GCC visibility pop

}  // namespace weft::api
