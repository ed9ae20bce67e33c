// What a Fortran library needs of libmpi beyond the C interface. Handles of type int are Fortran's. The
// functions that return an error code have invoked the error handler.
#pragma once

#include <cstring>

#include "mpi.h"

namespace weft::fortran {

enum class HandleKind { comm, win, file, session, datatype };

// MPI 1 has default integers for attributes and extra state; later calls have integers of the address kind.
enum class Width { integer, address };

template <class Integer>
constexpr Width width_of = sizeof(Integer) == sizeof(MPI_Aint) ? Width::address : Width::integer;

enum class Passing { variable, copy };

// The extra_state argument of callbacks.
class ExtraState {
 public:
  template <class Integer>
  ExtraState(Integer* variable, Passing passing)
      : variable_(passing == Passing::variable ? variable : nullptr), width_(width_of<Integer>) {
    std::memcpy(&copy_, variable, sizeof *variable);
  }

  void* get() { return variable_ != nullptr ? variable_ : &copy_; }
  Width get_width() const { return width_; }

 private:
  void* variable_;
  MPI_Aint copy_ = 0;
  Width width_;
};

struct KeyvalCallbacks {
  void (*copy)();
  void (*destroy)();
  ExtraState extra_state;
};

// The ranks for which a collective has array entries: those of the communicator, or its topology's neighbors.
enum class Peers { all, sources, destinations };

#pragma GCC visibility push(default)
extern "C" {

// Replaces a newly created keyval with one that calls Fortran.
int MPIR_Fortran_adopt_keyval(HandleKind kind, int* keyval, const KeyvalCallbacks* callbacks);

// Records that a newly set attribute is an integer, and not a pointer.
int MPIR_Fortran_adopt_attribute(HandleKind kind, int owner, int keyval, Width width);

// Stores the attribute's Fortran value in `value`.
int MPIR_Fortran_read_attribute(HandleKind kind, int owner, int keyval, MPI_Aint* value);

// Make a newly created operation or error handler pass Fortran handles to its function.
int MPIR_Fortran_adopt_operation(MPI_Op op);
int MPIR_Fortran_adopt_error_handler(MPI_Errhandler handler);

// Returns 0 if `comm` is invalid or lacks the topology, which the collective then reports.
int MPIR_Fortran_count_peers(int comm, Peers peers);
}
#pragma GCC visibility pop

}  // namespace weft::fortran
