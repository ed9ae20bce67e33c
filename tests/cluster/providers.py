#!/usr/bin/env python3
"""A job on each software provider that libfabric has. LD_LIBRARY_PATH may choose another libfabric."""

import re

from cluster import MPIEXEC, PREFIX, SCENARIOS, ClusterTest, get_exchange_output, main


class Providers(ClusterTest):
    def get_providers(self, **variables):
        lines = self.assert_succeeds(self.start(PREFIX / "bin/weft", "info", **variables))
        (line,) = (line for line in lines if line.startswith("Providers:"))
        return re.findall(r"(\S+) \(", line)

    def start_job(self, provider, scenario="exchange"):
        return self.start(
            MPIEXEC, "-n", 3, SCENARIOS, scenario, WEFT_TRANSPORT="fabric", FI_PROVIDER=provider
        )

    def test_each_provider(self):
        available = [
            name for name in self.get_providers() if name in ("net", "tcp", "tcp;ofi_rxm", "sockets", "shm")
        ]
        self.assertIn(available[0], ("net", "tcp"))
        for name in available:
            with self.subTest(name):
                self.assertEqual(self.get_providers(FI_PROVIDER=name)[0], name)
                # sockets stops accepting for seconds while a client sends nothing.
                job = self.start_job(name, "exchange" if name == "sockets" else "garbage")
                self.assertEqual(self.assert_succeeds(job), get_exchange_output(3))

    def test_no_provider(self):
        self.assert_fails(self.start_job("nonexistent"), "no provider.*FI_PROVIDER='nonexistent'")

    def test_ranks_must_agree(self):
        ranks = [["-env", "FI_PROVIDER", name, SCENARIOS] for name in ("tcp", "sockets")]
        job = self.start(MPIEXEC, *ranks[0], ":", *ranks[1], WEFT_TRANSPORT="fabric")
        self.assert_fails(job, "uses the libfabric provider.*set FI_PROVIDER")


main()
