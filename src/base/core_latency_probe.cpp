#include "base/core_latency_probe.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "base/tuning.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace weft {

CoreLatencyProbe::CoreLatencyProbe()
    : is_enabled_(settings::streaming.is("auto") && get_tuning_profile().probes_core_latency),
      is_far_(settings::streaming.is("always")) {}

#ifdef __x86_64__
namespace {

Count measure_load_ticks(const std::atomic<Count>& counter, Count& value) {
  _mm_lfence();
  const auto start = __builtin_ia32_rdtsc();
  _mm_lfence();
  value = counter.load(std::memory_order_acquire);
  _mm_lfence();
  return static_cast<Count>(__builtin_ia32_rdtsc() - start);
}

Count measure_min_ticks(bool from_memory) {
  alignas(cache_line_size) static std::atomic<Count> line = 1;
  Count min_ticks = max_count;
  for (Count sample = 0, value = 0; sample < 8; ++sample) {
    if (from_memory) _mm_clflush(&line);
    _mm_mfence();
    min_ticks = std::min(min_ticks, measure_load_ticks(line, value));
  }
  return min_ticks;
}

}  // namespace

Count CoreLatencyProbe::load_and_sample(const std::atomic<Count>& counter, Count previous) {
  if (!is_enabled_) return counter.load(std::memory_order_acquire);
  static const Count far_threshold = (measure_min_ticks(false) + measure_min_ticks(true)) / 2;
  constexpr int hysteresis_limit = 4;
  Count value = 0;
  const bool is_slow = measure_load_ticks(counter, value) > far_threshold;
  if (value == previous) return value;
  hysteresis_count_ = is_slow != is_far_ ? hysteresis_count_ + 1 : 0;
  if (hysteresis_count_ == hysteresis_limit) {
    is_far_ = is_slow;
    hysteresis_count_ = 0;
  }
  return value;
}
#else
Count CoreLatencyProbe::load_and_sample(const std::atomic<Count>& counter, Count) {
  return counter.load(std::memory_order_acquire);
}
#endif

}  // namespace weft
