#include "base/tuning.hpp"

#include "base/cpu_features.hpp"
#include "base/simd.hpp"

namespace weft {
namespace {

enum class CpuFamily { amd_before_zen5, amd_from_zen5, other };

CpuFamily identify_cpu_family() {
#ifdef __x86_64__
  constexpr unsigned zen5_family = 0x1a;
  if (CPU_FEATURE_PRESENT(SSE4A)) {  // which only AMD's designs have
    const unsigned signature =
        __x86_get_cpuid_feature_leaf(CPUID_INDEX_1)->cpuid_array[cpuid_register_index_eax];
    const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    return family < zen5_family ? CpuFamily::amd_before_zen5 : CpuFamily::amd_from_zen5;
  }
#endif
  return CpuFamily::other;
}

TuningProfile select_profile() {
  switch (identify_cpu_family()) {
    case CpuFamily::amd_before_zen5:  // non-temporal stores gain more than exchanged buffers
      return {.copy_method = CopyMethod::vector_moves,
              .probes_core_latency = true,
              .has_slow_aliased_kernel_copy = true};
    case CpuFamily::amd_from_zen5:  // `rep movsb` overwrites whole lines without fetching them
      return {.copy_method =
                  get_instruction_set() == Isa::baseline ? CopyMethod::vector_moves : CopyMethod::rep_movsb,
              .probes_core_latency = true,
              .exchanges_buffers = true};
    default: return {};
  }
}

}  // namespace

const TuningProfile& get_tuning_profile() {
  static const TuningProfile profile = select_profile();
  return profile;
}

}  // namespace weft
