// Starts the test program as a separate job, whose first argument selects its role.
#ifndef WEFT_TESTS_OTHER_JOBS_H
#define WEFT_TESTS_OTHER_JOBS_H

#include <dirent.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "members.h"

static inline char* get_program_path(void) {
  static char path[4096];
  assert_non_null(realpath("/proc/self/exe", path));
  return path;
}

// A `size` of 0 starts a singleton, without a launcher. With `expect_failure`, its stderr is discarded.
static inline pid_t start_job(int size, const char* role, const char* argument, int expect_failure) {
  char script[256], launcher[64] = "";
  if (size > 0) snprintf(launcher, sizeof launcher, "\"$WEFT_PREFIX/bin/mpiexec\" -n %d", size);
  snprintf(script, sizeof script, "unset PMI_FD PMI_SIZE PMI_RANK WEFT_JOB; exec %s \"$@\" %s", launcher,
           expect_failure ? "2>/dev/null" : "");
  char* arguments[] = {"sh", "-c", script, "sh", get_program_path(), (char*)role, (char*)argument, NULL};
  pid_t job = 0;
  assert_int_equal(posix_spawnp(&job, "sh", NULL, NULL, arguments, environ), 0);
  return job;
}

static inline void expect_exit(pid_t job, int expected_status) {
  int status = 0;
  assert_int_equal(waitpid(job, &status, 0), job);
  assert_true(WIFEXITED(status));
  assert_int_equal(WEXITSTATUS(status), expected_status);
}

static inline int count_open_descriptors(void) {
  int count = 0;
  DIR* directory = opendir("/proc/self/fd");
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

static inline int is_fabric_forced(void) {
  const char* transport = getenv("WEFT_TRANSPORT");
  return transport != NULL && strcmp(transport, "fabric") == 0;
}

#endif
