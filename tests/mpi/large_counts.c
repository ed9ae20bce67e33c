// The large-count forms of messages.
//
// ranks: 2
// fabric: 2
#include "harness.h"

typedef int NonblockingSend(const void*, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
typedef int BlockingSend(const void*, MPI_Count, MPI_Datatype, int, int, MPI_Comm);

TEST(every_mode_of_send_delivers) {
  NonblockingSend* const nonblocking_sends[] = {MPI_Isend_c,      MPI_Issend_c,    MPI_Irsend_c,
                                                MPI_Ibsend_c,     MPI_Send_init_c, MPI_Ssend_init_c,
                                                MPI_Rsend_init_c, MPI_Bsend_init_c};
  BlockingSend* const blocking_sends[] = {MPI_Ssend_c, MPI_Rsend_c, MPI_Bsend_c};
  static char attached_buffer[1000];
  void* address = NULL;
  MPI_Count size = 0;
  MPI_Request receive, send = MPI_REQUEST_NULL;
  int received = -1;
  OK(MPI_Buffer_attach_c(attached_buffer, sizeof attached_buffer));
  OK(MPI_Recv_init_c(&received, 1, MPI_INT, 1 - rank, 0, WORLD, &receive));
  for (int mode = 0; mode < 11; ++mode) {
    OK(MPI_Start(&receive));
    OK(MPI_Barrier(WORLD));
    OK(mode < 8 ? nonblocking_sends[mode](&mode, 1, MPI_INT, 1 - rank, 0, WORLD, &send)
                : blocking_sends[mode - 8](&mode, 1, MPI_INT, 1 - rank, 0, WORLD));
    if (mode / 4 == 1) OK(MPI_Start(&send));
    OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    if (mode / 4 == 1) OK(MPI_Request_free(&send));
    assert_int_equal(received, mode);
  }
  OK(MPI_Request_free(&receive));
  OK(MPI_Buffer_detach_c(&address, &size));
  assert_true(address == attached_buffer && size == sizeof attached_buffer);
  OK(MPI_Comm_attach_buffer_c(WORLD, attached_buffer, 500));
  OK(MPI_Comm_detach_buffer_c(WORLD, &address, &size));
  assert_true(address == attached_buffer && size == 500);
}

TEST(every_form_of_receive_delivers) {
  const int peer = 1 - rank;
  int received[7] = {-1, -1, -1, -1, -1, rank, rank};
  MPI_Request requests[3];
  MPI_Message message;
  for (int i = 0; i < 3; ++i) OK(MPI_Send(&rank, 1, MPI_INT, peer, 0, WORLD));
  OK(MPI_Recv_c(&received[0], 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE));
  OK(MPI_Mrecv_c(&received[1], 1, MPI_INT, &message, MPI_STATUS_IGNORE));
  OK(MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE));
  OK(MPI_Imrecv_c(&received[2], 1, MPI_INT, &message, &requests[0]));
  OK(MPI_Sendrecv_c(&rank, 1, MPI_INT, peer, 1, &received[3], 1, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Isendrecv_c(&rank, 1, MPI_INT, peer, 2, &received[4], 1, MPI_INT, peer, 2, WORLD, &requests[1]));
  OK(MPI_Sendrecv_replace_c(&received[5], 1, MPI_INT, peer, 3, peer, 3, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Isendrecv_replace_c(&received[6], 1, MPI_INT, peer, 4, peer, 4, WORLD, &requests[2]));
  OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < 7; ++i) assert_int_equal(received[i], peer);
}

RUN_TESTS(cmocka_unit_test(every_mode_of_send_delivers), cmocka_unit_test(every_form_of_receive_delivers))
