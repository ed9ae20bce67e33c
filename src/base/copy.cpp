#include "base/copy.hpp"

#include "base/simd.hpp"
#include "base/tuning.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/copy.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE void copy_line(Byte* target, const Byte* source) {
#if HWY_TARGET == HWY_SCALAR
  std::memcpy(target, source, cache_line_size);
#else
  const hn::CappedTag<std::uint8_t, cache_line_size / 2> vector_tag;
  const auto* input = reinterpret_cast<const std::uint8_t*>(source);
  auto* output = reinterpret_cast<std::uint8_t*>(target);
  for (size_t offset = 0; offset < cache_line_size; offset += 2 * hn::Lanes(vector_tag)) {
    const auto low = hn::LoadU(vector_tag, input + offset);
    const auto high = hn::LoadU(vector_tag, input + offset + hn::Lanes(vector_tag));
    hn::StoreU(low, vector_tag, output + offset);
    hn::StoreU(high, vector_tag, output + offset + hn::Lanes(vector_tag));
  }
#endif
  asm volatile("" ::: "memory");  // otherwise the compiler turns the caller's loop back into memcpy
}

void copy_lines(Byte* target, const Byte* source, Count size) {
  copy_line(target, source);
  const Count last_offset = size - cache_line_size;
  const Count first_aligned =
      cache_line_size - static_cast<Count>(reinterpret_cast<uintptr_t>(target) % cache_line_size);
  for (Count offset = first_aligned; offset < last_offset; offset += cache_line_size)
    copy_line(target + offset, source + offset);
  copy_line(target + last_offset, source + last_offset);
}

void copy_lines_nontemporal(Byte* target, const Byte* source, Count size) {
  Count offset = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<std::uint8_t, cache_line_size> vector_tag;
  for (; offset < size / cache_line_size * cache_line_size;
       offset += static_cast<Count>(hn::Lanes(vector_tag))) {
    hn::Stream(hn::LoadU(vector_tag, reinterpret_cast<const std::uint8_t*>(source + offset)), vector_tag,
               reinterpret_cast<std::uint8_t*>(target + offset));
  }
#endif
  copy_bytes(target + offset, source + offset, size - offset);
  hwy::FlushStream();
}

// Sanitizers cannot instrument inline assembly.
void copy_rep_movsb(Byte* target, const Byte* source, Count size) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  asm volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
#else
  std::memcpy(target, source, size);
#endif
}

void copy_rep_movsb_or_lines(Byte* target, const Byte* source, Count size) {
  size >= TuningProfile::Copy::min_rep_movsb_size ? copy_rep_movsb(target, source, size)
                                                  : copy_lines(target, source, size);
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft {
namespace {

void copy_with_memcpy(Byte* target, const Byte* source, Count size) { std::memcpy(target, source, size); }

CopyFunction select_long_copy() {
  switch (get_tuning_profile().copy_method) {
    case CopyMethod::vector_moves: return WEFT_DISPATCH(copy_lines);
    case CopyMethod::rep_movsb: return WEFT_DISPATCH(copy_rep_movsb_or_lines);
    default: return copy_with_memcpy;
  }
}

CopyFunction select_nontemporal_copy() {
  return get_tuning_profile().copy_method == CopyMethod::rep_movsb ? WEFT_DISPATCH(copy_rep_movsb)
                                                                   : WEFT_DISPATCH(copy_lines_nontemporal);
}

}  // namespace

void select_copy_functions() {
  copy_long = select_long_copy();
  copy_nontemporal = select_nontemporal_copy();
}

constinit CopyFunction copy_long = [](Byte* target, const Byte* source, Count size) {
  select_copy_functions();
  copy_long(target, source, size);
};

constinit CopyFunction copy_nontemporal = [](Byte* target, const Byte* source, Count size) {
  select_copy_functions();
  copy_nontemporal(target, source, size);
};

}  // namespace weft
#endif
