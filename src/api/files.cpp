// File manipulation, views, file pointers and consistency.
#include "api/entry.hpp"
#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "comm/memory_kinds.hpp"
#include "io/file.hpp"
#include "io/paths.hpp"

namespace weft::api {
namespace {

// An invalid amode yields a Mode that neither reads nor writes. File::open rejects it collectively.
io::Mode decode_mode(int amode) {
  constexpr int access_bits = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
  constexpr int option_bits = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL |
                              MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN;
  if (const int unknown_bits = amode & ~(access_bits | option_bits))
    report_tolerated("MPI_File_open: amode has the unknown bits {:#x}", static_cast<unsigned>(unknown_bits));
  const int access = amode & access_bits;
  return {.reads = access == MPI_MODE_RDONLY || access == MPI_MODE_RDWR,
          .writes = access == MPI_MODE_WRONLY || access == MPI_MODE_RDWR,
          .create = (amode & MPI_MODE_CREATE) != 0,
          .exclusive = (amode & MPI_MODE_EXCL) != 0,
          .append = (amode & MPI_MODE_APPEND) != 0,
          .sequential = (amode & MPI_MODE_SEQUENTIAL) != 0,
          .delete_on_close = (amode & MPI_MODE_DELETE_ON_CLOSE) != 0,
          .bits = amode};
}

io::Whence decode_whence(int whence) {
  if (whence == MPI_SEEK_SET) return io::Whence::start;
  if (whence == MPI_SEEK_CUR) return io::Whence::current;
  if (whence == MPI_SEEK_END) return io::Whence::end;
  fail(ErrorClass::arg, "whence is {}, which is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
}

// The standard's keys that do not affect an open file.
void store_hints(File& file, const Info* info) {
  for (const char* key : {"access_style", "cb_block_size", "chunked", "chunked_item", "chunked_size",
                          "file_perm", "io_node_list", "mpi_assert_memory_alloc_kinds", "nb_proc",
                          "num_io_nodes", "striping_factor", "striping_unit"}) {
    if (const auto value = HintReader(info).get_string(key)) file.stored_hints->set(key, *value);
  }
}

void File_open(Communicator& comm, const char* filename, int amode, const Info* info, HandleSlot<File> fh) {
  fh.set(nullptr);
  const Ref<File> file = File::open(comm, filename, decode_mode(amode), info);
  file->error_handler = &get_error_handler(Kind::file, nullptr);
  file->stored_hints->set(memory_kinds_key, get_memory_kinds(comm));
  store_hints(*file, info);
  fh.set(file);
}

// The handle is freed even on error, and the error goes to the file's own handler.
void File_close(HandleSlot<File> fh) {
  const Ref<File> file = &fh.get();
  try {
    file->close();
  } catch (const Error& error) {
    fh.release(*file);
    throw ErrorCode{create_error_code(error), file};
  }
  fh.release(*file);
}

void File_delete(const char* filename, const Info*) {
  io::remove_file(get_progress(), io::strip_file_system_prefix(filename));
}
void File_set_size(File& fh, MPI_Offset size) { fh.resize(size); }
void File_preallocate(File& fh, MPI_Offset size) { fh.preallocate(size); }
void File_get_size(File& fh, MPI_Offset& size) { size = fh.get_size(); }
void File_get_group(File& fh, HandleSlot<const Group> group) { group.set(&fh.get_comm().get_group()); }
void File_get_amode(File& fh, int& amode) { amode = fh.get_mode().bits; }
void File_set_info(File& fh, const Info* info) {
  fh.set_hints(info);
  store_hints(fh, info);
}
void File_get_info(File& fh, HandleSlot<Info> info_used) { info_used.set(fh.get_info()); }

void File_set_view(File& fh, MPI_Offset disp, Lazy<const Datatype> etype, Lazy<const Datatype> filetype,
                   const char* datarep, const Info* info) {
  const auto make_view = [&](Count start) {
    if (fh.get_mode().sequential != (disp == MPI_DISPLACEMENT_CURRENT))
      fail(ErrorClass::arg,
           "disp is {}, but MPI_DISPLACEMENT_CURRENT must be given in sequential mode, and only there", disp);
    const Ref<io::View> view =
        make<io::View>(fh.get_mode().sequential ? start : disp, etype.get(), filetype.get(),
                       io::Representation::get(datarep), abi::behaviour.view_errors);
    view->etype_handle = find_object<TypeHandle>(etype.get_raw());
    view->filetype_handle = find_object<TypeHandle>(filetype.get_raw());
    return view;
  };
  fh.set_view(make_view, info);
  store_hints(fh, info);
}

// A derived type is returned as a new handle, which the user must free.
void return_type(HandleSlot<TypeHandle> slot, const Ref<TypeHandle>& handle) {
  Ref<TypeHandle> type = handle ? handle.get() : find_predefined_handle(PredefinedType::byte);
  if (!type->permanent) {
    type = make<TypeHandle>(type->type);
    type->commit();
  }
  slot.set(type);
}

void File_get_view(File& fh, MPI_Offset& disp, HandleSlot<TypeHandle> etype, HandleSlot<TypeHandle> filetype,
                   char* datarep) {
  const io::View& view = fh.get_view();
  disp = view.get_displacement();
  return_type(etype, view.etype_handle);
  return_type(filetype, view.filetype_handle);
  copy_string(datarep, view.get_representation().get_name(), MPI_MAX_DATAREP_STRING);
}

void File_get_type_extent(File& fh, TypeHandle& datatype, NumberSlot extent) {
  extent.set(fh.get_view().get_representation().make_file_type(*datatype.type)->get_extent());
}

void File_seek(File& fh, MPI_Offset offset, int whence) { fh.seek(offset, decode_whence(whence)); }
void File_get_position(File& fh, MPI_Offset& offset) { offset = fh.get_position(); }
void File_get_byte_offset(File& fh, MPI_Offset offset, MPI_Offset& disp) {
  disp = fh.get_byte_offset(offset);
}
void File_seek_shared(File& fh, MPI_Offset offset, int whence) {
  fh.seek_shared(offset, decode_whence(whence));
}
void File_get_position_shared(File& fh, MPI_Offset& offset) { offset = fh.get_shared_position(); }

void File_set_atomicity(File& fh, int flag) { fh.set_atomic(flag != 0); }
void File_get_atomicity(File& fh, int& flag) { flag = fh.is_atomic() ? 1 : 0; }
void File_sync(File& fh) { fh.sync(); }

}  // namespace
}  // namespace weft::api

#include "entries/files.inc"
