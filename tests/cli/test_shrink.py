"""picket shrink finds the fewest operations and smallest sizes that give the same fault."""

import os
import unittest

from support import FAULTY, CommandTest, operations


class Shrink(CommandTest):
    def noise(self, count):
        return "\n".join(operations(self.picket("bench", count, "-e", "malloc", "--to", "text").stdout))

    def test_misuse_in_a_long_script(self):
        script = f"alloc 9000 777\n{self.noise(2000)}\nrealloc 9000 900\noverflow 9000 3\nfree 9000\n"
        for engine in "heap", "malloc":
            result = self.picket("shrink", "-e", engine, "-", input=script)
            self.assertEqual(operations(result.stdout), ["alloc 1 0", "overflow 1"])
            self.assertRegex(result.stderr, r"Shrunk from 2004 to 2 operations in \d+ trials: overflow")

    def test_settings_and_threads_that_do_not_matter_go(self):
        script = "target malloc\nsecret 5\nalloc 1 64\n@3 free 1\n@2 free 1\n"
        result = self.picket("shrink", "-", input=script)
        self.assertEqual(operations(result.stdout), ["alloc 1 0", "free 1", "free 1"])

    def shrink_bug(self, bug, script):
        timeout = "1" if bug == "hang" else "60"
        result = self.call(FAULTY, "shrink", "-t", timeout, "-", input=script, env={"FAULT": bug})
        return sorted(line.split()[::2] for line in operations(result.stdout))

    def test_a_broken_rule_a_crash_and_a_hang(self):
        script = "".join(f"alloc {i} {8 + i}\nfree {i}\n" for i in range(6)) + "alloc 9 5000\nfree 9\n"
        smallest = [["alloc", "0"], ["alloc", "0"], ["alloc", "100"], ["free"], ["free"]]
        for bug in "alignment", "crash", "hang":
            with self.subTest(bug):
                self.assertEqual(self.shrink_bug(bug, script), smallest)

    def test_the_frees_that_follow_a_script_are_written_out_if_they_matter(self):
        self.assertEqual(
            self.shrink_bug("free", "alloc 1 8\nalloc 2 8\nalloc 3 8\n"),
            [["alloc", "0"], ["alloc", "0"], ["free"], ["free"]],
        )

    def test_it_does_not_slip_to_another_fault(self):
        """A request of 7 bytes dies on one signal, and one of 100 or more on another."""
        script = "alloc 1 1\nalloc 2 1\nfree 1\nfree 2\nalloc 3 103\n"
        self.assertIn(["alloc", "100"], self.shrink_bug("crash", script))
        self.assertIn(["alloc", "7"], self.shrink_bug("crash", script.replace("103", "7")))

    def test_a_script_that_passes_gives_no_output(self):
        result = self.picket("shrink", "-", "-o", "out", input="alloc 1 8\n", status=1)
        self.assertIn("nothing to shrink", result.stderr)
        self.assertEqual(os.listdir(), [])


if __name__ == "__main__":
    unittest.main()
