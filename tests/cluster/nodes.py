#!/usr/bin/env python3
"""Jobs across two network namespaces that a veth pair connects, and peers that stop responding."""

import os
import signal
import subprocess
import time

from cluster import (
    MPIEXEC,
    SCENARIOS,
    ClusterTest,
    Namespace,
    get_exchange_output,
    get_hosts_output,
    get_interface_variables,
    main,
)

PAYLOAD_BYTES = 4 << 20


class Loopback(ClusterTest):
    def test_the_payload_uses_the_selected_transport(self):
        network = Namespace(self)
        command = [*network.command_prefix, MPIEXEC, "-n", 2, SCENARIOS]
        byte_ranges = {"fabric": (PAYLOAD_BYTES, 1.2 * PAYLOAD_BYTES), "auto": (0, 0)}
        for scenario in ("message", "collective"):
            for transport, (min_bytes, max_bytes) in byte_ranges.items():
                before = network.get_sent_bytes("lo")
                self.assert_succeeds(self.start(*command, scenario, WEFT_TRANSPORT=transport))
                sent = network.get_sent_bytes("lo") - before
                self.assertTrue(min_bytes <= sent <= max_bytes, f"{scenario}, {transport}: {sent} bytes")


class SilentPeer(ClusterTest):
    def start_job(self, scenario, provider, command_prefix=()):
        variables = {"WEFT_TRANSPORT": "fabric", "WEFT_PEER_TIMEOUT": "1", "FI_PROVIDER": provider}
        rank_count = 2 if scenario == "late_sender" else 4
        job = self.start(*command_prefix, MPIEXEC, "-n", rank_count, SCENARIOS, scenario, **variables)
        return job, int(job.stdout.readline().split()[1])

    def assert_survive(self, busy_jobs, stopped_jobs):
        for _, pid in stopped_jobs:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(4)
        for _, pid in stopped_jobs:
            os.kill(pid, signal.SIGCONT)
        (self.directory / "stop").touch()
        for job, _ in busy_jobs + stopped_jobs:
            self.assert_succeeds(job)

    def test_neither_a_busy_nor_a_stopped_peer_is_lost(self):
        stopped_jobs = [self.start_job("late_sender", provider) for provider in ("net,tcp", "shm")]
        self.assert_survive([self.start_job("late_sender", "shm")], stopped_jobs)

    def test_probes_do_not_fill_the_accept_queue_of_a_stopped_peer(self):
        network = Namespace(self)
        prefix = network.command_prefix
        self.assert_succeeds(self.start(*prefix, "sh", "-c", "echo 4 >/proc/sys/net/core/somaxconn"))
        self.assert_survive([], [self.start_job("late_root", "net,tcp", prefix)])


class TwoNodes(ClusterTest):
    def setUp(self):
        super().setUp()
        self.nodes = first, second = Namespace(self), Namespace(self)
        first.run_ip(f"link add veth0 type veth peer name veth0 netns {second.pid}")
        for number, node in enumerate(self.nodes, 1):
            node.run_ip(f"address add 10.77.0.{number}/24 dev veth0")
            node.run_ip("link set veth0 up")
        self.wait_until(lambda: all("state UP" in node.run_ip("link show veth0") for node in self.nodes))
        self.environment |= get_interface_variables("veth0")

    def limit_rate(self, rate):
        self.require_programs("tc")
        for node in self.nodes:
            arguments = f"qdisc add dev veth0 root tbf rate {rate} burst 16k latency 2s".split()
            if subprocess.run([*node.command_prefix, "tc", *arguments], check=False).returncode != 0:
                self.skipTest("the kernel has no tbf queueing discipline")

    def start_two_ranks(self, scenario, timeout):
        """The launcher reaches its ranks without the veth pair, so it does not detect a link failure."""
        first, second = ([*node.command_prefix, SCENARIOS, scenario] for node in self.nodes)
        job = self.start(
            MPIEXEC, *first, ":", *second, WEFT_TRANSPORT="fabric", WEFT_PEER_TIMEOUT=str(timeout)
        )
        if scenario != "message":
            self.assertIn("ready", job.stdout.readline())
        return job

    def start_four_ranks(self, scenario, hosts="127.0.0.2:2,127.0.0.3:2"):
        self.require_programs("mpiexec.hydra")
        first, second = (["-n", 2, *node.command_prefix, SCENARIOS, scenario] for node in self.nodes)
        hydra = ["mpiexec.hydra", "-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", hosts]
        return self.start(*self.nodes[0].command_prefix, *hydra, *first, ":", *second)

    def test_shared_memory_inside_and_libfabric_between(self):
        expected = [line[:-1] + str(rank // 2) for rank, line in enumerate(get_exchange_output(4))]
        self.assertEqual(self.assert_succeeds(self.start_four_ranks("exchange")), expected)
        bytes_per_pair = 2 * 4 * sum(9**power for power in range(7))
        for node in self.nodes:
            self.assertTrue(4 * bytes_per_pair < node.get_sent_bytes("veth0") < 5 * bytes_per_pair)
            self.assertLess(node.get_sent_bytes("lo"), bytes_per_pair / 10)

    def test_one_host_with_two_network_namespaces(self):
        output = self.assert_succeeds(self.start_four_ranks("hosts", hosts="127.0.0.1:4"))
        self.assertEqual(output, get_hosts_output([0, 0, 1, 1]))

    def test_permanent_link_failure_is_an_error(self):
        # The last two only wait to receive, from a rank that has never sent to them.
        jobs = [self.start_two_ranks("stream", 1)]
        jobs += [self.start_two_ranks(scenario, 1) for scenario in ("late_sender", "wildcard")]
        self.nodes[1].run_ip("link set veth0 down")
        for job in jobs:
            self.assert_fails(job, r"rank \d is lost")

    def test_a_transfer_may_take_longer_than_the_timeout(self):
        self.limit_rate("10mbit")
        self.assert_succeeds(self.start_two_ranks("message", 1))

    def test_a_failed_transfer_does_not_resume(self):
        self.limit_rate("100mbit")
        job = self.start_two_ranks("interrupted_transfer", 1)
        self.wait_until(lambda: self.nodes[0].get_sent_bytes("veth0") > 1 << 20)
        self.nodes[1].run_ip("link set veth0 down")
        self.assertEqual([job.stdout.readline() for _ in self.nodes], ["failed\n"] * 2)
        self.nodes[1].run_ip("link set veth0 up")
        time.sleep(2)
        (self.directory / "stop").touch()
        self.assert_succeeds(job)

    def test_link_failure_of_two_seconds_loses_no_data(self):
        job = self.start_two_ranks("stream", 20)
        self.nodes[1].run_ip("link set veth0 down")
        time.sleep(2)
        self.assertIsNone(job.poll())
        self.nodes[1].run_ip("link set veth0 up")
        (self.directory / "stop").touch()
        self.assert_succeeds(job)


main()
