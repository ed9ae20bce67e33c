// The parts of libmpicxx that have no counterpart in Open MPI's C++ library.
#include "abi/cxx_bindings/callbacks.hpp"

#pragma GCC visibility push(default)
namespace MPI {

using namespace weft::cxx;

struct Exception {
  explicit Exception(int errorcode) : code(errorcode) {}
  virtual ~Exception();

  int code;
  char message[MPI_MAX_ERROR_STRING] = {};  // which the inline Get_error_string fills
};

Exception::~Exception() = default;

namespace {

// To a C call, ERRORS_THROW_EXCEPTIONS is ERRORS_RETURN. So the handler only records that it has run.
thread_local bool is_exception_requested;

[[gnu::constructor]] void install_exception_handler() {
  MPIR_Cxx_set_exception_handler([](int) { is_exception_requested = true; });
}

// `call` is MPI_Comm_call_errhandler or its like.
template <class Call, class Handle>
void call_errhandler(Call call, Handle handle, int errorcode) {
  is_exception_requested = false;
  call(handle, errorcode);
  if (is_exception_requested) throw Exception(errorcode);
}

template <class Object, class Create>
int create_keyval(Create create, CopyFunction<Object>* copy, DeleteFunction<Object>* destroy,
                  void* extra_state) {
  int keyval = MPI_KEYVAL_INVALID;
  check(KeyvalCallbacks<Object>{nullptr, nullptr, copy, destroy, extra_state}.create_keyval(create, keyval));
  return keyval;
}

}  // namespace

void Comm::Call_errhandler(int errorcode) const {
  call_errhandler(MPI_Comm_call_errhandler, handle, errorcode);
}
void File::Call_errhandler(int errorcode) const {
  call_errhandler(MPI_File_call_errhandler, handle, errorcode);
}
void Win::Call_errhandler(int errorcode) const {
  call_errhandler(MPI_Win_call_errhandler, handle, errorcode);
}
void MPIR_Call_world_errhand(int errorcode) {
  call_errhandler(MPI_Comm_call_errhandler, MPI_COMM_WORLD, errorcode);
}

int Comm::Create_keyval(CopyFunction<Comm>* copy, DeleteFunction<Comm>* destroy, void* extra_state) {
  return create_keyval<Comm>(MPI_Comm_create_keyval, copy, destroy, extra_state);
}

int Datatype::Create_keyval(CopyFunction<Datatype>* copy, DeleteFunction<Datatype>* destroy,
                            void* extra_state) {
  return create_keyval<Datatype>(MPI_Type_create_keyval, copy, destroy, extra_state);
}

int Win::Create_keyval(CopyFunction<Win>* copy, DeleteFunction<Win>* destroy, void* extra_state) {
  return create_keyval<Win>(MPI_Win_create_keyval, copy, destroy, extra_state);
}

// Programs written for MPICH use this object, and those written to the standard use the result.
Grequest Grequest::Start(QueryFunction* query, FreeFunction* free, CancelFunction* cancel,
                         void* extra_state) {
  check(MPI_Grequest_start(RequestCallbacks::query_request, RequestCallbacks::free_request,
                           RequestCallbacks::cancel_request,
                           new RequestCallbacks{extra_state, query, free, cancel}, &handle));
  return Grequest(handle);
}

void MPIR_CXX_InitDatatypeNames() {
  static std::once_flag once;
  std::call_once(once, [] {
    PMPI_Type_set_name(MPI_CXX_BOOL, "MPI::BOOL");
    PMPI_Type_set_name(MPI_CXX_FLOAT_COMPLEX, "MPI::COMPLEX");
    PMPI_Type_set_name(MPI_CXX_DOUBLE_COMPLEX, "MPI::DOUBLE_COMPLEX");
    PMPI_Type_set_name(MPI_CXX_LONG_DOUBLE_COMPLEX, "MPI::LONG_DOUBLE_COMPLEX");
  });
}

namespace {

void initialize(int* argc, char*** argv) {
  check(MPI_Init(argc, argv));
  MPIR_CXX_InitDatatypeNames();
}

int initialize_thread(int* argc, char*** argv, int required) {
  int provided = MPI_THREAD_SINGLE;
  check(MPI_Init_thread(argc, argv, required, &provided));
  MPIR_CXX_InitDatatypeNames();
  return provided;
}

}  // namespace

void Init() { initialize(nullptr, nullptr); }
void Init(int& argc, char**& argv) { initialize(&argc, &argv); }
int Init_thread(int required) { return initialize_thread(nullptr, nullptr, required); }
int Init_thread(int& argc, char**& argv, int required) { return initialize_thread(&argc, &argv, required); }

void* Alloc_mem(MPI_Aint size, const Info& info) {
  void* base = nullptr;
  check(MPI_Alloc_mem(size, info.handle, &base));
  return base;
}

int Detach_buffer(void*& buffer) {
  int size = 0;
  check(MPI_Buffer_detach(&buffer, &size));
  return size;
}

void Pcontrol(int level, ...) { MPI_Pcontrol(level); }

}  // namespace MPI
#pragma GCC visibility pop
