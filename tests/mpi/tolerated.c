// Erroneous calls that both MPICH and Open MPI accept: they succeed, and WEFT_CHECK=1 reports them.
// ranks: 2
// with: 2 WEFT_CHECK=1
#include "tolerated.h"

#include "members.h"

#define IGNORE MPI_STATUS_IGNORE

TEST(proc_null_may_have_in_place_as_its_buffer) {
  MPI_Request request;
  int value = -1;
  TOLERATED("MPI_Send: buf is MPI_IN_PLACE", MPI_Send(MPI_IN_PLACE, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
  OK(MPI_Recv(MPI_IN_PLACE, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE));
  OK(MPI_Bsend(MPI_IN_PLACE, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
  OK(MPI_Irecv(MPI_IN_PLACE, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request));
  OK(MPI_Wait(&request, IGNORE));
  OK(MPI_Sendrecv(rank == 0 ? &rank : MPI_IN_PLACE, 1, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 0,
                  rank == 1 ? &value : MPI_IN_PLACE, 1, MPI_INT, rank == 1 ? 0 : MPI_PROC_NULL, 0, WORLD,
                  IGNORE));
  assert_int_equal(value, rank - 1);
  FAILS(MPI_ERR_BUFFER, MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD));
}

TEST(a_completed_request_acts_as_the_null_request) {
  MPI_Request request, live;
  MPI_Status status;
  int flag = 0, index = 0, value = -1;
  OK(MPI_Isend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request));
  const MPI_Request stale = request;
  OK(MPI_Wait(&request, IGNORE));
  OK(MPI_Irecv(&value, 1, MPI_INT, rank, 0, WORLD, &live));

  request = stale;
  TOLERATED("MPI_Wait: request is", MPI_Wait(&request, &status));
  assert_int_equal(status.MPI_SOURCE, MPI_ANY_SOURCE);
  OK(MPI_Test(&(MPI_Request){stale}, &flag, IGNORE));
  assert_true(flag);
  OK(MPI_Request_get_status(stale, &flag, IGNORE));
  OK(MPI_Waitany(1, &(MPI_Request){stale}, &index, IGNORE));
  assert_int_equal(index, MPI_UNDEFINED);
  OK(MPI_Cancel(&(MPI_Request){stale}));
  request = stale;
  TOLERATED("has already been freed", MPI_Request_free(&request));
  assert_true(request == MPI_REQUEST_NULL);
  FAILS(MPI_ERR_REQUEST, MPI_Start(&(MPI_Request){stale}));

  OK(MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD));
  MPI_Request both[] = {stale, live};
  OK(MPI_Waitall(2, both, MPI_STATUSES_IGNORE));
  assert_true(value == rank && both[0] == MPI_REQUEST_NULL);
}

TEST(a_partition_may_be_marked_ready_twice) {
  int sent[2] = {1, 0}, received[2] = {0};
  MPI_Request requests[2];
  OK(MPI_Psend_init(sent, 2, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Precv_init(received, 2, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_INFO_NULL, &requests[1]));
  OK(MPI_Startall(2, requests));
  OK(MPI_Pready(0, requests[0]));
  TOLERATED("partition 0 is ready already", MPI_Pready(0, requests[0]));
  sent[1] = 2;
  OK(MPI_Pready_range(0, 1, requests[0]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  assert_memory_equal(received, sent, sizeof sent);
  for (int i = 0; i < 2; ++i) OK(MPI_Request_free(&requests[i]));
}

TEST(a_freed_group_is_valid_while_a_communicator_has_it) {
  const Members world = get_world_members();
  MPI_Group group = create_group(&world);
  MPI_Comm comm;
  int size = 0;
  const MPI_Group stale = group;
  OK(MPI_Comm_create(WORLD, group, &comm));
  OK(MPI_Group_free(&group));
  TOLERATED("MPI_Group_size: group is", MPI_Group_size(stale, &size));
  assert_int_equal(size, ranks);
  OK(MPI_Group_free(&(MPI_Group){stale}));
  OK(MPI_Comm_free(&comm));
  FAILS(MPI_ERR_GROUP, MPI_Group_size(stale, &size));

  OK(MPI_Comm_group(WORLD, &group));
  OK(MPI_Group_free(&(MPI_Group){group}));
  for (int i = 0; i < 100; ++i) {
    MPI_Group other;
    OK(MPI_Comm_split(WORLD, 0, 0, &comm));
    OK(MPI_Comm_group(comm, &other));
    OK(MPI_Group_free(&other));
    OK(MPI_Comm_free(&comm));
  }
  OK(MPI_Comm_create(WORLD, group, &comm));
  expect_and_free(comm, &world, NULL);
}

TEST(a_second_free_does_not_affect_a_newer_object) {
  const Members world = get_world_members();
  MPI_Group group = create_group(&world), stale_group = group;
  OK(MPI_Group_free(&group));
  group = create_group(&world);
  OK(MPI_Group_free(&stale_group));
  assert_true(stale_group == MPI_GROUP_NULL);
  expect_group(group, &world);

  int keyval = 0;
  OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL));
  int stale_keyval = keyval;
  OK(MPI_Comm_free_keyval(&keyval));
  OK(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &keyval, NULL));
  TOLERATED("MPI_Comm_free_keyval: keyval is", MPI_Comm_free_keyval(&stale_keyval));
  assert_int_equal(stale_keyval, MPI_KEYVAL_INVALID);
  OK(MPI_Type_set_attr(MPI_INT, keyval, &rank));
  OK(MPI_Type_free_keyval(&(int){keyval}));
  OK(MPI_Type_free_keyval(&(int){keyval}));
  OK(MPI_Type_delete_attr(MPI_INT, keyval));
}

TEST(a_rank_may_be_excluded_twice) {
  MPI_Group world, group;
  OK(MPI_Comm_group(WORLD, &world));
  TOLERATED("ranks holds 0 twice", MPI_Group_excl(world, 2, (int[]){0, 0}, &group));
  expect_group(group, &(Members){1, {1}});
  OK(MPI_Group_free(&world));
}

static int error_count;
static void count_error(MPI_Comm* comm __attribute__((unused)), int* code, ...) {
  error_count += *code != MPI_SUCCESS;
}

TEST(a_freed_error_handler_is_valid_while_an_object_has_it) {
  MPI_Errhandler handler;
  MPI_Comm comms[2];
  for (int i = 0; i < 2; ++i) OK(MPI_Comm_dup(WORLD, &comms[i]));
  OK(MPI_Comm_create_errhandler(count_error, &handler));
  OK(MPI_Comm_set_errhandler(comms[0], handler));
  for (int i = 0; i < 2; ++i) OK(MPI_Errhandler_free(&(MPI_Errhandler){handler}));
  OK(MPI_Comm_set_errhandler(comms[1], handler));
  error_count = 0;
  for (int i = 0; i < 2; ++i) {
    OK(MPI_Comm_call_errhandler(comms[i], MPI_ERR_IO));
    OK(MPI_Comm_free(&comms[i]));
  }
  assert_int_equal(error_count, 2);
  OK(MPI_Errhandler_free(&handler));
}

TEST(a_session_accepts_the_error_handler_of_a_communicator) {
  MPI_Errhandler handler;
  MPI_Session session;
  OK(MPI_Comm_create_errhandler(count_error, &handler));
  TOLERATED("errhandler is for a communicator", MPI_Session_init(MPI_INFO_NULL, handler, &session));
  error_count = 0;
  OK(MPI_Session_call_errhandler(session, MPI_ERR_IO));
  assert_int_equal(error_count, 1);
  OK(MPI_Session_finalize(&session));
  OK(MPI_Errhandler_free(&handler));
}

TEST(an_intracommunicator_has_a_remote_size) {
  int size = -1;
  TOLERATED("not an intercommunicator", MPI_Comm_remote_size(WORLD, &size));
#ifdef WEFT_ABI_OPENMPI
  assert_int_equal(size, 0);
#else
  assert_int_equal(size, ranks);
#endif
}

TEST(topology_queries_ignore_what_they_do_not_need) {
  int new_rank = -1, dims[] = {-1, -1}, periods[] = {-1, -1}, coords[] = {-1, -1};
  MPI_Comm comm;
  TOLERATED("dims has a size of 0", MPI_Cart_map(WORLD, 2, (int[]){2, 0}, (int[]){0, 0}, &new_rank));
  assert_int_equal(new_rank, MPI_UNDEFINED);
  TOLERATED("one of edges is 1", MPI_Graph_map(WORLD, 1, (int[]){1}, (int[]){1}, &new_rank));
  assert_int_equal(new_rank, rank == 0 ? 0 : MPI_UNDEFINED);
  OK(MPI_Cart_create(WORLD, 2, (int[]){2, 1}, (int[]){1, 0}, 0, &comm));
  TOLERATED("maxdims is 1", MPI_Cart_get(comm, 1, dims, periods, coords));
  assert_true(dims[0] == 2 && periods[0] == 1 && coords[0] == rank);
  assert_true(dims[1] == -1 && periods[1] == -1 && coords[1] == -1);
  OK(MPI_Comm_free(&comm));
}

TEST(a_side_without_edges_may_be_unweighted) {
  const int other = 1 - rank, weight = 7;
  int indegree = -1, outdegree = -1, weighted = 0, neighbor = -1, actual_weight = -1;
  MPI_Comm comm;
  TOLERATED("MPI_UNWEIGHTED", MPI_Dist_graph_create_adjacent(
                                  WORLD, rank, &other, rank == 1 ? &weight : MPI_UNWEIGHTED, other, &other,
                                  rank == 0 ? &weight : MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm));
  OK(MPI_Dist_graph_neighbors_count(comm, &indegree, &outdegree, &weighted));
  OK(MPI_Dist_graph_neighbors(comm, indegree, &neighbor, &actual_weight, outdegree, &neighbor,
                              &actual_weight));
  assert_true(weighted && neighbor == other && actual_weight == weight);
  OK(MPI_Comm_free(&comm));
}

TEST(a_negative_argc_means_no_arguments) {
  MPI_Info info;
  TOLERATED("argc is -1", MPI_Info_create_env(-1, NULL, &info));
  expect_info(info, "maxprocs", "2");
  OK(MPI_Info_free(&info));
}

TEST(a_port_may_be_closed_twice) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Info info = create_info("weft_this_host_only", " TRUE ");
  OK(MPI_Open_port(info, port));
  OK(MPI_Close_port(port));
  TOLERATED("MPI_Close_port: port_name", MPI_Close_port(port));
  FAILS(MPI_ERR_PORT, MPI_Close_port("no port"));
  OK(MPI_Info_free(&info));
}

RUN_TESTS(cmocka_unit_test(proc_null_may_have_in_place_as_its_buffer),
          cmocka_unit_test(a_completed_request_acts_as_the_null_request),
          cmocka_unit_test(a_partition_may_be_marked_ready_twice),
          cmocka_unit_test(a_freed_group_is_valid_while_a_communicator_has_it),
          cmocka_unit_test(a_rank_may_be_excluded_twice),
          cmocka_unit_test(a_second_free_does_not_affect_a_newer_object),
          cmocka_unit_test(a_freed_error_handler_is_valid_while_an_object_has_it),
          cmocka_unit_test(a_session_accepts_the_error_handler_of_a_communicator),
          cmocka_unit_test(an_intracommunicator_has_a_remote_size),
          cmocka_unit_test(topology_queries_ignore_what_they_do_not_need),
          cmocka_unit_test(a_side_without_edges_may_be_unweighted),
          cmocka_unit_test(a_negative_argc_means_no_arguments), cmocka_unit_test(a_port_may_be_closed_twice))
