// Memory layouts that applications describe with derived datatypes.
//
// A shape has `span` (the bytes of memory that it lies in), `count`, `type()` and `for_each_block(f)`, which
// calls f(offset, length) in type-map order. That is both the oracle and the loop that a user would write.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <random>
#include <vector>

namespace bench {

inline MPI_Datatype resize_type(MPI_Datatype type, MPI_Aint extent) {
  MPI_Datatype result;
  MPI_Type_create_resized(type, 0, extent, &result);
  MPI_Type_free(&type);
  return result;
}

inline std::vector<int> make_sorted_sample(int sample_size, int population_size) {
  std::vector<int> all(population_size), chosen;
  std::iota(all.begin(), all.end(), 0);
  std::sample(all.begin(), all.end(), std::back_inserter(chosen), sample_size, std::mt19937(population_size));
  return chosen;
}

// One element in every Stride: real parts of complex numbers, one color of an image.
template <size_t Width, size_t Stride>
struct Strided {
  MPI_Datatype element;
  int n, count = 1;
  size_t span = Width * Stride * n;
  MPI_Datatype type() const {
    MPI_Datatype t;
    MPI_Type_vector(n, 1, Stride, element, &t);
    return t;
  }
  template <class F>
  void for_each_block(F f) const {
    for (size_t i = 0, end = n; i < end; ++i) f(i * Stride * Width, Width);
  }
};

// The two-cell-deep face of an n^3 grid of doubles that cuts across the fastest index.
struct GridFace {
  int n, count = 1;
  size_t span = size_t(8) * n * n * n;
  MPI_Datatype type() const {
    int sizes[] = {n, n, n}, part[] = {n - 4, n - 4, 2}, starts[] = {2, 2, 2};
    MPI_Datatype t;
    MPI_Type_create_subarray(3, sizes, part, starts, MPI_ORDER_C, MPI_DOUBLE, &t);
    return t;
  }
  template <class F>
  void for_each_block(F f) const {
    const size_t m = n;
    for (size_t z = 2; z < m - 2; ++z)
      for (size_t y = 2; y < m - 2; ++y) f(((z * m + y) * m + 2) * 8, 16);
  }
};

// Some fields of an array of structs.
struct Particles {
  struct Particle {
    double position[3], force[3];
    int id, cell;
    float mass;
    char kind;
  };
  int count;
  size_t span = sizeof(Particle) * count;
  MPI_Datatype type() const {
    int lengths[] = {3, 1, 1, 1};
    MPI_Aint offset[] = {offsetof(Particle, position), offsetof(Particle, id), offsetof(Particle, mass),
                         offsetof(Particle, kind)};
    MPI_Datatype types[] = {MPI_DOUBLE, MPI_INT, MPI_FLOAT, MPI_CHAR}, t;
    MPI_Type_create_struct(4, lengths, offset, types, &t);
    return resize_type(t, sizeof(Particle));
  }
  template <class F>
  void for_each_block(F f) const {
    for (size_t p = 0, end = span; p < end; p += sizeof(Particle)) {
      f(p, 24), f(p + offsetof(Particle, id), 4), f(p + offsetof(Particle, mass), 5);
    }
  }
};

// The boundary nodes of an unstructured mesh, three floats each.
struct MeshNodes {
  int n, count = 1;
  std::vector<int> nodes = make_sorted_sample(n, 5 * n);
  size_t span = size_t(12) * 5 * n;
  MPI_Datatype type() const {
    MPI_Datatype node, t;
    MPI_Type_contiguous(3, MPI_FLOAT, &node);
    MPI_Type_create_indexed_block(n, 1, nodes.data(), node, &t);
    MPI_Type_free(&node);
    return t;
  }
  template <class F>
  void for_each_block(F f) const {
    for (size_t node : nodes) f(node * 12, 12);
  }
};

// Runs of one to seven doubles, as rows of a sparse matrix.
struct Ragged {
  int n, count = 1;
  std::vector<int> starts, lengths;
  size_t span = 0;
  explicit Ragged(int runs) : n(runs) {
    std::mt19937 random(runs);
    for (int i = 0, offset = 0; i < n; ++i) {
      starts.push_back(offset), lengths.push_back(1 + random() % 7);
      offset += lengths.back() + 1 + random() % 5;
      span = size_t(offset) * 8;
    }
  }
  MPI_Datatype type() const {
    MPI_Datatype t;
    MPI_Type_indexed(n, lengths.data(), starts.data(), MPI_DOUBLE, &t);
    return t;
  }
  template <class F>
  void for_each_block(F f) const {
    for (int i = 0; i < n; ++i) f(size_t(starts[i]) * 8, size_t(lengths[i]) * 8);
  }
};

// A matrix of complex doubles read column by column, as in a parallel FFT.
struct Transpose {
  int count;
  size_t span = size_t(16) * count * count;
  MPI_Datatype type() const {
    MPI_Datatype t;
    MPI_Type_vector(count, 1, count, MPI_C_DOUBLE_COMPLEX, &t);
    return resize_type(t, 16);
  }
  template <class F>
  void for_each_block(F f) const {
    const size_t n = count;
    for (size_t column = 0; column < n; ++column)
      for (size_t row = 0; row < n; ++row) f((row * n + column) * 16, 16);
  }
};

// The same three-cell halo of four separate fields, as a weather code sends it.
struct FieldHalos {
  int n, count = 1;
  size_t field = size_t(4) * 20 * n * n, span = 4 * field;
  MPI_Datatype type() const {
    int sizes[] = {n, 20, n}, part[] = {3, 20, n - 6}, starts[] = {3, 0, 3}, lengths[] = {1, 1, 1, 1};
    MPI_Datatype halo, t;
    MPI_Type_create_subarray(3, sizes, part, starts, MPI_ORDER_FORTRAN, MPI_FLOAT, &halo);
    MPI_Aint step = field, offset[] = {0, step, 2 * step, 3 * step};
    MPI_Datatype types[] = {halo, halo, halo, halo};
    MPI_Type_create_struct(4, lengths, offset, types, &t);
    MPI_Type_free(&halo);
    return t;
  }
  template <class F>
  void for_each_block(F f) const {
    const size_t m = n, step = field;
    for (size_t v = 0; v < 4; ++v)
      for (size_t row = 3 * 20; row < (m - 3) * 20; ++row) f(v * step + (row * m + 3) * 4, 12);
  }
};

// A face of a four-dimensional lattice: vectors of vectors of 24-byte sites.
struct Lattice {
  int n, count = 1;
  size_t half = size_t(24) * n * n * 8, span = 2 * half;
  MPI_Datatype type() const {
    MPI_Datatype site, slab, t;
    MPI_Type_contiguous(6, MPI_FLOAT, &site);
    MPI_Type_vector(n, n / 2, n * 8, site, &slab);
    MPI_Type_create_hvector(2, 1, half, slab, &t);
    MPI_Type_free(&site), MPI_Type_free(&slab);
    return t;
  }
  template <class F>
  void for_each_block(F f) const {
    for (size_t parity = 0; parity < 2; ++parity)
      for (int i = 0; i < n; ++i) f(parity * half + size_t(24) * i * n * 8, size_t(24) * (n / 2));
  }
};

}  // namespace bench
