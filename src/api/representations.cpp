// User-defined data representations.
#include <cstring>

#include "api/entry.hpp"
#include "api/type_handle.hpp"
#include "io/representation.hpp"

namespace weft::api {
namespace {

// A valid handle for a callback, even if the user has freed the type during a pending access.
class TemporaryHandle {
 public:
  explicit TemporaryHandle(const TypeHandle& type) : type_(type), handle_(share(&type)) {}
  ~TemporaryHandle() { RegistryOf<TypeHandle>::release(type_); }
  TemporaryHandle(const TemporaryHandle&) = delete;

  MPI_Datatype get() const { return handle_; }

 private:
  const TypeHandle& type_;
  MPI_Datatype handle_;
};

// `Conversion` is the type of the user's functions, whose counts may be large.
template <class Conversion>
class UserRepresentation final : public io::Representation {
 public:
  UserRepresentation(const char* name, Conversion* read, Conversion* write,
                     MPI_Datarep_extent_function* extent, void* state)
      : Representation(name, true), read_(read), write_(write), extent_(extent), state_(state) {}

  bool calls_user_code() const override { return true; }

  Count get_element_size(PredefinedType predefined) const override {
    Count& size = sizes_[static_cast<int>(predefined)];
    if (size > 0) return size;
    const TypeHandle* type = find_predefined_handle(predefined);
    if (type == nullptr)
      fail(ErrorClass::conversion, "{} has no handle to pass to the extent function",
           get_type_info(predefined).name);
    const TemporaryHandle handle(*type);
    MPI_Aint extent = 0;
    call("extent", [&] { return extent_(handle.get(), &extent, state_); });
    if (extent <= 0)
      fail(ErrorClass::conversion, "the extent function of \"{}\" returned the extent {} for {}", get_name(),
           extent, get_type_info(predefined).name);
    return size = extent;
  }

  void convert(io::AccessKind kind, const Buffer& memory, const io::TypeHandleRef& type,
               const ElementBoundary& begin, const ElementBoundary& end, Byte* file) const override {
    Conversion* function = kind == io::AccessKind::read ? read_ : write_;
    if (function == nullptr) return copy_unchanged(kind, memory, begin, end, file);
    const TemporaryHandle handle(*type);
    const auto count = static_cast<int>(end.elements - begin.elements);
    call("conversion",
         [&] { return function(memory.get_address(), handle.get(), count, file, begin.elements, state_); });
  }

 private:
  template <class Callback>
  void call(const char* function_name, const Callback& callback) const {
    try {
      call_user(callback);
    } catch (const ErrorCode& error) {
      fail(ErrorClass::conversion, "the {} function of \"{}\" returned {}", function_name, get_name(),
           error.code);
    }
  }

  Conversion *read_, *write_;
  MPI_Datarep_extent_function* extent_;
  void* state_;
  mutable Count sizes_[predefined_type_count] = {};  // cached; 0 until first queried
};

template <class Conversion>
void Register_datarep(const char* datarep, Conversion* read_conversion_fn, Conversion* write_conversion_fn,
                      MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state) {
  const size_t length = std::strlen(datarep);
  if (length == 0 || length >= MPI_MAX_DATAREP_STRING)
    fail(ErrorClass::arg, "datarep has {} characters, but must have 1 to {}", length,
         MPI_MAX_DATAREP_STRING - 1);
  io::Representation::add(make<UserRepresentation<Conversion>>(
      datarep, read_conversion_fn, write_conversion_fn,
      require_non_null(dtype_file_extent_fn, "dtype_file_extent_fn"), extra_state));
}

}  // namespace
}  // namespace weft::api

#include "entries/representations.inc"
