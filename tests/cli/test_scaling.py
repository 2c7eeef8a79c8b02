"""Ten million operations record and replay. It prints the times, and asserts none."""

import re
import resource
import unittest

from support import SAMPLE, CommandTest


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Scaling(CommandTest):
    def timed(self, label, *words):
        before = cpu_seconds()
        result = self.picket(*words)
        print(f"  {label} {cpu_seconds() - before:.2f} s", end="", flush=True)
        return result

    def test_ten_million_operations(self):
        for rounds in 111_200, 1_112_000:
            print(f"\n{9 * rounds} operations:", end="")
            result = self.timed("record", "record", "-o", "calls", SAMPLE, "threads", rounds)
            count = int(re.search(r"recorded (\d+) operations", result.stderr)[1])
            self.assertAlmostEqual(count, 9 * rounds, delta=1100)
            for engine in "heap", "malloc":
                summary = self.timed(engine, "replay", "-e", engine, "calls").stdout
                self.assertRegex(summary, rf"operations +{count}\b")

    def test_a_huge_block_is_no_hang(self):
        self.picket("replay", "--timeout", 1, "-", input="alloc 1 2g\nfree 1\n")


if __name__ == "__main__":
    unittest.main()
