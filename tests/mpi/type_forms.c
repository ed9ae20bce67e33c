// Datatypes in their other forms: external32, serialized bytes and lists of runs.
// ranks: 1
#include <math.h>
#include <stdbool.h>
#include <wchar.h>

#include "harness.h"

// Checks one value's external bytes, and that they give the value back.
static void assert_external(const void* value, MPI_Datatype type, const char* expected, MPI_Aint size) {
  char external[32], native[32], native_restored[32];
  _Alignas(16) char back[32] = {0};
  MPI_Aint found = 0, position = 0;
  MPI_Count large = 0;
  OK(MPI_Pack_external_size("external32", 1, type, &found));
  OK(MPI_Pack_external_size_c("external32", (MPI_Count)1 << 32, type, &large));
  assert_true(found == size && large == size << 32);
  OK(MPI_Pack_external("external32", value, 1, type, external, size, &position));
  assert_int_equal(position, size);
  assert_memory_equal(external, expected, size);
  position = 0;
  OK(MPI_Unpack_external("external32", external, size, &position, back, 1, type));
  assert_int_equal(position, size);
  if (type == MPI_LONG_DOUBLE) {
    assert_true(*(const long double*)value == *(long double*)back);
    return;
  }
  int length = 0, restored_length = 0;
  OK(MPI_Pack(value, 1, type, native, sizeof native, &length, WORLD));
  OK(MPI_Pack(back, 1, type, native_restored, sizeof native, &restored_length, WORLD));
  assert_memory_equal(native, native_restored, length);
}

TEST(external32_has_the_standards_bytes) {
  const struct {
    long value;
    int index;
  } pair = {-2, 258};
  assert_external(&(short){-2}, MPI_SHORT, "\xff\xfe", 2);
  assert_external(&(long){INT32_MIN}, MPI_LONG, "\x80\0\0\0", 4);
  assert_external(&(unsigned long){UINT32_MAX}, MPI_UNSIGNED_LONG, "\xff\xff\xff\xff", 4);
  assert_external(&(MPI_Aint){1}, MPI_AINT, "\0\0\0\0\0\0\0\1", 8);
  assert_external(&(wchar_t){0xfeff}, MPI_WCHAR, "\xfe\xff", 2);
  assert_external(&(bool){true}, MPI_C_BOOL, "\1", 1);
  assert_external((float[]){1, -2}, MPI_C_FLOAT_COMPLEX, "\x3f\x80\0\0\xc0\0\0\0", 8);
  assert_external(&pair, MPI_LONG_INT, "\xff\xff\xff\xfe\0\0\1\2", 8);
  assert_external(&(long double){-6.5L}, MPI_LONG_DOUBLE, "\xc0\x01\xa0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
  assert_external(&(long double){1 + 0x1p-63L}, MPI_LONG_DOUBLE, "\x3f\xff\0\0\0\0\0\0\0\2\0\0\0\0\0\0", 16);
  assert_external(&(long double){0x1p-16383L}, MPI_LONG_DOUBLE, "\0\0\x80\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
  assert_external(&(long double){INFINITY}, MPI_LONG_DOUBLE, "\x7f\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
}

TEST(external32_takes_any_other_value_than_zero_for_true) {
  int logical = 0;
  char external[4];
  MPI_Count position = 0;
  OK(MPI_Unpack_external_c("external32", "\0\x10\0\0", 4, &position, &logical, 1, MPI_LOGICAL));
  assert_int_equal(logical, 1);
  position = 0;
  OK(MPI_Pack_external_c("external32", &logical, 1, MPI_LOGICAL, external, 4, &position));
  assert_memory_equal(external, "\0\0\0\1", 4);
}

TEST(external32_rejects_values_out_of_range) {
  char external[8];
  MPI_Aint position = 0;
  const long big = 1L << 31;
  FAILS(MPI_ERR_CONVERSION, MPI_Pack_external("external32", &big, 1, MPI_LONG, external, 8, &position));
  assert_message(MPI_Pack_external("external32", &(long){-big - 1}, 1, MPI_LONG, external, 8, &position),
                 "-2147483649");
  FAILS(MPI_ERR_CONVERSION,
        MPI_Pack_external("external32", &(long){2 * big}, 1, MPI_UNSIGNED_LONG, external, 8, &position));
  FAILS(MPI_ERR_CONVERSION,
        MPI_Pack_external("external32", &(wchar_t){0x1f600}, 1, MPI_WCHAR, external, 8, &position));
  FAILS(MPI_ERR_TRUNCATE, MPI_Pack_external("external32", &big, 1, MPI_INT64_T, external, 7, &position));
  FAILS(MPI_ERR_TRUNCATE, MPI_Unpack_external("external32", external, 3, &position, &(long){0}, 1, MPI_LONG));

  assert_int_equal(position, 0);
}

// The example in doc/serialized-datatypes.md.
static const char vector_bytes[] =
    "\x89WfT\x01\0\x1c\0\0\0\x4e\x76\0\x0a\x04\x03\x06\x04\x08\0\x10\xda\xc3\x3c\x4a\xf8\x60\x93";
enum { vector_size = sizeof vector_bytes - 1 };

TEST(serializing_gives_the_documented_bytes) {
  MPI_Datatype type;
  MPI_Count size = 0;
  char bytes[vector_size] = "";
  unsigned char digest[16];
  OK(MPI_Type_vector(3, 2, 4, MPI_INT, &type));
  OK(MPIX_Type_serialize(type, NULL, 0, &size));
  assert_int_equal(size, vector_size);
  size = 0;
  FAILS(MPI_ERR_TRUNCATE, MPIX_Type_serialize(type, bytes, vector_size - 1, &size));
  assert_true(size == vector_size && bytes[0] == 0);
  OK(MPIX_Type_serialize(type, bytes, vector_size, &size));
  assert_memory_equal(bytes, vector_bytes, vector_size);
  OK(MPIX_Type_fingerprint(type, digest));
  assert_memory_equal(digest, "\x0b\xef\x50\x95\xa6\x47\x2c\x4e\x6f\x8e\x75\x68\x08\x07\x76\xf0", 16);
  FAILS(MPI_ERR_ARG, MPIX_Type_fingerprint(type, NULL));
  OK(MPI_Type_free(&type));
}

TEST(deserializing_gives_an_uncommitted_type_or_a_predefined_one) {
  MPI_Datatype type;
  char bytes[64];
  MPI_Count size = 0;
  OK(MPIX_Type_deserialize(vector_bytes, vector_size, &type));
  assert_message(MPI_Send(bytes, 1, type, MPI_PROC_NULL, 0, WORLD), "has not been committed");
  OK(MPI_Type_free(&type));
  OK(MPIX_Type_serialize(MPI_SHORT_INT, bytes, sizeof bytes, &size));
  OK(MPIX_Type_deserialize(bytes, size, &type));
  assert_true(type == MPI_SHORT_INT);

  assert_message(MPIX_Type_deserialize(bytes, size - 1, &type), "truncated");
  bytes[size - 1] ^= 1;
  FAILS(MPI_ERR_TYPE, MPIX_Type_deserialize(bytes, size, &type));
  FAILS(MPI_ERR_COUNT, MPIX_Type_deserialize(bytes, -1, &type));
  FAILS(MPI_ERR_ARG, MPIX_Type_deserialize(NULL, size, &type));
  assert_true(type == BY_ABI(MPI_DATATYPE_NULL, MPI_SHORT_INT, MPI_SHORT_INT));
}

TEST(a_predefined_type_must_be_in_the_abi) {
  static const char dup_of_ub[] =
      "\x89\x57\x66\x54\x01\x00\x19\x00\x00\x00\x2d\xb9\x00\x01\x00\x01\x00\x35\x7b\x9d\xaa\xf9\xf5\x1a\x32";
  MPI_Datatype type;
  const int code = MPIX_Type_deserialize(dup_of_ub, sizeof dup_of_ub - 1, &type);
#ifdef MPI_UB
  OK(code);
  MPI_Datatype inner;
  OK(MPI_Type_get_contents(type, 0, 0, 1, NULL, NULL, &inner));
  assert_true(inner == MPI_UB);
  OK(MPI_Type_free(&type));
#else
  assert_message(code, "this ABI has no MPI_UB");
#endif
}

static void assert_iov_len(MPI_Datatype type, MPI_Count max_value, MPI_Count runs, MPI_Count bytes) {
  MPI_Count found_runs = -1, found_bytes = -1;
  OK(MPIX_Type_iov_len(type, max_value, &found_runs, &found_bytes));
  assert_int_equal(found_runs, runs);
  assert_int_equal(found_bytes, bytes);
}

TEST(iov_lists_whole_runs) {
  MPI_Datatype type;
  MPIX_Iov iov[4];
  MPI_Count filled = -1;
  OK(MPI_Type_indexed(4, (int[]){1, 2, 1, 5}, (int[]){9, 10, -3, 0}, MPI_INT, &type));
  assert_iov_len(type, -1, 3, 36);
  assert_iov_len(type, 1000, 3, 36);
  assert_iov_len(type, 35, 2, 16);
  assert_iov_len(type, 12, 1, 12);
  assert_iov_len(type, 11, 0, 0);
  assert_iov_len(MPI_SHORT_INT, -1, 2, 6);
  OK(MPIX_Type_iov(type, 1, iov, 4, &filled));
  assert_true(filled == 2 && (MPI_Aint)iov[0].iov_base == -12 && iov[0].iov_len == 4 && iov[1].iov_len == 20);
  OK(MPIX_Type_iov(type, 0, iov, 1, &filled));
  assert_true(filled == 1 && (MPI_Aint)iov[0].iov_base == 36 && iov[0].iov_len == 12);
  OK(MPIX_Type_iov(type, 7, iov, 4, &filled));
  assert_int_equal(filled, 0);
  OK(MPIX_Type_iov(type, 0, NULL, 0, &filled));
  assert_int_equal(filled, 0);
  FAILS(MPI_ERR_COUNT, MPIX_Type_iov(type, -1, iov, 4, &filled));
  FAILS(MPI_ERR_ARG, MPIX_Type_iov(type, 0, NULL, 4, &filled));
  OK(MPI_Type_free(&type));
}

TEST(shared_subtypes_are_committed_and_serialized_once) {
  MPI_Datatype type, next;
  OK(MPI_Type_dup(MPI_SHORT_INT, &type));
  for (int level = 0; level < 40; ++level) {
    const MPI_Aint displacements[] = {0, (MPI_Aint)16 << level};
    OK(MPI_Type_create_struct(2, (int[]){1, 1}, displacements, (MPI_Datatype[]){type, type}, &next));
    OK(MPI_Type_free(&type));
    type = next;
  }
  char bytes[1000];
  MPI_Count size = 0;
  OK(MPIX_Type_serialize(type, bytes, sizeof bytes, &size));
  OK(MPI_Type_free(&type));
  OK(MPIX_Type_deserialize(bytes, size, &type));
  OK(MPI_Type_commit(&type));
  assert_iov_len(type, -1, (MPI_Count)2 << 40, (MPI_Count)6 << 40);
  MPIX_Iov last;
  OK(MPIX_Type_iov(type, ((MPI_Count)2 << 40) - 1, &last, 1, &size));
  assert_int_equal((MPI_Aint)last.iov_base, ((MPI_Aint)16 << 40) - 12);
  OK(MPI_Type_free(&type));
}

RUN_TESTS(cmocka_unit_test(external32_has_the_standards_bytes),
          cmocka_unit_test(external32_takes_any_other_value_than_zero_for_true),
          cmocka_unit_test(external32_rejects_values_out_of_range),
          cmocka_unit_test(serializing_gives_the_documented_bytes),
          cmocka_unit_test(deserializing_gives_an_uncommitted_type_or_a_predefined_one),
          cmocka_unit_test(a_predefined_type_must_be_in_the_abi), cmocka_unit_test(iov_lists_whole_runs),
          cmocka_unit_test(shared_subtypes_are_committed_and_serialized_once))
