// One element of more than 4 GiB is delivered intact. Its blocks overlap, so it needs little memory.
// ranks: 2
// fabric: 2
// abis: mpich
#include "harness.h"

enum { BLOCK = 1 << 16, BLOCKS = (1 << 16) + 1, TAIL = 1001 };

// The same block again and again, and then a tail, which is right only if no position wrapped around.
// The standard forbids receiving with a type that overlaps itself, but Weft just writes the block again.
TEST(a_message_exceeds_4_gib) {
  static unsigned char memory[BLOCK + TAIL];
  for (int i = 0; i < BLOCK + TAIL; ++i) memory[i] = rank == 0 ? i % 251 : 0;
  MPI_Datatype overlapping, type;
  OK(MPI_Type_create_hvector(BLOCKS, BLOCK, 0, MPI_BYTE, &overlapping));
  OK(MPI_Type_create_struct(2, (int[]){1, TAIL}, (MPI_Aint[]){0, BLOCK},
                            (MPI_Datatype[]){overlapping, MPI_CHAR}, &type));
  OK(MPI_Type_commit(&type));
  if (rank == 0) {
    OK(MPI_Send(memory, 1, type, 1, 0, WORLD));
  } else {
    MPI_Status status;
    MPI_Count elements = 0;
    int count = 0;
    OK(MPI_Recv(memory, 1, type, 0, 0, WORLD, &status));
    OK(MPI_Get_count(&status, type, &count));
    OK(MPI_Get_elements_c(&status, type, &elements));
    assert_true(count == 1 && elements == (MPI_Count)BLOCKS * BLOCK + TAIL);
  }
  for (int i = 0; i < BLOCK + TAIL; ++i) assert_int_equal(memory[i], i % 251);
  OK(MPI_Type_free(&overlapping));
  OK(MPI_Type_free(&type));
}

RUN_TESTS(cmocka_unit_test(a_message_exceeds_4_gib))
