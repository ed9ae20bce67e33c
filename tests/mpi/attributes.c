// ranks: 2
#include "members.h"

static int values[8], deletions[16], deleted, should_fail;
static MPI_Comm last_owner;

static int copy_next(MPI_Comm comm, int keyval, void* extra_state, void* in, void* out, int* flag) {
  (void)comm, (void)keyval;
  *(int**)out = (int*)in + 1;
  *flag = extra_state != NULL;
  return should_fail ? MPI_ERR_IO : MPI_SUCCESS;
}

static int record_deletion(MPI_Comm comm, int keyval, void* value, void* extra_state) {
  (void)keyval;
  int size = 0;
  OK(MPI_Comm_size(comm, &size));
  last_owner = comm;
  if (should_fail && extra_state != NULL) return MPI_ERR_IO;
  deletions[deleted++] = (int)((int*)value - values);
  return MPI_SUCCESS;
}

static void expect_deletions(int count, const int* expected) {
  assert_int_equal(deleted, count);
  assert_memory_equal(deletions, expected, count * sizeof(int));
  deleted = 0;
}

static int* get_attribute(MPI_Comm comm, int keyval) {
  int *value = NULL, flag = -1;
  OK(MPI_Comm_get_attr(comm, keyval, &value, &flag));
  assert_int_equal(flag, value != NULL);
  return value;
}

TEST(values_are_copied_replaced_and_deleted_newest_first) {
  int keys[4];
  MPI_Comm comm, copy;
  MPI_Request request;
  OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, record_deletion, &keys[0], NULL));
  OK(MPI_Comm_create_keyval(copy_next, record_deletion, &keys[1], values));
  OK(MPI_Comm_create_keyval(copy_next, record_deletion, &keys[2], NULL));
  OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[3], NULL));
  OK(MPI_Comm_dup(WORLD, &comm));
  for (int i = 0; i < 4; ++i) OK(MPI_Comm_set_attr(comm, keys[i], &values[2 * i]));

  OK(MPI_Comm_idup(comm, &copy, &request));
  OK(MPI_Comm_set_attr(comm, keys[0], &values[7]));  // too late for the duplicate
  expect_deletions(1, (int[]){0});
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  assert_ptr_equal(get_attribute(copy, keys[0]), &values[0]);
  assert_ptr_equal(get_attribute(copy, keys[1]), &values[3]);
  assert_null(get_attribute(copy, keys[2]));
  assert_null(get_attribute(copy, keys[3]));
  OK(MPI_Comm_free(&copy));
  expect_deletions(2, (int[]){3, 0});

  OK(MPI_Comm_split(comm, 0, 0, &copy));
  assert_null(get_attribute(copy, keys[0]));
  OK(MPI_Comm_free(&copy));
  for (int i = 0; i < 4; ++i) OK(MPI_Comm_free_keyval(&keys[i]));
  OK(MPI_Comm_free(&comm));
  expect_deletions(3, (int[]){7, 4, 2});
}

TEST(a_freed_key_lasts_as_long_as_its_attributes) {
  int key = 0;
  OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record_deletion, &key, NULL));
  const int saved = key;
  OK(MPI_Comm_set_attr(WORLD, key, &values[1]));
  OK(MPI_Comm_free_keyval(&key));
  assert_int_equal(key, MPI_KEYVAL_INVALID);
  key = saved;
  OK(MPI_Comm_free_keyval(&key));
  assert_ptr_equal(get_attribute(WORLD, saved), &values[1]);
  OK(MPI_Comm_delete_attr(WORLD, saved));
  expect_deletions(1, (int[]){1});
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, saved, values));
}

TEST(a_failed_callback_keeps_the_attributes) {
  int plain = 0, failing = 0;
  MPI_Comm comm, copy;
  MPI_Request request;
  OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, record_deletion, &plain, NULL));
  OK(MPI_Comm_create_keyval(copy_next, record_deletion, &failing, values));
  OK(MPI_Comm_dup(WORLD, &comm));
  OK(MPI_Comm_set_attr(comm, plain, &values[0]));
  OK(MPI_Comm_set_attr(comm, failing, &values[1]));
  should_fail = 1;
  FAILS(MPI_ERR_IO, MPI_Comm_dup(comm, &copy));
  FAILS(MPI_ERR_IO, MPI_Comm_idup(comm, &copy, &request));
  assert_true(copy == MPI_COMM_NULL);
  expect_deletions(2, (int[]){0, 0});
  FAILS(MPI_ERR_COMM, MPI_Comm_size(last_owner, &(int){0}));
  FAILS(MPI_ERR_IO, MPI_Comm_set_attr(comm, failing, &values[2]));
  FAILS(MPI_ERR_IO, MPI_Comm_free(&comm));
  assert_ptr_equal(get_attribute(comm, failing), &values[1]);
  should_fail = 0;
  OK(MPI_Comm_free(&comm));
  expect_deletions(2, (int[]){1, 0});
  OK(MPI_Comm_free_keyval(&plain));
  OK(MPI_Comm_free_keyval(&failing));
}

static int delete_other(MPI_Comm comm, int keyval, void* value, void* other_key) {
  OK(MPI_Comm_delete_attr(comm, *(int*)other_key));
  return record_deletion(comm, keyval, value, NULL);
}

TEST(callbacks_may_delete_each_other) {
  int keys[2];
  MPI_Comm comm;
  OK(MPI_Comm_dup(WORLD, &comm));
  for (int i = 0; i < 2; ++i) {
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_other, &keys[i], &keys[1 - i]));
    OK(MPI_Comm_set_attr(comm, keys[i], &values[i]));
  }
  OK(MPI_Comm_free(&comm));
  expect_deletions(2, (int[]){0, 1});
  for (int i = 0; i < 2; ++i) OK(MPI_Comm_free_keyval(&keys[i]));
}

static int set_again_once(MPI_Comm comm, int keyval, void* value, void* extra_state) {
  if (value == &values[0]) OK(MPI_Comm_set_attr(comm, keyval, &values[1]));
  return record_deletion(comm, keyval, value, extra_state);
}

TEST(a_key_has_one_value_even_if_its_callback_sets_it) {
  int key = 0;
  OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, set_again_once, &key, NULL));
  OK(MPI_Comm_set_attr(WORLD, key, &values[0]));
  OK(MPI_Comm_set_attr(WORLD, key, &values[2]));
  assert_ptr_equal(get_attribute(WORLD, key), &values[2]);
  OK(MPI_Comm_delete_attr(WORLD, key));
  assert_null(get_attribute(WORLD, key));
  expect_deletions(2, (int[]){0, 2});
  OK(MPI_Comm_free_keyval(&key));
}

TEST(many_keyvals_have_separate_values) {
  enum { count = 1000 };
  static int keys[count];
  MPI_Comm comm, copy;
  OK(MPI_Comm_dup(WORLD, &comm));
  for (int i = 0; i < count; ++i) {
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL));
    OK(MPI_Comm_set_attr(comm, keys[i], &keys[i]));
  }
  for (int i = 0; i < count; i += 3) OK(MPI_Comm_delete_attr(comm, keys[i]));
  OK(MPI_Comm_dup(comm, &copy));
  OK(MPI_Comm_free(&comm));
  for (int i = 0; i < count; ++i) {
    assert_ptr_equal(get_attribute(copy, keys[i]), i % 3 != 0 ? &keys[i] : NULL);
    OK(MPI_Comm_free_keyval(&keys[i]));
  }
  OK(MPI_Comm_free(&copy));
}

static int count_deletion(MPI_Datatype type, int keyval, void* value, void* extra_state) {
  (void)type, (void)keyval, (void)extra_state;
  ++*(int*)value;
  return MPI_SUCCESS;
}

TEST(datatypes_have_keys_of_their_own) {
  int key = 0, count = 0, flag = 0, *value = NULL;
  MPI_Datatype copy;
  OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, NULL));
  OK(MPI_Type_set_attr(MPI_INT, key, &count));
  OK(MPI_Type_dup(MPI_INT, &copy));
  OK(MPI_Type_delete_attr(MPI_INT, key));
  OK(MPI_Type_get_attr(copy, key, &value, &flag));
  assert_ptr_equal(value, &count);
  OK(MPI_Type_free(&copy));
  assert_int_equal(count, 2);
  assert_message(MPI_Comm_set_attr(WORLD, key, &count), "keyval is for a datatype");
  FAILS(MPI_ERR_KEYVAL, MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &flag));
  OK(MPI_Type_free_keyval(&key));
}

TEST(predefined_keys_can_only_be_read) {
  int error_class = 0, key = MPI_TAG_UB;
  assert_int_equal(*get_attribute(WORLD, MPI_TAG_UB), INT32_MAX);
  assert_int_equal(*get_attribute(WORLD, MPI_HOST), MPI_PROC_NULL);
  assert_int_equal(*get_attribute(WORLD, MPI_IO), MPI_ANY_SOURCE);
  assert_int_equal(*get_attribute(WORLD, MPI_WTIME_IS_GLOBAL), 1);
  assert_int_equal(*get_attribute(WORLD, MPI_APPNUM), 0);
  OK(MPI_Add_error_class(&error_class));
  assert_int_equal(*get_attribute(WORLD, MPI_LASTUSEDCODE), error_class);
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_TAG_UB, values));
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(WORLD, MPI_TAG_UB));
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_free_keyval(&key));
  FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_KEYVAL_INVALID, values));
}

TEST(deprecated_functions_are_equivalent) {
  int key = 0, flag = 0, *value = NULL;
  OK(MPI_Keyval_create(MPI_DUP_FN, record_deletion, &key, NULL));
  OK(MPI_Attr_put(WORLD, key, &values[5]));
  OK(MPI_Attr_get(WORLD, key, &value, &flag));
  assert_ptr_equal(value, &values[5]);
  OK(MPI_Attr_delete(WORLD, key));
  expect_deletions(1, (int[]){5});
  OK(MPI_Keyval_free(&key));
}

TEST(infos_keep_their_keys_in_order) {
  char text[MPI_MAX_INFO_VAL + 2] = {0};
  int count = 0, flag = 0, length = 3;
  MPI_Info info = create_info("b", "1"), copy;
  OK(MPI_Info_set(info, "a", "2"));
  OK(MPI_Info_set(info, "b", "long"));
  OK(MPI_Info_dup(info, &copy));
  OK(MPI_Info_delete(info, "b"));
  expect_info(info, "b", NULL);
  OK(MPI_Info_get_nkeys(copy, &count));
  assert_int_equal(count, 2);
  OK(MPI_Info_get_nthkey(copy, 1, text));
  assert_string_equal(text, "a");
  OK(MPI_Info_get_string(copy, "b", &length, text, &flag));
  assert_string_equal(text, "lo");
  assert_int_equal(length, 5);
  OK(MPI_Info_get(copy, "b", 3, text, &flag));
  assert_string_equal(text, "lon");
  OK(MPI_Info_get_valuelen(copy, "b", &length, &flag));
  assert_int_equal(length, 4);
  FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "b"));
  FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, "", "1"));
  FAILS(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "a", (char*)memset(text, 'x', sizeof text - 1)));
  FAILS(MPI_ERR_ARG, MPI_Info_get_nthkey(copy, 2, text));
  OK(MPI_Info_free(&copy));
  OK(MPI_Info_free(&info));

  expect_info(MPI_INFO_ENV, "maxprocs", "2");
  OK(MPI_Info_create_env(3, (char*[]){"solver", "-n", "4", NULL}, &info));
  expect_info(info, "command", "solver");
  expect_info(info, "argv", "-n 4");
  OK(MPI_Info_free(&info));
}

RUN_TESTS(cmocka_unit_test(values_are_copied_replaced_and_deleted_newest_first),
          cmocka_unit_test(a_freed_key_lasts_as_long_as_its_attributes),
          cmocka_unit_test(a_failed_callback_keeps_the_attributes),
          cmocka_unit_test(callbacks_may_delete_each_other),
          cmocka_unit_test(a_key_has_one_value_even_if_its_callback_sets_it),
          cmocka_unit_test(many_keyvals_have_separate_values),
          cmocka_unit_test(datatypes_have_keys_of_their_own),
          cmocka_unit_test(predefined_keys_can_only_be_read),
          cmocka_unit_test(deprecated_functions_are_equivalent),
          cmocka_unit_test(infos_keep_their_keys_in_order))
