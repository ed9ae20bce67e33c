// ranks: 1 4
// mixed: 3
//
// hwloc is given a synthetic topology, in which each processor is a core and all are in one package.
#include <sched.h>

#include "members.h"

static const int same_keys[max_members];
static cpu_set_t usable_cpus;  // by any rank

static int get_usable_cpu(int n) {
  n %= CPU_COUNT(&usable_cpus);
  for (int cpu = 0;; ++cpu) {
    if (CPU_ISSET(cpu, &usable_cpus) && n-- == 0) return cpu;
  }
}

static void bind_to(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

static void expect_split(int split_type, MPI_Info info, const int* colors) {
  const Members world = get_world_members(), part = model_split(&world, colors, same_keys, colors[rank]);
  MPI_Comm comm;
  OK(MPI_Comm_split_type(WORLD, split_type, 0, info, &comm));
  expect_and_free(comm, &part, NULL);
}

static void expect_guided(const char* type, const int* colors) {
  MPI_Info info = create_info("mpi_hw_resource_type", type);
  expect_split(MPI_COMM_TYPE_HW_GUIDED, info, colors);
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
  expect_split(MPI_COMM_TYPE_RESOURCE_GUIDED, info, colors);
#endif
  OK(MPI_Info_free(&info));
}

TEST(shared_memory_follows_the_nodes) {
  const int imitated = getenv("WEFT_IMITATE_NODES") != NULL;
  int nodes[max_members];
  for (int i = 0; i < ranks; ++i) nodes[i] = imitated ? i / 2 % 2 : 0;
  expect_split(MPI_COMM_TYPE_SHARED, MPI_INFO_NULL, nodes);
  expect_guided("mpi_shared_memory", nodes);
  nodes[0] = MPI_UNDEFINED;
  expect_split(rank == 0 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, MPI_INFO_NULL, nodes);
  MPI_Comm comm;
  FAILS(MPI_ERR_ARG, MPI_Comm_split_type(WORLD, 9999, 0, MPI_INFO_NULL, &comm));
}

TEST(levels_follow_the_present_binding) {
  setenv("HWLOC_SYNTHETIC", "package:1 core:1024 pu:1", 1);
  assert_int_equal(sched_getaffinity(0, sizeof usable_cpus, &usable_cpus), 0);
  OK(MPI_Allreduce(MPI_IN_PLACE, &usable_cpus, sizeof usable_cpus, MPI_BYTE, MPI_BOR, WORLD));
  const int has_several_cpus = CPU_COUNT(&usable_cpus) > 1;
  int cores[max_members], undefined_colors[max_members];
  for (int i = 0; i < ranks; ++i) {
    cores[i] = get_usable_cpu(i % 2);
    undefined_colors[i] = MPI_UNDEFINED;
  }
  bind_to(cores[rank]);
  expect_guided("hwloc://Core", cores);
  expect_guided(" core ", cores);
  expect_guided("Package", same_keys);
  expect_guided("hwloc://Machine", same_keys);
  expect_guided("L3Cache", undefined_colors);
  expect_guided("unknown level", undefined_colors);
  expect_split(MPI_COMM_TYPE_HW_GUIDED, MPI_INFO_NULL, undefined_colors);

#ifdef WEFT_ABI_OPENMPI
  int distinct_colors[max_members];
  for (int i = 0; i < ranks; ++i) distinct_colors[i] = i;
  expect_split(OMPI_COMM_TYPE_CORE, MPI_INFO_NULL, cores);
  expect_split(OMPI_COMM_TYPE_SOCKET, MPI_INFO_NULL, same_keys);
  expect_split(OMPI_COMM_TYPE_L3CACHE, MPI_INFO_NULL, distinct_colors);
  expect_split(OMPI_COMM_TYPE_CLUSTER, MPI_INFO_NULL, same_keys);
#endif

  MPI_Info info = create_info("some", "hint");
  const int divides = has_several_cpus && ranks > 1;
  expect_split(MPI_COMM_TYPE_HW_UNGUIDED, info, divides ? cores : undefined_colors);
  expect_info(info, "mpi_hw_resource_type", divides ? "hwloc://Core" : NULL);
  OK(MPI_Info_free(&info));

  if (rank == 0) assert_int_equal(sched_setaffinity(0, sizeof usable_cpus, &usable_cpus), 0);
  if (has_several_cpus) cores[0] = MPI_UNDEFINED;
  expect_guided("Core", cores);
  OK(MPI_Get_hw_resource_info(&info));
  expect_info(info, "hwloc://Package", "true");
  expect_info(info, "hwloc://Core", cores[rank] == MPI_UNDEFINED ? "false" : "true");
  expect_info(info, "hwloc://L3Cache", NULL);
  OK(MPI_Info_free(&info));
}

RUN_TESTS(cmocka_unit_test(shared_memory_follows_the_nodes),
          cmocka_unit_test(levels_follow_the_present_binding))
