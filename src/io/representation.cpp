#include "io/representation.hpp"

#include <unordered_map>

#include "base/check.hpp"
#include "datatype/cursor.hpp"
#include "datatype/external32.hpp"

namespace weft::io {
namespace {

class Native final : public Representation {
 public:
  explicit Native(const char* name) : Representation(name, false) {}
};

class External32 final : public Representation {
 public:
  External32() : Representation("external32", true) {}

  Count get_element_size(PredefinedType predefined) const override {
    return get_type_info(predefined).external32_size;
  }
  Count get_size_between(const Datatype&, const ElementBoundary& begin,
                         const ElementBoundary& end) const override {
    return end.external32_bytes - begin.external32_bytes;
  }
  void convert(AccessKind kind, const Buffer& memory, const TypeHandleRef&, const ElementBoundary& begin,
               const ElementBoundary& end, Byte* file) const override {
    if (kind == AccessKind::write) return pack_external32(memory, file, begin.bytes, end.bytes);
    unpack_external32(memory, file, begin.bytes, end.bytes);
  }
};

std::vector<Ref<const Representation>>& get_registry() {
  static NoDestructor<std::vector<Ref<const Representation>>> registry;
  if (registry->empty())
    registry.value = {make<Native>("native"), make<Native>("internal"), make<External32>()};
  return registry.value;
}

const Representation* find_representation(std::string_view name) {
  for (const Ref<const Representation>& representation : get_registry()) {
    if (representation->get_name() == name) return representation.get();
  }
  return nullptr;
}

// Rebuilds a type with each element replaced by its bytes in the file. Shared nodes are rebuilt once.
class TypeScaler {
 public:
  explicit TypeScaler(const Representation& representation) : representation_(representation) {}

  const Datatype* scale(const Datatype& type) {
    TypeRef& scaled = scaled_[&type];
    if (!scaled) scaled = build(type);
    return scaled.get();
  }

 private:
  TypeRef build(const Datatype& type) {
    Description description = type.get_description();
    std::vector<const Datatype*> members;
    if (description.combiner == Combiner::structure) {
      for_each_child(description, [&](const Datatype& member) { members.push_back(scale(member)); });
      description.structure.types = members.data();
    } else if (description.oldtype != nullptr) {
      description.oldtype = scale(*description.oldtype);
    } else if (type.size() > 0) {
      return Datatype::create_element(representation_.get_type_size(type));
    }
    return Datatype::create(description);
  }

  const Representation& representation_;
  std::unordered_map<const Datatype*, TypeRef> scaled_;
};

}  // namespace

const Representation& Representation::get(std::string_view name) {
  if (const Representation* found = find_representation(name)) return *found;
  for (const std::string_view predefined_name : {"native", "internal", "external32"}) {
    if (!equal_ignoring_case(name, predefined_name)) continue;
    report_tolerated("MPI_File_set_view: datarep is \"{}\" instead of \"{}\"", name, predefined_name);
    return *find_representation(predefined_name);
  }
  fail(ErrorClass::unsupported_datarep, "datarep is \"{}\", which is not registered", name);
}

void Representation::add(Ref<const Representation> representation) {
  const std::string_view name = representation->get_name();
  if (find_representation(name) != nullptr)
    fail(ErrorClass::dup_datarep, "datarep is \"{}\", which is already registered", name);
  get_registry().push_back(std::move(representation));
}

Count Representation::get_size_between(const Datatype& type, const ElementBoundary& begin,
                                       const ElementBoundary& end) const {
  Count size = 0;
  visit_elements(type, begin.bytes, end.bytes, [&](PredefinedType predefined, Count count) {
    size = checked_add(size, checked_multiply(count, get_element_size(predefined)));
  });
  return size;
}

Count Representation::get_type_size(const Datatype& type) const {
  if (!needs_conversion_ || type.size() == 0) return type.size();
  return get_size_between(type, {}, find_last_boundary(type, &ElementBoundary::bytes, type.size()));
}

void Representation::copy_unchanged(AccessKind kind, const Buffer& memory, const ElementBoundary& begin,
                                    const ElementBoundary& end, Byte* file) const {
  visit_elements(memory.get_type(), begin.bytes, end.bytes, [&](PredefinedType predefined, Count) {
    if (get_element_size(predefined) != get_type_info(predefined).size)
      fail(ErrorClass::conversion, "datarep \"{}\" has no conversion function, but changes the size of {}",
           name_, get_type_info(predefined).name);
  });
  Cursor cursor(memory);
  cursor.seek(begin.bytes);
  kind == AccessKind::write ? cursor.pack(file, end.bytes - begin.bytes)
                            : cursor.unpack(file, end.bytes - begin.bytes);
}

TypeRef Representation::make_file_type(const Datatype& type) const {
  return needs_conversion_ ? TypeScaler(*this).scale(type) : &type;
}

}  // namespace weft::io
