#include "fortran/buffer_converter.hpp"

#include <algorithm>

#include "fortran/sentinels.hpp"
#include "fortran/staging_buffers.hpp"

namespace weft::fortran {
namespace {

bool is_freed_before_read(const Descriptor& buffer, Access access) {
  return access == Access::read_later && buffer.is_temporary();
}

}  // namespace

BufferSpec BufferConverter::describe(const Descriptor& buffer, const char* name, MPI_Count count,
                                     MPI_Datatype type, Access access) {
  if (is_freed_before_read(buffer, access)) return {stage(buffer, name, count, type, access), count, type};
  BufferSpec data{convert_buffer(buffer.base), count, type};
  const SectionLayout layout = get_layout(buffer, name, count, type);
  if (has_error() || layout.is_contiguous()) return data;

  // The C function reports a bad count or type.
  MPI_Count lb = 0, extent = 0, first = 0, width = 0;
  if (data.count <= 0 || data.type == MPI_DATATYPE_NULL) return data;
  if (PMPI_Type_get_extent_c(data.type, &lb, &extent) != MPI_SUCCESS) return data;
  PMPI_Type_get_true_extent_c(data.type, &first, &width);
  if (width == 0) return data;

  const __int128 last_item = static_cast<__int128>(data.count - 1) * extent;
  const __int128 begin = first + std::min<__int128>(last_item, 0);
  const __int128 end = first + width + std::max<__int128>(last_item, 0);
  if (begin < 0 || end > layout.size) {
    reject(name, "that is too small for its count and datatype");
  } else if (end <= layout.block_size) {
    return data;
  } else if (first + width <= extent && layout.block_size % extent == 0) {
    types_[type_count_] = layout.create_datatype(data.count, data.type, layout.block_size / extent);
    return {data.address, 1, types_[type_count_++]};
  } else if (access == Access::until_synchronized) {
    reject(name, "whose gaps lie inside items of its datatype, which this call does not allow");
  } else {
    data.address = stage(buffer, name, count, type, access);
  }
  return data;
}

void* BufferConverter::stage(const Descriptor& buffer, const char* name, MPI_Count count, MPI_Datatype type,
                             Access access) {
  const SectionLayout layout = get_layout(buffer, name, count, type);
  if (has_error() || (layout.is_contiguous() && !is_freed_before_read(buffer, access)))
    return convert_buffer(buffer.base);
  if (buffers_ == nullptr) buffers_ = new StagingBuffers;
  void* copy = buffers_->add(layout, access == Access::write);
  if (copy == nullptr) reject(name, "whose staging buffer could not be allocated");
  return copy;
}

void* BufferConverter::require_contiguous(const Descriptor& buffer, const char* name, MPI_Count count,
                                          MPI_Datatype type) {
  if (!get_layout(buffer, name, count, type).is_contiguous())
    reject(name, "that is noncontiguous, but must be contiguous");
  return convert_buffer(buffer.base);
}

void BufferConverter::reject_temporary(const Descriptor& buffer, const char* name) {
  if (buffer.is_temporary())
    reject(name,
           "that gfortran passes with lower bounds of 0, as it does a temporary such as a(:)%x, but must "
           "outlive this call");
}

int BufferConverter::finish(int code, int* request) {
  std::unique_ptr<StagingBuffers> buffers(buffers_);
  for (int i = 0; i < type_count_; ++i) PMPI_Type_free(&types_[i]);
  if (has_error()) return error_;
  if (!buffers) return code;
  if (request != nullptr && code == MPI_SUCCESS)
    return MPIR_Fortran_stage_request(request, buffers.release());
  buffers->copy_out();
  return code;
}

SectionLayout BufferConverter::get_layout(const Descriptor& buffer, const char* name, MPI_Count count,
                                          MPI_Datatype type) {
  const std::optional<ElementSpacing> spacing = find_element_spacing(buffer, count, type);
  if (!spacing)
    reject(name,
           "whose element spacing gfortran leaves ambiguous, as for a pointer to a component or a "
           "polymorphic array: pass a copy, or its first element with a resized datatype");
  return {buffer, spacing.value_or(ElementSpacing{})};
}

void BufferConverter::reject(const char* name, const char* reason) {
  if (!has_error()) error_ = MPIR_Fortran_reject_buffer(call_, kind_, scope_, name, reason);
}

}  // namespace weft::fortran
