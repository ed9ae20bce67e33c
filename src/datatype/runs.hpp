// A buffer as the contiguous runs of memory that its packed stream comes from.
#pragma once

#include "base/function_ref.hpp"
#include "datatype/buffer.hpp"

namespace weft {

class Cursor;

struct Run {
  Count offset;  // from the buffer's address
  Count size;

  bool operator==(const Run&) const = default;
};

// Visits the runs that hold the packed bytes [begin, end), in that order, until `visit` returns false.
// Adjacent runs are merged. Finding `begin` takes logarithmic time. No memory is read, so a buffer at the
// null address yields displacements, such as offsets in a file.
void visit_runs(const Buffer& buffer, Count begin, Count end, FunctionRef<bool(Run)> visit);
// The same for the data of a cursor. Offsets are from its origin.
void visit_runs(const Cursor& data, Count begin, Count end, FunctionRef<bool(Run)> visit);

// `count` runs of `length` bytes, `stride` bytes apart.
struct StridedRun {
  Count offset, length, stride = 0, count = 1;

  Count end() const { return offset + (count - 1) * stride + length; }
};

// Like visit_runs, but visits each innermost loop of the plan at once and merges no runs. Offsets are
// relative to a buffer at `origin`.
void visit_strided_runs(const Buffer& buffer, Count origin, Count begin, Count end,
                        FunctionRef<bool(const StridedRun&)> visit);

// Numbers the runs of one element of a type, in the order of visit_runs.
class RunIndex : public Object {
 public:
  // Time and memory are linear in the size of the plan, not in the number of runs.
  static Ref<const RunIndex> create(const Datatype& type);

  virtual Count get_run_count() const = 0;
  // The index of the run that contains packed offset `byte`; get_run_count() for the end.
  virtual Count find_run(Count byte) const = 0;
  // The packed offset at which `run` starts; the size of the type for get_run_count().
  virtual Count get_run_start(Count run) const = 0;
};

}  // namespace weft
