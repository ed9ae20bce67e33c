// Data access. The last argument selects the form of a call: a status for the blocking form, a request for
// the nonblocking form, and none for the beginning of a split collective.
#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/status.hpp"
#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "io/access.hpp"

namespace weft::api {
namespace {

using io::AccessKind;
using io::Positioning;

void perform(File& fh, const io::AccessSpec& spec, StatusSlot status) {
  Status result;
  try {
    io::run(fh, spec, result);
  } catch (const Error&) {
    status.set(result);
    throw;
  }
  status.set(result);
}

void perform(File& fh, const io::AccessSpec& spec, HandleSlot<Request> request) {
  return_request(request, io::start(fh, spec), &fh);
}

void perform(File& fh, const io::AccessSpec& spec) {
  if (fh.split.request) fail(ErrorClass::io, "fh already has an active split collective access");
  fh.split = {spec.kind, spec.positioning, io::start(fh, spec)};
  fh.split.request->expect_background_progress();
}

template <AccessKind kind, Positioning positioning, bool collective>
struct Call {
  void operator()(File& fh, MPI_Offset offset, const void* buf, Count count, Lazy<const Datatype> datatype,
                  auto... result) const {
    const Buffer memory = make_buffer(buf, count, datatype.get());
    perform(fh, {kind, positioning, collective, offset, memory, find_object<TypeHandle>(datatype.get_raw())},
            result...);
  }
  void operator()(File& fh, const void* buf, Count count, Lazy<const Datatype> datatype,
                  auto... result) const {
    (*this)(fh, MPI_Offset{0}, buf, count, datatype, result...);
  }
};

template <AccessKind kind, Positioning positioning>
void end_split(File& fh, const void*, StatusSlot status) {
  if (!fh.split.request) fail(ErrorClass::io, "fh has no active split collective access");
  if (fh.split.kind != kind || fh.split.positioning != positioning)
    report_tolerated("a split collective access on fh ends with a call that does not match its begin call");
  status.wait_for(*std::exchange(fh.split.request, nullptr));
}

constexpr Call<AccessKind::read, Positioning::offset, false> File_read_at;
constexpr Call<AccessKind::read, Positioning::individual_pointer, false> File_read;
constexpr Call<AccessKind::read, Positioning::shared_pointer, false> File_read_shared;
constexpr Call<AccessKind::read, Positioning::offset, true> File_read_at_all;
constexpr Call<AccessKind::read, Positioning::individual_pointer, true> File_read_all;
constexpr Call<AccessKind::read, Positioning::shared_pointer, true> File_read_ordered;
constexpr auto File_read_at_all_end = end_split<AccessKind::read, Positioning::offset>;
constexpr auto File_read_all_end = end_split<AccessKind::read, Positioning::individual_pointer>;
constexpr auto File_read_ordered_end = end_split<AccessKind::read, Positioning::shared_pointer>;

constexpr Call<AccessKind::write, Positioning::offset, false> File_write_at;
constexpr Call<AccessKind::write, Positioning::individual_pointer, false> File_write;
constexpr Call<AccessKind::write, Positioning::shared_pointer, false> File_write_shared;
constexpr Call<AccessKind::write, Positioning::offset, true> File_write_at_all;
constexpr Call<AccessKind::write, Positioning::individual_pointer, true> File_write_all;
constexpr Call<AccessKind::write, Positioning::shared_pointer, true> File_write_ordered;
constexpr auto File_write_at_all_end = end_split<AccessKind::write, Positioning::offset>;
constexpr auto File_write_all_end = end_split<AccessKind::write, Positioning::individual_pointer>;
constexpr auto File_write_ordered_end = end_split<AccessKind::write, Positioning::shared_pointer>;

}  // namespace
}  // namespace weft::api

#include "entries/file_access.inc"
