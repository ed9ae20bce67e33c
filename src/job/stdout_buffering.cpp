#include "job/stdout_buffering.hpp"

#include <stdio_ext.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

namespace weft {
namespace {

// glibc's _IO_USER_BUF: set by setvbuf with a buffer or with _IONBF.
constexpr int user_buffer_flag = 1;
constexpr size_t buffer_size = 1 << 20;

// Covers ranks that die before MPI_Init. A serial tool that only links to MPI keeps block buffering.
[[gnu::constructor]] void line_buffer_stdout_under_launcher() {
  if (std::getenv("PMI_RANK") != nullptr || std::getenv("PMIX_RANK") != nullptr) line_buffer_stdout();
}

}  // namespace

void line_buffer_stdout() {
  if (__flbf(stdout) != 0 || (stdout->_flags & user_buffer_flag) != 0) return;
  // Without a new buffer, glibc keeps the write pointers of a stream that is in use, and putc does not flush.
  // An fwrite that fits the buffer is one system call, however many lines it has.
  // Unlike the heap or the library's own data, a mapping costs no page until the program prints.
  void* buffer = mmap(nullptr, buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer != MAP_FAILED) std::setvbuf(stdout, static_cast<char*>(buffer), _IOLBF, buffer_size);
}

}  // namespace weft
