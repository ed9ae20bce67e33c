// Helpers for the MPI-IO tests, which inspect files through POSIX.
#ifndef WEFT_TESTS_FILE_SUPPORT_H
#define WEFT_TESTS_FILE_SUPPORT_H

#include <fcntl.h>
#include <unistd.h>

#include "harness.h"

#define NAME "test.dat"
#define SCRATCH (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

static inline MPI_File open_file(const char* name, int amode) {
  MPI_File file = MPI_FILE_NULL;
  OK(MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file));
  return file;
}

static inline void set_hint(MPI_File file, const char* key, const char* value) {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, key, value));
  OK(MPI_File_set_info(file, info));
  OK(MPI_Info_free(&info));
}

static inline MPI_Count get_count(const MPI_Status* status, MPI_Datatype type) {
  MPI_Count count = -1;
  OK(MPI_Get_count_c(status, type, &count));
  return count;
}

// Collective. Replaces the file's contents.
static inline void write_contents(const void* bytes, size_t size) {
  OK(MPI_Barrier(WORLD));
  if (rank == 0) {
    const int descriptor = open(NAME, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(descriptor, bytes, size), size);
    assert_int_equal(ftruncate(descriptor, (off_t)size), 0);
    close(descriptor);
  }
  OK(MPI_Barrier(WORLD));
}

// Collective. Asserts that the file has exactly these contents.
static inline void assert_contents(const void* bytes, size_t size) {
  OK(MPI_Barrier(WORLD));
  char* actual = malloc(size + 1);
  const int descriptor = open(NAME, O_RDONLY);
  assert_int_equal(read(descriptor, actual, size + 1), size);
  assert_memory_equal(actual, bytes, size);
  close(descriptor);
  free(actual);
  OK(MPI_Barrier(WORLD));
}

// Sets a block-cyclic view: `width` etypes per rank, followed by a hole of `gap` etypes.
static inline void set_cyclic_view(MPI_File file, MPI_Datatype etype, int width, int gap,
                                   const char* datarep) {
  const int period = ranks * width + gap, start = rank * width;
  MPI_Datatype filetype;
  OK(MPI_Type_create_subarray(1, &period, &width, &start, MPI_ORDER_C, etype, &filetype));
  OK(MPI_Type_commit(&filetype));
  OK(MPI_File_set_view(file, 0, etype, filetype, datarep, MPI_INFO_NULL));
  OK(MPI_Type_free(&filetype));
}

#endif
