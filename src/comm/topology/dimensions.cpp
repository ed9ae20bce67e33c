#include "comm/topology/dimensions.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "base/count.hpp"

namespace weft {
namespace {

// In decreasing order, with repeats.
std::vector<int> get_prime_factors(int number) {
  std::vector<int> primes;
  for (int prime = 2; prime <= number / prime; ++prime) {
    for (; number % prime == 0; number /= prime) primes.push_back(prime);
  }
  if (number > 1) primes.push_back(number);
  std::reverse(primes.begin(), primes.end());
  return primes;
}

std::vector<int> get_sorted_divisors(const std::vector<int>& primes) {
  std::vector<int> divisors{1};
  size_t last_power_begin = 0;  // where the multiples of the latest power of a prime begin
  for (size_t i = 0; i < primes.size(); ++i) {
    const size_t first = i > 0 && primes[i] == primes[i - 1] ? last_power_begin : 0;
    last_power_begin = divisors.size();
    for (size_t j = first; j < last_power_begin; ++j) divisors.push_back(divisors[j] * primes[i]);
  }
  std::sort(divisors.begin(), divisors.end());
  return divisors;
}

// Rounded down. The margin is far above pow's error, and far below the gap between the roots of two ints.
int floor_root(int number, size_t degree) {
  return static_cast<int>(std::pow(number, 1.0 / static_cast<double>(degree)) * (1 + 1e-13));
}

// Tries factorizations in lexicographic order, and prunes a branch that cannot reduce the best spread.
class FactorSearch {
 public:
  FactorSearch(std::vector<int> primes, size_t count, bool prefers_largest_minimum)
      : primes_(std::move(primes)),
        divisors_(get_sorted_divisors(primes_)),
        trial_(count),
        prefers_largest_minimum_(prefers_largest_minimum) {
    extend(0, divisors_.back());
  }

  std::vector<int> best;

 private:
  static int get_spread(const std::vector<int>& factors) { return factors.front() - factors.back(); }

  bool may_improve(int min_spread) const {
    return best.empty() || min_spread < get_spread(best) ||
           (prefers_largest_minimum_ && min_spread == get_spread(best));
  }

  bool is_improvement() const {
    return best.empty() || get_spread(trial_) < get_spread(best) ||
           std::lexicographical_compare(best.rbegin(), best.rend(), trial_.rbegin(), trial_.rend());
  }

  void extend(size_t index, int remainder) {
    const size_t remaining_count = trial_.size() - index - 1;
    if (remaining_count == 0) {
      trial_[index] = remainder;
      if ((index == 0 || remainder <= trial_[index - 1]) && is_improvement()) best = trial_;
      return;
    }
    const auto prime =
        std::find_if(primes_.begin(), primes_.end(), [&](int p) { return remainder % p == 0; });
    const int min_factor =
        std::max(floor_root(remainder, remaining_count + 1), prime != primes_.end() ? *prime : 1);
    const int max_factor = index > 0 ? std::min(trial_[index - 1], remainder) : remainder;
    for (auto factor = std::lower_bound(divisors_.begin(), divisors_.end(), min_factor);
         factor != divisors_.end() && *factor <= max_factor; ++factor) {
      if (remainder % *factor != 0) continue;
      trial_[index] = *factor;
      if (!may_improve(trial_[0] - floor_root(remainder / *factor, remaining_count))) return;
      extend(index + 1, remainder / *factor);
    }
  }

  std::vector<int> primes_, divisors_, trial_;
  bool prefers_largest_minimum_;
};

std::vector<int> assign_greedily(const std::vector<int>& primes, size_t count) {
  std::vector<int> factors(count, 1);
  for (const int prime : primes) *std::ranges::min_element(factors) *= prime;
  std::ranges::sort(factors, std::greater());
  return factors;
}

std::vector<int> find_balanced_factors(int number, size_t count, DimensionRule rule) {
  std::vector<int> primes = get_prime_factors(number);
  if (rule == DimensionRule::greedy || count >= primes.size()) return assign_greedily(primes, count);
  return FactorSearch(std::move(primes), count, rule == DimensionRule::largest_minimum).best;
}

}  // namespace

void choose_dimensions(int nodes, std::span<int> sizes, DimensionRule rule) {
  if (nodes <= 0) fail(ErrorClass::arg, "nnodes is {}, which is not positive", nodes);
  int remainder = nodes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 0) fail(ErrorClass::dims, "dims[{}] is {}, which is negative", i, sizes[i]);
    if (sizes[i] == 0) continue;
    if (remainder % sizes[i] != 0)
      fail(ErrorClass::dims, "nnodes is {}, which is not a multiple of the sizes up to dims[{}]", nodes, i);
    remainder /= sizes[i];
  }
  const auto free_count = static_cast<size_t>(std::count(sizes.begin(), sizes.end(), 0));
  if (free_count == 0 && remainder != 1)
    fail(ErrorClass::dims, "nnodes is {}, but dims holds {}", nodes, nodes / remainder);
  const std::vector<int> factors = find_balanced_factors(remainder, free_count, rule);
  auto next = factors.begin();
  for (int& size : sizes) {
    if (size == 0) size = *next++;
  }
}

}  // namespace weft
