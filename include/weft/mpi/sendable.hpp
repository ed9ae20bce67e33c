// Which C++ types can be sent, and the datatype of each.
#pragma once

#include <weft/mpi/datatype.hpp>
#include <weft/mpi/members.hpp>

#include <complex>
#include <concepts>

namespace weft::mpi {

// Specialize this with `static Datatype datatype()` for a type whose members cannot be deduced.
template <class T>
struct Describe {};

namespace detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept Integer = OneOf<T, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                        unsigned long, long long, unsigned long long>;
template <class T>
concept Real = OneOf<T, float, double, long double>;
template <class T>
concept Complex = OneOf<T, std::complex<float>, std::complex<double>, std::complex<long double>>;
template <class T>
concept Named = Integer<T> || Real<T> || Complex<T> ||
    OneOf<T, bool, char, wchar_t, char8_t, char16_t, char32_t, std::byte>;

template <Named T>
MPI_Datatype get_named_type() {
  if constexpr (OneOf<T, bool>) return MPI_CXX_BOOL;
  if constexpr (OneOf<T, std::byte>) return MPI_BYTE;
  if constexpr (OneOf<T, char>) return MPI_CHAR;
  if constexpr (OneOf<T, wchar_t>) return MPI_WCHAR;
  if constexpr (OneOf<T, char16_t>) return MPI_UINT16_T;
  if constexpr (OneOf<T, char32_t>) return MPI_UINT32_T;
  if constexpr (OneOf<T, signed char>) return MPI_SIGNED_CHAR;
  if constexpr (OneOf<T, unsigned char, char8_t>) return MPI_UNSIGNED_CHAR;
  if constexpr (OneOf<T, short>) return MPI_SHORT;
  if constexpr (OneOf<T, unsigned short>) return MPI_UNSIGNED_SHORT;
  if constexpr (OneOf<T, int>) return MPI_INT;
  if constexpr (OneOf<T, unsigned>) return MPI_UNSIGNED;
  if constexpr (OneOf<T, long>) return MPI_LONG;
  if constexpr (OneOf<T, unsigned long>) return MPI_UNSIGNED_LONG;
  if constexpr (OneOf<T, long long>) return MPI_LONG_LONG;
  if constexpr (OneOf<T, unsigned long long>) return MPI_UNSIGNED_LONG_LONG;
  if constexpr (OneOf<T, float>) return MPI_FLOAT;
  if constexpr (OneOf<T, double>) return MPI_DOUBLE;
  if constexpr (OneOf<T, long double>) return MPI_LONG_DOUBLE;
  if constexpr (OneOf<T, std::complex<float>>) return MPI_CXX_FLOAT_COMPLEX;
  if constexpr (OneOf<T, std::complex<double>>) return MPI_CXX_DOUBLE_COMPLEX;
  if constexpr (OneOf<T, std::complex<long double>>) return MPI_CXX_LONG_DOUBLE_COMPLEX;
}

template <class T>
concept Described = requires {
  Describe<T>::datatype();
};

// Weaker than trivially copyable, which pairs and tuples are not.
template <class T>
concept CopiedAsBytes = std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T> &&
    std::is_default_constructible_v<T>;

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

template <class T>
inline constexpr bool is_pair_or_tuple = false;
template <class First, class Second>
inline constexpr bool is_pair_or_tuple<std::pair<First, Second>> = true;
template <class... Members>
inline constexpr bool is_pair_or_tuple<std::tuple<Members...>> = sizeof...(Members) > 0;

template <class T>
constexpr bool sendable();

template <class... Members>
constexpr bool all_sendable(std::tuple<Members&...>*) {
  return (sendable<std::remove_const_t<Members>>() && ...);
}

template <class T>
constexpr bool sendable() {
  if constexpr (Named<T> || std::is_enum_v<T>) {
    return true;
  } else if constexpr (std::is_bounded_array_v<T>) {
    return sendable<std::remove_const_t<std::remove_extent_t<T>>>();
  } else if constexpr (!CopiedAsBytes<T>) {
    return false;
  } else if constexpr (Described<T>) {
    return true;
  } else if constexpr (is_std_array<T>) {
    return sendable<std::remove_const_t<typename T::value_type>>();
  } else if constexpr (is_pair_or_tuple<T> || PlainStruct<T>) {
    return all_sendable(static_cast<decltype(tie_members(std::declval<T&>()))*>(nullptr));
  } else {
    return false;
  }
}

}  // namespace detail

// A self-contained type: it has no pointer or reference.
template <class T>
concept Sendable = detail::sendable<std::remove_const_t<T>>();

template <Sendable T>
Datatype datatype_of();

namespace detail {

template <class T, class... Members>
Datatype create_struct_type(const T& object, const Members&... members) {
  const auto address = [](const auto& object) {
    return reinterpret_cast<const char*>(std::addressof(object));
  };
  const Datatype::Field fields[] = {{address(members) - address(object), datatype_of<Members>()}...};
  return Datatype::structure(fields, sizeof(T));
}

template <class T>
Datatype build_type() {
  if constexpr (Described<T>) {
    return Describe<T>::datatype().resized(0, sizeof(T));
  } else if constexpr (std::is_array_v<T>) {
    return datatype_of<std::remove_extent_t<T>>().contiguous(std::extent_v<T>);
  } else if constexpr (is_std_array<T>) {
    return datatype_of<typename T::value_type>().contiguous(std::tuple_size_v<T>).resized(0, sizeof(T));
  } else {
    const auto sample = std::make_unique<T>();
    return std::apply([&](const auto&... members) { return create_struct_type(*sample, members...); },
                      tie_members(*sample));
  }
}

template <Sendable T>
MPI_Datatype get_native_type() {
  if constexpr (std::is_const_v<T>) {
    return get_native_type<std::remove_const_t<T>>();
  } else if constexpr (Named<T>) {
    return get_named_type<T>();
  } else if constexpr (std::is_enum_v<T>) {
    return get_native_type<std::underlying_type_t<T>>();
  } else {
    static constinit CachedType cached;
    return cached.get([] { return build_type<T>(); });
  }
}

template <std::size_t Size>
MPI_Datatype get_opaque_type() {
  static constinit CachedType cached;
  return cached.get([] { return Datatype(MPI_BYTE).contiguous(Size); });
}

}  // namespace detail

// The datatype that every call uses for T. It is valid until MPI_Finalize.
template <Sendable T>
Datatype datatype_of() {
  return Datatype(detail::get_native_type<T>());
}

// For Describe: these members of T, or all of its bytes.
template <class T, Sendable... Members>
Datatype datatype_of_members(Members T::*... members) {
  const auto sample = std::make_unique<T>();
  return detail::create_struct_type(*sample, (*sample).*members...);
}

template <class T>
Datatype datatype_of_bytes() {
  return Datatype(detail::get_opaque_type<sizeof(T)>());
}

}  // namespace weft::mpi
