// The random choices of a seeded run. A program draws a case's parameters before it calls begin_case, so that
// every rank and every library gets the same cases, whichever of them are skipped.
#pragma once

#include <cmath>
#include <initializer_list>
#include <random>
#include <string>

namespace bench {

inline unsigned seed;  // 0 selects the fixed cases
inline std::mt19937 random_engine;

// Both bounds are inclusive. The standard's distributions are avoided, since their results are unspecified.
inline int draw_integer(int min, int max) {
  return min + static_cast<int>(random_engine() % static_cast<unsigned>(max - min + 1));
}

inline bool draw_boolean() { return draw_integer(0, 1) == 1; }

struct SizeRange {
  int min, max;
};

// Each doubling of the size is equally likely.
inline int draw_size(SizeRange range) {
  const double fraction = static_cast<double>(random_engine()) / 0x1p32;
  return static_cast<int>(range.min * std::pow((range.max + 1.0) / range.min, fraction));
}

template <class T>
T draw_from(std::initializer_list<T> choices) {
  return choices.begin()[draw_integer(0, static_cast<int>(choices.size()) - 1)];
}

// A buffer's distance in bytes from the start of a cache line.
inline int draw_offset(int alignment) { return alignment * draw_integer(0, 64 / alignment - 1); }

enum Form { blocking, nonblocking, persistent };
inline constexpr const char* form_names[] = {"blocking", "nonblocking", "persistent"};

inline Form draw_form() { return draw_from({blocking, nonblocking, persistent}); }

// How a case sends and receives. calls.F90 has the same structure.
struct Variant {
  Form form = blocking;
  int has_wildcards = 0;  // receives name MPI_ANY_SOURCE and MPI_ANY_TAG
  int offsets[2] = {};    // of rank 0's and rank 1's buffers

  std::string format_offsets() const {
    return "+" + std::to_string(offsets[0]) + "+" + std::to_string(offsets[1]);
  }

  // What follows a case's name, which is nothing in a fixed case.
  std::string get_suffix() const {
    if (seed == 0) return "";
    return std::string("/") + form_names[form] + (has_wildcards ? "-wildcards/" : "/") + format_offsets();
  }
};

inline Variant draw_variant(int alignment) {
  return {draw_form(), draw_integer(0, 2) == 0, {draw_offset(alignment), draw_offset(alignment)}};
}

}  // namespace bench
