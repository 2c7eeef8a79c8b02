"""What picket replay says of a good script, of misuse, and of an allocator's bug."""

import unittest

from support import FAULTY, CommandTest

TWO_FREES = "alloc 1 8\nalloc 2 8\nfree 1\nfree 2\n"


class Replay(CommandTest):
    def replay(self, script, *options, status=0):
        return self.picket("replay", *options, "-", input=script, status=status).stdout

    def test_summary(self):
        script = "alloc 1 100\nalloc 2 50\nalloc 7 30\nfree 1\nfree 2\nalloc 3 0xffffffffffffff00\n"
        for engine in "heap", "malloc":
            text = self.replay(script, "--engine", engine)
            self.assertRegex(text, rf"^no fault on {engine}\n +operations +6, 1 refused\n")
            self.assertRegex(text, r"peak use +180 bytes, 3 blocks\n")
            self.assertRegex(text, r"fragmentation +[\d.]+% ")
            self.assertRegex(text, r"still live +30 bytes, 1 block\n +block 7 +30 bytes\n$")

    def test_fragmentation_is_the_free_memory_outside_the_largest_piece(self):
        holes = "region 4096\nalloc 1 296\nalloc 2 8\nalloc 3 88\nlargest 4\nfree 1\nfree 3\n"
        self.assertRegex(self.replay(holes), r"fragmentation +24.0% of the 400 bytes")
        self.assertRegex(self.replay(holes + "free 2\n"), r"fragmentation +0.0% of the 416 bytes")

    def test_misuse_gives_step_rule_history_and_bytes(self):
        script = "alloc 1 5\nfree 1\nalloc 1 24\nalloc 2 9\nfree 1\nwrite 1+10 0x41\nfree 2\n"
        for engine in "heap", "malloc":
            text = self.replay(script, "-e", engine, status=1)
            self.assertRegex(text, r"^write after free at step 6 of 7: write 1\+10 0x41\n")
            self.assertIn("broken rule 'wiped'", text)
            self.assertRegex(
                text, r"History of block 1:\n +step 3 +alloc 1 24\n +step 5 +free 1\n +step 6 "
            )
            self.assertIn("00 00[41]00 00", text)

    def test_each_kind_of_misuse(self):
        cases = {
            "overflow 1": "overflow",
            "underflow 1": "underflow",
            "free 1+16": "invalid pointer",
            "free_sized 1 39": "wrong size",
            "free 1\nfree 1": "double free",
        }
        for engine in "heap", "malloc":
            for misuse, name in cases.items():
                text = self.replay(f"alloc 1 40\n{misuse}\n", "-e", engine, status=1)
                self.assertRegex(text, f"^[\\w ]*{name} at step ")

    def test_a_long_history_keeps_its_ends(self):
        script = "alloc 1 1\n" + "realloc 1 2\n" * 100 + "overflow 1\n"
        text = self.replay(script, status=1)
        self.assertRegex(text, r"step 1 +alloc 1 1\n +\.\.\. and 90 more, then\n +step 92 ")

    def test_keep_going_counts_the_misuse(self):
        text = self.replay("alloc 1 8\nfree 1\nfree 1\nalloc 2 8\n", "--keep-going")
        self.assertRegex(text, r"operations +4, 1 caught as misuse")

    def test_settings_override_the_script(self):
        self.assertNotIn("refused", self.replay("region 65536\nalloc 1 9000\n"))
        self.assertIn("1 refused", self.replay("region 65536\nalloc 1 9000\n", "--set", "region=4096"))

    def test_a_script_that_cannot_run_does_not_pass(self):
        cases = {
            "region 8": "a region of 8 bytes is too small",
            "lists 401": "at most 400 lists, not 401",
            "region 300\nlists 400": "refuses the script's region or settings",
            "target custom": "for another allocator",
        }
        for header, cause in cases.items():
            result = self.picket("replay", "-", input=header + "\nalloc 1 1\n", status=2)
            self.assertIn(cause, result.stderr)

    def test_what_was_left_out_is_listed_with_its_cause(self):
        script = "alloc 1 1m\nlargest 2\nfree 1\nwrite 1\n"
        self.assertRegex(
            self.replay(script, "-e", "malloc"),
            r"(?s)4, 2 left out\n.*not judged:\n +step 4 +write 1 0x41\n +the byte is outside[^\n]*\n$",
        )
        self.assertRegex(self.replay("overflow 2\n" * 10), r"step 8 .*\n.*\n +and 2 more\n$")
        self.assertNotIn("not judged", self.replay("alloc 1 8\nexit\n"))
        self.assertNotIn("not judged", self.replay("overflow 2\n", "--target", "heap_misuse"))

    def test_a_pass_says_where_judging_ended(self):
        script = "alloc 1 8\nfree 1\nfree 1\nalloc 2 8\n"
        self.assertIn("ends at step 3 of 4", self.replay("interface mem\n" + script, "-k"))
        self.assertNotIn("\n\n", self.replay(script, "-k"))
        self.assertIn("does not promise to catch", self.replay("alloc 1 8\nwrite 1+200\nalloc 2 8\n"))

    def test_bugs_in_the_allocator(self):
        cases = {
            "overlap": r"rule 'overlap' broken at step 6 of 7: alloc 4 100\n +expected: live blocks "
            r"do not overlap\n +seen: .*\n\nHistory of block 3:\n +step 5 +alloc 3 8\n",
            "crash": r"crash \(Killed\) at step 6 of 7: alloc 4 100\n",
            "hang": r"hang at step 6 of 7: alloc 4 100\n",
        }
        script = TWO_FREES + "alloc 3 8\nalloc 4 100\nfree 3\n"
        self.call(FAULTY, "replay", "-", input=script)
        for bug, report in cases.items():
            timeout = "1" if bug == "hang" else "60"
            result = self.call(FAULTY, "replay", "-t", timeout, "-", input=script, status=1,
                               env={"FAULT": bug})
            self.assertRegex(result.stdout, "^" + report)


if __name__ == "__main__":
    unittest.main()
