// A model test passes MPI a mirror of each buffer. Here that is the buffer itself. The tests in tests/device
// replace this file, to run the same models on other kinds of memory.
#ifndef WEFT_TESTS_MIRROR_H
#define WEFT_TESTS_MIRROR_H

#include <stddef.h>

// A new mirror has the buffer's contents.
static inline void* create_mirror(void* buffer, size_t size __attribute__((unused))) { return buffer; }
static inline void* get_mirror(void* buffer) { return buffer; }
static inline void copy_to_mirror(const void* buffer __attribute__((unused))) {}
static inline void copy_from_mirror(void* buffer __attribute__((unused))) {}
static inline void free_mirror(void* buffer __attribute__((unused))) {}

#endif
