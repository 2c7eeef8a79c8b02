"""Every format as people save it, bad files, and output that is whole or absent."""

import os
import resource
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import FAULTY, PICKET, ROOT, CommandTest, operations

CALLS = ["alloc 1 24", "alloc 2 100", "realloc 1 48", "free 2", "free 1"]
SAMPLES = {
    "text": "picket-script 1\ntarget heap\n" + "\n".join(CALLS) + "\n",
    "rep": "1\n3\n5\n148\na 1 24\na 2 100\nr 1 48\nf 2\nf 1\n",
    "mtrace": "= Start\n@ ./a.out:[0x1139] + 0x55a0 0x18\n@ ./a.out:[0x1147] + 0x55c0 0x64\n"
    "@ ./a.out:[0x1158] < 0x55a0\n@ ./a.out:[0x1158] > 0x5630 0x30\n"
    "@ ./a.out:[0x1164] - 0x55c0\n@ ./a.out:[0x1170] - 0x5630\n= End\n",
}
HABITS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "comments": lambda text: "# Caf\xc3\xa9\n" + text.replace("\n", " # why\n# more\n"),
    "upper case": str.upper,
    "no final newline": str.rstrip,
    "byte order mark": lambda text: "\xef\xbb\xbf" + text,
}


class Reading(CommandTest):
    def test_each_format_reads_the_same_however_it_was_saved(self):
        for format, sample in SAMPLES.items():
            clean = self.picket("convert", "-", input=sample).stdout
            self.assertEqual(
                [line.split()[::2] for line in operations(clean)],
                [line.split()[::2] for line in CALLS],
            )
            for habit, change in HABITS.items():
                with self.subTest(format=format, habit=habit):
                    self.assertEqual(self.picket("convert", "-", input=change(sample)).stdout, clean)

    def test_content_decides_the_format_whatever_the_name(self):
        Path("script.rep").write_text(SAMPLES["text"])
        self.picket("convert", "script.rep", "--to", "bytes", "-o", "bytes.txt")
        self.assertEqual(self.picket("convert", "bytes.txt").stdout, SAMPLES["text"])

    def test_corpus_inputs_round_trip_through_text(self):
        for target in "heap_ops", "heap_misuse", "heap_damage", "malloc_ops", "malloc_misuse":
            largest = max((ROOT / "corpus" / target).iterdir(), key=os.path.getsize)
            self.picket("convert", "--raw", "--target", target, largest, "-o", "first.bin")
            self.picket("convert", "first.bin", "-o", "first.txt")
            self.picket("convert", "first.txt", "-o", "second.bin")
            self.assertEqual(Path("first.bin").read_bytes(), Path("second.bin").read_bytes())
            self.assertIn(f"no fault on {target}", self.picket("replay", "first.txt").stdout)

    def test_a_bad_file_gets_its_line_and_cause_and_leaves_no_output(self):
        self.picket("convert", "-", "-o", "whole.bin", input="alloc 1 8\nalloc 2 100000\n")
        whole = Path("whole.bin").read_bytes()
        cases = [
            (b"alloc 1 8\nalocc 2 8\n", r"2: .*alocc"),
            (b"alloc 1 8\n\nalloc 2", r"3: .*size"),
            (b"alloc 1 99999999999999999999\n", r"1: .*9999"),
            (b"picket-script 2\nalloc 1 8\n", r"1: .*version 2 needs a newer picket"),
            (SAMPLES["rep"].encode()[:-4], r"\d+: .*5"),
            (SAMPLES["mtrace"].encode()[:34], r"2: \w"),
            (whole[:-1], r"3: .*cut"),
            (b"", r"1: .*no script"),
            (b"\x00\x01\x02", r"1: .*neither text nor"),
            ("alloc 1 8\n".encode("utf-16"), r"1: .*UTF-16"),
        ]
        Path("whole.bin").rename("old.txt")
        for content, message in cases:
            Path("bad").write_bytes(content)
            for words in ["replay"], ["convert", "-o", "new.txt"], ["shrink", "-o", "old.txt"]:
                with self.subTest(content=content, words=words):
                    result = self.picket(*words, "bad", status=2)
                    self.assertRegex(result.stderr, "^bad:" + message)
                    self.assertEqual(result.stdout, "")
                    self.assertEqual(sorted(os.listdir()), ["bad", "old.txt"])
                    self.assertEqual(Path("old.txt").read_bytes(), whole)


class Writing(CommandTest):
    def test_a_file_may_replace_itself_and_keeps_its_mode_and_links(self):
        Path("trace").write_text(SAMPLES["rep"])
        Path("trace").chmod(0o640)
        Path("link").symlink_to("trace")
        self.picket("convert", "trace", "-o", "link")
        self.assertEqual(Path("trace").read_text(), SAMPLES["text"])
        self.assertEqual(Path("trace").stat().st_mode & 0o777, 0o640)
        self.assertTrue(Path("link").is_symlink())

    def test_what_cannot_be_read_back_does_not_replace_the_input(self):
        script = "alloc 1 8\nfree 1\nfree 1\n"
        Path("in").write_text(script)
        commands = [["convert", "--to", "c"], ["shrink", "--to", "c"]]
        if subprocess.run([PICKET, "view"], capture_output=True).returncode == 0:
            commands.append(["view"])
        for words in commands:
            self.assertIn("./in is the input", self.picket(*words, "in", "-o", "./in", status=2).stderr)
            self.assertEqual((os.listdir(), Path("in").read_text()), (["in"], script))

    def test_a_descriptor_that_appends_keeps_its_log(self):
        for path, number in ("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3), ("/proc/self/fd/1", 1):
            Path("log").write_text("earlier\n")
            self.call("sh", "-c", f'"$0" convert - -o {path} {number}>>log', PICKET, input=SAMPLES["rep"])
            self.assertEqual(Path("log").read_text(), "earlier\n" + SAMPLES["text"])

    def test_a_link_that_leads_nowhere_stays(self):
        Path("link").symlink_to("missing")
        self.assertIn("link: a link that leads nowhere", self.picket("bench", "-o", "link", status=2).stderr)
        self.assertEqual(os.readlink("link"), "missing")

    def test_a_write_that_fails_leaves_the_earlier_file(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        Path("out").write_text("earlier")
        result = self.picket("bench", "-o", "out", status=2, preexec_fn=limit_file_size,
                             env={"LLVM_PROFILE_FILE": os.devnull})
        self.assertIn("out: File too large", result.stderr)
        self.assertEqual((os.listdir(), Path("out").read_text()), (["out"], "earlier"))

    def test_a_place_that_cannot_be_written_is_named(self):
        for path, cause in ("no/such", "No such file"), (".", "Is a dir"), ("/dev/full", "No space"):
            self.assertIn(f"{path}: {cause}", self.picket("bench", "-o", path, status=2).stderr)
        for words in "bench", "bench --to text", "--help":
            self.call("sh", "-c", f'"$0" {words} >/dev/full', PICKET, status=2)

    def test_an_interruption_leaves_nothing(self):
        Path("in").write_text("alloc 1 1\nalloc 2 1\nfree 1\nfree 2\nalloc 3 100\n")
        words = [FAULTY, "shrink", "in", "-o", "out"]
        with subprocess.Popen(words, env={**os.environ, "FAULT": "hang"}) as shrinker:
            while len(os.listdir()) == 1 and shrinker.poll() is None:
                time.sleep(0.01)
            shrinker.terminate()
        self.assertEqual((shrinker.returncode, os.listdir()), (-signal.SIGTERM, ["in"]))


if __name__ == "__main__":
    unittest.main()
