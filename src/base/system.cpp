#include "base/system.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/unique_fd.hpp"

namespace weft {

namespace {

Nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * second + time.tv_nsec;
}

}  // namespace

Nanoseconds get_time_ns() { return read_clock(CLOCK_MONOTONIC); }
Nanoseconds get_coarse_time_ns() { return read_clock(CLOCK_MONOTONIC_COARSE); }

Count get_page_size() { return sysconf(_SC_PAGESIZE); }

Count get_host_memory_size() {
  struct sysinfo host {};
  check_system(sysinfo(&host), "query the size of memory");
  return static_cast<Count>((host.totalram + host.totalswap) * host.mem_unit);
}

std::string read_small_file(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char contents[4096];
  const ssize_t size = file ? read(file.get(), contents, sizeof contents) : 0;
  return {contents, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::uint64_t get_random_uint64() {
  std::uint64_t value = 0;
  check_system(getentropy(&value, sizeof value), "get random bytes");
  return value;
}

}  // namespace weft
