// Language interoperability: conversions of handles and statuses, and queries about the ABI.
#include <bit>
#include <cstring>

#include "api/entry.hpp"
#include "api/type_handle.hpp"
#include "comm/info.hpp"

namespace weft::api {
namespace {

// An invalid handle converts to an invalid number, and vice versa.
template <class Handle>
int to_number(Handle handle) {
  return abi::to_fortran_number(handle);
}

class FromNumber {
 public:
  explicit FromNumber(int number) : number_(number) {}
  template <class Handle>
  operator Handle() const {
    return abi::to_handle<Handle>(static_cast<Id>(number_));
  }

 private:
  int number_;
};

#ifndef WEFT_ABI_STANDARD
static_assert(sizeof(MPI_Status) == sizeof(MPI_F08_status));
static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint));

void check_status(const void* status, const char* name, const void* status_ignore,
                  const void* statuses_ignore) {
  if (status == status_ignore || status == statuses_ignore)
    fail(ErrorClass::arg, "{} is the status to ignore", name);
  require_non_null(status, name);
}
void check_status(const MPI_Status* status) {
  check_status(status, "c_status", MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE);
}
void check_status(const MPI_Fint* status) {
  check_status(status, "f_status", MPI_F_STATUS_IGNORE, MPI_F_STATUSES_IGNORE);
}
void check_status(const MPI_F08_status* status) {
  check_status(status, "f08_status", MPI_F08_STATUS_IGNORE, MPI_F08_STATUSES_IGNORE);
}

// All three forms have the same bytes.
template <class From, class To>
void copy_status(const From* from, To* to) {
  check_status(from);
  check_status(to);
  std::memmove(to, from, sizeof(MPI_Status));
}
#endif

#ifndef WEFT_ABI_OPENMPI
void Abi_get_version(int& abi_major, int& abi_minor) {
#ifdef MPI_ABI_VERSION
  abi_major = MPI_ABI_VERSION;
  abi_minor = MPI_ABI_SUBVERSION;
#else
  abi_major = abi_minor = -1;
#endif
}

void Abi_get_info(HandleSlot<Info> result) {
  const Ref<Info> info = make<Info>();
  info->set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  info->set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  info->set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  result.set(info);
}

std::string format_key(PredefinedType type, const char* suffix) {
  std::string key = get_type_info(type).name;
  for (char& character : key)
    character = character >= 'A' && character <= 'Z' ? static_cast<char>(character - 'A' + 'a') : character;
  return key + suffix;
}

void Abi_get_fortran_info(HandleSlot<Info> result) {
  using enum PredefinedType;
  const Ref<Info> info = make<Info>();
  for (const PredefinedType type : {logical, integer, real, double_precision}) {
    info->set(format_key(type, "_size"), std::to_string(get_type_info(type).size));
  }
  for (const PredefinedType type :
       {logical1, logical2, logical4, logical8, logical16, integer1, integer2, integer4, integer8, integer16,
        real2, real4, real8, real16, complex4, complex8, complex16, complex32, double_complex}) {
    info->set(format_key(type, "_supported"), find_predefined_handle(type) != nullptr ? "true" : "false");
  }
  result.set(info);
}

void check_logical_size(int size) {
  if (size < 1 || size > 16 || !std::has_single_bit(static_cast<unsigned>(size)))
    fail(ErrorClass::arg, "logical_size is {}, but must be 1, 2, 4, 8 or 16", size);
}

void Abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false, int& is_set) {
  check_logical_size(logical_size);
  static_assert(std::endian::native == std::endian::little);
  const __int128_t one = 1;
  std::memcpy(require_non_null(logical_true, "logical_true"), &one, logical_size);
  std::memset(require_non_null(logical_false, "logical_false"), 0, logical_size);
  is_set = 1;
}

// The standard requires these two to fail if the library already has the values.
void Abi_set_fortran_info(const Info&) {
  fail(ErrorClass::abi, "the sizes of Fortran's types are set already: see MPI_Abi_get_fortran_info");
}

void Abi_set_fortran_booleans(int logical_size, void*, void*) {
  check_logical_size(logical_size);
  fail(ErrorClass::abi, "Fortran's .TRUE. and .FALSE. are set already, to 1 and 0");
}
#endif

}  // namespace
}  // namespace weft::api

#include "entries/interoperability.inc"
