// Replaces tests/mpi/mirror.h. Most mirrors are in device memory, and each rank draws their kinds for itself.
#ifndef WEFT_TESTS_MIRROR_H
#define WEFT_TESTS_MIRROR_H

#include "driver.h"

typedef struct {
  const void* buffer;
  void* memory;
  size_t size;
  MemoryKind kind;
} Mirror;

enum { max_mirror_count = 256 };
static Mirror mirrors[max_mirror_count];

__attribute__((constructor)) static void load_driver_before_init(void) {
  load_driver();
  initialize_driver();
}

static inline Mirror* find_mirror(const void* buffer) {
  Mirror* mirror = mirrors;
  while (mirror->buffer != buffer) assert_true(++mirror < mirrors + max_mirror_count);
  return mirror;
}

static inline void* get_mirror(void* buffer) { return find_mirror(buffer)->memory; }

static inline void copy_to_mirror(const void* buffer) {
  const Mirror* mirror = find_mirror(buffer);
  copy_with_driver(mirror->memory, buffer, mirror->size);
}

static inline void copy_from_mirror(void* buffer) {
  const Mirror* mirror = find_mirror(buffer);
  copy_with_driver(buffer, mirror->memory, mirror->size);
}

static inline void* create_mirror(void* buffer, size_t size) {
  static uint64_t seed;
  seed += (uint64_t)rank;
  const MemoryKind kind =
      random_below(&seed, 4) > 0 ? device_memory : (MemoryKind)random_below(&seed, memory_kind_count);
  *find_mirror(NULL) = (Mirror){buffer, allocate_memory(kind, size), size, kind};
  copy_to_mirror(buffer);
  return get_mirror(buffer);
}

static inline void free_mirror(void* buffer) {
  Mirror* mirror = find_mirror(buffer);
  free_memory(mirror->kind, mirror->memory);
  mirror->buffer = NULL;
}

#endif
