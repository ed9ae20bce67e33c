// Data representations: native, external32, and those of MPI_Register_datarep.
#pragma once

#include <string>

#include "datatype/buffer.hpp"
#include "datatype/walk.hpp"
#include "io/posix_file.hpp"

namespace weft::api {
class TypeHandle;
}

namespace weft::io {

// The user's datatype, which only the API layer can look into.
using TypeHandleRef = Ref<api::TypeHandle>;

class Representation : public Object {
 public:
  // get() throws if `name` is not registered, and add() if it already is.
  static const Representation& get(std::string_view name);
  static void add(Ref<const Representation> representation);

  const std::string& get_name() const { return name_; }
  bool needs_conversion() const { return needs_conversion_; }

  virtual bool calls_user_code() const { return false; }

  // The bytes of a predefined type in a file.
  virtual Count get_element_size(PredefinedType predefined) const { return get_type_info(predefined).size; }

  // The bytes in a file of the elements between two boundaries of a type's stream.
  virtual Count get_size_between(const Datatype& type, const ElementBoundary& begin,
                                 const ElementBoundary& end) const;
  Count get_type_size(const Datatype& type) const;

  // Converts the elements between two boundaries, of which the first is at `file`. `handle` is the API's
  // object for the memory's type.
  virtual void convert(AccessKind /*flow*/, const Buffer& /*memory*/, const TypeHandleRef& /*handle*/,
                       const ElementBoundary& /*begin*/, const ElementBoundary& /*end*/,
                       Byte* /*file*/) const {}

  // Returns the layout of `type` in a file. Displacements in elements are scaled to the elements' sizes in
  // the file; displacements in bytes are not.
  TypeRef make_file_type(const Datatype& type) const;

 protected:
  Representation(std::string name, bool needs_conversion)
      : name_(std::move(name)), needs_conversion_(needs_conversion) {}

  // The identity conversion. Throws unless each element has the same size in the file as in memory.
  void copy_unchanged(AccessKind kind, const Buffer& memory, const ElementBoundary& begin,
                      const ElementBoundary& end, Byte* file) const;

 private:
  std::string name_;
  bool needs_conversion_;
};

}  // namespace weft::io
