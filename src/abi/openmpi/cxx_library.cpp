// The parts of libmpi_cxx that have no counterpart in MPICH's C++ library.
#include "abi/cxx_bindings/arrays.hpp"
#include "abi/cxx_bindings/callbacks.hpp"

using namespace weft::cxx;

// NOLINTBEGIN(bugprone-casting-through-void): the macros of Open MPI's predefined handles do so
#pragma GCC visibility push(default)
namespace MPI {

// The program's copy constructor and destructor take `message` for an array from new[].
struct Exception {
  explicit Exception(int errorcode) : code(errorcode) {
    int length = 0;
    PMPI_Error_class(code, &error_class);
    PMPI_Error_string(code, message, &length);
  }
  Exception(const Exception& other) : Exception(other.code) {}
  Exception& operator=(const Exception&) = delete;
  ~Exception() { delete[] message; }

  int code;
  char* message = new char[MPI_MAX_ERROR_STRING]();
  int error_class = MPI_ERR_UNKNOWN;
};

// The last code that was thrown. An Open MPI that is built without exceptions only sets this.
int mpi_errno = MPI_SUCCESS;

// The inline Init calls this. It also runs at load time, for programs that call MPI_Init.
[[gnu::constructor]] void InitializeIntercepts() {  // NOLINT(readability-identifier-naming)
  MPIR_Cxx_set_exception_handler([](int errorcode) { throw Exception(mpi_errno = errorcode); });
}

Comm::Comm() : Comm_Null(MPI_COMM_NULL) {}
Comm::Comm(const Comm_Null& other) : Comm_Null(other.handle) {}

int Comm::do_create_keyval(MPI_Comm_copy_attr_function* c_copy, MPI_Comm_delete_attr_function* c_delete,
                           CopyFunction<Comm>* copy, DeleteFunction<Comm>* destroy, void* extra_state,
                           int& keyval) {
  const KeyvalCallbacks<Comm> callbacks{c_copy, c_delete, copy, destroy, extra_state};
  return callbacks.create_keyval(MPI_Comm_create_keyval, keyval);
}

int Datatype::do_create_keyval(MPI_Type_copy_attr_function* c_copy, MPI_Type_delete_attr_function* c_delete,
                               CopyFunction<Datatype, const void*>* copy, DeleteFunction<Datatype>* destroy,
                               void* extra_state, int& keyval) {
  const KeyvalCallbacks<Datatype, const void*> callbacks{c_copy, c_delete, copy, destroy, extra_state};
  return callbacks.create_keyval(MPI_Type_create_keyval, keyval);
}

int Win::do_create_keyval(MPI_Win_copy_attr_function* c_copy, MPI_Win_delete_attr_function* c_delete,
                          CopyFunction<Win>* copy, DeleteFunction<Win>* destroy, void* extra_state,
                          int& keyval) {
  const KeyvalCallbacks<Win> callbacks{c_copy, c_delete, copy, destroy, extra_state};
  return callbacks.create_keyval(MPI_Win_create_keyval, keyval);
}

Intercomm Intracomm::Spawn(const char* command, const char** argv, int maxprocs, const Info& info,
                           int root) const {
  return Spawn(command, argv, maxprocs, info, root, MPI_ERRCODES_IGNORE);
}

Intercomm Intracomm::Spawn(const char* command, const char** argv, int maxprocs, const Info& info, int root,
                           int* errcodes) const {
  MPI_Comm result = MPI_COMM_NULL;
  MPI_Comm_spawn(command, const_cast<char**>(argv), maxprocs, info.handle, root, handle, &result, errcodes);
  return Intercomm(result);
}

Intercomm Intracomm::Spawn_multiple(int count, const char** commands, const char*** argvs,
                                    const int* maxprocs, const Info* infos, int root) {
  return Spawn_multiple(count, commands, argvs, maxprocs, infos, root, MPI_ERRCODES_IGNORE);
}

Intercomm Intracomm::Spawn_multiple(int count, const char** commands, const char*** argvs,
                                    const int* maxprocs, const Info* infos, int root, int* errcodes) {
  int rank = MPI_UNDEFINED;
  PMPI_Comm_rank(handle, &rank);
  const auto info_handles = to_handles(infos, rank == root ? count : 0);  // significant only at the root
  MPI_Comm result = MPI_COMM_NULL;
  MPI_Comm_spawn_multiple(count, const_cast<char**>(commands), const_cast<char***>(argvs), maxprocs,
                          info_handles.data(), root, handle, &result, errcodes);
  return Intercomm(result);
}

using ConversionFunction = void(void*, Datatype&, int, void*, MPI_Offset, void*);
using ExtentFunction = void(const Datatype&, MPI_Aint&, void*);

namespace {

// Each conversion function is of the C or of the C++ type.
template <class Read, class Write>
struct DatarepCallbacks {
  Read* read;
  Write* write;
  ExtentFunction* extent;
  void* extra_state;

  void register_datarep(const char* name) const {
    MPI_Register_datarep(name, read != nullptr ? convert<&DatarepCallbacks::read> : MPI_CONVERSION_FN_NULL,
                         write != nullptr ? convert<&DatarepCallbacks::write> : MPI_CONVERSION_FN_NULL,
                         get_extent, intern_record(*this));
  }

  template <auto member>
  static int convert(void* user, MPI_Datatype type, int count, void* file, MPI_Offset position,
                     void* record) {
    const auto& self = *static_cast<const DatarepCallbacks*>(record);
    if constexpr (std::is_convertible_v<decltype(self.*member), ConversionFunction*>) {
      Datatype object(type);
      (self.*member)(user, object, count, file, position, self.extra_state);
      return MPI_SUCCESS;
    } else {
      return (self.*member)(user, type, count, file, position, self.extra_state);
    }
  }

  static int get_extent(MPI_Datatype type, MPI_Aint* file_extent, void* record) {
    const auto& self = *static_cast<const DatarepCallbacks*>(record);
    self.extent(Datatype(type), *file_extent, self.extra_state);
    return MPI_SUCCESS;
  }
};

}  // namespace

#define DEFINE_REGISTER_DATAREP(Read, Write)                                                               \
  void Register_datarep(const char* name, Read* read, Write* write, ExtentFunction* extent, void* state) { \
    DatarepCallbacks<Read, Write>{read, write, extent, state}.register_datarep(name);                      \
  }
DEFINE_REGISTER_DATAREP(ConversionFunction, ConversionFunction)
DEFINE_REGISTER_DATAREP(ConversionFunction, MPI_Datarep_conversion_function)
DEFINE_REGISTER_DATAREP(MPI_Datarep_conversion_function, ConversionFunction)
DEFINE_REGISTER_DATAREP(MPI_Datarep_conversion_function, MPI_Datarep_conversion_function)

}  // namespace MPI

// The inline Op::Init and Grequest::Start use these.
extern "C" {

void ompi_mpi_cxx_op_intercept(void* in, void* inout, int* length, MPI_Datatype* datatype,
                               Callback callback) {
  call_user_function(in, inout, length, datatype, callback);
}
void ompi_op_set_cxx_callback(MPI_Op op, Callback callback) { MPIR_Cxx_set_op_callback(op, callback); }

int ompi_mpi_cxx_grequest_query_fn_intercept(void* record, MPI_Status* status) {
  return RequestCallbacks::query_request(record, status);
}
int ompi_mpi_cxx_grequest_free_fn_intercept(void* record) { return RequestCallbacks::free_request(record); }
int ompi_mpi_cxx_grequest_cancel_fn_intercept(void* record, int complete) {
  return RequestCallbacks::cancel_request(record, complete);
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-casting-through-void)
