// The x86 features that glibc has found. Asking the processor again would cost a virtual machine a trap to
// its hypervisor for each CPUID instruction.
#pragma once

#ifdef __x86_64__
#ifndef _Bool       // which glibc's header uses, and only GCC defines for C++
#define _Bool bool  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
#endif
#include <sys/platform/x86.h>
#endif
