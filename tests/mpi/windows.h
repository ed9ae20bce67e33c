// A window of any flavor, behind one interface.
#ifndef WEFT_TESTS_WINDOWS_H
#define WEFT_TESTS_WINDOWS_H

#include "harness.h"
#include "mirror.h"

enum { CREATED, ALLOCATED, SHARED, DYNAMIC, FLAVOR_COUNT };
// A created window on memory from MPI_Alloc_mem, which begins in the middle of a page.
enum { CREATED_ON_HEAP = FLAVOR_COUNT, HEAP_OFFSET = 5008 };
enum { MAX_RANKS = 8 };

// One rank has private memory, so that a window has several access methods.
static inline int has_window_on_heap(int window_rank) { return window_rank != 2; }

typedef struct {
  int flavor;
  MPI_Win win;
  char* memory;                // this rank's, initially all zero
  MPI_Aint starts[MAX_RANKS];  // the displacement of each rank's first byte
} Window;

static inline Window create_test_window(int flavor, MPI_Aint size) {
  Window window = {.flavor = flavor};
  assert_in_range(ranks, 1, MAX_RANKS);
  void* base = NULL;
  if (flavor == CREATED || flavor == DYNAMIC) base = create_mirror(window.memory = calloc(1, size), size);
  if (flavor == CREATED) OK(MPI_Win_create(base, size, 1, MPI_INFO_NULL, WORLD, &window.win));
  if (flavor == CREATED_ON_HEAP) {
    if (has_window_on_heap(rank)) OK(MPI_Alloc_mem(HEAP_OFFSET + size, MPI_INFO_NULL, &base));
    window.memory = (char*)(has_window_on_heap(rank) ? base : malloc(HEAP_OFFSET + size)) + HEAP_OFFSET;
    OK(MPI_Win_create(window.memory, size, 1, MPI_INFO_NULL, WORLD, &window.win));
  }
  if (flavor == ALLOCATED) OK(MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &window.memory, &window.win));
  if (flavor == SHARED)
    OK(MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, WORLD, &window.memory, &window.win));
  if (flavor == DYNAMIC) {
    const MPI_Aint start = (MPI_Aint)base;
    OK(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.win));
    OK(MPI_Win_attach(window.win, base, size));
    OK(MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, WORLD));
  }
  OK(MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN));
  memset(window.memory, 0, size);
  OK(MPI_Barrier(WORLD));
  return window;
}

static inline void free_test_window(Window* window) {
  OK(MPI_Win_free(&window->win));
  assert_true(window->win == MPI_WIN_NULL);
  if (window->flavor == CREATED || window->flavor == DYNAMIC)
    free_mirror(window->memory), free(window->memory);
  if (window->flavor != CREATED_ON_HEAP) return;
  char* base = window->memory - HEAP_OFFSET;
  has_window_on_heap(rank) ? OK(MPI_Free_mem(base)) : free(base);
}

static inline MPI_Group create_world_subgroup(int count, const int* members) {
  MPI_Group world, group;
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Group_incl(world, count, members, &group));
  OK(MPI_Group_free(&world));
  return group;
}

#endif
