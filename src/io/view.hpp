// A file view: copies of the filetype (tiles) that start at a displacement.
//
// A position counts only the bytes of the view. An offset counts all bytes of the file.
#pragma once

#include "datatype/runs.hpp"
#include "io/representation.hpp"
#include "io/view_errors.hpp"

namespace weft::io {

class View final : public Object {
 public:
  // Throws if the arguments do not define a valid view.
  View(Count displacement, const Datatype& etype, const Datatype& filetype,
       const Representation& representation, ViewErrorClasses error_classes = {});

  Count get_displacement() const { return displacement_; }
  const Representation& get_representation() const { return *representation_; }
  Count get_etype_size() const { return etype_size_; }
  const ViewErrorClasses& get_error_classes() const { return error_classes_; }

  // The first position past the end of the view.
  Count get_limit() const { return tiles_.size(); }

  // Whether it has no holes.
  bool is_contiguous() const { return contiguous_; }

  // Whether offsets increase over `positions`. They need not, because a view may overlap itself.
  bool is_ascending(Range positions) const {
    return !overlaps_ &&
           (!tiles_overlap_ || positions.begin / tile_->size() == (positions.end - 1) / tile_->size());
  }

  // Estimated from the mean run size of the filetype.
  Count estimate_run_count(Range positions) const { return positions.size() / mean_run_size_ + 1; }

  Count get_offset(Count position) const;

  // The offsets from the first of these positions to the last, which must ascend and not be empty.
  Range get_span(Range positions) const {
    return {get_offset(positions.begin), get_offset(positions.end - 1) + 1};
  }

  // The first of these positions whose offset is not below `offset`, or their end. They must ascend.
  Count find_position(Count offset, Range positions) const;

  // Visits the file strided runs of `positions` in order, until `visit` returns false.
  void visit(Range positions, FunctionRef<bool(const StridedRun&)> visit) const {
    visit_strided_runs(tiles_, displacement_, positions.begin, positions.end, visit);
  }

  // Packs `positions` from `file_data`, which holds the file from `offset` on.
  void extract(Range positions, const Byte* file_data, Count offset, Byte* packed) const;

  // The handle objects of the arguments, for MPI_File_get_view.
  TypeHandleRef etype_handle, filetype_handle;

 private:
  ViewErrorClasses error_classes_;
  Count displacement_;
  Ref<const Representation> representation_;
  Count etype_size_;
  TypeRef tile_;
  Buffer tiles_;
  Count mean_run_size_ = max_count;
  bool contiguous_ = false, overlaps_ = false, tiles_overlap_ = false;
};

}  // namespace weft::io
