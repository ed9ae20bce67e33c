// Function objects as reduction operations.
#pragma once

#include <weft/mpi/sendable.hpp>

#include <cstring>

namespace weft::mpi {

template <class Op, class T>
concept OperationOn = std::is_invocable_r_v<T, const Op&, const T&, const T&>;

struct Min {
  template <std::totally_ordered T>
  T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

struct Max {
  template <std::totally_ordered T>
  T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
};

template <class T, class Index = int>
struct Located {
  T value;
  Index index;
};

// Of equal values, these two take the lower index.
struct ArgMin {
  template <class T, class Index>
  Located<T, Index> operator()(const Located<T, Index>& a, const Located<T, Index>& b) const {
    return b.value < a.value || (!(a.value < b.value) && b.index < a.index) ? b : a;
  }
};

struct ArgMax {
  template <class T, class Index>
  Located<T, Index> operator()(const Located<T, Index>& a, const Located<T, Index>& b) const {
    return a.value < b.value || (!(b.value < a.value) && b.index < a.index) ? b : a;
  }
};

// Lets MPI combine in any order. Without this, a function gets its operands in the order of the ranks.
template <class Function>
struct Commutative {
  template <class T>
  auto operator()(const T& a, const T& b) const -> std::invoke_result_t<const Function&, const T&, const T&> {
    return function(a, b);
  }
  [[no_unique_address]] Function function;
};

template <class Function>
Commutative<Function> commutative(Function function) {
  return {std::move(function)};
}

namespace detail {

template <class Op>
inline constexpr bool commutes = OneOf<Op, Min, Max, ArgMin, ArgMax>;
template <class Function>
inline constexpr bool commutes<Commutative<Function>> = true;

template <class Op, template <class> class Standard, class T>
concept Is = OneOf<Op, Standard<void>, Standard<T>>;

template <class T>
concept LocatedByMpi = OneOf<T, Located<float>, Located<double>, Located<long>, Located<int>>;

// MPI's own operation for this function on T, or void if it has none.
template <class Op, class T>
auto get_predefined_op() {
  constexpr bool ordered = Integer<T> || Real<T>, number = ordered || Complex<T>;
  constexpr bool logical = OneOf<T, bool>, bits = Integer<T> || OneOf<T, std::byte>;
  if constexpr (number && Is<Op, std::plus, T>) return MPI_SUM;
  if constexpr (number && Is<Op, std::multiplies, T>) return MPI_PROD;
  if constexpr (ordered && OneOf<Op, Min>) return MPI_MIN;
  if constexpr (ordered && OneOf<Op, Max>) return MPI_MAX;
  if constexpr (logical && Is<Op, std::logical_and, T>) return MPI_LAND;
  if constexpr (logical && Is<Op, std::logical_or, T>) return MPI_LOR;
  if constexpr (bits && Is<Op, std::bit_and, T>) return MPI_BAND;
  if constexpr (bits && Is<Op, std::bit_or, T>) return MPI_BOR;
  if constexpr (bits && Is<Op, std::bit_xor, T>) return MPI_BXOR;
  if constexpr (LocatedByMpi<T> && OneOf<Op, ArgMin>) return MPI_MINLOC;
  if constexpr (LocatedByMpi<T> && OneOf<Op, ArgMax>) return MPI_MAXLOC;
}

template <class T>
MPI_Datatype get_predefined_operand_type() {
  if constexpr (OneOf<T, Located<float>>) return MPI_FLOAT_INT;
  if constexpr (OneOf<T, Located<double>>) return MPI_DOUBLE_INT;
  if constexpr (OneOf<T, Located<long>>) return MPI_LONG_INT;
  if constexpr (OneOf<T, Located<int>>) return MPI_2INT;
  if constexpr (Named<T>) return get_named_type<T>();
}

// out[i] = op(left[i], right[i]), on bytes that need not be aligned for T.
template <class T, class Op>
void combine(const Op& op, const void* left, const void* right, void* out, std::size_t count) {
  for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    T a{}, b{};
    std::memcpy(static_cast<void*>(&a), static_cast<const std::byte*>(left) + at, sizeof(T));
    std::memcpy(static_cast<void*>(&b), static_cast<const std::byte*>(right) + at, sizeof(T));
    const T result = static_cast<T>(op(std::as_const(a), std::as_const(b)));
    std::memcpy(static_cast<std::byte*>(out) + at, static_cast<const void*>(&result), sizeof(T));
  }
}

template <class Op>
concept Stateless = std::is_empty_v<Op> && std::is_default_constructible_v<Op>;

// MPI passes an operation no context but the datatype, so a function's state is an attribute of that.
inline int get_function_keyval() {
  static const int key = [] {
    int created = MPI_KEYVAL_INVALID;
    call(MPI_Type_create_keyval, MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &created, nullptr);
    Runtime::get().at_finalize([created]() mutable { try_call(MPI_Type_free_keyval, &created); });
    return created;
  }();
  return key;
}

// The two handles of a reduction of T by `op`, which must outlive this. A function's operands are whole
// objects as bytes, since MPI's scratch space for a struct type need not hold the padding at its end.
template <class T, class Op>
class BoundOperation {
 public:
  explicit BoundOperation(const Op& op) {
    if constexpr (!stateless) {
      context_type_ = datatype_of_bytes<T>().duplicate();
      call(MPI_Type_set_attr, context_type_.native(), get_function_keyval(),
           const_cast<Op*>(std::addressof(op)));
    }
  }

  MPI_Datatype type() const {
    if constexpr (predefined) {
      return get_predefined_operand_type<T>();
    } else {
      return stateless ? get_opaque_type<sizeof(T)>() : context_type_.native();
    }
  }

  static MPI_Op op() {
    if constexpr (predefined) {
      return get_predefined_op<Op, T>();
    } else {
      static constinit CachedHandle<MPI_Op, MPI_Op_free> cached;
      return cached.get([] {
        MPI_Op created = MPI_OP_NULL;
        call(MPI_Op_create, apply, commutes<Op>, &created);
        return created;
      });
    }
  }

 private:
  static constexpr bool predefined = !std::is_void_v<decltype(get_predefined_op<Op, T>())>;
  static constexpr bool stateless = Stateless<Op>;

  static void apply(void* in, void* inout, int* count, MPI_Datatype* type) noexcept {
    if constexpr (stateless) {
      combine<T>(Op{}, in, inout, inout, static_cast<std::size_t>(*count));
    } else {
      void* op = nullptr;
      int found = 0;
      MPI_Type_get_attr(*type, get_function_keyval(), &op, &found);
      if (found == 0) std::terminate();
      combine<T>(*static_cast<const Op*>(op), in, inout, inout, static_cast<std::size_t>(*count));
    }
  }

  Datatype context_type_;
};

}  // namespace detail
}  // namespace weft::mpi
