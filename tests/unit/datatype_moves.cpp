// Random types against the type-map model, in memory that has no page but those that hold data.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

#include "base/simd.hpp"
#include "base/system.hpp"
#include "base/tuning.hpp"
#include "datatype/cursor.hpp"
#include "datatype/plan_node.hpp"
#include "instruction_sets.hpp"
#include "type_model.hpp"
#include "unit.hpp"

using namespace weft;
using namespace weft::model;

namespace {

using Bytes = std::vector<Byte>;

// Holds the bytes at `offsets` from its origin, with the byte at `page_start_offset` first in a page.
class GuardedMemory {
 public:
  GuardedMemory(const Counts& offsets, Count page_start_offset) {
    const auto [low, high] = std::minmax_element(offsets.begin(), offsets.end());
    const Count origin = round_up(page_start_offset - *low, page) + page - page_start_offset;
    size_ = round_up(origin + *high + 1, page) + page;
    base_ = static_cast<Byte*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    assert_true(base_ != MAP_FAILED);
    origin_ = add_offset(base_, origin);
    for (const Count offset : offsets) {
      const Count start = (origin + offset) & -page;
      if (pages_.empty() || pages_.back() != start) pages_.push_back(start);
    }
    std::sort(pages_.begin(), pages_.end());
    pages_.erase(std::unique(pages_.begin(), pages_.end()), pages_.end());
    protect(PROT_READ | PROT_WRITE);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(base_, size_); }

  Byte* get_origin() const { return origin_; }
  Byte& operator[](Count offset) const { return *add_offset(origin_, offset); }

  void protect(int access) const {
    for (size_t first = 0, end = 1; first < pages_.size(); first = end++) {
      while (end < pages_.size() && pages_[end] == pages_[end - 1] + page) ++end;
      assert_int_equal(mprotect(base_ + pages_[first], (end - first) * page, access), 0);
    }
  }
  void fill(Byte value) const {
    for (const Count start : pages_) std::fill_n(base_ + start, page, value);
  }
  bool is_all(Byte value) const {
    const Bytes filled(page, value);
    return std::all_of(pages_.begin(), pages_.end(),
                       [&](Count start) { return std::memcmp(base_ + start, filled.data(), page) == 0; });
  }

 private:
  static inline const Count page = get_page_size();
  Byte* base_;
  Byte* origin_;
  Count size_;
  Counts pages_;
};

// Data never has these values.
constexpr Byte gap_fill{0xfe}, guard_fill{0xff};

struct Range {
  Count begin, end;
};

class Trial {
 public:
  Trial(Random& random, const Datatype& type, Count count, Counts offsets)
      : random_(random),
        offsets_(std::move(offsets)),
        size_(std::ssize(offsets_)),
        memory_(offsets_, choose_page_edge()),
        packed_(get_page_offsets(size_), 0),
        buffer_(memory_.get_origin(), count, type) {}

  void check_packing() {
    memory_.fill(gap_fill);
    for (const Count offset : offsets_) memory_[offset] = static_cast<Byte>(random_between(random_, 0, 0xfd));
    for (const Count offset : offsets_) stream_.push_back(memory_[offset]);
    memory_.protect(PROT_READ);
    for (const Range range : choose_ranges()) {
      Byte* packed = place_packed_range(range);
      make_cursor_at(range.begin).pack(packed, range.end - range.begin);
      assert_true(std::equal(&stream_[range.begin], stream_.data() + range.end, packed));
      std::fill_n(packed, range.end - range.begin, guard_fill);
      assert_true(packed_.is_all(guard_fill));
    }
    memory_.protect(PROT_READ | PROT_WRITE);
  }

  // Where entries overlap, the stream has one value for them all, so the order of writes does not matter.
  void check_unpacking() {
    memory_.fill(gap_fill);
    for (const Range range : choose_ranges()) {
      Byte* packed = place_packed_range(range);
      std::copy(&stream_[range.begin], stream_.data() + range.end, packed);
      make_cursor_at(range.begin).unpack(packed, range.end - range.begin);
      Count mismatch_count = 0;
      for (Count i = range.begin; i < range.end; ++i)
        mismatch_count += memory_[offsets_[i]] != stream_[i] ? 1 : 0;
      assert_int_equal(mismatch_count, 0);
      for (Count i = range.begin; i < range.end; ++i) memory_[offsets_[i]] = gap_fill;
      assert_true(memory_.is_all(gap_fill));
    }
  }

  // From this layout into itself elsewhere, which passes through a staging buffer.
  void check_copying() {
    for (Count i = 0; i < size_; ++i) memory_[offsets_[i]] = stream_[i];
    const GuardedMemory target(offsets_, choose_page_edge());
    copy(Buffer(target.get_origin(), buffer_.count(), buffer_.get_type()), buffer_);
    Count mismatch_count = 0;
    for (Count i = 0; i < size_; ++i) mismatch_count += target[offsets_[i]] != stream_[i] ? 1 : 0;
    assert_int_equal(mismatch_count, 0);
  }

 private:
  static Counts get_page_offsets(Count size) {
    Counts offsets;
    for (Count offset = 0; offset < size; offset += get_page_size()) offsets.push_back(offset);
    return offsets;
  }

  // An end of the data, or of its widest gap.
  Count choose_page_edge() {
    const auto [low, high] = std::minmax_element(offsets_.begin(), offsets_.end());
    Count widest = 0, before_gap = *high, after_gap = *low;
    for (Count i = 1; i < size_; ++i) {
      const auto [near, far] = std::minmax(offsets_[i - 1], offsets_[i]);
      if (far - near > widest) widest = far - near, before_gap = near, after_gap = far;
    }
    const Count edges[] = {*low, *high + 1, *high + 1, before_gap + 1, after_gap};
    return edges[random_between(random_, 0, 4)];
  }

  // The whole stream, and then fragments that cover it.
  std::vector<Range> choose_ranges() {
    std::vector<Range> all{{0, size_}};
    const Count max_length = std::max<Count>(size_ / random_between(random_, 1, 6), 1);
    for (Count begin = 0; begin < size_; begin = all.back().end) {
      const Count length = random_between(random_, 1, random_between(random_, 0, 3) == 0 ? 40 : max_length);
      all.push_back({begin, std::min(size_, begin + length)});
    }
    return all;
  }

  // Packed bytes touch a guard page at one end or the other.
  Byte* place_packed_range(Range range) {
    packed_.fill(guard_fill);
    return &packed_[random_between(random_, 0, 1) *
                    (round_up(size_, get_page_size()) - (range.end - range.begin))];
  }

  Cursor make_cursor_at(Count position) const {
    Cursor cursor(buffer_);
    assert_int_equal(cursor.size(), size_);
    assert_true(cursor.get_preferred_chunk_size() >= 1);
    cursor.seek(position);
    return cursor;
  }

  Random& random_;
  Counts offsets_;
  Count size_;
  GuardedMemory memory_, packed_;
  Buffer buffer_;
  Bytes stream_;
};

void check_layout(const Layout& layout, const TypeMap& map) {
  assert_int_equal(layout.size, map.size());
  assert_int_equal(layout.elements, map.entries.size());
  assert_int_equal(layout.lb, map.lb());
  assert_int_equal(layout.ub, map.ub());
  assert_int_equal(layout.true_lb, map.true_lb());
  assert_int_equal(layout.true_ub, map.true_ub());
}

void check_type(Random& random, const Datatype& type) {
  const TypeMap map = type_map(type);
  check_layout(type.get_layout(), map);
  if (type.size() == 0) return assert_int_equal(Cursor(Buffer(nullptr, 3, type)).size(), 0);
  const Count max_value =
      std::clamp<Count>(6000 / type.size(), 2, std::abs(type.get_extent()) > 2000 ? 12 : 200);
  for (const Count count : {Count{1}, random_between(random, 2, max_value)}) {
    Trial trial(random, type, count, map.repeated(count).byte_offsets());
    trial.check_packing();
    trial.check_unpacking();
    if (random_between(random, 0, 7) == 0) trial.check_copying();
  }
}

void collect_kernels(const PlanRef& plan, std::set<std::string>& names) {
  if (plan.is_run()) return;
  for (const Kernel& kernel : plan.node->kernels) names.insert(kernel.name);
  collect_kernels(plan.node->item, names);
  for (const Part& part : plan.node->parts) collect_kernels(part.plan, names);
}

// WEFT_TEST_TYPES asks for a longer run.
void random_types_move_as_in_the_model(void**) {
  const char* requested = std::getenv("WEFT_TEST_TYPES");
  std::set<std::string> reached;
  for (Count seed = 0, types = requested != nullptr ? std::atol(requested) : 3000; seed < types; ++seed) {
    Random random(seed);
    Limits limits{.depth = 1 + static_cast<int>(seed % 4), .span = 2 << 20};
    // Never both: a process may have only so many separate pages.
    if (seed % 3 == 0) limits.entries = 12000;
    if (seed % 6 == 1) limits.span = Count{1} << 36;
    const TypeRef type = random_type(random, limits);
    check_type(random, *type);
    collect_kernels(type->get_plan(), reached);
    collect_kernels(type->get_repeated_plan(), reached);
  }
  std::set<std::string> families{"gather", "gathered record", "nested", "patches", "record", "rows",
                                 "runs",   "strided"};
  const Isa isa = get_instruction_set();
  if (isa != Isa::baseline) families.insert({"alternate", "short runs", "shuffle", "tiles"});
  if (isa >= Isa::avx512) families.insert({"compress", "expand", "masked runs"});
  if (isa == Isa::neon || isa == Isa::avx2) families.insert("unbranched runs");
  for (const std::string& family : families) {
    if (!reached.contains(family)) assert_string_equal(family.c_str(), "a kernel that was reached");
  }
}

// The rest reach every member of each family.
void every_width_moves_in_every_shape(void**) {
  Random random(1);
  const TypeRef byte = named(PredefinedType::byte);
  for (Count width = 1; width <= 135; width += width < 68 ? 1 : 7) {
    const TypeRef run = contiguous(width, byte);
    const Count side = width <= 2 ? 70 : 19;
    for (const Count stride : {width + 1, 2 * width, 3 * width, 5 * width, -width, width + 4096}) {
      const TypeRef row = hvector(side + 20, 1, stride, run);
      check_type(random, *row);
      if (stride == width + 1 || stride < 0) check_type(random, *hvector(3, 1, 200 * width, row));
    }
    for (const Count step : {width, width + 2}) {
      check_type(random, *hvector(side, 1, step, hvector(side + 2, 1, side * step + 5, run)));
    }
    for (const Count max_gap : {9, 6000}) {
      Counts displacements(30);
      for (size_t i = 1; i < displacements.size(); ++i)
        displacements[i] = displacements[i - 1] + width + random_between(random, 1, max_gap);
      check_type(random, *hindexed_block(1, displacements, run));
    }
  }
}

TypeRef make_separate_runs(Random& random, const Counts& lengths, Count max_gap) {
  Counts displacements{0};
  for (const Count length : lengths)
    displacements.push_back(displacements.back() + length + random_between(random, 1, max_gap));
  return hindexed(lengths, displacements, named(PredefinedType::byte));
}

void ragged_lists_of_every_granularity_move(void**) {
  Random random(2);
  for (const Count unit : {1, 4, 8}) {
    for (const Count max_length : {16, 32, 64, 128, 170, 400}) {
      for (const Count max_gap : {12, 5000}) {
        Counts lengths(600);
        for (Count& length : lengths) length = unit * random_between(random, 1, max_length / unit);
        check_type(random, *make_separate_runs(random, lengths, max_gap));
        lengths.resize(50);
        check_type(random, *make_separate_runs(random, lengths, max_gap));
      }
    }
  }
}

// Each digit of `code` is the width of a field, or none. Codes whose digits descend are all the combinations.
void records_of_every_mix_of_widths_move(void**) {
  Random random(3);
  for (Count code = 7; code < 6 * 6 * 6 * 6 * 6; ++code) {
    Counts widths;
    for (Count rest = code; rest > 0; rest /= 6) widths.push_back((1 << rest % 6) / 2);
    if (widths[0] == 0 || !std::is_sorted(widths.begin(), widths.end())) continue;
    std::shuffle(widths.begin(), widths.end(), random);
    const TypeRef record = make_separate_runs(random, widths, 20);
    check_type(random, *record);
    check_type(random, *indexed_block(1, {0, 2, 3, 7, 5}, record));
  }
}

// Fields of whole words and of any bytes, in any order, that take one to four windows of 64 bytes.
void dense_records_move(void**) {
  Random random(4);
  for (int trial = 0; trial < 120; ++trial) {
    const Count unit = trial % 2 == 0 ? 4 : 1;
    Counts lengths(random_between(random, 2, 24)), displacements;
    Count end = 0;
    for (Count& length : lengths) {
      length = unit * random_between(random, 1, 3);
      displacements.push_back(end);
      end += length + unit * random_between(random, 1, 2);
    }
    if (trial % 3 == 0) {
      std::rotate(lengths.begin(), lengths.begin() + 1, lengths.end());
      std::rotate(displacements.begin(), displacements.begin() + 1, displacements.end());
    }
    const TypeRef record = hindexed(lengths, displacements, named(PredefinedType::byte));
    check_type(random, *hvector(21, 1, trial % 5 == 0 ? -end : end, record));
    check_type(random, *indexed_block(1, {0, 2, 3, 7, 5, 9, 12, 13, 16}, record));
  }
}

// Vector passes find a list's bounds and runs. One block is empty, is adjacent to the next, or is at a limit.
void lists_with_one_special_block_move(void**) {
  Random random(6);
  const TypeRef element = named(PredefinedType::int32);
  for (Count special = 0; special < 19; ++special) {
    for (int kind = 0; kind < 4; ++kind) {
      Counts lengths(19), positions{-40};
      for (Count i = 0; i < 19; ++i) {
        lengths[i] = random_between(random, 1, 3);
        positions.push_back(positions.back() + lengths[i] +
                            (i == special && kind == 0 ? 0 : random_between(random, 1, 3)));
      }
      positions.pop_back();
      if (kind == 1 || kind == 2) lengths[special] = 0, positions[special] = kind == 1 ? 5000 : -max_count;
      if (kind == 3) positions[special] = special % 2 == 0 ? -3000 : 3000;
      if (kind != 2) check_type(random, *indexed(lengths, positions, element));
      for (Count& position : positions) position *= position == -max_count ? 1 : 4;
      check_type(random, *hindexed(lengths, positions, element));
      lengths[special] = 1, positions[special] = max_count - 2;
      assert_fails(ErrorClass::count, "overflows", [&] { hindexed(lengths, positions, element); });
    }
  }
}

// These loops prefetch beyond the data.
void long_columns_move(void**) {
  Random random(5);
  for (const Count width : {4, 8, 16}) {
    const TypeRef run = contiguous(width, named(PredefinedType::byte));
    check_type(random, *hvector(8201, 1, 264, run));
    check_type(random, *hvector(83, 1, 30000, hvector(101, 1, 264, run)));
  }
}

// This list prefetches, in batches that partial ranges cut anywhere.
void long_gathers_move(void**) {
  Random random(7);
  Counts displacements(TuningProfile::Datatypes::min_prefetched_gather_count + 77);
  for (size_t i = 1; i < displacements.size(); ++i)
    displacements[i] = displacements[i - 1] + random_between(random, 4, 600);
  const TypeRef type = hindexed_block(3, displacements, named(PredefinedType::byte));
  assert_string_equal(type->get_plan().node->get_kernel(Direction::pack).name, "prefetched gather");
  check_type(random, *type);
}

// Rows that share cache sets take narrower bands, whether they are the matrix's or the packed stream's.
void transposes_with_conflicting_rows_move(void**) {
  Random random(8);
  for (const Count width : {1, 2, 4, 8, 16, 24}) {
    const TypeRef run = contiguous(width, named(PredefinedType::byte));
    check_type(random, *hvector(37, 1, width, hvector(35, 1, 2048, run)));
    check_type(random, *hvector(21, 1, width, hvector(2048 / width, 1, 21 * width + 3, run)));
  }
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(random_types_move_as_in_the_model),
      cmocka_unit_test(every_width_moves_in_every_shape),
      cmocka_unit_test(ragged_lists_of_every_granularity_move),
      cmocka_unit_test(records_of_every_mix_of_widths_move),
      cmocka_unit_test(dense_records_move),
      cmocka_unit_test(lists_with_one_special_block_move),
      cmocka_unit_test(long_columns_move),
      cmocka_unit_test(long_gathers_move),
      cmocka_unit_test(transposes_with_conflicting_rows_move),
  };
  return run_on_each_instruction_set([&](const char* isa_name) {
    print_message("Instruction set: %s\n", isa_name);
    return cmocka_run_group_tests_name(isa_name, tests, nullptr, nullptr);
  });
}
