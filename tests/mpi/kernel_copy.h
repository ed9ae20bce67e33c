// Counts the library's uses of cross memory attach (CMA), and can refuse them as a container does.
#ifndef WEFT_TESTS_KERNEL_COPY_H
#define WEFT_TESTS_KERNEL_COPY_H

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int kernel_refuses, kernel_call_count;

// These two replace the C library's functions.
#define KERNEL_COPY(name)                                                                                 \
  ssize_t name(pid_t pid, const struct iovec* own, unsigned long local_count, const struct iovec* remote, \
               unsigned long remote_count, unsigned long flags) {                                         \
    ++kernel_call_count;                                                                                  \
    errno = EPERM;                                                                                        \
    return kernel_refuses ? -1 : syscall(SYS_##name, pid, own, local_count, remote, remote_count, flags); \
  }
KERNEL_COPY(process_vm_readv)
KERNEL_COPY(process_vm_writev)

#endif
