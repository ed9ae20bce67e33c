#include "base/simd.hpp"

#include <algorithm>

#include "base/cpu_features.hpp"
#include "base/settings.hpp"

namespace weft {
namespace {

Isa detect_widest_isa() {
#if defined(__x86_64__)
  if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2) || !CPU_FEATURE_ACTIVE(FMA))
    return Isa::baseline;
  if (!CPU_FEATURE_ACTIVE(AVX512F) || !CPU_FEATURE_ACTIVE(AVX512VL) || !CPU_FEATURE_ACTIVE(AVX512DQ) ||
      !CPU_FEATURE_ACTIVE(AVX512BW))
    return Isa::avx2;
  if (!CPU_FEATURE_ACTIVE(AVX512_VBMI) || !CPU_FEATURE_ACTIVE(AVX512_VBMI2)) return Isa::avx512;
  return Isa::avx512vbmi;
#elif defined(__aarch64__)
  return Isa::neon;
#else
  return Isa::baseline;
#endif
}

}  // namespace

Isa get_instruction_set() {
  static const Isa widest = detect_widest_isa();
  const Isa isa = std::min(widest, static_cast<Isa>(settings::isa.value));
  return isa == Isa::neon && widest != Isa::neon ? Isa::baseline : isa;
}

const char* get_isa_name(Isa isa) {
  static constexpr const char* names[] = {"baseline", "neon", "avx2", "avx512", "avx512vbmi"};
  return names[static_cast<int>(isa)];
}

}  // namespace weft
