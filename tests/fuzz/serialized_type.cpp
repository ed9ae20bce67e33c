// Feeds any records to the decoder under a checksum that matches, then commits and uses what it accepts.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "datatype/cursor.hpp"
#include "datatype/fields.hpp"
#include "datatype/runs.hpp"
#include "datatype/serialize.hpp"
#include "datatype/serialized_header.hpp"
#include "datatype/walk.hpp"

using namespace weft;

namespace {

using Bytes = std::vector<Byte>;

void require(bool condition) {
  if (!condition) std::abort();
}

TypeRef try_deserialize(std::span<const Byte> bytes) {
  try {
    return deserialize(bytes);
  } catch (const Error& error) {
    require(error.get_error_class() == ErrorClass::type);
    return nullptr;
  }
}

// The kernels must move exactly the bytes that the runs name.
void check_packing(const Datatype& type, Count count) {
  constexpr Count small = 1 << 12;
  const Layout& layout = type.get_layout();
  if (layout.size > small || layout.get_true_extent() > small || type.get_extent() < 0 ||
      type.get_extent() > small)
    return;
  if (layout.true_lb < -small || layout.true_lb > small) return;
  Bytes memory(layout.get_true_extent() + (count - 1) * type.get_extent()), packed(count * layout.size),
      expected;
  for (size_t i = 0; i < memory.size(); ++i) memory[i] = static_cast<Byte>(i % 251);
  const Buffer buffer(add_offset(memory.data(), -layout.true_lb), count, type);
  Cursor(buffer).pack(packed.data(), buffer.size());
  visit_runs(buffer, 0, buffer.size(), [&](Run run) {
    const Byte* first = add_offset(buffer.get_address(), run.offset);
    expected.insert(expected.end(), first, first + run.size);
    return true;
  });
  require(packed == expected);
  Cursor(buffer).unpack(packed.data(), buffer.size());
}

void use(const Datatype& type) {
  const Bytes canonical = serialize(type);
  require(serialize(*deserialize(canonical)) == canonical);
  require(deserialize(canonical)->get_layout() == type.get_layout());
  require(type.get_plan().size == type.size());
  if (type.size() == 0) return;
  type.get_repeated_plan();
  require(find_last_boundary(type, &ElementBoundary::bytes, type.size() - 1).elements ==
          type.get_layout().elements - 1);
  const Ref<const RunIndex> index = RunIndex::create(type);
  visit_runs({nullptr, 1, type}, type.size() - 1, type.size(), [&](Run run) {
    require(run.offset >= type.get_layout().true_lb && run.offset < type.get_layout().true_ub);
    return true;
  });
  require(index->find_run(type.size() - 1) == index->get_run_count() - 1);
  check_packing(type, 1);
  check_packing(type, 3);
}

// Changing bytes seldom makes a whole record, or a number at the edge of overflow. This writes both.
class RecordWriter final : FieldVisitor {
 public:
  explicit RecordWriter(unsigned seed) : random_(seed) {}

  Bytes write_records() && {
    bytes_.resize(serialized_header_size);
    const Datatype& leaf =
        Datatype::get_predefined(static_cast<PredefinedType>(draw_below(predefined_type_count)));
    put(0), put(static_cast<int>(leaf.get_description().named)), put(leaf.size());
    for (Count record = 1, last = 1 + draw_below(4); record <= last; ++record) {
      Description d = {.combiner = static_cast<Combiner>(1 + draw_below(12)), .darray = {}};
      const bool has_rule = draw_below(4) == 0;
      put(static_cast<unsigned>(d.combiner) | (has_rule ? bounds_rule_flag : 0));
      if (has_rule) put(draw_below(static_cast<Count>(BoundsRule::incremental) + 1));
      visit_fields(d, *this);
      const Count older = d.combiner == Combiner::structure ? d.structure.count : 1;
      for (Count i = 0; i < older; ++i) put(draw_below(3) > 0 ? record - 1 : draw_below(record));
    }
    add_header_and_checksum(bytes_, FormatVersion::latest);
    return std::move(bytes_);
  }

 private:
  Count draw_below(Count limit) { return static_cast<Count>(random_() % limit); }
  std::uint64_t draw_number() {
    if (draw_below(3) > 0) return draw_below(4);
    const std::uint64_t edge =
        (std::uint64_t{1} << (draw_below(2) > 0 ? 60 + draw_below(4) : draw_below(64))) + draw_below(9) - 4;
    return draw_below(3) > 0 ? edge : 0 - edge;
  }

  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<Byte>(value | 0x80));
    bytes_.push_back(static_cast<Byte>(value));
  }
  void put_signed(std::uint64_t value) { put(value << 1 ^ (0 - (value >> 63))); }

  // Numbers that may be the length of a list stay small.
  void visit_number(Field field, Count& value) override {
    const bool small = field.role == Field::Role::integer || field.name == std::string_view("count");
    value = field.role == Field::Role::order ? draw_below(2)
            : small                          ? draw_below(5)
                                             : static_cast<Count>(draw_number());
    put_signed(value);
  }
  void visit_list(Field, const Count*&, Count length) override {
    for (std::uint64_t previous = 0; length > 0; --length) {
      const std::uint64_t value = draw_number();
      put_signed(value - std::exchange(previous, value));
    }
  }

  std::mt19937_64 random_;
  Bytes bytes_;
};

}  // namespace

extern "C" size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const Bytes fresh = RecordWriter(seed).write_records();
  size = std::min(fresh.size(), capacity);
  std::copy_n(fresh.begin(), size, reinterpret_cast<Byte*>(data));
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span<const Byte> input = std::as_bytes(std::span(data, size));
  try_deserialize(input);
  // The input's own header and checksum are replaced, so that serialized types can be the seeds.
  if (size < serialized_header_size + sizeof(std::uint64_t)) return 0;
  Bytes bytes(input.begin(), input.end() - sizeof(std::uint64_t));
  add_header_and_checksum(bytes, FormatVersion::latest);
  if (const TypeRef type = try_deserialize(bytes)) use(*type);
  return 0;
}
