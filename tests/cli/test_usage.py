"""Help, bad usage, colour and progress."""

import re
import unittest
from pathlib import Path

from support import FAULTY, PICKET, ROOT, CommandTest


class Usage(CommandTest):
    def commands(self):
        return re.findall(r"^  (\w+)  +[A-Z]", self.picket("--help").stdout, re.M)

    def test_version(self):
        version = re.search(r"project\(picket\s+VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
        self.assertEqual(self.picket("--version").stdout, f"picket {version[1]}\n")

    def test_each_command_has_help_with_examples_and_exit_codes(self):
        commands = self.commands()
        self.assertLessEqual({"replay", "shrink", "convert", "run", "record", "bench"}, {*commands})
        for name in commands:
            text = self.picket(name, "--help").stdout
            self.assertRegex(text, rf"(?s)^Usage: picket {name} .*Examples:\n  picket .*Exit status")
            self.assertEqual(self.picket("help", name).stdout, text)
            self.assertLessEqual(max(map(len, text.splitlines())), 100)

    def test_the_manual_names_every_option(self):
        manual = (ROOT / "docs/command.md").read_text()
        for name in set(self.commands()) - {"view"}:
            for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", self.picket("help", name).stdout, re.M):
                self.assertIn(option, manual)

    def test_bad_usage_names_the_cause(self):
        cases = {
            "": "no command given",
            "replya": "unknown command 'replya'",
            "replay": "replay needs a FILE",
            "replay a b": "'b' is a second",
            "replay --nope a": "unknown option '--nope'",
            "replay -x a": "unknown option '-x'",
            "replay a --engine": "--engine needs a value",
            "replay --raw=1 a": "'--raw=1' takes no value",
            "replay --raw -": "--raw needs a --target",
            "replay -e stack -": "--engine takes heap or malloc, not 'stack'",
            "replay --target heap-ops -": "There are: heap malloc heap_ops",
            "replay --set list=3 -": "The names are: region",
            "replay --set lists=many -": "--set lists=many: ",
            "replay -e malloc --set lists=3 -": "malloc has no setting 'lists'",
            "replay --timeout -1 -": "--timeout takes a whole number from 1",
            "replay missing.txt": "missing.txt: No such file or directory",
            "replay .": ".: Is a directory",
            "convert --to rust -": "--to takes text, bytes or c",
        }
        for words, cause in cases.items():
            with self.subTest(words):
                result = self.picket(*words.split(), status=2, input="alloc 1 8\n")
                self.assertIn(cause, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_colour_only_on_a_terminal(self):
        Path("bad.txt").write_text("alloc 1 8\noverflow 1\n")
        words = PICKET, "replay", "bad.txt"
        self.assertIn("\033[1;31moverflow", self.on_terminal(*words))
        self.assertNotIn("\033", self.on_terminal(*words, env={"NO_COLOR": "1"}))
        self.assertNotIn("\033", self.on_terminal(*words, env={"TERM": "dumb"}))
        self.assertNotIn("\033", self.call(*words, status=1).stdout)

    def test_bytes_never_reach_a_terminal(self):
        Path("good.txt").write_text("alloc 1 8\n")
        for extra in [], ["-o", "-"]:
            shown = self.on_terminal(PICKET, "convert", "--to", "bytes", "good.txt", *extra)
            self.assertIn("give -o FILE", shown)

    def test_long_work_shows_progress_and_then_clears_it(self):
        Path("hang.txt").write_text("alloc 1 1\nalloc 2 1\nfree 1\nfree 2\nalloc 3 100\n")
        shown = self.on_terminal(FAULTY, "replay", "-t", "2", "hang.txt", env={"FAULT": "hang"})
        self.assertRegex(shown, r"step 5 of 5\r\033\[K\S*hang")


if __name__ == "__main__":
    unittest.main()
