#include "base/unique_fd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace weft {

void reserve_standard_descriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) >= 0) continue;
    // open() returns the lowest free number. Unlike dup2(), it cannot replace what another thread has opened.
    const int placeholder = open("/", O_PATH | O_CLOEXEC);
    if (placeholder > STDERR_FILENO) close(placeholder);
  }
}

UniqueFd::UniqueFd(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return;
  UniqueFd original;
  original.descriptor_ = descriptor;
  descriptor_ = check_system(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "duplicate a descriptor");
}

UniqueFd::~UniqueFd() {
  if (descriptor_ >= 0) close(descriptor_);
}

Mapping::Mapping(int descriptor, Count offset, Count size) : size_(size) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
  if (address == MAP_FAILED) fail_system("map shared memory");
  data_ = static_cast<Byte*>(address);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace weft
