// Threads that have a communicator each, and so a progress context each.
#ifndef WEFT_TESTS_WORKERS_H
#define WEFT_TESTS_WORKERS_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "harness.h"

enum { thread_count = 4, max_length = 40000 };

typedef struct {
  int index;
  MPI_Comm comm, second_comm;
} Worker;

static Worker workers[thread_count];
static MPI_Datatype every_other;  // shared by all threads
static MPI_Op user_sum;

static inline void add_ints(void* in, void* inout, int* length, MPI_Datatype* type) {
  int size = 0;
  OK(MPI_Type_size(*type, &size));
  for (int i = 0; i < *length; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

static inline void run_workers(void* (*body)(void*), int count) {
  pthread_t threads[thread_count];
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, body, &workers[i]);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static inline void send_to_self(MPI_Comm comm) {
  int received = -1;
  OK(MPI_Sendrecv(&rank, 1, MPI_INT, rank, 0, &received, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE));
  assert_int_equal(received, rank);
}

// Takes turns with the other threads, so that the primary lock is contended however they are scheduled.
static inline void* make_context_independent(void* argument) {
  static atomic_int turn;
  const Worker* worker = argument;
  for (int round = 0; round < 20; ++round) {
    while (turn % 2 != worker->index) sched_yield();
    for (int i = 0; i < 100; ++i) send_to_self(worker->comm);
    ++turn;
  }
  return NULL;
}

static inline void create_workers_on(MPI_Comm parent) {
  for (int i = 0; i < thread_count; ++i) {
    workers[i].index = i;
    OK(MPI_Comm_dup(parent, &workers[i].comm));
  }
  for (int i = 0; i < thread_count; ++i) OK(MPI_Comm_dup(workers[i].comm, &workers[i].second_comm));
  OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other));
  OK(MPI_Type_commit(&every_other));
  OK(MPI_Op_create(add_ints, 1, &user_sum));
  run_workers(make_context_independent, 2);
}

static inline void create_workers(void) { create_workers_on(WORLD); }

static inline void free_workers(void) {
  for (int i = 0; i < thread_count; ++i) {
    OK(MPI_Comm_free(&workers[i].comm));
    OK(MPI_Comm_free(&workers[i].second_comm));
  }
  OK(MPI_Type_free(&every_other));
  OK(MPI_Op_free(&user_sum));
}

static inline int get_value(int owner, int step, int index) { return owner * 1000003 + step * 101 + index; }

static inline void check_from_previous(const int* data, int stride, int length, int step) {
  for (int i = 0; i < length; ++i) {
    if (data[(size_t)i * stride] != get_value((rank + ranks - 1) % ranks, step, i))
      fail_msg("element %d differs", i);
  }
}

static inline void check_sums(const int* data, int length, int step) {
  for (int i = 0; i < length; ++i) {
    if (data[i] != ranks * get_value(0, step, i) + 1000003 * ranks * (ranks - 1) / 2)
      fail_msg("sum %d differs", i);
  }
}

typedef void StepFunction(const Worker* worker, int kind, int step, int length, const int* out, int* in);

static struct {
  StepFunction* function;
  int kind_count, count;
} random_steps;

static inline void* run_steps_of_worker(void* argument) {
  const Worker* worker = argument;
  uint64_t seed = worker->index;
  int *out = malloc(max_length * sizeof(int)), *in = malloc(2 * sizeof(int) * max_length);
  for (int step = 0; step < random_steps.count; ++step) {
    const int length = 1 + random_below(&seed, random_below(&seed, 10) == 0 ? max_length : 50);
    for (int i = 0; i < length; ++i) out[i] = get_value(rank, step, i);
    random_steps.function(worker, random_below(&seed, random_steps.kind_count), step, length, out, in);
  }
  free(out);
  free(in);
  return NULL;
}

// Each worker draws its own kinds and lengths, which are the same on all ranks.
static inline void run_random_steps(StepFunction* function, int kind_count, int step_count) {
  random_steps.function = function;
  random_steps.kind_count = kind_count;
  random_steps.count = step_count;
  run_workers(run_steps_of_worker, thread_count);
}

#endif
