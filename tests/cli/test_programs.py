"""picket run and picket record, on real programs."""

import os
import re
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from support import BUILD, PICKET, SAMPLE, CommandTest, operations

ABORTED = 128 + signal.SIGABRT


def frames(*functions):
    return "(?s)" + ".*".join(rf" in {name} \S*sample_program\.c:\d+\n" for name in functions)


class Run(CommandTest):
    def test_the_program_keeps_its_input_output_and_status(self):
        result = self.picket("run", "sh", "-c", "cat; echo oh >&2; exit 7", input="hello", status=7)
        self.assertEqual((result.stdout, result.stderr), ("hello", "oh\n"))

    def test_its_own_failures_have_the_statuses_of_env(self):
        Path("plain").touch()
        self.assertIn("No such file", self.picket("run", "./missing", status=127).stderr)
        self.assertIn("Permission denied", self.picket("run", "./plain", status=126).stderr)
        self.assertIn("no COMMAND", self.picket("run", "--", status=125).stderr)

    def test_a_report_has_functions_and_lines_from_either_tool(self):
        for tool in "llvm-symbolizer", "addr2line":
            Path(tool).mkdir()
            Path(tool, tool).symlink_to(shutil.which(tool))
            result = self.picket("run", "--stacks", "--", SAMPLE, "double-free", status=ABORTED,
                                 env={"PATH": os.path.abspath(tool)})
            self.assertIn("double free", result.stderr)
            for function in "drop_again", "drop_block", "make_block":
                self.assertRegex(result.stderr, frames(function, "main"))

    def test_without_a_symbolizer_the_report_still_comes(self):
        result = self.picket("run", SAMPLE, "double-free", status=ABORTED, env={"PATH": "/none"})
        self.assertRegex(result.stderr, r"(?s)sample_program\+0x.*install llvm-symbolizer")

    def test_a_guard_stops_a_bad_read(self):
        self.picket("run", SAMPLE, "read-freed")
        result = self.picket("run", "--guard", SAMPLE, "read-freed", status=128 + signal.SIGSEGV)
        self.assertRegex(result.stderr, frames("read_freed", "main"))

    def test_a_bare_segmentation_fault_names_the_option_that_explains_it(self):
        crash, status = ("sh", "-c", "kill -SEGV $$"), 128 + signal.SIGSEGV
        self.assertIn("--guard", self.picket("run", *crash, status=status).stderr)
        self.assertNotIn("--guard", self.picket("run", "--guard", *crash, status=status).stderr)

    def test_a_count_apart_from_its_option_is_named(self):
        self.assertIn("--guard=5", self.picket("run", "--guard", "5", "true", status=125).stderr)

    def test_a_cap_on_address_space_is_named(self):
        result = self.call("sh", "-c", 'ulimit -v 500000; "$0" bench', PICKET, status=2)
        self.assertIn("raise ulimit -v", result.stderr)

    def test_a_childs_report_gets_past_a_closed_stderr(self):
        result = self.picket("run", "sh", "-c", 'cd /; "$0" double-free 2>&-; true', SAMPLE)
        self.assertRegex(result.stderr, frames("drop_again"))

    def test_a_temporary_folder_with_an_odd_name(self):
        folder = Path("a b,c:d").resolve()
        folder.mkdir()
        result = self.picket("run", SAMPLE, "double-free", status=ABORTED, env={"TMPDIR": str(folder)})
        self.assertRegex(result.stderr, frames("drop_again"))
        self.assertEqual(os.listdir(folder), [])

    def test_a_signal_is_passed_on(self):
        with subprocess.Popen([PICKET, "run", SAMPLE, "wait"], stdout=subprocess.PIPE) as launcher:
            launcher.stdout.readline()
            launcher.terminate()
        self.assertEqual(launcher.returncode, 128 + signal.SIGTERM)

    def test_an_installed_tree_can_be_moved(self):
        self.call("cmake", "--install", BUILD, "--prefix", "first")
        Path("first").rename("second place")
        result = self.call("second place/bin/picket", "record", "-o", "out", "cat", "/proc/self/maps")
        for library in "libpicket-malloc", "libpicket-record":
            self.assertRegex(result.stdout, rf"/second place/\S*{library}\.so")


class Record(CommandTest):
    def record(self, *words, status=0):
        self.picket("record", "-o", "out.txt", *words, status=status)
        return "\n".join(operations(Path("out.txt").read_text())) + "\n"

    def test_each_call_is_written(self):
        self.assertRegex(
            self.record("--", SAMPLE, "calls"),
            r"calloc (\d+) 3 1001\nrealloc \1 4002\naligned (\d+) 1003 256\nfree \2\nfree \1\n"
            r"aligned (\d+) 1004 \d+\nfree \3\n",
        )

    def test_cxx_operators_are_written(self):
        Path("new.cpp").write_text(
            "#include <new>\n"
            "struct alignas(128) wide { char bytes[256]; };\n"
            "int main() { delete new wide; delete[] new char[1005];\n"
            "  try { delete[] new char[1L << 60]; } catch (std::bad_alloc &) { return 0; } return 1; }"
        )
        self.call("g++", "-std=c++17", "new.cpp", "-o", "new")
        self.assertRegex(
            self.record("./new"), r"aligned (\d+) 256 128\nfree_sized \1 256\nalloc (\d+) 1005\nfree \2\n"
        )

    def test_threads_that_trade_blocks_replay_on_both_engines(self):
        """There are more calls than the ring holds."""
        script = self.record(SAMPLE, "threads", 20000)
        self.assertEqual(len(re.findall(r"^@[1-4] alloc ", script, re.M)), 4 * 20000)
        self.assertEqual(len(re.findall(r"^@[1-4] realloc ", script, re.M)), 20000)
        self.assertEqual(len(re.findall(r"^@[1-4] exit$", script, re.M)), 4)
        for engine in "heap", "malloc":
            summary = self.picket("replay", "-e", engine, "out.txt").stdout
            self.assertRegex(summary, r"still live .* 10[01]\d blocks")

    def test_a_crash_is_recorded_and_shrinks(self):
        for bug, smallest in [
            ("double-free", ["alloc 1 0", "free 1", "free 1"]),
            ("interior", ["free 1+1"]),
        ]:
            self.record(SAMPLE, bug, status=ABORTED)
            self.assertEqual(operations(self.picket("shrink", "out.txt").stdout), smallest)

    def test_a_forked_child_is_left_out(self):
        script = self.record(SAMPLE, "fork")
        self.assertIn(" 2222\n", script)
        self.assertNotIn(" 1111\n", script)

    def test_it_follows_exec_or_picks_a_program_by_name(self):
        direct = self.record(SAMPLE, "calls")
        self.assertEqual(self.record("sh", "-c", 'exec "$0" calls', SAMPLE).count("\n"), direct.count("\n"))
        self.assertIn(" 4002\n", self.record("-p", SAMPLE.name, "sh", "-c", '"$0" calls; true', SAMPLE))

    def test_nothing_recorded_is_an_error_and_leaves_no_file(self):
        result = self.picket("record", "-o", "out", "-p", "other", SAMPLE, status=125)
        self.assertIn("no program called 'other'", result.stderr)
        self.picket("record", "-o", "out", "./missing", status=127)
        self.assertIn("needs -o FILE", self.picket("record", SAMPLE, status=125).stderr)
        self.assertEqual(os.listdir(), [])


if __name__ == "__main__":
    unittest.main()
