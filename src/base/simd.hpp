// Run-time dispatch of Highway kernels. Include this before any Highway header.
//
// Only Highway's headers are used: its shared library spends 5 ms calibrating a timer when it is loaded.
#pragma once

// The targets are listed here, so that they depend neither on -march nor on Highway's version. A file that
// gains from 64-byte vectors defines WEFT_WIDE_VECTORS first, and one that has code for no other target
// defines WEFT_AVX512_ONLY. SVE is left out, since its vectors have no size
// and cannot be array elements.
#define HWY_BROKEN_EMU128 1
#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | WEFT_VECTOR_TARGETS))

// WEFT_DISPATCH(NAME) is the address of the version of NAME, defined in HWY_NAMESPACE, for the instruction
// set in use.
#define WEFT_SELECT(ISA, ADDRESS, OTHERWISE) \
  (::weft::get_instruction_set() >= ::weft::Isa::ISA ? (ADDRESS) : (OTHERWISE))

#if defined(__x86_64__) && defined(WEFT_AVX512_ONLY)
#define HWY_BASELINE_TARGETS HWY_AVX3
#define WEFT_VECTOR_TARGETS HWY_AVX3
#elif defined(__x86_64__) && defined(WEFT_WIDE_VECTORS)
#define HWY_BASELINE_TARGETS HWY_SCALAR
#define WEFT_VECTOR_TARGETS (HWY_AVX2 | HWY_AVX3)
#define WEFT_DISPATCH(NAME) \
  WEFT_SELECT(avx512, &N_AVX3::NAME, WEFT_SELECT(avx2, &N_AVX2::NAME, &N_SCALAR::NAME))
#elif defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_SCALAR
#define WEFT_VECTOR_TARGETS HWY_AVX2
#define WEFT_DISPATCH(NAME) WEFT_SELECT(avx2, &N_AVX2::NAME, &N_SCALAR::NAME)
#elif defined(__aarch64__)
#define HWY_BASELINE_TARGETS (HWY_SCALAR | HWY_NEON)
#define WEFT_VECTOR_TARGETS HWY_NEON
#define WEFT_DISPATCH(NAME) WEFT_SELECT(neon, &N_NEON::NAME, &N_SCALAR::NAME)
#else
#define WEFT_VECTOR_TARGETS 0
#define WEFT_DISPATCH(NAME) (&N_SCALAR::NAME)
#endif

namespace weft {

// In the order of the choices of WEFT_ISA, which is by width. `avx512` is the F, VL, DQ and BW subsets, and
// `avx512vbmi` adds VBMI and VBMI2, which permute bytes.
enum class Isa { baseline, neon, avx2, avx512, avx512vbmi };

// The widest instruction set that both the processor and WEFT_ISA allow.
Isa get_instruction_set();
const char* get_isa_name(Isa isa);

}  // namespace weft
