// What programs built for Open MPI link to, besides functions of the standard.
#include "abi.hpp"
#include "predefined_handles.hpp"

// Programs reserve room for copies of these objects, so each kind has Open MPI's size.
#define KIND(Handle, NUMBER, SIZE)                       \
  struct weft_##Handle {                                 \
    static constexpr std::uint32_t kind = (NUMBER) << 8; \
    alignas(16) std::uint32_t id;                        \
    char padding[(SIZE) - sizeof id];                    \
  };                                                     \
  template Handle weft::api::abi::get_predefined_handle(std::uint8_t number)

KIND(MPI_Comm, 1, 512);
KIND(MPI_Datatype, 2, 512);
KIND(MPI_Errhandler, 3, 1024);
KIND(MPI_File, 4, 1536);
KIND(MPI_Group, 5, 256);
KIND(MPI_Info, 6, 256);
KIND(MPI_Message, 7, 256);
KIND(MPI_Op, 8, 2048);
KIND(MPI_Request, 9, 256);
KIND(MPI_Session, 10, 512);
KIND(MPI_Win, 11, 512);

#define OBJECT(Type, symbol, NUMBER) weft_##Type symbol = {weft_##Type::kind | (NUMBER), {}};
#include "objects.inc"

#define ATTRIBUTE_FUNCTIONS(PREFIX, Handle)                                             \
  int PREFIX##_DUP_FN(Handle, int, void*, void* value_in, void* value_out, int* flag) { \
    *static_cast<void**>(value_out) = value_in;                                         \
    *flag = 1;                                                                          \
    return MPI_SUCCESS;                                                                 \
  }                                                                                     \
  int PREFIX##_NULL_COPY_FN(Handle, int, void*, void*, void*, int* flag) {              \
    *flag = 0;                                                                          \
    return MPI_SUCCESS;                                                                 \
  }                                                                                     \
  int PREFIX##_NULL_DELETE_FN(Handle, int, void*, void*) { return MPI_SUCCESS; }
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI, MPI_Comm)
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_COMM, MPI_Comm)
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_TYPE, MPI_Datatype)
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_WIN, MPI_Win)
