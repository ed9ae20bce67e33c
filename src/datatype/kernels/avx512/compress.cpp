// Moves all the runs in a window of 64 bytes at once. Packing compresses the window's data, and unpacking
// expands it again. The loads and stores are masked, so neither touches a gap.
#define WEFT_AVX512_ONLY
#include "base/simd.hpp"

#include <bit>
#include <span>

#include "base/tuning.hpp"
#include "datatype/kernels/families.hpp"

#ifdef __x86_64__
#include "datatype/kernels/moves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {

using Tuning = TuningProfile::Datatypes;
using Mask = std::uint64_t;

constexpr Count window_size = 64, max_window_count = 3;  // more masks would not fit the registers

constexpr char unpack_kernel_name[] = "expand";

HWY_INLINE Mask get_low_bits(Count bit_count) { return _bzhi_u64(~Mask{0}, bit_count); }

// Lanes of 32 bits, which every processor with AVX-512 can compress.
struct Words {
  static constexpr Count size = 4;
  static HWY_INLINE Mask from_bytes(Mask bytes) { return _pext_u64(bytes, 0x1111111111111111); }

  static HWY_INLINE __m512i load(const Byte* from, Mask mask) { return _mm512_maskz_loadu_epi32(mask, from); }
  static HWY_INLINE void store(Byte* to, Mask mask, __m512i lanes) {
    _mm512_mask_storeu_epi32(to, mask, lanes);
  }
  static HWY_INLINE __m512i compress(__m512i lanes, Mask mask) {
    return _mm512_mask_compress_epi32(lanes, mask, lanes);
  }
  static HWY_INLINE __m512i expand(__m512i lanes, Mask mask) {
    return _mm512_mask_expand_epi32(lanes, mask, lanes);
  }
};

// These need VBMI2. The two instructions are assembly, so that the compiler cannot use that subset elsewhere.
struct Bytes {
  static constexpr Count size = 1;
  static HWY_INLINE Mask from_bytes(Mask bytes) { return bytes; }

  static HWY_INLINE __m512i load(const Byte* from, Mask mask) { return _mm512_maskz_loadu_epi8(mask, from); }
  static HWY_INLINE void store(Byte* to, Mask mask, __m512i lanes) {
    _mm512_mask_storeu_epi8(to, mask, lanes);
  }
  static HWY_INLINE __m512i compress(__m512i lanes, Mask mask) {
    asm("vpcompressb %0, %0%{%1%}" : "+v"(lanes) : "Yk"(mask));
    return lanes;
  }
  static HWY_INLINE __m512i expand(__m512i lanes, Mask mask) {
    asm("vpexpandb %0, %0%{%1%}" : "+v"(lanes) : "Yk"(mask));
    return lanes;
  }
};

// Both masks select lanes: those of the data in memory, and as many from the start of the packed bytes.
struct Window {
  Mask mask, packed_mask;
  Count offset, size;  // from the item's origin in memory, and in the packed stream
};

template <class Lanes, Direction direction>
HWY_INLINE void move_window(Byte* memory, Byte* packed, Mask mask, Mask packed_mask) {
  if constexpr (direction == Direction::pack) {
    Lanes::store(packed, packed_mask, Lanes::compress(Lanes::load(memory, mask), mask));
  } else {
    Lanes::store(memory, mask, Lanes::expand(Lanes::load(packed, packed_mask), mask));
  }
}

HWY_INLINE std::span<const Window> get_windows(const PlanNode& node) {
  return {reinterpret_cast<const Window*>(node.shuffles.data()), node.shuffles.size() / sizeof(Window)};
}

// A loop with one window, which holds a group of neighboring items. `offset` is the stride of the groups.
template <class Lanes>
struct Groups {
  template <Direction direction>
  static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    const Window group = get_windows(node)[0];
    memory = add_offset(memory, first * node.stride);
    Count remaining = count * node.item.size;
    if (direction == Direction::pack && group.size <= window_size / 2) {  // fewer stores straddle cache lines
      const Mask packed_bytes = get_low_bits(group.size);
#pragma GCC unroll 2
      for (; remaining >= group.size; remaining -= group.size) {
        const __m512i data = Lanes::compress(Lanes::load(memory, group.mask), group.mask);
        _mm256_mask_storeu_epi8(packed, packed_bytes, _mm512_castsi512_si256(data));
        memory = add_offset(memory, group.offset), packed += group.size;
      }
    }
#pragma GCC unroll 2
    for (; remaining >= group.size; remaining -= group.size) {
      move_window<Lanes, direction>(memory, packed, group.mask, group.packed_mask);
      memory = add_offset(memory, group.offset), packed += group.size;
    }
    if (remaining == 0) return;
    const Mask packed_mask = get_low_bits(remaining / Lanes::size);
    move_window<Lanes, direction>(memory, packed, _pdep_u64(packed_mask, group.mask), packed_mask);
  }
};

// Every other item of an array: the data of two windows fills a vector.
template <int width>
void pack_alternate(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
  constexpr Count items_per_vector = window_size / width;
  constexpr Mask mask = width == 4 ? 0x5555 : 0x3333;
  const __m512i even_items =
      width == 4 ? _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30)
                 : _mm512_setr_epi32(0, 1, 4, 5, 8, 9, 12, 13, 16, 17, 20, 21, 24, 25, 28, 29);
  memory += first * node.stride;
#pragma GCC unroll 2
  for (; count >= items_per_vector; count -= items_per_vector) {
    _mm512_storeu_si512(packed, _mm512_permutex2var_epi32(Words::load(memory, mask), even_items,
                                                          Words::load(memory + window_size, mask)));
    memory = add_offset(memory, 2 * window_size), packed += window_size;
  }
  Groups<Words>::move<Direction::pack>(node, memory, packed, 0, count);
}

// Any other loop or gather, with the same windows for each item.
template <class Lanes, class Addresses, Count window_count>
struct Records {
  template <Direction direction>
  static void move(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count) {
    Window windows[window_count];
#pragma GCC unroll 4
    for (Count i = 0; i < window_count; ++i) windows[i] = get_windows(node)[i];
    for (Addresses addresses(node, memory, first); count > 0; --count, addresses.advance(1)) {
#pragma GCC unroll 4
      for (const Window& window : windows) {
        move_window<Lanes, direction>(add_offset(addresses[0], window.offset), packed, window.mask,
                                      window.packed_mask);
        packed += window.size;
      }
    }
  }
};

template <class Lanes, class Addresses, Count window_count = 1>
void use_records(PlanNode& node) {
  if constexpr (window_count < max_window_count) {
    if (std::ssize(get_windows(node)) > window_count)
      return use_records<Lanes, Addresses, window_count + 1>(node);
  }
  set_kernels<Records<Lanes, Addresses, window_count>>(node, "compress");
}

// Covers an item with windows whose lanes are bytes. A run that does not follow its predecessor in memory
// starts a new window, so any order of runs is kept.
class WindowList {
 public:
  HWY_INLINE WindowList(const PlanNode& node, const ItemRuns& runs)
      : node_(node), alignment_bits_(node.stride) {
    for (const auto [offset, size] : runs) add_run(offset, size);
    if (is_group()) add_neighbors();
  }

  bool is_faster_than_moves() const {
    return window_count_ <= max_window_count && move_count_ > Tuning::moves_per_window * window_count_;
  }
  bool has_whole_words() const { return alignment_bits_ % Words::size == 0; }

  template <class Lanes>
  void assign_kernels(PlanNode& node) const {
    node.shuffles = Array<Byte>(window_count_ * Count{sizeof(Window)});
    for (Count i = 0; i < window_count_; ++i) {
      const Window& window = windows_[i];
      new (node.shuffles.data() + i * sizeof(Window))
          Window{Lanes::from_bytes(window.mask), get_low_bits(window.size / Lanes::size), window.offset,
                 window.size};
    }
    if (is_group()) {
      set_kernels<Groups<Lanes>>(node, "compress");
    } else if (node.kind == PlanNode::Kind::loop) {
      use_records<Lanes, StridedAddresses>(node);
    } else {
      use_records<Lanes, GatherAddresses>(node);
    }
    node.get_kernel(Direction::unpack).name = unpack_kernel_name;
  }

 private:
  bool is_group() const { return window_count_ == 1 && node_.kind == PlanNode::Kind::loop; }

  HWY_INLINE void add_run(Count offset, Count size) {
    alignment_bits_ |= offset | size;
    move_count_ +=
        ((size + 15) >> 4) + ((size & (size - 1)) != 0 && size < 16 && !node_.item.is_run() ? 1 : 0);
    for (const Count end = offset + size; offset < end && window_count_ <= max_window_count; offset = end_) {
      if (window_count_ == 0 || offset < end_ || offset - windows_[window_count_ - 1].offset >= window_size)
        windows_[window_count_++] = {0, 0, offset, 0};
      Window& window = windows_[window_count_ - 1];
      const Count lane = offset - window.offset, length = std::min(end - offset, window_size - lane);
      window.mask |= get_low_bits(length) << lane;
      window.size += length;
      end_ = offset + length;
    }
  }

  // Adds the following items that fit the only window.
  void add_neighbors() {
    Window& window = windows_[0];
    const Count stride = node_.stride;
    const Count item_count = stride >= end_ ? (window_size - end_) / stride + 1 : 1;
    for (Count n = 1; n < item_count; n *= 2) window.mask |= window.mask << n * stride;
    window.mask &= get_low_bits((item_count - 1) * stride + end_);
    window.offset = item_count * stride;
    window.size *= item_count;
    move_count_ *= item_count;
  }

  const PlanNode& node_;
  Window windows_[max_window_count + 1];
  Count window_count_ = 0, end_ = 0;
  Count move_count_ = 0;  // of the kernel that would otherwise be chosen
  Count alignment_bits_;
};

bool try_use_compress(PlanNode& node, const ItemRuns& runs) {
  const WindowList windows(node, runs);
  if (!windows.is_faster_than_moves()) return false;
  if (windows.has_whole_words()) {
    windows.assign_kernels<Words>(node);
    if (is_alternating(node))
      node.get_kernel(Direction::pack) = {"alternate",
                                          node.item.size == 4 ? pack_alternate<4> : pack_alternate<8>};
  } else if (get_instruction_set() >= Isa::avx512vbmi) {
    windows.assign_kernels<Bytes>(node);
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

bool weft::try_use_compress_kernels(PlanNode& node, const ItemRuns& runs) {
  using namespace HWY_NAMESPACE;
  const bool may_fit = node.item.is_run() ? node.stride > node.item.size &&
                                                node.stride <= window_size / Tuning::moves_per_window
                                          : node.item.size <= max_window_count * window_size;
  return may_fit && try_use_compress(node, runs);
}

bool weft::has_compress_kernels(const PlanNode& node) {
  return node.get_kernel(Direction::unpack).name == HWY_NAMESPACE::unpack_kernel_name;
}
#else
bool weft::has_compress_kernels(const PlanNode&) { return false; }
bool weft::try_use_compress_kernels(PlanNode&, const ItemRuns&) { return false; }
#endif
