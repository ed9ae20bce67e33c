// This file is part of libmpi.
#include "fortran/hooks.hpp"

#include "api/attributes.hpp"
#include "api/callback_operation.hpp"
#include "api/type_handle.hpp"
#include "comm/communicator.hpp"
#include "comm/topology/topology.hpp"
#include "rma/window.hpp"

namespace weft::fortran {
namespace {

using namespace api;

constexpr AttributeValue::Form get_attribute_form(Width width) {
  return width == Width::integer ? AttributeValue::Form::integer : AttributeValue::Form::address;
}

MPI_Aint convert_to_fortran(AttributeView view) {
  switch (view.form) {
    case AttributeValue::Form::integer: return *static_cast<const int*>(view.pointer);
    case AttributeValue::Form::address: return *static_cast<const MPI_Aint*>(view.pointer);
    default: return reinterpret_cast<MPI_Aint>(view.pointer);
  }
}

template <class T, class Integer>
class FortranKeyval final : public UserKeyval {
 public:
  explicit FortranKeyval(const KeyvalCallbacks& callbacks)
      : UserKeyval(HandleTraits<T>::kind), callbacks_(callbacks) {}

  bool copy(const Object& owner, AttributeValue& value) override {
    using CopyFunction = void(int*, int*, void*, Integer*, Integer*, int*, int*);
    int handle = abi::to_fortran_number(get_handle<T>(owner)), keyval = get_number(), flag = 0,
        code = MPI_SUCCESS;
    const auto original = static_cast<Integer>(value.bits);
    Integer input = original, copied = 0;
    call_user([&] {
      reinterpret_cast<CopyFunction*>(callbacks_.copy)(&handle, &keyval, callbacks_.extra_state.get(), &input,
                                                       &copied, &flag, &code);
      return code;
    });
    if (copied != original) value = {copied, get_attribute_form(width_of<Integer>)};
    return flag != 0;
  }

  void destroy(const Object& owner, AttributeValue value) override {
    using Delete = void(int*, int*, Integer*, void*, int*);
    int handle = abi::to_fortran_number(get_handle<T>(owner)), keyval = get_number(), code = MPI_SUCCESS;
    auto input = static_cast<Integer>(value.bits);
    call_user([&] {
      reinterpret_cast<Delete*>(callbacks_.destroy)(&handle, &keyval, &input, callbacks_.extra_state.get(),
                                                    &code);
      return code;
    });
  }

 private:
  KeyvalCallbacks callbacks_;
};

template <class T>
T& get_owner(int number) {
  return get_object<T>(abi::to_handle<Handle<T>>(number), "the owner");
}

// Calls body<T>() with the class of the objects of this kind.
template <class Body>
int dispatch_on_kind(HandleKind kind, Body body) {
  return enter<Requires::initialization>("a Fortran attribute call", {}, [&] {
    switch (kind) {
      case HandleKind::win: return body.template operator()<Window>();
      case HandleKind::datatype: return body.template operator()<TypeHandle>();
      default: return body.template operator()<Communicator>();
    }
  });
}

}  // namespace

int MPIR_Fortran_adopt_keyval(HandleKind kind, int* keyval, const KeyvalCallbacks* callbacks) {
  return dispatch_on_kind(kind, [&]<class T>() {
    free_keyval<T>(*keyval);
    *keyval = callbacks->extra_state.get_width() == Width::integer
                  ? make<FortranKeyval<T, int>>(*callbacks)->share_number()
                  : make<FortranKeyval<T, MPI_Aint>>(*callbacks)->share_number();
  });
}

int MPIR_Fortran_adopt_attribute(HandleKind kind, int owner, int keyval, Width width) {
  return dispatch_on_kind(kind, [&]<class T>() {
    const Keyval& key = UserKeyval::find(HandleTraits<T>::kind, keyval);
    if (const AttributeValue* value = get_owner<T>(owner).attributes.find(key))
      const_cast<AttributeValue*>(value)->form = get_attribute_form(width);
  });
}

int MPIR_Fortran_read_attribute(HandleKind kind, int owner, int keyval, MPI_Aint* value) {
  return dispatch_on_kind(kind, [&]<class T>() {
    if (const auto view = find_attribute(get_owner<T>(owner), keyval)) *value = convert_to_fortran(*view);
  });
}

int MPIR_Fortran_adopt_operation(MPI_Op op) {
  return enter<Requires::initialization>("MPI_Op_create", {}, [&] {
    static_cast<CallbackOperation&>(get_object<Operation>(op, "op")).language = Language::fortran;
  });
}

int MPIR_Fortran_adopt_error_handler(MPI_Errhandler handler) {
  return enter<Requires::nothing>("the creation of a Fortran error handler", {}, [&] {
    get_object<ErrorHandler>(handler, "errhandler").language = Language::fortran;
  });
}

int MPIR_Fortran_count_peers(int comm, Peers peers) {
  const NoLock lock("a Fortran collective");
  const Communicator* found = find_object<Communicator>(abi::to_handle<MPI_Comm>(comm));
  if (found == nullptr) return 0;
  if (peers == Peers::all) return found->size();
  if (!found->topology) return 0;
  const Topology& topology = *found->topology;
  return static_cast<int>((peers == Peers::sources ? topology.sources : topology.destinations).size());
}

}  // namespace weft::fortran
