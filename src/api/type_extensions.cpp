// Datatypes as bytes that can be sent or stored, and as lists of runs.
#include <algorithm>

#include "api/entry.hpp"
#include "api/type_handle.hpp"
#include "datatype/runs.hpp"
#include "datatype/serialize.hpp"
#include "device/copy.hpp"

namespace weft::api {
namespace {

void Type_serialize(const TypeHandle& type, void* buffer, Count capacity, MPI_Count& size) {
  const std::vector<Byte> bytes = serialize(*type.type);
  size = std::ssize(bytes);
  if (buffer == nullptr) return;
  if (capacity < size) fail(ErrorClass::truncate, "capacity is {}, but type takes {} bytes", capacity, size);
  device::copy_any(make_byte_buffer(buffer, size, "buffer"), Buffer::of(bytes));
}

void Type_deserialize(const void* buffer, Count size, HandleSlot<TypeHandle> type) {
  const Array<const Byte> serialized(static_cast<const Byte*>(buffer), "buffer");
  const device::BytesOnHost bytes(
      make_byte_buffer(serialized.first(checked_count(size, "size")).data(), size, "buffer"));
  bytes.load();
  const TypeRef rebuilt = deserialize(std::span(bytes.data(), size), [](const Datatype& part) {
    if (part.get_description().combiner == Combiner::named)
      get_or_create_handle(part);  // fails if this ABI lacks it
  });
  type.set(get_or_create_handle(*rebuilt));
}

void Type_fingerprint(const TypeHandle& type, unsigned char* digest) {
  const Fingerprint found = compute_fingerprint(*type.type);
  std::copy(found.begin(), found.end(), require_non_null(digest, "digest"));
}

const RunIndex& get_run_index(TypeHandle& datatype) {
  if (!datatype.run_index) datatype.run_index = RunIndex::create(*datatype.type);
  return *datatype.run_index;
}

void Type_iov_len(TypeHandle& datatype, Count max_iov_bytes, MPI_Count& iov_len,
                  MPI_Count& actual_iov_bytes) {
  const RunIndex& index = get_run_index(datatype);
  iov_len = max_iov_bytes == -1 ? index.get_run_count()
                                : index.find_run(checked_count(max_iov_bytes, "max_iov_bytes"));
  actual_iov_bytes = index.get_run_start(iov_len);
}

void Type_iov(TypeHandle& datatype, Count iov_offset, MPIX_Iov* iov, Count max_iov_len,
              MPI_Count& actual_iov_len) {
  const Count begin = get_run_index(datatype).get_run_start(checked_count(iov_offset, "iov_offset"));
  const std::span<MPIX_Iov> entries = Array(iov, "iov").first(checked_count(max_iov_len, "max_iov_len"));
  const Buffer element(nullptr, 1, *datatype.type);
  size_t filled = 0;
  visit_runs(element, begin, entries.empty() ? begin : element.size(), [&](Run run) {
    entries[filled] = {add_offset(nullptr, run.offset), run.size};
    return ++filled < entries.size();
  });
  actual_iov_len = static_cast<MPI_Count>(filled);
}

}  // namespace
}  // namespace weft::api

#include "entries/type_extensions.inc"
