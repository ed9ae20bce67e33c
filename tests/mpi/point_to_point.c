// Point-to-point calls in every mode, around a ring of ranks.
// ranks: 1 2 3
// fabric: 2
#include "harness.h"

static int get_next_rank(void) { return (rank + 1) % ranks; }
static int get_previous_rank(void) { return (rank + ranks - 1) % ranks; }

static unsigned char get_pattern_byte(int sender, size_t offset) {
  return (unsigned char)((offset * 2654435761U >> 11) + sender);
}

static unsigned char* create_pattern(int sender, size_t size) {
  unsigned char* bytes = malloc(size + 1);
  for (size_t offset = 0; offset < size; ++offset) bytes[offset] = get_pattern_byte(sender, offset);
  return bytes;
}

static void assert_pattern(const unsigned char* bytes, int sender, size_t size) {
  size_t offset = 0;
  while (offset < size && bytes[offset] == get_pattern_byte(sender, offset)) ++offset;
  assert_int_equal(offset, size);
}

static void assert_status(const MPI_Status* status, int source, int tag, int byte_count) {
  int value = 0;
  OK(MPI_Status_get_source(status, &value));
  assert_int_equal(value, source);
  OK(MPI_Status_get_tag(status, &value));
  assert_int_equal(value, tag);
  OK(MPI_Get_count(status, MPI_BYTE, &value));
  assert_int_equal(value, byte_count);
}

static int try_cancel(MPI_Request* request) {
  MPI_Status status;
  int cancelled = 0;
  OK(MPI_Cancel(request));
  OK(MPI_Wait(request, &status));
  OK(MPI_Test_cancelled(&status, &cancelled));
  return cancelled;
}

// On both sides of each protocol threshold: a ring slot, a frame, a chunk, the eager limit, a whole ring.
static const int sizes[] = {0,    1,      32,     33,     2048,   2049,   8192,
                            8193, 131072, 131073, 262145, 393217, 524289, 1100001};
enum { size_count = sizeof sizes / sizeof *sizes };

typedef int SendFunction(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

TEST(every_mode_delivers_every_size) {
  SendFunction* const send_functions[] = {MPI_Isend,     MPI_Issend,     MPI_Irsend,     MPI_Ibsend,
                                          MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
  void* attached = NULL;
  int attached_size = -1;
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  for (int mode = 0; mode < 8; ++mode) {
    for (int i = 0; i < size_count; ++i) {
      unsigned char *send_buffer = create_pattern(rank, sizes[i]), *receive_buffer = calloc(sizes[i] + 1, 1);
      MPI_Request requests[2];
      MPI_Status statuses[2];
      OK(MPI_Irecv(receive_buffer, sizes[i] + 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]));
      OK(MPI_Barrier(WORLD));
      OK(send_functions[mode](send_buffer, sizes[i], MPI_BYTE, get_next_rank(), i, WORLD, &requests[1]));
      if (mode >= 4) OK(MPI_Start(&requests[1]));
      OK(MPI_Waitall(2, requests, statuses));
      if (mode >= 4) OK(MPI_Request_free(&requests[1]));
      assert_status(&statuses[0], get_previous_rank(), i, sizes[i]);
      assert_pattern(receive_buffer, get_previous_rank(), sizes[i]);
      free(send_buffer), free(receive_buffer);
    }
  }
  OK(MPI_Buffer_detach(&attached, &attached_size));
  assert_true(attached == MPI_BUFFER_AUTOMATIC && attached_size == 0);
}

TEST(blocking_modes_deliver) {
  int received[3] = {0};
  MPI_Request requests[3];
  for (int i = 0; i < 3; ++i)
    OK(MPI_Irecv_c(&received[i], 1, MPI_INT, get_previous_rank(), i, WORLD, &requests[i]));
  OK(MPI_Barrier(WORLD));
  OK(MPI_Rsend(&rank, 1, MPI_INT, get_next_rank(), 2, WORLD));
  OK(MPI_Ssend(&rank, 1, MPI_INT, get_next_rank(), 1, WORLD));
  OK(MPI_Send_c(&rank, 1, MPI_INT, get_next_rank(), 0, WORLD));
  OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < 3; ++i) assert_int_equal(received[i], get_previous_rank());
}

TEST(a_synchronous_send_waits_for_its_receive) {
  MPI_Request request;
  int done = 1, received = -1;
  OK(MPI_Issend(&rank, 1, MPI_INT, get_next_rank(), 0, WORLD, &request));
  OK(MPI_Probe(get_previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Barrier(WORLD));
  OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  assert_false(done);
  OK(MPI_Barrier(WORLD));
  OK(MPI_Recv(&received, 1, MPI_INT, get_previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  assert_int_equal(received, get_previous_rank());
}

TEST(every_form_of_sendrecv_delivers) {
  for (int i = 0; i < size_count; ++i) {
    const int size = sizes[i];
    unsigned char *local = create_pattern(rank, size), *remote = calloc(size + 1, 1);
    MPI_Status status;
    MPI_Request request;
    OK(MPI_Sendrecv(local, size, MPI_BYTE, get_next_rank(), 1, remote, size, MPI_BYTE, get_previous_rank(), 1,
                    WORLD, &status));
    assert_status(&status, get_previous_rank(), 1, size);
    assert_pattern(remote, get_previous_rank(), size);
    OK(MPI_Sendrecv_replace(remote, size, MPI_BYTE, get_previous_rank(), 2, get_next_rank(), 2, WORLD,
                            &status));
    assert_pattern(remote, rank, size);
    OK(MPI_Isendrecv(local, size, MPI_BYTE, get_previous_rank(), 3, remote, size, MPI_BYTE, get_next_rank(),
                     3, WORLD, &request));
    OK(MPI_Wait(&request, &status));
    assert_status(&status, get_next_rank(), 3, size);
    OK(MPI_Isendrecv_replace(remote, size, MPI_BYTE, get_next_rank(), 4, get_previous_rank(), 4, WORLD,
                             &request));
    OK(MPI_Wait(&request, &status));
    assert_pattern(remote, rank, size);
    free(local), free(remote);
  }
}

TEST(truncation_is_reported_and_writes_nothing_past_the_buffer) {
  for (int i = 1; i < size_count; ++i) {
    for (int is_preposted = 0; is_preposted < 2; ++is_preposted) {
      const int size = sizes[i], capacity = size / 2;
      unsigned char *send_buffer = create_pattern(rank, size), *receive_buffer = create_pattern(100, size);
      MPI_Request send, receive;
      MPI_Status status;
      if (is_preposted)
        OK(MPI_Irecv(receive_buffer, capacity, MPI_BYTE, get_previous_rank(), 0, WORLD, &receive));
      OK(MPI_Isend(send_buffer, size, MPI_BYTE, get_next_rank(), 0, WORLD, &send));
      if (!is_preposted) OK(MPI_Probe(get_previous_rank(), 0, WORLD, &status));
      FAILS(MPI_ERR_TRUNCATE, is_preposted ? MPI_Wait(&receive, &status)
                                           : MPI_Recv(receive_buffer, capacity, MPI_BYTE, get_previous_rank(),
                                                      0, WORLD, &status));
      OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
      assert_status(&status, get_previous_rank(), 0, capacity);
      assert_pattern(receive_buffer, get_previous_rank(), capacity);
      for (int offset = capacity; offset < size; offset += 1 + offset / 50)
        assert_int_equal(receive_buffer[offset], get_pattern_byte(100, offset));
      free(send_buffer), free(receive_buffer);
    }
  }
}

TEST(matched_probes_dequeue_their_message) {
  for (int i = 0; i < size_count; ++i) {
    unsigned char *send_buffer = create_pattern(rank, sizes[i]), *receive_buffer = malloc(sizes[i] + 1);
    MPI_Request requests[3];
    MPI_Message first, second;
    MPI_Status status;
    int found = 0;
    OK(MPI_Isend(send_buffer, sizes[i], MPI_BYTE, get_next_rank(), 5, WORLD, &requests[0]));
    OK(MPI_Isend(&rank, 1, MPI_INT, get_next_rank(), 5, WORLD, &requests[1]));
    OK(MPI_Mprobe(MPI_ANY_SOURCE, 5, WORLD, &first, &status));
    assert_status(&status, get_previous_rank(), 5, sizes[i]);
    while (!found) OK(MPI_Improbe(get_previous_rank(), MPI_ANY_TAG, WORLD, &found, &second, &status));
    assert_status(&status, get_previous_rank(), 5, sizeof rank);
    OK(MPI_Imrecv(&found, 1, MPI_INT, &second, &requests[2]));
    OK(MPI_Mrecv(receive_buffer, sizes[i], MPI_BYTE, &first, &status));
    OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    assert_true(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL && found == get_previous_rank());
    assert_pattern(receive_buffer, get_previous_rank(), sizes[i]);
    free(send_buffer), free(receive_buffer);
  }
}

TEST(proc_null_yields_an_empty_message) {
  MPI_Status status;
  MPI_Message message;
  int found = 0;
  OK(MPI_Send(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
  OK(MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &found, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status));
  assert_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
  OK(MPI_Iprobe(MPI_PROC_NULL, 3, WORLD, &found, &status));
  assert_true(found);
  OK(MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &message, &status));
  assert_true(message == MPI_MESSAGE_NO_PROC);
  OK(MPI_Mrecv(NULL, 0, MPI_INT, &message, &status));
  assert_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

TEST(unmatched_sends_and_receives_can_be_cancelled) {
  SendFunction* const send_functions[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
  unsigned char* send_buffer = create_pattern(rank, sizes[size_count - 1]);
  MPI_Request request;
  void* attached = NULL;
  int found = 1;
  OK(MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0));
  for (int mode = 0; mode < 3; ++mode) {
    for (int i = 0; i < size_count; ++i) {
      OK(send_functions[mode](send_buffer, sizes[i], MPI_BYTE, get_next_rank(), 8, WORLD, &request));
      assert_true(try_cancel(&request));
    }
  }
  OK(MPI_Comm_detach_buffer(WORLD, &attached, &found));
  OK(MPI_Barrier(WORLD));
  OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE));
  assert_false(found);
  OK(MPI_Irecv(&found, 1, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, &request));
  assert_true(try_cancel(&request));
  OK(MPI_Barrier(WORLD));

  OK(MPI_Isend(&rank, 1, MPI_INT, get_next_rank(), 9, WORLD, &request));
  OK(MPI_Recv(&found, 1, MPI_INT, get_previous_rank(), 9, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Barrier(WORLD));
  assert_false(try_cancel(&request));
  free(send_buffer);
}

TEST(buffered_sends_use_the_attached_size) {
  enum { size = 1100001, capacity = size + MPI_BSEND_OVERHEAD };
  unsigned char *attached = malloc(capacity), *send_buffer = create_pattern(rank, size),
                *receive_buffer = malloc(size);
  MPI_Request flush;
  void* address = NULL;
  int flushed = 1, detached_size = 0;
  FAILS(MPI_ERR_BUFFER, MPI_Bsend(send_buffer, 1, MPI_BYTE, get_next_rank(), 0, WORLD));
  OK(MPI_Buffer_attach(attached, capacity));
  FAILS(MPI_ERR_BUFFER, MPI_Buffer_attach(attached, capacity));
  for (int round = 0; round < 2; ++round) {
    OK(MPI_Bsend(send_buffer, size, MPI_BYTE, get_next_rank(), 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(send_buffer, 1, MPI_BYTE, get_next_rank(), 0, WORLD));
    OK(round == 0 ? MPI_Buffer_iflush(&flush) : MPI_Comm_iflush_buffer(WORLD, &flush));
    OK(MPI_Request_get_status(flush, &flushed, MPI_STATUS_IGNORE));
    assert_int_equal(flushed, round);  // the communicator has no buffer of its own
    OK(MPI_Barrier(WORLD));
    OK(MPI_Recv(receive_buffer, size, MPI_BYTE, get_previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
    assert_pattern(receive_buffer, get_previous_rank(), size);
    OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    OK(MPI_Comm_flush_buffer(WORLD));
    OK(MPI_Buffer_flush());
  }
  OK(MPI_Buffer_detach(&address, &detached_size));
  assert_true(address == attached && detached_size == capacity);
  free(attached), free(send_buffer), free(receive_buffer);
}

// The receiver is not polling, so some messages are sent immediately, one in part, and the rest are queued.
TEST(a_buffered_send_copies_its_unsent_data) {
  enum { message_count = 13, size = 100000 };
  unsigned char* strided_buffer = calloc(2, size);
  void* address = NULL;
  int detached_size = 0;
  MPI_Datatype strided_type;
  OK(MPI_Type_vector(size, 1, 2, MPI_BYTE, &strided_type));
  OK(MPI_Type_commit(&strided_type));
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  for (int message = 0; message < message_count; ++message) {
    for (size_t offset = 0; offset < size; ++offset)
      strided_buffer[2 * offset] = get_pattern_byte(rank + message, offset);
    OK(MPI_Bsend(strided_buffer, 1, strided_type, get_next_rank(), 0, WORLD));
  }
  for (int message = 0; message < message_count; ++message) {
    OK(MPI_Recv(strided_buffer, size, MPI_BYTE, get_previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
    assert_pattern(strided_buffer, get_previous_rank() + message, size);
  }
  OK(MPI_Buffer_detach(&address, &detached_size));
  OK(MPI_Type_free(&strided_type));
  free(strided_buffer);
}

TEST(deep_queues_drain_in_reverse_order) {
  enum { depth = 100000 };
  int received = -1;
  for (int tag = 0; tag < depth; ++tag) OK(MPI_Send(&tag, 1, MPI_INT, get_next_rank(), tag, WORLD));
  for (int tag = depth - 1; tag >= 0; --tag) {
    OK(MPI_Recv(&received, 1, MPI_INT, tag % 2 ? get_previous_rank() : MPI_ANY_SOURCE, tag, WORLD,
                MPI_STATUS_IGNORE));
    assert_int_equal(received, tag);
  }
}

TEST(a_freed_send_is_delivered_and_a_freed_communicator_discards_its_messages) {
  const int size = sizes[size_count - 1];
  unsigned char *send_buffer = create_pattern(rank, size), *receive_buffer = malloc(size);
  MPI_Request request;
  MPI_Comm comm;
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Isend(send_buffer, size, MPI_BYTE, get_next_rank(), 0, comm, &request));
  OK(MPI_Request_free(&request));
  OK(MPI_Send(&rank, 1, MPI_INT, get_next_rank(), 1, comm));
  OK(MPI_Recv(receive_buffer, size, MPI_BYTE, get_previous_rank(), 0, comm, MPI_STATUS_IGNORE));
  assert_pattern(receive_buffer, get_previous_rank(), size);
  OK(MPI_Comm_free(&comm));
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Barrier(WORLD));
  int found = 1;
  OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE));
  assert_false(found);
  OK(MPI_Comm_free(&comm));
  free(send_buffer), free(receive_buffer);
}

TEST(a_cancel_removes_only_its_message_from_the_unexpected_queue) {
  enum { message_count = 60, tag_count = 3 };
  MPI_Request requests[message_count];
  int values[message_count], received = -1;
  for (int i = 0; i < message_count; ++i) {
    values[i] = i;
    OK(MPI_Isend(&values[i], 1, MPI_INT, 0, i % tag_count, MPI_COMM_SELF, &requests[i]));
  }
  OK(MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
  assert_false(try_cancel(&requests[0]));
  for (int step = 0; step < message_count / 2; ++step)
    assert_true(try_cancel(&requests[(1 + 14 * step) % message_count]));
  for (int i = 2; i < message_count; i += 2) {
    OK(MPI_Recv(&received, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    assert_int_equal(received, i);
  }
  OK(MPI_Waitall(message_count, requests, MPI_STATUSES_IGNORE));
}

TEST(a_zero_count_accepts_the_null_datatype) {
  MPI_Request request;
  MPI_Status status;
  int count = -1;
  OK(MPI_Isend(NULL, 0, MPI_DATATYPE_NULL, get_next_rank(), 5, WORLD, &request));
  OK(MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, get_previous_rank(), 5, WORLD, &status));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Get_count(&status, MPI_INT, &count));
  assert_int_equal(count, 0);
  OK(MPI_Bcast(NULL, 0, MPI_DATATYPE_NULL, 0, WORLD));
  FAILS(MPI_ERR_TYPE, MPI_Send(&count, 1, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD));
}

TEST(sends_are_cancelled_in_any_order_unless_matched) {
  enum { message_count = 50000, stride = 7919 };
  static MPI_Request requests[message_count];
  MPI_Message probed;
  int flag = 1;
  for (int i = 0; i < message_count; ++i) OK(MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]));
  assert_true(try_cancel(&requests[1]));
  OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
  OK(MPI_Mprobe(0, 0, MPI_COMM_SELF, &probed, MPI_STATUS_IGNORE));
  for (int step = 0; step < message_count; ++step) {
    const int i = step * stride % message_count;
    if (i != 1) assert_int_equal(try_cancel(&requests[i]), i > 2);
  }
  OK(MPI_Mrecv(NULL, 0, MPI_INT, &probed, MPI_STATUS_IGNORE));
  OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE));
  assert_false(flag);
}

RUN_TESTS(cmocka_unit_test(every_mode_delivers_every_size), cmocka_unit_test(blocking_modes_deliver),
          cmocka_unit_test(a_synchronous_send_waits_for_its_receive),
          cmocka_unit_test(every_form_of_sendrecv_delivers),
          cmocka_unit_test(a_zero_count_accepts_the_null_datatype),
          cmocka_unit_test(truncation_is_reported_and_writes_nothing_past_the_buffer),
          cmocka_unit_test(matched_probes_dequeue_their_message),
          cmocka_unit_test(proc_null_yields_an_empty_message),
          cmocka_unit_test(unmatched_sends_and_receives_can_be_cancelled),
          cmocka_unit_test(buffered_sends_use_the_attached_size),
          cmocka_unit_test(a_buffered_send_copies_its_unsent_data),
          cmocka_unit_test(deep_queues_drain_in_reverse_order),
          cmocka_unit_test(a_freed_send_is_delivered_and_a_freed_communicator_discards_its_messages),
          cmocka_unit_test(a_cancel_removes_only_its_message_from_the_unexpected_queue),
          cmocka_unit_test(sends_are_cancelled_in_any_order_unless_matched))
