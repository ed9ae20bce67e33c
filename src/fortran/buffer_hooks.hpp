// What the checks and conversions of buffers need of libmpi. As in hooks.hpp, an int is a Fortran handle.
#pragma once

#include "fortran/hooks.hpp"

namespace weft::fortran {

// Contiguous copies that replace array sections.
class Staging {
 public:
  virtual ~Staging() = default;
  virtual void copy_in() = 0;
  virtual void copy_out() = 0;
};

inline constexpr int all_targets = -1;

// A buffer that an operation reads after the call that started it has returned.
struct PendingRead {
  void* buffer;
  int handle;  // of the operation's request, or else of its window or file
  int target;  // the rank in a window
};

#pragma GCC visibility push(default)
extern "C" {

// Replaces a newly created request with one that also copies, and that owns `staging`.
int MPIR_Fortran_stage_request(int* request, Staging* staging);

// If the operation is pending, takes ownership of its buffer, which is from malloc, and returns true.
bool MPIR_Fortran_defer_free(PendingRead read);

// Frees the buffers of completed operations, which now include those on the window or file `handle` with rank
// `target`. Returns whether any buffers remain.
bool MPIR_Fortran_free_deferred(int handle, int target);

// Returns the predefined datatype that `type` replicates, or MPI_DATATYPE_NULL for a struct or a bad handle.
MPI_Datatype MPIR_Fortran_get_element_type(MPI_Datatype type);

// Raises MPI_ERR_TYPE.
int MPIR_Fortran_reject_datatype(const char* call, HandleKind kind, int scope, const char* message);

// Raises MPI_ERR_BUFFER.
int MPIR_Fortran_reject_buffer(const char* call, HandleKind kind, int scope, const char* name,
                               const char* reason);
}
#pragma GCC visibility pop

}  // namespace weft::fortran
