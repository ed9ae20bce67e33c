#!/usr/bin/env python3
"""Mapping, ranking and binding, as -do-not-launch shows them for a synthetic topology."""

import random
import re
import socket
import unittest
from pathlib import Path

from harness import MPIEXEC, ToolTest

THREE_HOSTS = "a slots=4\nb slots=4\nc slots=4\n"


class PlacementTest(ToolTest):
    def setUp(self):
        super().setUp()
        # Core i has the CPUs 2i and 2i + 1.
        self.environment["HWLOC_SYNTHETIC"] = "package:2 l3:2 core:2 pu:2"

    def place(self, options):
        output = self.mpiexec("-do-not-launch", *options.split(), "program")
        ranks = re.findall(
            r"^rank (\d+) on (\S+) is (?:bound to CPUs (\S+)|not bound)$", output, re.MULTILINE
        )
        self.assertEqual([int(rank) for rank, _, _ in ranks], list(range(len(output.splitlines()))))
        return [(host, cpus or "all") for _, host, cpus in ranks]

    def check_hosts(self, *cases):
        for options, expected in cases:
            with self.subTest(options):
                self.assertEqual("".join(host for host, _ in self.place(options)), expected)

    def check_cpus(self, *cases):
        for options, expected in cases:
            with self.subTest(options):
                self.assertEqual(" ".join(cpus for _, cpus in self.place(options)), expected)

    def check_errors(self, *cases):
        for options, cause in cases:
            with self.subTest(options):
                self.mpiexec("-do-not-launch", *options.split(), "program", status=1, error_pattern=cause)


class Binding(PlacementTest):
    def test_open_mpi_options(self):
        self.check_cpus(
            ("-n 4", "0-3 4-7 8-11 12-15"),
            ("-n 4 --rank-by socket", "0-3 8-11 4-7 12-15"),
            ("-n 3 --map-by socket", "0-7 8-15 0-7"),
            ("-n 4 --map-by socket --bind-to core", "0-1 8-9 2-3 10-11"),
            ("-n 4 --map-by socket --bind-to core --rank-by slot", "0-1 8-9 2-3 10-11"),
            ("-n 4 --map-by socket --bind-to core --rank-by core", "0-1 2-3 8-9 10-11"),
            ("-n 4 --map-by PACK --bind-to core --rank-by fill", "0-1 2-3 8-9 10-11"),
            ("-n 6 --map-by core --rank-by socket", "0-1 8-9 2-3 10-11 4-5 6-7"),
            ("-n 3 --map-by L3 --bind-to package", "0-7 0-7 8-15"),
            ("--map-by ppr:2:socket", "0-7 0-7 8-15 8-15"),
            ("--map-by ppr:2:socket --bind-to core --rank-by socket", "0-1 8-9 2-3 10-11"),
            ("--map-by ppr:2:package:PE=2", "0-3 4-7 8-11 12-15"),
            ("--map-by ppr:2:node:pe=3", "0-5 6-11"),
            ("--npersocket 1", "0-7 8-15"),
            ("-n 3 --map-by core:PE=2", "0-3 4-7 8-11"),
            ("-n 2 --map-by slot:PE=3:HWTCPUS", "0-2 3-5"),
            ("-n 2 --use-hwthread-cpus --cpus-per-proc 3", "0-2 3-5"),
            ("-n 2 --bysocket --bind-to-core", "0-1 8-9"),
            ("-n 2 --map-by socket --bind-to none", "all all"),
            ("-n 2 --cpu-set 1,4-5", "2-3,8-11 2-3,8-11"),
            ("-n 3 --cpu-set 1,4-5 --bind-to core", "2-3 8-9 10-11"),
            ("-n 2 --cpu-list 5,0 --bind-to cpu-list:ordered", "10-11 0-1"),
            ("-n 2 --map-by pe-list=5,0:ordered", "10-11 0-1"),
            ("-n 2 --mca hwloc_base_binding_policy socket", "0-7 8-15"),
        )

    def test_hydra_options(self):
        self.check_cpus(
            ("-n 3 -bind-to core:3", "0-5 6-11 0-1,12-15"),
            ("-n 5 -bind-to socket -map-by core", "0-7 0-7 0-7 0-7 8-15"),
            ("-n 5 -bind-to core -map-by core:2", "0-1 4-5 8-9 12-13 2-3"),
            ("-n 3 -bind-to hwthread -map-by core", "0 2 4"),
            ("-n 3 -bind-to core:2 -map-by socket", "0-3 8-11 4-7"),
            ("-n 2 -bind-to l3ucache", "0-3 4-7"),
            ("-n 3 -bind-to rr", "0 1 2"),
            ("-n 3 -bind-to user:0+2,1-3,4", "0,2 1-3 4"),
        )

    def test_variables_are_defaults(self):
        for variable in ("HYDRA_BINDING", "OMPI_MCA_hwloc_base_binding_policy"):
            self.environment[variable] = "core"
            self.check_cpus(("-n 2", "0-1 2-3"), ("-n 2 -bind-to socket", "0-7 8-15"))
            self.environment[variable] = "moon"
            self.check_errors(("", f"{variable.removeprefix('OMPI_MCA_')}: .*'moon'"))
            del self.environment[variable]

    def test_options_that_cannot_be_honored_are_named(self):
        self.check_errors(
            ("-bind-to gpu", "-bind-to has 'gpu'"),
            ("--map-by dist:span", "--map-by has 'dist'"),
            ("--map-by core:inherit", "--map-by has 'inherit'"),
            ("--map-by ppr:2", "COUNT:OBJECT"),
            ("--map-by rankfile", "FILE=PATH"),
            ("-n 3 --map-by ppr:1:socket", "places 2 of the 3 ranks"),
            ("--cpu-set 8", "Core 8, but the available ones are 0 to 7"),
            ("-n 3 --map-by pe-list=0,1:ordered", "2 entries for 3 ranks"),
            ("-bind-to user:16", "CPU 16"),
            ("-membind nexttouch", "-membind has 'nexttouch'"),
            ("-n 17 --map-by :NOOVERSUBSCRIBE", "17 ranks on 16 slots"),
            ("--output xml", "--output has 'xml'"),
            ("--timestamp-output", "not support the option --timestamp-output"),
            ("-gpus-per-proc 2", "not support the option -gpus-per-proc"),
        )

    @unittest.skipUnless(Path("/proc/self/numa_maps").exists(), "the kernel has no NUMA support")
    def test_memory_policy(self):
        for policy in ("bind:0", "interleave:0"):
            job = self.start(MPIEXEC, "-membind", policy, "head", "-1", "/proc/self/numa_maps")
            output, errors = job.communicate()
            if "Operation not permitted" in errors:
                self.skipTest("set_mempolicy is forbidden")
            self.assertEqual(output.split()[1], policy)


class Hosts(PlacementTest):
    def test_distribution(self):
        self.write("hosts", THREE_HOSTS)
        self.write("lines", "a\na\nb\na\nb\n")
        self.check_hosts(
            ("-f hosts -n 6", "aaaabb"),
            ("-f hosts -n 14", "aaaabbbbccccaa"),
            ("-f hosts -n 7 --map-by node", "abcabca"),
            ("-f hosts -n 7 --map-by node --rank-by slot", "aaabbcc"),
            ("-f hosts -n 6 --rank-by node", "ababaa"),
            ("-f hosts -n 8 --map-by socket:span", "aabbccaa"),
            ("-H a,b --map-by ppr:2:socket --rank-by socket:span", "aabbaabb"),
            ("-H a,b -npersocket 2", "aaaabbbb"),
            ("-H a:1,b:3 --bynode", "abbb"),
            ("-f lines -pernode", "ab"),
            ("-f lines --map-by node", "ababa"),
            ("-f hosts --mca rmaps seq", "abc"),
            ("--map-by seq:file=lines", "aabab"),
            ("-f hosts -n 4 -rankmap 2,0,2", "cacc"),
            ("-f hosts -n 3 -rankmap (vector,(1,1,2),(0,1,1))", "bba"),
            ("-hosts a:1,b:2 -order-nodes descending", "bba"),
            ("-hosts localhost,a -nolocal -n 2", "aa"),
            ("-f hosts -host b", "bbbb"),
            ("-f hosts -host !^a,c", "bbbb"),
            ("-f hosts -host +n2:1,+e:1", "caaaa"),
            ("-f hosts -n 1 -host +e:1 first : -n 2 -host +e:1", "abb"),
            ("--default-hostfile lines", "aabab"),
        )
        self.check_errors(
            ("-f hosts -n 13 -nooversubscribe", "13 ranks on 12 slots"),
            ("-f hosts -n 4 --map-by seq", "each of 4 ranks"),
            ("-f hosts -host +n3", r"\+n3 is not a host"),
            ("-f hosts -host +n003", r"\+n3 is not a host"),
            ("-f hosts -host +e:4", "1 more unused"),
            ("-f hosts -rankmap 3", "from 0 to 2"),
            ("-nolocal", "leaves no host"),
        )

    def test_round_robin_agrees_with_a_model(self):
        generator = random.Random(1)
        for _ in range(20):
            slots = {name: generator.randint(1, 5) for name in "abcd"[: generator.randint(1, 4)]}
            cycles = [name for cycle in range(5) for name in slots if cycle < slots[name]]
            count = generator.randint(1, len(cycles))
            options = (
                f"-n {count} -H {','.join(f'{name}:{size}' for name, size in slots.items())} --map-by node"
            )
            self.check_hosts(
                (options, "".join(cycles[:count])),
                (f"{options} --rank-by slot", "".join(sorted(cycles[:count]))),
            )

    def test_host_file_attributes(self):
        self.write("hosts", "a slots=2 max_slots=2\nb max-slots=1\nc:1 user=me binding=user:3,5\nd\n^d\n")
        self.check_hosts(("-f hosts -n 6", "aabccc"))
        self.check_cpus(("-f hosts -n 5", "all all all 3 5"))
        for content, cause in (
            ("a max_slots=1", "2 ranks exceed the hosts' max_slots"),
            ("a slots=2 max_slots=1", "hosts:1: a has 2 slots"),
            ("\na ifhn=fast", "hosts:2: a has 'ifhn=fast'"),
            ("a user=-oX", "not a user name"),
            ("a binding=moon", "hosts:1: binding has 'moon'"),
        ):
            self.write("hosts", content)
            self.check_errors(("-f hosts -n 2", cause))


class RankFiles(PlacementTest):
    def test_slot_lists(self):
        clean = (
            "rank 0=a slot=1:0-2\nrank 1=b slot=0:0,1\nrank 2=+n0 slot=1-2\nrank 3=a slot=0:*;1:3\nrank 4=b\n"
        )
        untidy = (
            "\ufeff# map\r\n\r\n RANK 1 = b\tslot = 0 : 0, 1 # two\r\nrank 0=a slots=1:0-2 \r\n"
            "rank 3=a slot=0:*; 1:3\r\nrank 2=+n0 slot=1-2\r\nrank 4=b"
        )
        expected = [("a", "8-13"), ("b", "0-3"), ("c", "2-5"), ("a", "0-7,14-15"), ("b", "all")]
        for content in (clean, untidy):
            self.write("ranks", content)
            for option in ("-rf ranks", "--map-by rankfile:file=ranks"):
                self.assertEqual(self.place(f"-H c,a,b {option}"), expected)

    def test_units(self):
        self.write("ranks", "rank 0=a slot=5\nrank 1=a slot=0\n")
        self.check_cpus(
            ("-rf ranks -n 1", "10-11"),
            ("-rf ranks --use-hwthread-cpus", "5 0"),
            ("-rf ranks --mca rmaps_rank_file_physical 1", "4-5 0-1"),
        )

    def test_errors(self):
        for content, cause in (
            ("rank 0=a slot=0\nrank 0=b slot=0", "ranks:2: rank 0 appears twice"),
            ("rank 1=a slot=0", "no line for rank 0"),
            ("rank 0=a slot=2:0", "rank 0 names Package 2"),
            ("rank 0=a slot=0:4", "rank 0 names Core 4"),
            ("rank 0=a slot=3-1", "ranks:1: an index"),
            ("0 a", "ranks:1: expected 'rank"),
            ("# none", "contains no rank"),
        ):
            self.write("ranks", content)
            self.check_errors(("-rf ranks", cause))


class Allocations(PlacementTest):
    def test_batch_systems(self):
        lines = self.write("lines", "a\r\na\r\n\r\nb \r\n")
        columns = self.write("columns", "a 2 all.q@a UNDEFINED\r\n\r\nb\t1 all.q@b 0,0:0,1\n")
        for variable, value in (
            ("PBS_NODEFILE", lines),
            ("LSB_MCPU_HOSTS", "a 2 b 1 "),
            ("LSB_HOSTS", "a a b"),
            ("LSB_DJOB_HOSTFILE", lines),
            ("PE_HOSTFILE", columns),
            ("LOADL_HOSTFILE", lines),
            ("COBALT_NODEFILE", lines),
        ):
            self.environment[variable] = str(value)
            self.check_hosts(("", "aab"), ("-ppn 1", "ab"))
            del self.environment[variable]

    def test_options_in_an_allocation(self):
        self.environment["PBS_NODEFILE"] = str(self.write("lines", "a\na\nb\nb\n"))
        self.check_hosts(
            ("-n 3 --map-by node", "aba"),
            ("-H +n1", "bb"),
            ("-hosts c", "c"),
            ("-rmk user", "localhost"),
            ("-launcher fork", "localhost"),
        )
        self.check_errors(("-rmk lsf", "-rmk is lsf"))
        self.environment["PMI_RANK"] = "0"
        self.check_hosts(("", "localhost"))

    def test_an_allocation_of_this_machine_gives_the_size(self):
        self.environment["LSB_MCPU_HOSTS"] = f"{socket.gethostname()}.cluster 3"
        self.assertEqual(self.lines("printenv", "PMI_SIZE"), ["3"] * 3)
        self.assertEqual(self.lines("-n", 1, "printenv", "OMPI_UNIVERSE_SIZE"), ["3"])

    def test_invalid_allocations(self):
        for variable, value, cause in (
            ("PBS_NODEFILE", "absent", "read absent"),
            ("LSB_MCPU_HOSTS", "a 2 b", "slots on b"),
        ):
            self.environment[variable] = value
            self.check_errors(("", f"{variable} .*{cause}"))
            del self.environment[variable]

    def test_slurm_node_lists(self):
        self.environment |= {
            "SLURM_JOB_ID": "1",
            "SLURM_JOB_NODELIST": "n[09-10],r[1,3]c[7],x",
            "SLURM_TASKS_PER_NODE": "2,1(x4)",
        }
        hosts = [host for host, _ in self.place("--map-by node")]
        self.assertEqual(hosts, ["n09", "n10", "r1c7", "r3c7", "x", "n09"])


unittest.main()
