// Each operation is written once, on vectors of any length. The last elements go through it one at a time or
// beside zeros, so an element's result depends neither on its position nor on the instruction set, and only
// the user's data raises floating-point exceptions.
#include <algorithm>
#include <cstring>
#include <type_traits>

#define WEFT_WIDE_VECTORS
#include "base/simd.hpp"
#include "base/tuning.hpp"
#include "reduce/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/vector_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;
using enum Operator;
using Tuning = TuningProfile::Reduce;

template <class D>
constexpr bool is_floating = std::is_floating_point_v<hn::TFromD<D>>;

// Of two NaNs the processor keeps the one that the compiler happened to put first. This keeps the left one.
template <class D, class V>
HWY_INLINE V mask_if_nan(D, V left, V right) {
  if constexpr (is_floating<D>) return hn::IfThenZeroElse(hn::IsNaN(left), right);
  return right;
}

template <class D, class V>
HWY_INLINE V multiply(D d, V left, V right) {
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    const hn::Rebind<std::uint16_t, D> wide;
    return hn::TruncateTo(d, hn::Mul(hn::PromoteTo(wide, left), hn::PromoteTo(wide, right)));
  } else {
    return hn::Mul(left, mask_if_nan(d, left, right));
  }
}

// IEEE 754's maximum and minimum: a NaN wins, and -0 is less than +0. Comparing bits raises no exception.
template <Operator operator_kind, class D, class V>
HWY_INLINE V select_extremum(D d, V left, V right) {
  const hn::RebindToSigned<D> bits;
  const auto a = hn::BitCast(bits, left), b = hn::BitCast(bits, right);
  const auto both_negative = hn::Lt(hn::And(a, b), hn::Zero(bits));
  const auto better =
      hn::RebindMask(d, hn::Xor(operator_kind == max ? hn::Lt(a, b) : hn::Lt(b, a), both_negative));
  return hn::IfThenElse(hn::AndNot(hn::IsNaN(left), hn::Or(better, hn::IsNaN(right))), right, left);
}

template <Operator operator_kind, class D, class V>
HWY_INLINE V apply(D d, V left, V right) {
  if constexpr (operator_kind == sum) {
    return hn::Add(left, mask_if_nan(d, left, right));
  } else if constexpr (operator_kind == prod) {
    return multiply(d, left, right);
  } else if constexpr (is_floating<D>) {
    return select_extremum<operator_kind>(d, left, right);
  } else if constexpr (operator_kind == max || operator_kind == min) {
    return operator_kind == max ? hn::Max(left, right) : hn::Min(left, right);
  } else if constexpr (operator_kind == band || operator_kind == bor || operator_kind == bxor) {
    return operator_kind == band  ? hn::And(left, right)
           : operator_kind == bor ? hn::Or(left, right)
                                  : hn::Xor(left, right);
  } else {
    const V one = hn::Set(d, 1);
    const V a = hn::IfThenZeroElse(hn::Eq(left, hn::Zero(d)), one);
    const V b = hn::IfThenZeroElse(hn::Eq(right, hn::Zero(d)), one);
    return apply<(operator_kind == land ? band : operator_kind == lor ? bor : bxor)>(d, a, b);
  }
}

template <Operator operator_kind>
struct Lanewise {
  static constexpr Count parts = 1;

  template <class D, class T>
  static HWY_INLINE void step(D d, T* result, const T* left, const T* right) {
    hn::StoreU(apply<operator_kind>(d, hn::LoadU(d, left), hn::LoadU(d, right)), d, result);
  }
};

// Gives `first` the even lanes of both vectors and `second` the odd ones, and is its own inverse. With
// LoadInterleaved2 instead, GCC 12.2 never finishes compiling for AArch64.
template <class D, class V>
HWY_INLINE void transpose_pairs(D, V& first, V& second) {
  if constexpr (hn::MaxLanes(D()) > 1) {
    const V even = OddEven(DupEven(second), first);  // found by ADL, since the scalar target lacks them
    second = OddEven(second, DupOdd(first));
    first = even;
  }
}

struct ComplexProduct {
  static constexpr Count parts = 2;

  template <class D, class T>
  static HWY_INLINE void step(D d, T* result, const T* left, const T* right) {
    const size_t lane_count = hn::Lanes(d);
    auto a = hn::LoadU(d, left), ai = hn::LoadU(d, left + lane_count);
    auto b = hn::LoadU(d, right), bi = hn::LoadU(d, right + lane_count);
    transpose_pairs(d, a, ai);
    transpose_pairs(d, b, bi);
    // Each product is tested or masked before it is added, which also keeps the compiler from fusing it.
    const auto reals = multiply(d, a, b);
    auto real = hn::Sub(reals, mask_if_nan(d, reals, multiply(d, ai, bi)));
    auto imaginary = apply<sum>(d, multiply(d, a, bi), multiply(d, ai, b));
    transpose_pairs(d, real, imaginary);
    hn::StoreU(real, d, result);
    hn::StoreU(imaginary, d, result + lane_count);
  }
};

// 4K aliasing: a load stalls on a recent store to the same page offset, and for long if that store misses L1.
// So a loop that would read just behind its stores runs backwards.
HWY_INLINE bool is_4k_aliased(const void* operand, const void* result) {
  const auto store_distance =
      reinterpret_cast<std::uintptr_t>(result) - reinterpret_cast<std::uintptr_t>(operand);
  return (store_distance - 1) % 4096 < 256;
}

// Copies, since Highway's load of a single lane takes it to be aligned.
template <class VectorStep, class T>
HWY_INLINE void reduce_singly(Byte* result, const Byte* left, const Byte* right, Count size) {
  T a[VectorStep::parts], b[VectorStep::parts];
  for (Count at = 0; at < size; at += sizeof a) {
    std::memcpy(a, left + at, sizeof a);
    std::memcpy(b, right + at, sizeof b);
    VectorStep::step(hn::CappedTag<T, 1>(), a, a, b);
    std::memcpy(result + at, a, sizeof a);
  }
}

#if HWY_TARGET == HWY_AVX3
// One step on fewer bytes than it takes. The others are masked out, and so cannot fault.
template <class VectorStep, class T, class D>
HWY_NOINLINE void reduce_masked(Byte* result, const Byte* left, const Byte* right, Count size) {
  const auto get_mask = [size](Count part)
                            HWY_ATTR { return _bzhi_u64(~0ULL, std::max<Count>(size - 64 * part, 0)); };
  constexpr Count lane_count = 64 / sizeof(T);
  alignas(64) T a[VectorStep::parts * lane_count], b[VectorStep::parts * lane_count];
#pragma GCC unroll 2
  for (Count i = 0; i < VectorStep::parts; ++i) {
    _mm512_store_si512(a + i * lane_count, _mm512_maskz_loadu_epi8(get_mask(i), add_offset(left, 64 * i)));
    _mm512_store_si512(b + i * lane_count, _mm512_maskz_loadu_epi8(get_mask(i), add_offset(right, 64 * i)));
  }
  VectorStep::step(D(), a, a, b);
#pragma GCC unroll 2
  for (Count i = 0; i < VectorStep::parts; ++i)
    _mm512_mask_storeu_epi8(add_offset(result, 64 * i), get_mask(i), _mm512_load_si512(a + i * lane_count));
}
#endif

// For fewer bytes than a step takes.
template <class VectorStep, class T, class D>
HWY_INLINE void reduce_partial(Byte* result, const Byte* left, const Byte* right, Count size) {
#if HWY_TARGET == HWY_AVX3
  if (size >= Tuning::min_masked_lane_count * Count{sizeof(T)})
    return reduce_masked<VectorStep, T, D>(result, left, right, size);
#endif
  reduce_singly<VectorStep, T>(result, left, right, size);
}

template <class VectorStep, class T, class D = hn::ScalableTag<T>>
void reduce_vectors(const ReduceKernel&, Byte* result, const Byte* left, const Byte* right, Count size) {
  constexpr Count step_size = VectorStep::parts * hn::MaxLanes(D()) * sizeof(T);
#if HWY_TARGET == HWY_AVX3
  // Otherwise every store straddles two cache lines. An operand that is aligned stays so: it may be in shared
  // memory, where a load that straddles two lines waits for both to come from another core.
  const auto get_head_size = [&](const Byte* address) -> Count {
    return -reinterpret_cast<std::uintptr_t>(address) % std::min(step_size, cache_line_size);
  };
  const Count head_size = get_head_size(left) == 0 || get_head_size(right) == 0 ? 0 : get_head_size(result);
  if (size >= Tuning::min_aligned_size && head_size != 0 &&
      head_size % (VectorStep::parts * sizeof(T)) == 0) {
    reduce_masked<VectorStep, T, D>(result, left, right, head_size);
    result += head_size, left += head_size, right += head_size, size -= head_size;
  }
#endif
  const auto step_at = [&](Count at) HWY_ATTR {
    VectorStep::step(D(), reinterpret_cast<T*>(result + at), reinterpret_cast<const T*>(left + at),
                     reinterpret_cast<const T*>(right + at));
  };
  const Count end = size & -step_size;
  if (size > Tuning::l1_resident_size && (is_4k_aliased(left, result) || is_4k_aliased(right, result))) {
#pragma GCC unroll 2
    for (Count at = end - step_size; at >= 0; at -= step_size) step_at(at);
  } else {
#pragma GCC unroll 2
    for (Count at = 0; at < end; at += step_size) step_at(at);
  }
  reduce_partial<VectorStep, T, D>(result + end, left + end, right + end, size - end);
}

// Only comparisons distinguish signed from unsigned integers.
template <class T>
ReduceKernel::Loop find_integer_loop(Operator operator_kind) {
  using Unsigned = std::make_unsigned_t<T>;
  switch (operator_kind) {
    case sum: return reduce_vectors<Lanewise<sum>, Unsigned>;
    case prod:
      if constexpr (sizeof(T) == 1) {
        return reduce_vectors<Lanewise<prod>, Unsigned, hn::Rebind<Unsigned, hn::ScalableTag<std::uint16_t>>>;
      } else {
        return reduce_vectors<Lanewise<prod>, Unsigned>;
      }
    case max: return reduce_vectors<Lanewise<max>, T>;
    case min: return reduce_vectors<Lanewise<min>, T>;
    case land: return reduce_vectors<Lanewise<land>, Unsigned>;
    case lor: return reduce_vectors<Lanewise<lor>, Unsigned>;
    case lxor: return reduce_vectors<Lanewise<lxor>, Unsigned>;
    case band: return reduce_vectors<Lanewise<band>, Unsigned>;
    case bor: return reduce_vectors<Lanewise<bor>, Unsigned>;
    case bxor: return reduce_vectors<Lanewise<bxor>, Unsigned>;
    default: return nullptr;
  }
}

template <class T>
ReduceKernel::Loop find_floating_loop(Operator operator_kind, bool complex) {
  switch (operator_kind) {
    case sum: return reduce_vectors<Lanewise<sum>, T>;
    case prod: return complex ? reduce_vectors<ComplexProduct, T> : reduce_vectors<Lanewise<prod>, T>;
    case max: return reduce_vectors<Lanewise<max>, T>;
    case min: return reduce_vectors<Lanewise<min>, T>;
    default: return nullptr;
  }
}

}  // namespace

ReduceKernel::Loop find_loop(Operator operator_kind, NumberFormat number, bool complex) {
  switch (number) {
    case NumberFormat::i8: return find_integer_loop<std::int8_t>(operator_kind);
    case NumberFormat::i16: return find_integer_loop<std::int16_t>(operator_kind);
    case NumberFormat::i32: return find_integer_loop<std::int32_t>(operator_kind);
    case NumberFormat::i64: return find_integer_loop<std::int64_t>(operator_kind);
    case NumberFormat::u8: return find_integer_loop<std::uint8_t>(operator_kind);
    case NumberFormat::u16: return find_integer_loop<std::uint16_t>(operator_kind);
    case NumberFormat::u32: return find_integer_loop<std::uint32_t>(operator_kind);
    case NumberFormat::u64: return find_integer_loop<std::uint64_t>(operator_kind);
    case NumberFormat::f32: return find_floating_loop<float>(operator_kind, complex);
    case NumberFormat::f64: return find_floating_loop<double>(operator_kind, complex);
    default: return nullptr;
  }
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft {

ReduceKernel::Loop find_vector_loop(Operator operator_kind, NumberFormat number, bool complex) {
  return WEFT_DISPATCH(find_loop)(operator_kind, number, complex);
}

}  // namespace weft
#endif
