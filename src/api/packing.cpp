// Packing and unpacking, and the counts in a status.
#include "api/entry.hpp"
#include "api/local_work.hpp"
#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "base/tuning.hpp"
#include "comm/communicator.hpp"
#include "datatype/cursor.hpp"
#include "datatype/external32.hpp"
#include "datatype/walk.hpp"
#include "device/copy.hpp"

namespace weft::api {
namespace {

// The user's buffer of packed data.
struct PackedBuffer {
  const void* address;
  const char* name;
  Count size;
  const char* size_name;

  // The address of the `needed` bytes at `position`, after checking that they are within the buffer.
  [[gnu::always_inline]] Byte* get_address(Count position, Count needed) const {
    if (position < 0 || position > size) [[unlikely]]
      fail(ErrorClass::arg, "position is {}, but {} is {}", position, size_name, size);
    if (needed > size - position) [[unlikely]]
      fail(ErrorClass::truncate, "{} is {}, but the data takes {} bytes from position {}", size_name, size,
           needed, position);
    if (address == nullptr && needed > 0) [[unlikely]]
      fail(ErrorClass::buffer, "{} is a null pointer", name);
    return add_offset(address, position);
  }

  Buffer get_bytes(Count position, Count needed) const {
    return make_byte_buffer(get_address(position, needed), needed, name);
  }
};

[[gnu::cold]] void move_device_data(Direction direction, const void* address, Count count,
                                    const Datatype& type, Byte* packed) {
  require_primary_lock();
  device::move_packed(direction, address, count, type, packed);
}

// For data that no other core has cached, memcpy is faster than the `rep movsb` that messages may use.
[[gnu::always_inline]] inline void copy_locally(Byte* target, const Byte* source, Count size) {
  if (size >= TuningProfile::Copy::min_rep_movsb_size &&
      get_tuning_profile().copy_method == CopyMethod::rep_movsb) {
    std::memcpy(target, source, size);
  } else {
    copy_bytes(target, source, size);
  }
}

template <Direction direction>
[[gnu::always_inline]] inline void move_host_data(const Buffer& data, Byte* packed) {
  run_local_work(
      data, [ cursor = Cursor(data), packed ]() __attribute__((always_inline)) {
        Byte* const memory = cursor.get_origin();
        if (!cursor.is_contiguous())
          return move_range(direction, *cursor.get_node(), memory, packed, 0, cursor.size());
        direction == Direction::pack ? copy_locally(packed, memory, cursor.size())
                                     : copy_locally(memory, packed, cursor.size());
      });
}

[[gnu::always_inline]] inline void Pack(const void* inbuf, Count incount, const Datatype& datatype,
                                        void* outbuf, Count outsize, NumberSlot position,
                                        const Communicator&) {
  const Buffer source = make_unclassified_buffer(inbuf, incount, datatype, "inbuf");
  const Count start = position.get();
  Byte* packed = PackedBuffer{outbuf, "outbuf", outsize, "outsize"}.get_address(start, source.size());
  device::may_be_in_use() ? move_device_data(Direction::pack, inbuf, incount, datatype, packed)
                          : move_host_data<Direction::pack>(source, packed);
  position.set(start + source.size());
}

[[gnu::always_inline]] inline void Unpack(const void* inbuf, Count insize, NumberSlot position, void* outbuf,
                                          Count outcount, const Datatype& datatype, const Communicator&) {
  const Buffer target = make_unclassified_buffer(outbuf, outcount, datatype, "outbuf");
  const Count start = position.get();
  if (insize == 0 && start == 0 && target.size() > 0) [[unlikely]]
    return report_tolerated("MPI_Unpack: insize is 0, so none of the {} bytes of outbuf are written",
                            target.size());
  Byte* packed = PackedBuffer{inbuf, "inbuf", insize, "insize"}.get_address(start, target.size());
  device::may_be_in_use() ? move_device_data(Direction::unpack, outbuf, outcount, datatype, packed)
                          : move_host_data<Direction::unpack>(target, packed);
  position.set(start + target.size());
}

void Pack_size(Count incount, const TypeHandle& datatype, const Communicator&, NumberSlot size) {
  size.set_or_undefined(checked_multiply(incount, datatype.type->size()));
}

void check_datarep(const char* datarep) {
  if (std::string_view(datarep) != "external32")
    report_tolerated("datarep is '{}', but the external pack calls always use 'external32'", datarep);
}

void Pack_external(const char* datarep, const void* inbuf, Count incount, const Datatype& datatype,
                   void* outbuf, Count outsize, NumberSlot position) {
  check_datarep(datarep);
  const Buffer source = make_buffer(inbuf, incount, datatype, "inbuf");
  const Count start = position.get(), size = get_external32_size(source);
  const device::BytesOnHost external(
      PackedBuffer{outbuf, "outbuf", outsize, "outsize"}.get_bytes(start, size));
  pack_external32(source, external.data());
  external.store();
  position.set(start + size);
}

void Unpack_external(const char* datarep, const void* inbuf, Count insize, NumberSlot position, void* outbuf,
                     Count outcount, const Datatype& datatype) {
  check_datarep(datarep);
  const Buffer target = make_buffer(outbuf, outcount, datatype, "outbuf");
  const Count start = position.get(), size = get_external32_size(target);
  const device::BytesOnHost external(PackedBuffer{inbuf, "inbuf", insize, "insize"}.get_bytes(start, size));
  external.load();
  unpack_external32(target, external.data());
  position.set(start + size);
}

void Pack_external_size(const char* datarep, Count incount, const TypeHandle& datatype, NumberSlot size) {
  check_datarep(datarep);
  size.set(get_external32_size({nullptr, incount, *datatype.type}));
}

void Get_count(const MPI_Status& status, const TypeHandle& datatype, NumberSlot count) {
  const Count received = abi::get_size(status), size = datatype.type->size();
  if (received == 0) return count.set(0);
  count.set_or_undefined(size != 0 && received % size == 0 ? received / size : MPI_UNDEFINED);
}

void Get_elements(const MPI_Status& status, const TypeHandle& datatype, NumberSlot count) {
  const Count received = abi::get_size(status);
  const ElementBoundary whole = find_last_boundary(*datatype.type, &ElementBoundary::bytes, received);
  count.set_or_undefined(whole.bytes == received ? whole.elements : MPI_UNDEFINED);
}

void Get_elements_x(const MPI_Status& status, const TypeHandle& datatype, MPI_Count& count) {
  Get_elements(status, datatype, {&count, "count"});
}

void Status_set_elements(MPI_Status& status, const TypeHandle& datatype, Count count) {
  abi::get_size(status);
  const ElementBoundary end =
      find_last_boundary(*datatype.type, &ElementBoundary::elements, checked_count(count, "count"));
  if (end.elements != count)
    report_tolerated("MPI_Status_set_elements: count is {}, but datatype has no elements", count);
  abi::store(status, end.bytes, abi::is_cancelled(status));
}

}  // namespace
}  // namespace weft::api

#include "entries/packing.inc"
