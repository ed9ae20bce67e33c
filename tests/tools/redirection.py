#!/usr/bin/env python3
"""Redirection, the wrappers and `weft`, in a moved copy of the tools. Mock libraries return their owner."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import PREFIX, SONAMES, ToolTest

REPLACED = [*SONAMES, "libmpich.so.12", "libmpichfort.so.12", "libmpichcxx.so.12"]
NOT_REPLACED = "weft: [^\n]*libmpi_java.so.40[^\n]*does not replace[^\n]*\n"
CLIENT = """
#include <dlfcn.h>
#include <stdio.h>
const char* who(void) __attribute__((weak));
int main(int argc, char** argv) {
  if (who) puts(who());
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    puts(library ? ((const char* (*)(void))dlsym(library, "who"))() : "absent");
  }
}
"""
COUNTING_MALLOC = """
#include <stddef.h>
void* __libc_malloc(size_t size);
__thread volatile long call_count;
void* malloc(size_t size) { return ++call_count, __libc_malloc(size); }
"""
HEAP_PROBE = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
extern char end;
int main(void) {
  char* block = malloc(1);
  puts(block >= &end && block < (char*)sbrk(0) ? "brk" : "mmap");
}
"""


def compile_c(source, *arguments):
    subprocess.run(["cc", "-xc", "-", "-xnone", *arguments], input=source, text=True, check=True)


def build_mock_libraries(directory, owner, names):
    directory.mkdir(exist_ok=True)
    compile_c(
        f'const char* who(void) {{ return "{owner}"; }}', "-shared", "-fPIC", "-o", directory / names[0]
    )
    for name in names[1:]:
        shutil.copy(directory / names[0], directory / name)


def setUpModule():
    global MOVED, OTHER
    top = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory())).resolve()
    MOVED, OTHER = top / "moved prefix", top / "other"
    shutil.copytree(PREFIX / "bin", MOVED / "bin", symlinks=True)
    shutil.copytree(PREFIX / "lib/pkgconfig", MOVED / "lib/pkgconfig")
    (MOVED / "lib/weft").mkdir()
    shutil.copy(PREFIX / "lib/weft/redirect.so", MOVED / "lib/weft")
    build_mock_libraries(MOVED / "lib", "weft", [*REPLACED, "libmpi.so"])
    build_mock_libraries(
        OTHER,
        "other",
        [*REPLACED, "libmpi.so.40.30.4", "libmpi_java.so.40", "libmpiP.so"],
    )
    (OTHER / "libmpi.so").symlink_to("libmpi.so.40.30.4")
    rpath = f"-Wl,--disable-new-dtags,-rpath,{OTHER}"
    compile_c(CLIENT, "-o", OTHER / "loads", rpath)
    compile_c(CLIENT, "-o", OTHER / "linked", rpath, f"-L{OTHER}", "-Wl,--no-as-needed", "-l:libmpi.so.12")
    for name, soname in (("java", "libmpi_java.so.40"), ("open_mpi", "libmpi.so.40")):
        link = [rpath, f"-L{OTHER}", "-Wl,--no-as-needed", f"-l:{soname}"]
        compile_c(CLIENT, "-o", OTHER / f"linked_to_{name}", *link, "-l:libmpi.so.12")
        compile_c("", "-shared", "-o", OTHER / f"{name}_plugin.so", *link)


class Redirection(ToolTest):
    def run_redirected(self, program, *libraries, **expected):
        return self.run_tool(MOVED / "bin/weft", "run", OTHER / program, *libraries, **expected).split()

    def test_rpath_is_overridden(self):
        self.assertEqual(self.run_tool(OTHER / "linked"), "other\n")
        self.assertEqual(self.run_redirected("linked"), ["weft"])
        self.assertEqual(self.run_tool(MOVED / "bin/mpiexec", "env", OTHER / "linked"), "weft\n")

    def test_dlopen_by_name_and_by_path(self):
        for name in [*REPLACED, "libmpi.so"]:
            self.assertEqual(
                self.run_redirected("loads", name) + self.run_redirected("loads", OTHER / name), ["weft"] * 2
            )

    def test_an_unversioned_name_keeps_the_abi(self):
        self.assertEqual(
            self.run_redirected("loads", "libmpi.so.40", "libmpi.so", OTHER / "libmpi.so"), ["weft"] * 3
        )

    def test_other_libraries_are_not_redirected(self):
        self.assertEqual(self.run_redirected("loads", "libmpiP.so", "libmpi.so.120"), ["other", "absent"])

    def test_a_program_that_needs_part_of_another_mpi_does_not_start(self):
        self.run_redirected("linked_to_java", status=127, error_pattern=f"^{NOT_REPLACED}$")
        self.run_redirected(
            "linked_to_open_mpi", status=127, error_pattern="both libmpi.so.40 and libmpi.so.12"
        )

    def test_dlopen_of_part_of_another_mpi_fails(self):
        for library in ("libmpi_java.so.40", OTHER / "libmpi_java.so.40", "java_plugin.so"):
            self.assertEqual(
                self.run_redirected("loads", library, error_pattern=f"^{NOT_REPLACED}$"), ["absent"]
            )

    def test_dlopen_of_a_second_abi_fails(self):
        for library in ("libmpi.so.40", "open_mpi_plugin.so"):
            output = self.run_redirected(
                "linked", library, error_pattern="both libmpi.so.12 and libmpi.so.40"
            )
            self.assertEqual(output, ["weft", "absent"])

    def test_a_probe_for_an_absent_library_is_silent(self):
        output = self.run_redirected("loads", "libmpi.so.40", "libmpi.so.1", "libmpi.so.0", "libmpi.so")
        self.assertEqual((output, self.errors), (["weft", "absent", "absent", "weft"], ""))

    def test_a_library_that_was_not_built_is_rejected(self):
        library = MOVED / "lib/libmpifort.so.12"
        self.addCleanup(library.rename(MOVED / "aside").rename, library)
        output = self.run_redirected(
            "linked", "libmpifort.so.12", error_pattern="libmpifort.so.12.*built without"
        )
        self.assertEqual(output, ["weft", "absent"])

    @unittest.skipIf("TEST_EMULATED" in os.environ, "unshare and mount cannot load an emulated module")
    def test_a_container_that_cannot_see_weft_gets_no_module(self):
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
            self.skipTest("mount namespaces are not available")
        enter = [MOVED / "bin/weft", "run", "unshare", "-rm", "sh", "-c"]
        output = self.run_tool(*enter, 'mount -t tmpfs none "$0" && exec "$1"', MOVED, OTHER / "linked")
        self.assertEqual((output, self.errors), ("other\n", ""))
        self.assertEqual(self.run_tool(*enter, 'exec "$0"', OTHER / "linked"), "weft\n")

    def test_apptainer_gets_no_module(self):
        (self.scratch / "apptainer").symlink_to(shutil.which("printenv"))
        self.assertEqual(self.run_tool(MOVED / "bin/weft", "run", "./apptainer", "LD_AUDIT"), "\n")

    def test_libraries_with_much_thread_local_storage_still_load(self):
        for name, size in (("one", 3000), ("two", 800000)):
            compile_c(
                f"__thread char {name}[{size}]; char* {name}_address(void) {{ return {name}; }}",
                "-shared",
                "-fPIC",
                "-ftls-model=initial-exec",
                "-o",
                OTHER / f"lib{name}.so",
            )
        compile_c(
            CLIENT,
            "-o",
            OTHER / "large",
            f"-L{OTHER}",
            f"-Wl,--no-as-needed,-rpath,{OTHER}",
            "-lone",
            "-ltwo",
        )
        self.assertEqual(self.run_redirected("large", "libmpi.so.12"), ["weft"])
        self.environment["GLIBC_TUNABLES"] = "glibc.rtld.optional_static_tls=0x10:glibc.malloc.check=0"
        self.assertEqual(self.run_redirected("large", "libmpi.so.12"), ["weft"])

    def test_a_malloc_with_thread_local_storage_does_not_recurse(self):
        library = OTHER / "libcounter.so"
        compile_c(COUNTING_MALLOC, "-shared", "-fPIC", "-o", library)
        compile_c(CLIENT, "-o", OTHER / "counted", "-Wl,--no-as-needed", library)
        self.assertEqual(self.run_redirected("counted", "libmpi.so.12"), ["weft"])
        preload = ["env", f"LD_PRELOAD={library}", OTHER / "linked"]
        self.assertEqual(self.run_tool(MOVED / "bin/weft", "run", *preload), "weft\n")

    @unittest.skipIf("TEST_EMULATED" in os.environ, "the emulator has a heap of its own")
    def test_the_heap_still_grows_with_brk(self):
        compile_c(HEAP_PROBE, "-o", OTHER / "heap")
        self.assertEqual(self.run_tool(MOVED / "bin/weft", "run", OTHER / "heap"), "brk\n")

    def test_the_module_loads_nothing_else(self):
        self.assertNotIn("NEEDED", self.run_tool("readelf", "-d", PREFIX / "lib/weft/redirect.so"))


class Wrappers(ToolTest):
    def get_wrapper_output(self, wrapper, *arguments):
        return shlex.split(self.run_tool(MOVED / "bin" / wrapper, *arguments))

    def test_a_program_runs_with_no_environment(self):
        source = self.write(
            "a b.c", "#include <stdio.h>\nconst char* who(void);\nint main(void) { puts(who()); puts(T); }"
        )
        self.run_tool(MOVED / "bin/mpicc", source, '-DT="x  y"', "-o", "a b")
        self.assertEqual(self.run_tool("env", "-i", "./a b"), "weft\nx  y\n")

    def test_show(self):
        self.environment |= {"WEFT_CC": "my cc", "OMPI_CXX": "c++"}
        include, search = f"-I{MOVED}/include", f"-L{MOVED}/lib"
        link = ["-Wl,-rpath", f"-Wl,{MOVED}/lib", "-lmpi"]
        self.assertEqual(
            self.get_wrapper_output("mpicc", "-show", "a b.c"), ["my", "cc", include, search, "a b.c", *link]
        )
        self.assertEqual(
            self.get_wrapper_output("mpic++", "-c", "--showme", "a.cc"), ["c++", include, "-c", "a.cc"]
        )
        self.assertEqual(self.get_wrapper_output("mpicc", "-cc=tcc", "-compile_info"), ["tcc", include])
        self.assertEqual(self.get_wrapper_output("mpicxx", "--showme:compile"), [include])
        self.assertEqual(self.get_wrapper_output("mpicxx", "-showme:link"), [search, *link])
        self.assertRegex(self.get_wrapper_output("mpicc", "--showme:version")[1], r"^\d+\.\d+\.\d+$")

    @unittest.skipUnless((PREFIX / "lib/libmpi_abi.so.1").exists(), "Weft was built with one ABI")
    def test_show_for_the_standard_abi(self):
        standard = self.get_wrapper_output("mpicc_abi", "-cc=cc", "-show")
        self.assertEqual((standard[1], standard[-1]), (f"-I{MOVED}/include/weft/abi", "-lmpi_abi"))

    def test_a_version_query_links_nothing(self):
        self.run_tool(MOVED / "bin/mpicc", "-v", error_pattern="version")

    def test_a_missing_compiler(self):
        self.run_tool(MOVED / "bin/mpicc", "-cc=absent", "a.c", status=127, error_pattern="cannot run absent")

    def test_pkg_config_follows_the_prefix(self):
        self.environment["PKG_CONFIG_PATH"] = str(MOVED / "lib/pkgconfig")
        include, search, *_, library = shlex.split(self.run_tool("pkg-config", "--cflags", "--libs", "weft"))
        self.assertEqual(
            (Path(include[2:]).resolve(), Path(search[2:]).resolve(), library),
            (MOVED / "include", MOVED / "lib", "-lmpi"),
        )


class Weft(ToolTest):
    def test_info(self):
        self.environment |= {"WEFT_EAGER_LIMIT": "4K", "WEFT_ISA": "baseline"}
        self.assertRegex(
            self.run_tool(MOVED / "bin/weft", "info"),
            r"(?s)Weft \d.*Open MPI \(libmpi.so.40\).*set: +baseline.*WEFT_EAGER_LIMIT=4096",
        )

    def test_usage_errors(self):
        weft = PREFIX / "bin/weft"
        self.run_tool(
            weft, "dance", status=1, error_pattern="(?s)unknown subcommand 'dance'.*weft run COMMAND"
        )
        self.run_tool(weft, "run", status=1, error_pattern="needs a command")
        self.run_tool(weft, "run", "absent", status=127, error_pattern="cannot run absent")


unittest.main()
