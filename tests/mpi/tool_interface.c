// The tool interface, before MPI starts, while it runs and after it ends.
// ranks: 2
// fabric: 2
#include "harness.h"

// These calls return their classes themselves.
#define RETURNS(code, call) assert_int_equal(call, code)
#define SUCCEEDS(call) RETURNS(MPI_SUCCESS, call)

typedef unsigned long long Value;

static MPI_T_pvar_session session;

static MPI_T_cvar_handle allocate_cvar(const char* name) {
  int index = -1, count = 0;
  MPI_T_cvar_handle handle;
  SUCCEEDS(MPI_T_cvar_get_index(name, &index));
  SUCCEEDS(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
  assert_int_equal(count, 1);
  return handle;
}

static MPI_T_pvar_handle allocate_pvar(const char* name, int var_class) {
  int index = -1, count = 0;
  MPI_T_pvar_handle handle;
  SUCCEEDS(MPI_T_pvar_get_index(name, var_class, &index));
  SUCCEEDS(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
  assert_int_equal(count, 1);
  return handle;
}

static Value read_pvar(MPI_T_pvar_handle handle) {
  Value value = 0;
  SUCCEEDS(MPI_T_pvar_read(session, handle, &value));
  return value;
}

static void exchange(int messages) {
  for (int i = 0; i < messages; ++i) {
    OK(MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 0, NULL, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
  }
}

TEST(every_setting_is_a_control_variable) {
  int count = 0, found = -1, verbosity, bind, scope;
  SUCCEEDS(MPI_T_cvar_get_num(&count));
  assert_true(count >= 6);
  for (int i = 0; i < count; ++i) {
    char name[64], description[200];
    int name_length = sizeof name, description_length = sizeof description;
    MPI_Datatype type;
    MPI_T_enum text;
    SUCCEEDS(MPI_T_cvar_get_info(i, name, &name_length, &verbosity, &type, &text, description,
                                 &description_length, &bind, &scope));
    assert_memory_equal(name, "WEFT_", 5);
    assert_int_equal(name_length, strlen(name) + 1);
    assert_int_equal(description_length, strlen(description) + 1);
    assert_true(bind == MPI_T_BIND_NO_OBJECT &&
                (type == MPI_INT || (type == MPI_COUNT && text == MPI_T_ENUM_NULL)));
    SUCCEEDS(MPI_T_cvar_get_index(name, &found));
    assert_int_equal(found, i);
  }
  RETURNS(MPI_T_ERR_INVALID_INDEX,
          MPI_T_cvar_get_info(count, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
  RETURNS(MPI_T_ERR_INVALID_NAME, MPI_T_cvar_get_index("WEFT_", &found));
  RETURNS(MPI_T_ERR_INVALID, MPI_T_cvar_get_num(NULL));
}

TEST(choices_are_enumerations_and_strings_are_truncated) {
  int index = -1, length = 0, items = 0, value = -1;
  char name[16] = "unset";
  MPI_T_enum text;
  SUCCEEDS(MPI_T_cvar_get_index("WEFT_TRANSPORT", &index));
  SUCCEEDS(MPI_T_cvar_get_info(index, name, &length, NULL, NULL, &text, NULL, NULL, NULL, NULL));
  assert_true(length == sizeof "WEFT_TRANSPORT" && name[0] == 'u');
  length = 5;
  SUCCEEDS(MPI_T_enum_get_info(text, &items, name, &length));
  assert_string_equal(name, "WEFT");
  assert_int_equal(items, 2);
  MPI_T_cvar_handle handle = allocate_cvar("WEFT_TRANSPORT");
  SUCCEEDS(MPI_T_cvar_read(handle, &index));
  SUCCEEDS(MPI_T_enum_get_item(text, index, &value, name, &length));
  assert_string_equal(name, getenv("WEFT_TRANSPORT") != NULL ? getenv("WEFT_TRANSPORT") : "auto");
  assert_int_equal(value, index);
  RETURNS(MPI_T_ERR_INVALID_INDEX, MPI_T_enum_get_item(text, 2, &value, name, &length));
  RETURNS(MPI_T_ERR_INVALID_HANDLE, MPI_T_enum_get_info(MPI_T_ENUM_NULL, &items, name, &length));
  RETURNS(MPI_T_ERR_INVALID, MPI_T_cvar_write(handle, &items));
}

TEST(most_settings_are_fixed_while_mpi_runs) {
  MPI_T_cvar_handle budget = allocate_cvar("WEFT_UNEXPECTED_BUDGET"), spin = allocate_cvar("WEFT_SPIN_TIME");
  MPI_Count bytes = 0;
  int time = 0;
  RETURNS(MPI_T_ERR_CVAR_SET_NOT_NOW, MPI_T_cvar_write(budget, &bytes));
  SUCCEEDS(MPI_T_cvar_read(budget, &bytes));
  assert_int_equal(bytes, 5LL << 30);
  SUCCEEDS(MPI_T_cvar_write(spin, &(int){17}));
  RETURNS(MPI_T_ERR_INVALID, MPI_T_cvar_write(spin, &(int){-1}));
  SUCCEEDS(MPI_T_cvar_read(spin, &time));
  assert_int_equal(time, 17);
  const MPI_T_cvar_handle stale = spin;
  SUCCEEDS(MPI_T_cvar_handle_free(&spin));
  assert_true(spin == MPI_T_CVAR_HANDLE_NULL);
  RETURNS(MPI_T_ERR_INVALID_HANDLE, MPI_T_cvar_read(stale, &time));
}

TEST(a_total_counts_while_it_is_started) {
  MPI_T_pvar_handle sent = allocate_pvar("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
  MPI_T_pvar_handle also_sent = allocate_pvar("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
  Value value = 100;
  exchange(1);
  SUCCEEDS(MPI_T_pvar_start(session, sent));
  exchange(2);
  SUCCEEDS(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
  exchange(3);
  SUCCEEDS(MPI_T_pvar_stop(session, sent));
  exchange(4);
  assert_true(read_pvar(sent) == 5 && read_pvar(also_sent) == 7);
  SUCCEEDS(MPI_T_pvar_write(session, also_sent, &value));
  exchange(1);
  SUCCEEDS(MPI_T_pvar_readreset(session, also_sent, &value));
  assert_true(value == 101 && read_pvar(also_sent) == 0);
  SUCCEEDS(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
  assert_int_equal(read_pvar(sent), 0);
  SUCCEEDS(MPI_T_pvar_handle_free(session, &sent));
  assert_true(sent == MPI_T_PVAR_HANDLE_NULL);
}

// Also shows that the eager limit, which main() lowers, took effect.
TEST(levels_count_pending_messages) {
  MPI_T_pvar_handle unexpected = allocate_pvar("unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL);
  MPI_T_pvar_handle unmatched = allocate_pvar("unmatched_sends", MPI_T_PVAR_CLASS_LEVEL);
  MPI_T_pvar_handle arrived = allocate_pvar("messages_arrived", MPI_T_PVAR_CLASS_COUNTER);
  static char data[2][2001];
  MPI_Request requests[2];
  SUCCEEDS(MPI_T_pvar_start(session, arrived));
  OK(MPI_Isend(data[0], 2000, MPI_CHAR, rank, 1, WORLD, &requests[0]));
  OK(MPI_Isend(data[0], 2001, MPI_CHAR, rank, 2, WORLD, &requests[1]));
  OK(MPI_Probe(rank, 2, WORLD, MPI_STATUS_IGNORE));
  assert_true(read_pvar(arrived) >= 2 && read_pvar(unmatched) == 1);
  assert_in_range(read_pvar(unexpected), 2000, 8000);
  OK(MPI_Recv(data[1], 2000, MPI_CHAR, rank, 1, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Recv(data[1], 2001, MPI_CHAR, rank, 2, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  assert_true(read_pvar(unexpected) < 2000 && read_pvar(unmatched) == 0);

  int fabric = 0;
  SUCCEEDS(MPI_T_cvar_read(allocate_cvar("WEFT_TRANSPORT"), &fabric));
  assert_int_equal(read_pvar(allocate_pvar("fabric_peers", MPI_T_PVAR_CLASS_LEVEL)), fabric);
  assert_int_equal(read_pvar(allocate_pvar("shared_memory_peers", MPI_T_PVAR_CLASS_LEVEL)), 2 - fabric);
}

TEST(pvars_match_their_info) {
  int count = 0, var_class, readonly, continuous, atomic, found = -1;
  SUCCEEDS(MPI_T_pvar_get_num(&count));
  for (int i = 0; i < count; ++i) {
    char name[64];
    int length = sizeof name;
    MPI_Datatype type;
    Value value = 0;
    SUCCEEDS(MPI_T_pvar_get_info(i, name, &length, NULL, &var_class, &type, NULL, NULL, NULL, NULL, &readonly,
                                 &continuous, &atomic));
    assert_true(type == MPI_UNSIGNED_LONG_LONG);
    MPI_T_pvar_handle handle = allocate_pvar(name, var_class);
    RETURNS(continuous ? MPI_T_ERR_PVAR_NO_STARTSTOP : MPI_SUCCESS, MPI_T_pvar_stop(session, handle));
    RETURNS(readonly ? MPI_T_ERR_PVAR_NO_WRITE : MPI_SUCCESS, MPI_T_pvar_write(session, handle, &value));
    assert_int_equal(MPI_T_pvar_readreset(session, handle, &value) == MPI_SUCCESS, atomic);
    RETURNS(MPI_T_ERR_INVALID_NAME, MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_TIMER, &found));
  }
}

TEST(a_handle_belongs_to_its_session) {
  MPI_T_pvar_session other;
  MPI_T_pvar_handle handle;
  Value value = 0;
  int count = 0;
  SUCCEEDS(MPI_T_pvar_session_create(&other));
  RETURNS(MPI_T_ERR_INVALID_INDEX, MPI_T_pvar_handle_alloc(other, -1, NULL, &handle, &count));
  SUCCEEDS(MPI_T_pvar_handle_alloc(other, 0, NULL, &handle, &count));
  RETURNS(MPI_T_ERR_INVALID_HANDLE, MPI_T_pvar_read(session, handle, &value));
  RETURNS(MPI_T_ERR_INVALID_HANDLE, MPI_T_pvar_read(other, MPI_T_PVAR_ALL_HANDLES, &value));
  const MPI_T_pvar_session stale = other;
  SUCCEEDS(MPI_T_pvar_session_free(&other));
  assert_true(other == MPI_T_PVAR_SESSION_NULL);
  RETURNS(MPI_T_ERR_INVALID_SESSION, MPI_T_pvar_read(stale, handle, &value));
}

TEST(categories_hold_every_variable) {
  int categories = 0, cvars = 0, pvars = 0, found = -1, indices[100];
  SUCCEEDS(MPI_T_category_get_num(&categories));
  SUCCEEDS(MPI_T_cvar_get_num(&cvars));
  SUCCEEDS(MPI_T_pvar_get_num(&pvars));
  for (int i = 0; i < categories; ++i) {
    char name[64];
    int length = sizeof name, counts[4];
    SUCCEEDS(MPI_T_category_get_info(i, name, &length, NULL, NULL, &counts[0], &counts[1], &counts[2]));
    SUCCEEDS(MPI_T_category_get_num_events(i, &counts[3]));
    SUCCEEDS(MPI_T_category_get_index(name, &found));
    assert_true(found == i && counts[2] == 0 && counts[3] == 0);
    memset(indices, -1, sizeof indices);
    SUCCEEDS(MPI_T_category_get_categories(i, 100, indices));
    SUCCEEDS(MPI_T_category_get_events(i, 100, indices));
    SUCCEEDS(MPI_T_category_get_cvars(i, 100, indices));
    SUCCEEDS(MPI_T_category_get_pvars(i, 100, indices));
    for (int j = 0; j < 100; ++j) assert_int_equal(indices[j], j < counts[0] + counts[1] ? j : -1);
    cvars -= counts[0], pvars -= counts[1];
  }
  assert_true(cvars == 0 && pvars == 0);
  RETURNS(MPI_T_ERR_INVALID_INDEX, MPI_T_category_get_cvars(categories, 100, indices));
  SUCCEEDS(MPI_T_category_changed(&found));
  assert_int_equal(found, 0);
}

TEST(there_are_no_events) {
  int events = -1, sources = -1;
  MPI_Count time;
  MPI_Info info;
  MPI_T_event_registration registration = NULL;
  SUCCEEDS(MPI_T_event_get_num(&events));
  SUCCEEDS(MPI_T_source_get_num(&sources));
  assert_true(events == 0 && sources == 0);
  RETURNS(MPI_T_ERR_INVALID_NAME, MPI_T_event_get_index("send", &events));
  RETURNS(MPI_T_ERR_INVALID_INDEX, MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
  RETURNS(MPI_T_ERR_INVALID_INDEX, MPI_T_source_get_timestamp(0, &time));
  RETURNS(MPI_T_ERR_INVALID_INDEX,
          MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
  RETURNS(MPI_T_ERR_INVALID_INDEX, MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration));
  const int codes[] = {MPI_T_event_handle_free(registration, NULL, NULL),
                       MPI_T_event_handle_get_info(registration, &info),
                       MPI_T_event_handle_set_info(registration, MPI_INFO_NULL),
                       MPI_T_event_register_callback(registration, 0, MPI_INFO_NULL, NULL, NULL),
                       MPI_T_event_callback_get_info(registration, 0, &info),
                       MPI_T_event_callback_set_info(registration, 0, MPI_INFO_NULL),
                       MPI_T_event_set_dropped_handler(registration, NULL),
                       MPI_T_event_read(NULL, 0, &time),
                       MPI_T_event_copy(NULL, &time),
                       MPI_T_event_get_source(NULL, &sources),
                       MPI_T_event_get_timestamp(NULL, &time)};
  for (size_t i = 0; i < sizeof codes / sizeof *codes; ++i) RETURNS(MPI_T_ERR_INVALID_HANDLE, codes[i]);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_setting_is_a_control_variable),
                                     cmocka_unit_test(choices_are_enumerations_and_strings_are_truncated),
                                     cmocka_unit_test(most_settings_are_fixed_while_mpi_runs),
                                     cmocka_unit_test(a_total_counts_while_it_is_started),
                                     cmocka_unit_test(levels_count_pending_messages),
                                     cmocka_unit_test(pvars_match_their_info),
                                     cmocka_unit_test(a_handle_belongs_to_its_session),
                                     cmocka_unit_test(categories_hold_every_variable),
                                     cmocka_unit_test(there_are_no_events)};
  int number = 0;
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  RETURNS(MPI_T_ERR_NOT_INITIALIZED, MPI_T_cvar_get_num(&number));
  SUCCEEDS(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number));
  SUCCEEDS(MPI_T_init_thread(MPI_THREAD_SERIALIZED, &number));
  assert_int_equal(number, MPI_THREAD_SERIALIZED);
  SUCCEEDS(MPI_T_cvar_write(allocate_cvar("WEFT_UNEXPECTED_BUDGET"), &(MPI_Count){5LL << 30}));
  SUCCEEDS(MPI_T_cvar_write(allocate_cvar("WEFT_EAGER_LIMIT"), &(int){2000}));
  SUCCEEDS(MPI_T_pvar_session_create(&session));
  const MPI_T_pvar_session outer = session;
  const MPI_T_pvar_handle whole_run = allocate_pvar("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
  SUCCEEDS(MPI_T_pvar_start(outer, whole_run));
  SUCCEEDS(MPI_T_pvar_session_create(&session));

  const int failures = run_on_all_ranks(tests, sizeof tests / sizeof *tests);

  session = outer;
  SUCCEEDS(MPI_T_finalize());
  assert_in_range(read_pvar(whole_run), 13, 100);
  assert_int_equal(read_pvar(allocate_pvar("shared_memory_peers", MPI_T_PVAR_CLASS_LEVEL)), 0);
  SUCCEEDS(MPI_T_finalize());
  RETURNS(MPI_T_ERR_NOT_INITIALIZED, MPI_T_finalize());
  SUCCEEDS(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
  RETURNS(MPI_T_ERR_INVALID_SESSION, MPI_T_pvar_stop(outer, whole_run));
  SUCCEEDS(MPI_T_finalize());
  return failures;
}
