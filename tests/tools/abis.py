#!/usr/bin/env python3
"""Compares each ABI with the header and library of an installed peer, and runs the peer's programs on Weft.

Debian's MPICH and Open MPI are used if they are installed. WEFT_PEERS may list more prefixes, separated by
colons: the standard ABI needs one with MPICH 5's mpi_abi.h.
"""

import re
import shutil
import unittest
from pathlib import Path

from harness import PEERS, PREFIX, SANITIZED, SOURCE, SYSTEM, ToolTest

# ABI: Weft's header and library, and those of each peer
ABIS = {
    "mpich": (
        (PREFIX / "include/mpi.h", PREFIX / "lib/libmpi.so.12"),
        [(Path("/usr/include") / SYSTEM.name / "mpich/mpi.h", SYSTEM / "libmpich.so.12")]
        + [(peer / "include/mpi.h", peer / "lib/libmpi.so.12") for peer in PEERS],
    ),
    "standard": (
        (PREFIX / "include/weft/abi/mpi.h", PREFIX / "lib/libmpi_abi.so.1"),
        [(peer / "include/mpi_abi.h", peer / "lib/libmpi_abi.so.1") for peer in PEERS],
    ),
    "openmpi": (
        (PREFIX / "include/weft/openmpi/mpi.h", PREFIX / "lib/libmpi.so.40"),
        [(SYSTEM / "openmpi/include/mpi.h", SYSTEM / "libmpi.so.40")]
        + [(peer / "include/mpi.h", peer / "lib/libmpi.so.40") for peer in PEERS],
    ),
}

TYPES = "Aint Count Offset Status Comm Datatype Errhandler File Group Info Message Op Request Session Win"
VERSION_CONSTANTS = {"MPI_VERSION", "MPI_SUBVERSION"}

# Prints a value as a number, or as the name and size of the symbol whose address it is.
PROBE = r"""
#include <dlfcn.h>
#include <elf.h>
#include <stddef.h>
#include <stdio.h>
static void show(const char* name, long value) {
  Dl_info info;
  Elf64_Sym* symbol = NULL;
  if (!dladdr1((void*)value, &info, (void**)&symbol, RTLD_DL_SYMENT)) printf("%s %ld\n", name, value);
  else if (symbol == NULL || ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) printf("%s is an address\n", name);
  else printf("%s %s %ld\n", name, info.dli_sname, (long)symbol->st_size);
}
#define SHOW(value) show(#value, (long)(value));
"""

CLIENT = r"""
#include <stdio.h>
#include <string.h>
int main(int argc, char** argv) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int rank, count;
  double values[4] = {0, 1, 2, 3}, sum;
  MPI_Datatype odd;
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &odd);
  MPI_Type_commit(&odd);
  MPI_Sendrecv(values + 1, 1, odd, 1 - rank, 7, values, 1, odd, MPI_ANY_SOURCE, MPI_ANY_TAG,
               MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  MPI_Allreduce(&values[2], &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d %d %d %g ", status.MPI_SOURCE, status.MPI_TAG, count, sum);
  MPI_Get_library_version(version, &count);
  if (rank == 0) printf("%.4s\n", strstr(version, "Weft"));
  MPI_Type_free(&odd);
  return MPI_Finalize();
}
"""

# With an argument it writes a type's bytes; without, it reads them. Either way it prints what the type packs.
SERIALIZER = r"""
#include <stdio.h>
int main(int argc, char** argv) {
  char bytes[4096];
  MPI_Count size;
  MPI_Datatype type;
  int sizes[] = {4, 5}, part[] = {2, 2}, starts[] = {1, 3}, grid[20], packed[4], position = 0;
  MPI_Init(&argc, &argv);
  FILE* file = fopen("type", argc > 1 ? "wb" : "rb");
  if (argc > 1) {
    MPI_Type_create_subarray(2, sizes, part, starts, MPI_ORDER_FORTRAN, MPI_INT, &type);
    MPIX_Type_serialize(type, bytes, sizeof bytes, &size);
    fwrite(bytes, 1, size, file);
  } else {
    MPIX_Type_deserialize(bytes, fread(bytes, 1, sizeof bytes, file), &type);
  }
  fclose(file);
  for (int i = 0; i < 20; ++i) grid[i] = i;
  MPI_Type_commit(&type);
  MPI_Pack(grid, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF);
  printf("%d %d %d %d\n", packed[0], packed[1], packed[2], packed[3]);
  MPI_Type_free(&type);
  return MPI_Finalize();
}
"""


@unittest.skipIf(SANITIZED, "the library needs its sanitizer's flags")
@unittest.skipUnless(shutil.which("gcc"), "gcc is not installed")
class Abis(ToolTest):
    def build(self, source, header, library, name="program"):
        flags = [
            "-w",
            "-D_GNU_SOURCE",
            f"-I{header.parent}",
            "-include",
            header,
            "-Wl,--allow-shlib-undefined",
        ]
        rpath = f"-Wl,--disable-new-dtags,-rpath,{library.parent}"
        self.run_tool("gcc", *flags, self.write("program.c", source), library, rpath, "-o", name)
        return f"./{name}"

    def get_header_names(self, header):
        text = self.run_tool("gcc", "-E", "-dD", f"-I{header.parent}", header)
        removed = re.findall(r"#define (\w+) THIS_SYMBOL_WAS_REMOVED", text)
        return set(re.findall(r"\bO?MPIX?_\w+", text)) - set(removed)

    def check(self, abi):
        own, peers = ABIS[abi]
        peers = [peer for peer in peers if all(path.exists() for path in (*peer, *own))]
        if not peers:
            self.skipTest(f"no peer with the {abi} ABI is installed, or Weft was built without it")
        table = re.findall(r"^O?MPIX?_\w+", (SOURCE / "src/api/constants.txt").read_text(), re.MULTILINE)
        for peer in peers:
            with self.subTest(peer=peer[0]):
                peer_names = self.get_header_names(peer[0])
                expressions = [name for name in table if name in peer_names and name not in VERSION_CONSTANTS]
                expressions += [
                    f"sizeof(MPI_{name})" for name in TYPES.split() if f"MPI_{name}" in peer_names
                ]
                expressions += [f"offsetof(MPI_Status,MPI_{field})" for field in ("SOURCE", "TAG", "ERROR")]
                self.assertGreater(len(expressions), 290)
                probe = (
                    PROBE
                    + "int main(void) {\n"
                    + "\n".join(f"SHOW({expression})" for expression in expressions)
                    + "}"
                )
                actual, expected = (
                    self.run_tool(self.build(probe, *side)).splitlines() for side in (own, peer)
                )
                # An older peer gives the null handle for a datatype that it lacks.
                null = next(
                    line.split(" ", 1)[1] for line in expected if line.startswith("MPI_DATATYPE_NULL ")
                )
                differing = [(a, b) for a, b in zip(actual, expected, strict=True) if a != b]
                self.assertEqual([pair for pair in differing if pair[1].split(" ", 1)[1] != null], [])
                self.assertEqual(self.mpiexec("-n", 2, self.build(CLIENT, *peer)), "1 7 2 6 Weft\n")

    def test_mpich(self):
        self.check("mpich")

    def test_standard(self):
        self.check("standard")

    def test_open_mpi(self):
        self.check("openmpi")

    @unittest.skipUnless(ABIS["standard"][0][1].exists(), "Weft was built with one ABI")
    def test_a_datatype_crosses_between_abis(self):
        programs = [self.build(SERIALIZER, *own, name) for name, (own, _) in ABIS.items()]
        written = set()
        for writer in programs:
            self.run_tool(writer, "write")
            written.add((self.scratch / "type").read_bytes())
            self.assertEqual([self.run_tool(reader) for reader in programs], ["13 14 17 18\n"] * 3)
        self.assertEqual(len(written), 1)


unittest.main()
