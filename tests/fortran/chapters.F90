! Every chapter, in whichever binding this is compiled for.
module chapters
  use, intrinsic :: iso_c_binding
#include "binding.inc"
! The calls that MPI 3.0 removed. MPICH 5's mpi module declares MPI_Address with another kind.
#if !defined(F08) && !defined(STANDARD_ABI) && !(MPICH == 5 && BINDING == 90)
#define HAS_REMOVED_CALLS
#endif
  integer(aint), parameter :: wide = 2_aint**40 + 5
  integer :: calls(3), seen_code, seen_handle
  logical :: was_complete
  integer(aint), volatile :: state_variable, seen_state
contains
#include "harness.inc"
#include "chapters/point_to_point.inc"
#include "chapters/datatypes.inc"
#include "chapters/collectives.inc"
#include "chapters/communicators.inc"
#include "chapters/attributes.inc"
#include "chapters/environment.inc"
#include "chapters/windows.inc"
#include "chapters/files.inc"
#include "chapters/processes.inc"
#include "chapters/handles.inc"
#include "chapters/extensions.inc"
end module

program main
  use chapters
  HANDLE(MPI_Comm) :: parent
  logical :: flag

  call MPI_Initialized(flag, e)
  CHECK(.not. flag)
  call start()
  call MPI_Comm_get_parent(parent, e)
  if (parent /= MPI_COMM_NULL) call run_child(parent)
  call point_to_point()
  call completion()
  call buffered()
  call generalized_requests()
  call datatypes()
  call packing()
  call collectives()
  call reductions()
  call communicators()
  call topologies()
  call attributes()
  call strings()
  call pass_longest_strings()
  call abi()
  call error_handlers()
  call check_extra_state()
#ifndef F08
  call integer_attributes()
#endif
#ifdef HAS_REMOVED_CALLS
  call removed_datatype_calls()
#endif
  call complete_many_requests()
  call exchange_with_type_arrays()
  call pass_handles_to_callbacks()
  call pass_constant_handles()
  call serialize_datatypes()
  call query_gpu_support()
  call windows()
  call window_memory()
  call files()
  call representations()
  call sessions()
  call spawning()
  call MPI_Finalize(e)
  call MPI_Finalized(flag, e)
  CHECK(flag)
end program
