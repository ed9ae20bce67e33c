// Converts the buffer descriptors of one call to C arguments. A section acts as if it were a contiguous
// array.
#pragma once

#include "fortran/buffer_hooks.hpp"
#include "fortran/section_layout.hpp"

namespace weft::fortran {

class StagingBuffers;

// A nonblocking operation may `read_later`, when the call has returned. An operation that lasts
// `until_synchronized` has no request to own a staging buffer.
enum class Access { read, read_later, write, until_synchronized };

struct BufferSpec {
  void* address;
  MPI_Count count;
  MPI_Datatype type;
};

class BufferConverter {
 public:
  // Errors go to the handler of `scope`.
  BufferConverter(const char* call, HandleKind kind, int scope) : call_(call), kind_(kind), scope_(scope) {}

  // Moves the section's shape into the datatype if that can be done, and otherwise stages it.
  BufferSpec describe(const Descriptor& buffer, const char* name, MPI_Count count, MPI_Datatype type,
                      Access access);

  // Returns a contiguous copy of a section. Here and below, the call accesses at least `count` items of
  // `type`.
  void* stage(const Descriptor& buffer, const char* name, MPI_Count count, MPI_Datatype type, Access access);

  // Rejects a noncontiguous section.
  void* require_contiguous(const Descriptor& buffer, const char* name, MPI_Count count, MPI_Datatype type);

  // Rejects a compiler-generated temporary.
  void reject_temporary(const Descriptor& buffer, const char* name);

  // If so, the C function must not be called.
  bool has_error() const { return error_ != MPI_SUCCESS; }

  // Must be called, with what the C function returned and with its request if it has one. Returns the error
  // code.
  int finish(int code, int* request);

 private:
  // Rejects a section whose element spacing is ambiguous.
  SectionLayout get_layout(const Descriptor& buffer, const char* name, MPI_Count count, MPI_Datatype type);

  void reject(const char* name, const char* reason);

  const char* call_;
  HandleKind kind_;
  int scope_;
  int error_ = MPI_SUCCESS;
  int type_count_ = 0;
  MPI_Datatype types_[2];  // no call describes more buffers
  StagingBuffers* buffers_ = nullptr;
};

}  // namespace weft::fortran
