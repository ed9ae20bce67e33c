// Random types are transferred in serialized form with their data: to another rank, and through a file to a
// later job. The job of two ranks writes the file, and the jobs of one read it, in every ABI. Its types keep
// the bounds of the ABI that wrote them, so it also holds their offsets and extents.
//
// ranks: 2 1
// fabric: 2 1
#include <algorithm>
#include <vector>

#include "type_generator.hpp"

namespace {

constexpr int rounds = 300;
constexpr const char* file_name = "types-and-data";

void assert_contents(MPI_Datatype type, const Recipe& recipe) {
  MPI_Count sizes[4];
  int combiner = 0, small[3];
  OK(MPI_Type_get_envelope_c(type, &sizes[0], &sizes[1], &sizes[2], &sizes[3], &combiner));
  assert_int_equal(combiner, recipe.combiner);
  if (combiner == MPI_COMBINER_NAMED) {
    assert_true(type == recipe.type);
    return;
  }
  Ints integers(sizes[0]);
  Aints addresses(sizes[1]);
  Counts large_counts(sizes[2]);
  std::vector<MPI_Datatype> children(sizes[3]);
  const int expected_class = recipe.large ? MPI_ERR_TYPE : MPI_SUCCESS;
  FAILS(expected_class, MPI_Type_get_envelope(type, &small[0], &small[1], &small[2], &combiner));
  FAILS(expected_class, MPI_Type_get_contents(type, sizes[0], sizes[1], sizes[3], integers.data(),
                                              addresses.data(), children.data()));
  if (recipe.large) {
    OK(MPI_Type_get_contents_c(type, sizes[0], sizes[1], sizes[2], sizes[3], integers.data(),
                               addresses.data(), large_counts.data(), children.data()));
  } else {
    assert_true(small[0] == sizes[0] && small[1] == sizes[1] && small[2] == sizes[3]);
  }
  assert_true(integers == recipe.integers && addresses == recipe.addresses &&
              large_counts == recipe.large_counts);
  assert_int_equal(children.size(), recipe.children.size());
  for (size_t i = 0; i < children.size(); ++i) {
    assert_contents(children[i], recipe.children[i]);
    if (recipe.children[i].combiner != MPI_COMBINER_NAMED) OK(MPI_Type_free(&children[i]));
  }
}

// The memory of one element. Each byte's value follows from its offset, so overlapping entries agree.
class Memory {
 public:
  Memory(const Recipe& recipe, bool filled) {
    MPI_Aint last = 0;
    for (const MPI_Aint offset : recipe.offsets)
      first_ = std::min(first_, offset), last = std::max(last, offset);
    bytes_.resize(last - first_ + 1);
    for (const MPI_Aint offset : recipe.offsets)
      bytes_[offset - first_] = filled ? 1 + (offset - first_) % 127 : 0;
  }
  char* origin() { return bytes_.data() - first_; }
  bool operator==(const Memory&) const = default;

 private:
  MPI_Aint first_ = 0;
  Bytes bytes_;
};

Bytes serialize(MPI_Datatype type) {
  MPI_Count size = 0;
  OK(MPIX_Type_serialize(type, nullptr, 0, &size));
  Bytes serialized(size);
  OK(MPIX_Type_serialize(type, serialized.data(), size, &size));
  return serialized;
}

Aints get_bounds(MPI_Datatype type) {
  Aints bounds(2);
  OK(MPI_Type_get_extent(type, &bounds[0], &bounds[1]));
  return bounds;
}

// Rebuilds a type, has `fill` put data in memory with it, and checks both against the recipe.
template <class Fill>
void rebuild(const Bytes& serialized, const Recipe& recipe, Fill fill) {
  MPI_Datatype type;
  OK(MPIX_Type_deserialize(serialized.data(), std::ssize(serialized), &type));
  assert_contents(type, recipe);
  assert_true(serialize(type) == serialized);
  OK(MPI_Type_commit(&type));
  Memory memory(recipe, false);
  fill(memory.origin(), type);
  assert_true(memory == Memory(recipe, true));
  OK(MPI_Type_free(&type));
}

template <class Vector>
void store(const Vector& values, FILE* file) {
  const size_t size = values.size();
  assert_int_equal(fwrite(&size, sizeof size, 1, file), 1);
  if (size > 0) assert_int_equal(fwrite(values.data(), sizeof values[0], size, file), size);
}

template <class Vector>
Vector load(FILE* file) {
  size_t size = 0;
  assert_int_equal(fread(&size, sizeof size, 1, file), 1);
  Vector values(size);
  if (size > 0) assert_int_equal(fread(values.data(), sizeof values[0], size, file), size);
  return values;
}

void send_and_store(Recipe& recipe, FILE* file) {
  MPI_Count position = 0;
  const Bytes serialized = serialize(recipe.type);
  Bytes packed(recipe.offsets.size());
  OK(MPI_Type_commit(&recipe.type));
  Memory memory(recipe, true);
  OK(MPI_Send_c(serialized.data(), std::ssize(serialized), MPI_BYTE, 1, 0, WORLD));
  OK(MPI_Send(memory.origin(), 1, recipe.type, 1, 1, WORLD));
  OK(MPI_Pack_c(memory.origin(), 1, recipe.type, packed.data(), std::ssize(packed), &position, WORLD));
  for (size_t i = 0; i < packed.size(); ++i) assert_int_equal(packed[i], memory.origin()[recipe.offsets[i]]);
  store(serialized, file);
  store(packed, file);
  store(recipe.offsets, file);
  store(get_bounds(recipe.type), file);
}

void receive(const Recipe& recipe) {
  MPI_Status status;
  int size = 0;
  OK(MPI_Probe(0, 0, WORLD, &status));
  OK(MPI_Get_count(&status, MPI_BYTE, &size));
  Bytes serialized(size);
  OK(MPI_Recv(serialized.data(), size, MPI_BYTE, 0, 0, WORLD, &status));
  rebuild(serialized, recipe,
          [&](char* origin, MPI_Datatype type) { OK(MPI_Recv(origin, 1, type, 0, 1, WORLD, &status)); });
}

void read_from_file(Recipe& recipe, FILE* file) {
  const Bytes serialized = load<Bytes>(file), packed = load<Bytes>(file);
  recipe.offsets = load<Aints>(file);
  const Aints bounds = load<Aints>(file);
  rebuild(serialized, recipe, [&](char* origin, MPI_Datatype type) {
    assert_true(get_bounds(type) == bounds);
    MPI_Count position = 0;
    OK(MPI_Unpack_c(packed.data(), std::ssize(packed), &position, origin, 1, type, WORLD));
  });
}

TEST(random_types_are_transferred_with_their_data) {
  FILE* file = rank == 0 ? fopen(file_name, ranks == 1 ? "rb" : "wb") : nullptr;
#ifndef WEFT_ABI_MPICH
  if (file == nullptr) skip();  // the first ABI's jobs were left out
#endif
  assert_true(rank != 0 || file != nullptr);
  Generator generator(2024);
  for (int round = 0; round < rounds; ++round) {
    Recipe recipe = generator.create_type(1 + round % 3);
    if (ranks == 1) {
      read_from_file(recipe, file);
    } else if (rank == 0) {
      send_and_store(recipe, file);
    } else {
      receive(recipe);
    }
    recipe.free();
  }
  if (file != nullptr) assert_int_equal(fclose(file), 0);
}

}  // namespace

RUN_TESTS(cmocka_unit_test(random_types_are_transferred_with_their_data))
