// Mutual exclusion while the bias is granted and revoked, with and without membarrier.
#include "message/biased_lock.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "unit.hpp"

using namespace weft;

namespace {

// The hook runs only when the underlying mutex is in use, so its count shows whether the lock is biased.
struct CountedLock final : BiasedLock::UnlockHook {
  CountedLock() {
    const std::lock_guard guard(lock);
    lock.enable_bias();
  }

  bool before_unlock() override {
    ++mutex_unlock_count;
    return has_waiters;
  }

  // Returns how many of the acquisitions used the mutex.
  int acquire_repeatedly(int count) {
    const int initial_count = mutex_unlock_count;
    for (int i = 0; i < count; ++i) const std::lock_guard guard(lock);
    return mutex_unlock_count - initial_count;
  }

  int mutex_unlock_count = 0;
  bool has_waiters = false;
  BiasedLock lock{*this};
};

// Long bursts earn the bias, and the other threads then revoke it, also from a thread that holds the lock.
void check_mutual_exclusion(int thread_count) {
  CountedLock counted;
  volatile long counter = 0;
  std::atomic<long> expected = 0;
  std::vector<std::thread> threads(thread_count);
  for (unsigned seed = 0; std::thread & thread : threads) {
    thread = std::thread([&, random = std::mt19937(seed++)]() mutable {
      for (int burst = 0; burst < 200 / thread_count + 2; ++burst) {
        const auto length = static_cast<long>(random() % 8000);
        for (long i = 0; i < length; ++i) {
          const std::lock_guard guard(counted.lock);
          const long value = counter;
          if (i % 3001 == 3000) std::this_thread::yield();
          counter = value + 1;
        }
        expected += length;
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 300));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  assert_int_equal(counter, expected);
}

void one_thread_never_uses_the_mutex(void**) {
  CountedLock counted;
  assert_int_equal(counted.acquire_repeatedly(10'000), 0);
}

void bias_moves_to_the_thread_that_uses_the_lock(void**) {
  CountedLock counted;
  int mutex_count = 0;
  std::thread([&] { mutex_count = counted.acquire_repeatedly(10'000); }).join();
  assert_in_range(mutex_count, 1, 5'000);
  assert_int_equal(counted.acquire_repeatedly(10), 10);
}

void waiters_keep_the_lock_unbiased(void**) {
  CountedLock counted;
  counted.has_waiters = true;
  int mutex_count = 0;
  std::thread([&] { mutex_count = counted.acquire_repeatedly(10'000); }).join();
  assert_int_equal(mutex_count, 10'000);
}

// The last count exceeds the threads that can ever hold the bias.
void threads_exclude_each_other(void**) {
  for (const int thread_count : {2, 5, 80}) check_mutual_exclusion(thread_count);
}

// It runs last, since a seccomp filter cannot be removed.
void refused_membarrier_leaves_a_plain_mutex(void**) {
  CountedLock biased_earlier;
  sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(filter), filter};
  assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  CountedLock counted;
  assert_int_equal(counted.acquire_repeatedly(10'000), 10'000);
  check_mutual_exclusion(4);

  int mutex_count = 0;
  std::thread([&] { mutex_count = biased_earlier.acquire_repeatedly(10'000); }).join();
  assert_int_equal(mutex_count, 10'000);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(one_thread_never_uses_the_mutex),
      cmocka_unit_test(bias_moves_to_the_thread_that_uses_the_lock),
      cmocka_unit_test(waiters_keep_the_lock_unbiased),
      cmocka_unit_test(threads_exclude_each_other),
      cmocka_unit_test(refused_membarrier_leaves_a_plain_mutex),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
