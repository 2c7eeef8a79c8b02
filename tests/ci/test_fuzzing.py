"""The fuzzing scripts and docs/walkthrough.md, in one copy of the source tree."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FUZZER = "build/fuzz/bin/heap_ops"
PICKET = "build/fuzz/bin/picket"


def setUpModule():
    folder = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(folder.cleanup)
    unittest.addModuleCleanup(os.chdir, os.getcwd())
    copy = Path(folder.name, "a checkout")
    left_out = {".git", "build", "findings"}
    shutil.copytree(ROOT, copy, ignore=lambda at, _: left_out if Path(at) == ROOT else ())
    os.chdir(copy)
    subprocess.run("git init -q && git add -A", shell=True, check=True)


class InCopy(unittest.TestCase):
    def call(self, *words, status=0, input=None):
        result = subprocess.run([str(word) for word in words], input=input, encoding="latin-1",
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(result.returncode, status, f"{words}\n{result.stdout}")
        return result.stdout

    def changes(self):
        return self.call("git", "ls-files", "--modified", "--others", "--exclude-standard").split()

    def tearDown(self):
        self.call("sh", "-c", "git checkout -q . && git clean -qfd")


class AFinding(InCopy):
    def test_the_walkthrough(self):
        """Each command exits 0, or as its comment says."""
        blocks = re.findall(r"```sh\n(.*?)```", Path("docs/walkthrough.md").read_text(), re.S)
        script = ""
        for line in "".join(blocks).splitlines():
            status = re.search(r"# exits (\d+)", line)
            script += f'{line}\n[ $? = {status[1] if status else 0} ] || {{ echo "at $LINENO"; exit 99; }}\n'
        said = self.call("bash", "-c", script)

        shown = re.search(r"\.txt:\n((?:    .*\n)+)\nrule '", said)[1]
        self.assertIn(len(re.findall(r"^    (?:alloc|aligned|calloc|realloc|free|largest)", shown, re.M)),
                      range(1, 11))
        self.assertRegex(said, r"\nheap_ops +\d+ +\d+ +\S+ +[1-9]\n")
        self.assertIn("heap_ops FAILS on", said)
        self.assertRegex(said, r"regression\.c:\d+: .* failed: ")
        self.assertIn("<html", Path("findings/heap.html").read_text())
        self.assertEqual(self.changes(), ["corpus/heap_ops/missed-merge"])

        printed = re.search(r"To reproduce it:\n +(.*)", said)[1]
        self.assertIn("heap_ops passes", self.call("bash", "-c", printed))


class NoFinding(InCopy):
    @classmethod
    def setUpClass(cls):
        cls.said = subprocess.run(["ci/fuzz", "2", "heap_ops"], capture_output=True, text=True)
        subprocess.run(["cmake", "--build", "build/fuzz", "-t", "picket"], capture_output=True, check=True)

    def test_a_run_ends_in_a_table_and_leaves_the_checkout_clean(self):
        self.assertEqual(self.said.returncode, 0, self.said.stderr)
        self.assertRegex(self.said.stdout, r"findings\nheap_ops +[1-9]\d* +[1-9]\d* +[1-9]\d* +0\n$")
        self.assertEqual(self.changes(), [])

    def test_an_interruption_still_gives_the_table(self):
        with subprocess.Popen(["ci/fuzz", "300", "heap_ops"], text=True, start_new_session=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            next(line for line in run.stderr if "/300 s" in line)
            os.killpg(run.pid, signal.SIGINT)
            table = run.communicate(timeout=60)[0]
        self.assertEqual(run.returncode, 130)
        self.assertRegex(table, r"heap_ops +[1-9]")

    def test_a_failed_build_is_no_finding(self):
        Path("fuzz/targets/heap_ops.c").write_text("not C")
        self.assertIn("the build failed", self.call("ci/fuzz", 1, "heap_ops", status=2))

    def test_reproduce_finds_the_target_of_a_renamed_or_bare_input(self):
        self.call(PICKET, "convert", "--target", "heap_ops", "-", "-o", "download.bin", input="alloc 1 8")
        self.assertIn("heap_ops passes", self.call("ci/reproduce", "download.bin"))
        Path("heap_ops-crash-0").write_bytes(bytes(range(40)))
        self.assertIn("heap_ops passes", self.call("ci/reproduce", "heap_ops-crash-0"))

    def test_reproduce_passes_nothing_that_it_could_not_read(self):
        Path("heap_ops-typo.txt").write_text("alloc 1 8\nfre 1\n")
        self.assertIn("heap_ops-typo.txt:2: ", self.call("ci/reproduce", "heap_ops-typo.txt", status=2))
        Path("bare").write_bytes(bytes(range(40)))
        self.assertIn("cannot read the input", self.call("ci/reproduce", "bare", status=2))

    def test_merge_adds_what_is_new_drops_what_is_not_and_keeps_named_inputs(self):
        corpus = Path("corpus/heap_ops")
        shutil.move(corpus, "heap_ops")
        corpus.mkdir()
        for name in "a-fixed-bug", "0" * 40:
            self.call(PICKET, "convert", "--to", "bytes", "-", "-o", corpus / name, input="alloc 1 8")
        self.assertRegex(self.call("ci/merge", "--from", ".", "heap_ops"), r"heap_ops +2 -> +\d{2,} inputs")
        self.assertTrue((corpus / "a-fixed-bug").exists())
        self.assertFalse((corpus / ("0" * 40)).exists())

    def test_a_crash_in_a_reader_is_minimised_and_stops_a_merge(self):
        source = Path("fuzz/targets/script_parse.c")
        trap = r"\g<0> if (size > 0 && data[size - 1] == 0xEE) __builtin_trap();"
        source.write_text(re.sub(r"int LLVMFuzzerTestOneInput.*", trap, source.read_text()))
        Path("corpus/script_parse/" + "0" * 40).write_bytes(b"alloc 1 8\n\xee")
        before = sorted(os.listdir("corpus/script_parse"))
        self.assertIn("an input fails", self.call("ci/merge", "script_parse", status=1))
        self.assertEqual(sorted(os.listdir("corpus/script_parse")), before)

        said = self.call("ci/fuzz", 2, "script_parse", status=1)
        printed = re.search(r"To reproduce it:\n +ci/reproduce (.*)", said)[1]
        self.assertTrue(printed.endswith(".min"), said)
        self.assertIn("script_parse FAILS", self.call("ci/reproduce", printed, status=1))

    def test_huge_requests_stay_under_libfuzzers_memory_limit(self):
        script = "region 0x10000000000\n" + "".join(f"alloc 1 {1 << bit}\n" for bit in range(24, 64))
        self.call(PICKET, "convert", "--target", "heap_ops", "-", "-o", "huge.bin", input=script)
        self.call(FUZZER, "-malloc_limit_mb=64", "huge.bin")

    def test_targets_sit_at_a_fixed_address(self):
        """That lets clang 14's ASan start under 32 bits of address randomisation."""
        self.assertRegex(self.call("readelf", "-h", FUZZER), r"Type: +EXEC")

    def test_targets_hold_the_process_allocator_but_leave_malloc_to_asan(self):
        symbols = [line.split() for line in self.call("nm", "--defined-only", FUZZER).splitlines()]
        address = {symbol[-1]: symbol[0] for symbol in symbols}
        self.assertIn("script_malloc_subject", address)
        self.assertEqual(address["malloc"], address["__interceptor_malloc"])
