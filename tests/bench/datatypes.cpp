// Derived datatypes: packing, committing, sending, converting and serializing each layout of shapes.hpp
// or, in a seeded run, of drawn_shapes.hpp.
#include <dlfcn.h>

#include <cstring>

#include "drawn_shapes.hpp"
#include "message_set.hpp"
#include "shapes.hpp"

namespace bench {
namespace {

// A shape, with the reference implementations of packing and unpacking it.
struct PackCase {
  std::string label;
  int count;
  std::function<MPI_Datatype()> make_type;
  std::function<void(const unsigned char*in, unsigned char*out)> pack_manually, unpack_manually;
  size_t span, size;
  Variant variant;      // on one rank, its offsets are those of the layout and of the packed bytes
  bool is_peer_packed;  // rank 1 sends and receives contiguous bytes
};

class PackBenchmark {
 public:
  explicit PackBenchmark(const PackCase& pack_case)
      : case_(pack_case),
        type_(pack_case.make_type()),
        source_(make_pattern(pack_case.span, 1, pack_case.variant.offsets[rank])),
        target_(pack_case.span, 0xa0 + rank, source_.get_allocator()),  // the gaps differ by rank
        expected_(target_),
        stream_(pack_case.size, Bytes::allocator_type{pack_case.variant.offsets[1]}),
        packed_(stream_) {
    MPI_Type_commit(&type_);
    pack_case.pack_manually(source_.data(), stream_.data());
    pack_case.unpack_manually(stream_.data(), expected_.data());
  }
  PackBenchmark(const PackBenchmark&) = delete;
  ~PackBenchmark() { MPI_Type_free(&type_); }

  void pack() {
    measure(1, [&] { pack_with(type_); });
    require(packed_ == stream_);
  }

  void unpack() {
    measure(1, [&] {
      int offset = 0;
      MPI_Unpack(stream_.data(), stream_.size(), &offset, target_.data(), case_.count, type_, world);
    });
    require(target_ == expected_);
  }

  void pack_manually() {
    measure(1, [&] { case_.pack_manually(source_.data(), packed_.data()); });
    require(packed_ == stream_);
  }

  void unpack_manually() {
    measure(1, [&] { case_.unpack_manually(stream_.data(), target_.data()); });
    require(target_ == expected_);
  }

  // Build, commit, use once, free: the cost for a code with changing halos.
  void commit() {
    measure(1, [&] { use_once(case_.make_type()); });
    require(packed_ == stream_);
  }

  void send() {
    if (rank == 1 && case_.is_peer_packed) {
      measure_ping_pong(case_.variant, packed_.data(), packed_.size(), MPI_PACKED, [] {});
      return require(packed_ == stream_);
    }
    if (rank == 0) target_ = expected_;
    measure_ping_pong(case_.variant, target_.data(), case_.count, type_, [] {});
    require(target_ == expected_);
  }

  void pack_external() {
    measure(1, [&] { to_external(); });
    from_external();
    require(target_ == expected_);
  }

  void unpack_external() {
    to_external();
    measure(1, [&] { from_external(); });
    require(target_ == expected_);
  }

  // Only Weft has these calls, and its build of this program also runs on other libraries.
  static inline const auto to_bytes = reinterpret_cast<int (*)(MPI_Datatype, void*, MPI_Count, MPI_Count*)>(
      dlsym(RTLD_DEFAULT, "MPIX_Type_serialize"));
  static inline const auto from_bytes = reinterpret_cast<int (*)(const void*, MPI_Count, MPI_Datatype*)>(
      dlsym(RTLD_DEFAULT, "MPIX_Type_deserialize"));

  void serialize() {
    Bytes bytes;
    measure(1, [&] {  // a fresh type, since a library may cache the serialized form
      MPI_Datatype new_type = case_.make_type();
      store(new_type, bytes);
      MPI_Type_free(&new_type);
    });
    use_once(load(bytes));
    require(packed_ == stream_);
  }

  void deserialize() {
    Bytes bytes;
    store(type_, bytes);
    measure(1, [&] { use_once(load(bytes)); });
    require(packed_ == stream_);
  }

 private:
  void pack_with(MPI_Datatype type) {
    int offset = 0;
    MPI_Pack(source_.data(), case_.count, type, packed_.data(), packed_.size(), &offset, world);
  }

  void use_once(MPI_Datatype new_type) {
    MPI_Type_commit(&new_type);
    pack_with(new_type);
    MPI_Type_free(&new_type);
  }

  void to_external() {
    MPI_Aint offset = 0;
    MPI_Pack_external("external32", source_.data(), case_.count, type_, packed_.data(), packed_.size(),
                      &offset);
  }

  void from_external() {
    MPI_Aint offset = 0;
    MPI_Unpack_external("external32", packed_.data(), packed_.size(), &offset, target_.data(), case_.count,
                        type_);
  }

  static void store(MPI_Datatype type, Bytes& bytes) {
    MPI_Count size = 0;
    to_bytes(type, nullptr, 0, &size);
    bytes.resize(size);
    to_bytes(type, bytes.data(), size, &size);
  }

  static MPI_Datatype load(const Bytes& bytes) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    from_bytes(bytes.data(), std::ssize(bytes), &type);
    return type;
  }

  const PackCase& case_;
  MPI_Datatype type_;
  Bytes source_, target_, expected_, stream_, packed_;
};

void run_pack_case(const std::string& suite, const PackCase& pack_case) {
  const struct {
    const char *suite, *name;
    void (PackBenchmark::*time)();
  } kinds[] = {
      {"pack", "pack/", &PackBenchmark::pack},
      {"pack", "unpack/", &PackBenchmark::unpack},
      {"loop", "pack/", &PackBenchmark::pack_manually},
      {"loop", "unpack/", &PackBenchmark::unpack_manually},
      {"commit", "commit/", &PackBenchmark::commit},
      {"typed", "typed/", &PackBenchmark::send},
      {"external32", "pack/", &PackBenchmark::pack_external},
      {"external32", "unpack/", &PackBenchmark::unpack_external},
      {"serialize", "serialize/", &PackBenchmark::serialize},
      {"serialize", "deserialize/", &PackBenchmark::deserialize},
  };
  for (const auto& kind : kinds)
    if (suite == kind.suite && begin_case(kind.name + pack_case.label))
      (PackBenchmark(pack_case).*kind.time)();
}

template <class Shape>
void run_shape(const std::string& suite, const std::string& label, const Shape& shape,
               const Variant& variant = {}, bool is_peer_packed = false) {
  size_t size = 0;
  shape.for_each_block([&](size_t, size_t length) { size += length; });
  const auto pack = [&](const unsigned char* __restrict in, unsigned char* __restrict out) {
    shape.for_each_block(
        [&](size_t offset, size_t length) { std::memcpy(out, in + offset, length), out += length; });
  };
  const auto unpack = [&](const unsigned char* __restrict in, unsigned char* __restrict out) {
    shape.for_each_block(
        [&](size_t offset, size_t length) { std::memcpy(out + offset, in, length), in += length; });
  };
  run_pack_case(suite, {label, shape.count, [&] { return shape.type(); }, pack, unpack, shape.span, size,
                        variant, is_peer_packed});
}

void run_drawn_shapes(const std::string& suite) {
  draw_shapes([&](const std::string& size_class, const DrawnShape& shape) {
    const Variant variant = draw_variant(sizeof(double));
    const bool is_peer_packed = draw_integer(0, 3) == 0;
    std::string label = size_class + "/" + shape.name;
    if (suite == "typed")
      label += (is_peer_packed ? "/to-packed" : "") + variant.get_suffix();
    else
      label += "/" + variant.format_offsets();
    run_shape(suite, label, shape, variant, is_peer_packed);
  });
}

}  // namespace

void run(const std::string& suite) {
  if (suite == "serialize" && !PackBenchmark::to_bytes) return;
  if (seed != 0) return run_drawn_shapes(suite);
  run_shape(suite, "one-struct", Particles{1});
  for (const bool large : {false, true}) {
    const std::string size = large ? "-large" : "-small";
    run_shape(suite, "doubles" + size, Strided<8, 2>{MPI_DOUBLE, large ? 150000 : 500});
    run_shape(suite, "bytes" + size, Strided<1, 3>{MPI_BYTE, large ? 640 * 480 : 4000});
    run_shape(suite, "face" + size, GridFace{large ? 132 : 20});
    run_shape(suite, "particles" + size, Particles{large ? 30000 : 120});
    run_shape(suite, "mesh" + size, MeshNodes{large ? 50000 : 300});
    run_shape(suite, "ragged" + size, Ragged{large ? 30000 : 130});
    run_shape(suite, "transpose" + size, Transpose{large ? 512 : 16});
    run_shape(suite, "fields" + size, FieldHalos{large ? 120 : 12});
    run_shape(suite, "lattice" + size, Lattice{large ? 128 : 12});
  }
}

}  // namespace bench
