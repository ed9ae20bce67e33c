// Finding the members of a plain struct, which C++20 can only do by trying each number of them.
#pragma once

#include <tuple>
#include <type_traits>

namespace weft::mpi::detail {

inline constexpr int max_members = 32;

// `has_members` is whether T has at least N members: `{}` initializes exactly one, even if that is an array.
// `tie` returns references to them, if it has exactly N.
template <int N>
struct Arity;

// Defines Arity<count>, and calls itself with one more name while any are left. Each rescan runs one step.
// clang-format off
#define WEFT_MPI_ARITIES(count, braces, names, next, ...)                                \
  template <>                                                                            \
  struct Arity<count> {                                                                  \
    template <class T>                                                                   \
    static constexpr bool has_members = requires { T{WEFT_MPI_LIST braces}; };                  \
    template <class T>                                                                   \
    static auto tie(T& object) {                                                          \
      auto& [WEFT_MPI_LIST names] = object;                                               \
      return std::tie(WEFT_MPI_LIST names);                                              \
    }                                                                                    \
  };                                                                                     \
  __VA_OPT__(WEFT_MPI_AGAIN WEFT_MPI_LATER(count + 1, (WEFT_MPI_LIST braces, {}),        \
                                           (WEFT_MPI_LIST names, next), __VA_ARGS__))
#define WEFT_MPI_AGAIN() WEFT_MPI_ARITIES
#define WEFT_MPI_LATER ()
#define WEFT_MPI_LIST(...) __VA_ARGS__
#define WEFT_MPI_SCAN(...) __VA_ARGS__
#define WEFT_MPI_SCAN_5(...) WEFT_MPI_SCAN(WEFT_MPI_SCAN(WEFT_MPI_SCAN(WEFT_MPI_SCAN(__VA_ARGS__))))
#define WEFT_MPI_SCAN_21(...) WEFT_MPI_SCAN_5(WEFT_MPI_SCAN_5(WEFT_MPI_SCAN_5(WEFT_MPI_SCAN_5(__VA_ARGS__))))

WEFT_MPI_SCAN_21(WEFT_MPI_SCAN_21(WEFT_MPI_ARITIES(
    1, ({}), (m1), m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15, m16, m17, m18, m19, m20, m21,
    m22, m23, m24, m25, m26, m27, m28, m29, m30, m31, m32, m33, unused, )))
// clang-format on

#undef WEFT_MPI_ARITIES
#undef WEFT_MPI_AGAIN
#undef WEFT_MPI_LATER
#undef WEFT_MPI_LIST
#undef WEFT_MPI_SCAN
#undef WEFT_MPI_SCAN_5
#undef WEFT_MPI_SCAN_21

template <class T, int Known = 0>
constexpr int count_members() {
  if constexpr (Known <= max_members) {
    if constexpr (Arity<Known + 1>::template has_members<T>) return count_members<T, Known + 1>();
  }
  return Known;
}

template <class T>
concept TupleLike = requires {
  std::tuple_size<T>::value;
};

template <class T>
inline constexpr bool has_few_members = count_members<T>() > 0 && count_members<T>() <= max_members;

template <class T>
concept PlainStruct = std::is_class_v<T> && std::is_aggregate_v<T> && has_few_members<T>;

template <class T>
auto tie_members(T& object) {
  if constexpr (TupleLike<T>) {
    return std::apply([](auto&... members) { return std::tie(members...); }, object);
  } else {
    return Arity<count_members<T>()>::tie(object);
  }
}

}  // namespace weft::mpi::detail
