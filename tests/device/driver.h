// The CUDA driver that $TEST_CUDA_DRIVER names: the test double, or the real one.
#ifndef WEFT_TESTS_DEVICE_DRIVER_H
#define WEFT_TESTS_DEVICE_DRIVER_H

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

#include "../mpi/harness.h"

typedef enum {
  host_memory,
  device_memory,
  pool_memory,
  pinned_memory,
  managed_memory,
  memory_kind_count
} MemoryKind;

static void* driver;

// Calls a function of the driver, whose parameters have the given types, and asserts that it succeeds.
#define CALL_DRIVER(name, types, ...) \
  assert_int_equal(((int(*) types)find_driver_function(name))(__VA_ARGS__), 0)

static inline void* find_driver_function(const char* name) {
  void* function = dlsym(driver, name);
  assert_non_null(function);
  return function;
}

static inline int is_driver_double(void) { return dlsym(driver, "get_operation_count") != NULL; }

// A counter of the double, or 0 with the real driver.
static inline int read_driver_counter(const char* name) {
  return is_driver_double() ? ((int (*)(void))find_driver_function(name))() : 0;
}

static inline void load_driver(void) {
  const char* path = getenv("TEST_CUDA_DRIVER");
  assert_non_null(path);
  driver = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  assert_non_null(driver);
}

static inline void push_primary_context(int ordinal) {
  void* context = NULL;
  CALL_DRIVER("cuDevicePrimaryCtxRetain", (void**, int), &context, ordinal);
  CALL_DRIVER("cuCtxPushCurrent_v2", (void*), context);
}

static inline void pop_context(void) {
  void* context = NULL;
  CALL_DRIVER("cuCtxPopCurrent_v2", (void**), &context);
}

static inline void initialize_driver(void) {
  CALL_DRIVER("cuInit", (unsigned), 0);
  push_primary_context(0);
}

static inline int has_cuda_module(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/lib/weft/cuda.so", getenv("WEFT_PREFIX"));
  return access(path, F_OK) == 0;
}

static inline void* allocate_memory(MemoryKind kind, size_t size) {
  const unsigned attach_global = 1;
  void* memory = kind == host_memory ? malloc(size) : NULL;
  if (kind == device_memory) CALL_DRIVER("cuMemAlloc_v2", (void**, size_t), &memory, size);
  if (kind == pool_memory) CALL_DRIVER("cuMemAllocAsync", (void**, size_t, void*), &memory, size, NULL);
  if (kind == pinned_memory) CALL_DRIVER("cuMemHostAlloc", (void**, size_t, unsigned), &memory, size, 0);
  if (kind == managed_memory)
    CALL_DRIVER("cuMemAllocManaged", (void**, size_t, unsigned), &memory, size, attach_global);
  return memory;
}

static inline void free_memory(MemoryKind kind, void* memory) {
  if (kind == host_memory) {
    free(memory);
  } else {
    CALL_DRIVER(kind == pinned_memory ? "cuMemFreeHost" : "cuMemFree_v2", (void*), memory);
  }
}

// Copies between any two kinds of memory, and waits for completion.
static inline void copy_with_driver(void* target, const void* source, size_t size) {
  CALL_DRIVER("cuMemcpy", (void*, const void*, size_t), target, source, size);
  CALL_DRIVER("cuCtxSynchronize", (void), );
}

#endif
