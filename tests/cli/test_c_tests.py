"""The C tests that picket convert writes pass on a right allocator, and fail on a wrong one."""

import os
import re
import signal
import unittest
from pathlib import Path

from support import BUILD, FAULTY, ROOT, CommandTest

HEAP = BUILD / "lib/libpicket.a"
MALLOC = BUILD / "lib/malloc/libpicket-malloc.a"
EVERY_CALL = """
alloc 1 24\ncalloc 2 3 10\naligned 3 100 256\nrealloc 1 500\nsize 1\nfree_sized 2\niterate\ncheck
alloc 4 0xffffffffffffffff\nfree null\nfree 2\nfree 3+16\nfree stack\nfree foreign\nfree unmapped
free_sized 3 99\nwrite 1+3\noverflow 1\noverflow 1\nunderflow 3\nfree 3\n
"""


class CTests(CommandTest):
    def compile(self, *inputs):
        self.call(os.environ["CC"], "-std=c11", "-O1", "-Wall", "-Wextra", "-Wconversion", "-Werror",
                  "-I", ROOT / "lib/include", "test.c", *inputs, "-pthread", "-o", "test")

    def test_every_call_on_the_region_heap(self):
        script = "region 9000\nspare 9000\ngrow 64\nlocks on\nfail\nextend 100\n" + EVERY_CALL
        self.picket("convert", "-k", "-", "-o", "test.c", input=script + "largest 5\nscribble 1 9\n")
        self.assertIn("FAULT(PICKET_DOUBLE_FREE, release(at(2, 0)));", Path("test.c").read_text())
        self.compile(HEAP)
        self.call("./test")

    def test_every_call_on_the_process_allocator(self):
        script = "target malloc\n@7 alloc 9 8\n@7 exit\n@8 free 9\ntrim\n" + EVERY_CALL
        self.picket("convert", "-k", "-", "-o", "test.c", input=script)
        self.compile(MALLOC)
        self.call("./test")

    def test_the_process_allocator_passes_whatever_its_settings_and_addresses(self):
        scripts = [
            "size_check off\nalloc 1 8\nfree_sized 1 9\nalloc 2 8",
            "small_limit 1\nalloc 1 8\nfree 1\nwrite 1+2\nfree 1",
            "memory_limit 64k\nslab_slots 1\nalloc 1 8\nfree 1\nalloc 2 8\nfree 1\nfree 2",
            "alloc 1 8\nfree 1\nwrite 1+2\n" + "alloc 2 8\nfree 2\n" * 20,
            "alloc 1 8\nalloc 2 8\nalloc 3 8\n" + "".join(f"size 1+{16 * n}\n" for n in range(1, 9)),
            "alloc 1 8\nfree_sized 1 8 1m",
        ]
        for script in scripts:
            self.picket("convert", "-k", "-", "-o", "test.c", input="target malloc\n" + script)
            self.compile(MALLOC)
            self.call("./test")

    def test_the_process_allocator_must_refuse_a_stale_pointer(self):
        self.picket("convert", "-", "-o", "test.c", input="target malloc\nalloc 1 8\nfree 1\nfree 1")
        call = "subject->free(self, pointer);"
        Path("test.c").write_text(Path("test.c").read_text().replace(call, f"if (block) {{ {call} }}"))
        self.compile(MALLOC)
        self.assertIn("expected double free or invalid", self.call("./test", status=1).stderr)

    def test_the_largest_corpus_inputs(self):
        for target in "heap_ops", "heap_misuse", "heap_damage":
            largest = max((ROOT / "corpus" / target).iterdir(), key=os.path.getsize)
            script = self.picket("convert", "--raw", "--target", target, largest).stdout
            self.picket("convert", "-", "-o", "test.c", input=re.sub(r"interface \w+", "", script))
            self.compile(HEAP)
            self.call("./test")

    def test_a_missed_misuse_fails(self):
        self.picket("convert", "-", "-o", "test.c", input="alloc 1 8\nfree 1\nfree 1\n")
        Path("blind.c").write_text("int __wrap_picket_heap_free(void) { return 0; }\n")
        Path("test.c").write_text(Path("test.c").read_text().replace("    CLEAN(release(at(1, 0)));", ""))
        self.compile("blind.c", "-Wl,--wrap=picket_heap_free", HEAP)
        self.assertRegex(
            self.call("./test", status=1).stderr,
            r"test.c:\d+: release\(at\(1, 0\)\): failed: expected double free, but got no fault",
        )

    def test_a_finding_fails_until_it_is_fixed(self):
        script = "alloc 1 8\nalloc 2 8\nfree 1\nfree 2\nalloc 3 8\nalloc 4 100\n"
        for bug, status in ("overlap", 1), ("alignment", 1), ("crash", -signal.SIGKILL):
            self.call(FAULTY, "convert", "-", "-o", "test.c", input=script, env={"FAULT": bug})
            self.compile("-D_DEFAULT_SOURCE", ROOT / "tests/cli/faulty_allocator.c", HEAP)
            self.call("./test", env={"FAULT": bug}, status=status)
            self.call("./test")

    def test_a_leak_asks_for_no_more_than_the_model_did(self):
        self.call(BUILD / "tests/cli/merging_allocator", "convert", "-", "-o", "test.c",
                  input="region 1m\nalloc 1 8\nalloc 2 8\nfree 1\nfree 2\n", env={"FAULT": "leak"})
        self.compile("-D_DEFAULT_SOURCE", ROOT / "tests/cli/faulty_allocator.c", HEAP)
        self.call("./test", env={"FAULT": "leak"}, status=1)
        self.call("./test")

    def test_what_c_cannot_hold_is_refused(self):
        result = self.picket("convert", "-", "-o", "test.c", input="interface mem\n", status=2)
        self.assertIn("sets another interface", result.stderr)
        result = self.picket("bench", "10001", "-o", "test.c", status=2)
        self.assertIn("at most 10000 operations", result.stderr)
        self.assertEqual(os.listdir(), [])


if __name__ == "__main__":
    unittest.main()
