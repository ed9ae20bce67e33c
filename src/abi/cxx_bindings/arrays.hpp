// Conversions of array arguments to their C types. A bad length is left for the C function to report.
#pragma once

#include <vector>

namespace weft::cxx {

inline std::vector<int> to_integers(const bool* flags, int length) {
  return flags != nullptr && length > 0 ? std::vector<int>(flags, flags + length) : std::vector<int>();
}

template <class Object>
auto to_handles(const Object* objects, int length) {
  std::vector<decltype(Object::handle)> handles;
  for (int index = 0; objects != nullptr && index < length; ++index) handles.push_back(objects[index].handle);
  return handles;
}

}  // namespace weft::cxx
