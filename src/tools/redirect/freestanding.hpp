// The subset of the C library that the redirection module needs.
//
// It is on the start-up path of every rank. An audit module lives in a namespace of its own, where even the C
// library would be loaded a second time, so this one links nothing.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

namespace weft::redirect {

inline long system_call(long number, long first, const void* second = nullptr, long third = 0,
                        long fourth = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = fourth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number, x0 asm("x0") = first, x2 asm("x2") = third, x3 asm("x3") = fourth;
  register const void* x1 asm("x1") = second;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
#else
#error "system_call needs this architecture's calling convention"
#endif
}

// Returns the remainder of `text` after `prefix`, or null if `text` does not start with it.
inline const char* strip_prefix(const char* prefix, const char* text) {
  while (*prefix != 0) {
    if (*prefix++ != *text++) return nullptr;
  }
  return text;
}

inline bool is_equal(const char* first, const char* second) {
  const char* rest = strip_prefix(first, second);
  return rest != nullptr && *rest == 0;
}

// Appends `text` at `end`, truncating before `limit`. Returns the new end.
inline char* append(char* end, const char* text, const char* limit) {
  while (*text != 0 && end + 1 < limit) *end++ = *text++;
  *end = 0;
  return end;
}

// The length of the first entry of a colon-separated list.
inline std::size_t get_entry_length(const char* list) {
  std::size_t length = 0;
  while (list[length] != 0 && list[length] != ':') ++length;
  return length;
}

inline const char* get_file_name(const char* path) {
  for (const char* rest = path; *rest != 0; ++rest) {
    if (*rest == '/') path = rest + 1;
  }
  return path;
}

inline bool is_existing_path(const char* path) {
  return system_call(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
}

// False if `path` is not a symbolic link.
template <std::size_t size>
bool read_link(const char* path, char (&target)[size]) {
  const long length = system_call(SYS_readlinkat, AT_FDCWD, path, reinterpret_cast<long>(target), size - 1);
  if (length >= 0) target[length] = 0;
  return length >= 0;
}

}  // namespace weft::redirect
