// Predefined and user-defined reduction operations.
#include <algorithm>

#include "abi/cxx_bindings/hooks.hpp"
#include "api/callback_operation.hpp"
#include "api/entry.hpp"
#include "api/freed_handle.hpp"
#include "api/type_handle.hpp"

namespace weft::api {

template <>
void bind_predefined<Kind::op>(Id id) {
  // In the order of Operator.
  const MPI_Op handles[predefined_operator_count] = {MPI_SUM,    MPI_PROD,   MPI_MAX,     MPI_MIN,  MPI_LAND,
                                                     MPI_LOR,    MPI_LXOR,   MPI_BAND,    MPI_BOR,  MPI_BXOR,
                                                     MPI_MAXLOC, MPI_MINLOC, MPI_REPLACE, MPI_NO_OP};
  for (int i = 0; i < predefined_operator_count; ++i) {
    if (id == all_predefined || abi::to_id(handles[i]) == id)
      bind(handles[i], Operation::get_predefined(static_cast<Operator>(i)));
  }
}

namespace {

template <class Length>
class UserOperation final : public CallbackOperation {
 public:
  using Function = void(void*, void*, Length*, MPI_Datatype*);

  UserOperation(Function* function, bool commutative) : CallbackOperation(commutative), function_(function) {}

  void invoke(const Byte* in, Byte* inout, Count count, const Datatype& type,
              const Object& handle) const override {
    require_primary_lock();
    // The user may have freed the handle since a nonblocking call began, and must still get a valid one.
    const Id id = RegistryOf<TypeHandle>::share(handle);
    for (Count done = 0, part = 0; done < count; done += part) {
      part = std::min<Count>(count - done, std::numeric_limits<Length>::max());
      auto length = static_cast<Length>(part);
      CallbackHandle datatype(abi::to_handle<MPI_Datatype>(id));
      const Count offset = done * type.get_extent();
      const ProgressContext::Unlocked unlocked(get_progress());
      MPI_Datatype* argument = datatype.get_address(language);
      if (cxx_callback == nullptr) {
        function_(add_offset(in, offset), add_offset(inout, offset), &length, argument);
      } else if constexpr (std::is_same_v<Length, int>) {
        auto* proxy = reinterpret_cast<cxx::OpProxy*>(reinterpret_cast<cxx::Callback>(function_));
        proxy(add_offset(in, offset), add_offset(inout, offset), &length, argument, cxx_callback);
      }
    }
    RegistryOf<TypeHandle>::release(handle);
  }

  cxx::Callback cxx_callback = nullptr;

 private:
  Function* function_;
};

template <class Length>
void Op_create(void (*user_fn)(void*, void*, Length*, MPI_Datatype*), int commute, HandleSlot<Operation> op) {
  op.set(make<UserOperation<Length>>(require_non_null(user_fn, "user_fn"), commute != 0).get());
}

void Op_free(HandleSlot<Operation> op) {
  if (discard_if_freed(op, "MPI_Op_free")) return;
  const Operation& operation = op.get();
  if (!operation.is_user())
    fail(ErrorClass::op, "op is {}, which is predefined", get_operator_name(operation.get_operator()));
  op.release(operation);
}

void Op_commutative(const Operation& op, int& commute) { commute = op.is_commutative(); }

}  // namespace
}  // namespace weft::api

#ifndef WEFT_ABI_STANDARD
void weft::cxx::MPIR_Cxx_set_op_callback(MPI_Op op, Callback callback) {
  using namespace api;
  const PrimaryLock lock("the creation of a C++ operation");
  auto* operation = dynamic_cast<UserOperation<int>*>(find_object<Operation>(op));
  if (operation != nullptr) operation->cxx_callback = callback;
}
#endif

#include "entries/operations.inc"
