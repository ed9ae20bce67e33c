#!/usr/bin/env python3
"""Host discovery under a mock PMI-1 server, for the layouts that a real launcher gives only to huge jobs."""

import random
import socket
import threading

from cluster import SCENARIOS, TIMEOUT, ClusterTest, get_hosts_output, main

MAX_LINE_LENGTH = 1024  # of Hydra and Slurm


class MockLauncher(ClusterTest):
    def setUp(self):
        super().setUp()
        self.store = {}
        self.requested_keys = []

    def serve(self, connection, wait_at_barrier):
        """Answers one rank until it disconnects, or until `wait_at_barrier` returns False."""
        replies = {
            "init": "response_to_init",
            "get_my_kvsname": "my_kvsname kvsname=job",
            "get_appnum": "appnum appnum=0",
            "put": "put_result rc=0",
            "barrier_in": "barrier_out",
            "finalize": "finalize_ack",
        }
        with connection, connection.makefile() as lines:
            for line in lines:
                request = dict(field.split("=", 1) for field in line.split())
                command, key = request["cmd"], request.get("key")
                if len(line) > MAX_LINE_LENGTH or command == "abort":
                    return
                if command == "barrier_in" and wait_at_barrier() is False:
                    return
                if command == "put":
                    self.store[key] = request["value"]
                if command == "get":
                    self.requested_keys.append(key)
                    result = f"rc=0 value={self.store[key]}" if key in self.store else "rc=-1 value=unknown"
                    replies["get"] = f"get_result {result}"
                connection.sendall(f"cmd={replies[command]}\n".encode())

    def start_rank(self, rank, size, wait_at_barrier):
        server_end, rank_end = socket.socketpair()
        threading.Thread(target=self.serve, args=(server_end, wait_at_barrier), daemon=True).start()
        with rank_end:
            variables = {"PMI_FD": "9", "PMI_RANK": str(rank), "PMI_SIZE": str(size)}
            return self.start("sh", "-c", 'exec "$0" hosts 9<&0', SCENARIOS, stdin=rank_end, **variables)

    def check_hosts(self, hosts):
        barrier = threading.Barrier(len(hosts), timeout=TIMEOUT)
        ranks = [self.start_rank(rank, len(hosts), barrier.wait) for rank in range(len(hosts))]
        output = [line for rank in ranks for line in self.assert_succeeds(rank)]
        self.assertEqual(output, get_hosts_output(hosts))

    def test_no_mapping(self):
        self.check_hosts([0, 0, 0])

    def test_mapping_with_repetition(self):
        self.store["PMI_process_mapping"] = "(vector,[(0,2,1)]x1,1)"
        self.check_hosts([0, 1, 1])

    def test_layout_longer_than_a_line(self):
        generator = random.Random(1)
        hosts = [generator.randrange(50) for _ in range(1000)]
        self.store = {f"weft-host0-{rank}": f"host{host}" for rank, host in enumerate(hosts)}
        hosts[0] = -1  # rank 0 puts its real key

        # Only the first and the last rank run, in turn. The first is disconnected once it has put the layout.
        self.assert_fails(
            self.start_rank(0, len(hosts), iter([True, False]).__next__), "closed its connection"
        )
        self.requested_keys.clear()
        self.assert_fails(self.start_rank(len(hosts) - 1, len(hosts), lambda: True), "get_result")
        self.assertEqual(self.requested_keys[-1], f"weft-socket0-{hosts.index(hosts[-1])}")
        self.assertTrue(5 < len(self.requested_keys) < 50, self.requested_keys)


main()
