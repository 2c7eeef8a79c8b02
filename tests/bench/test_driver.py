"""Tests bench/run. No test depends on how long anything takes."""

import json
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from itertools import pairwise, permutations
from pathlib import Path
from xml.etree import ElementTree

DRIVER = Path(__file__).resolve().parents[2] / "bench" / "driver"
PROGRAMS, GREEDY, OWN_MALLOC, NOT_AN_ALLOCATOR = sys.argv[1:]
sys.path.insert(0, str(DRIVER))

import model
import runner


class Driver(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.output = Path(folder.name)

    def bench(self, command, *more, name="w"):
        fixed = ["--programs", PROGRAMS, "--picket", GREEDY, "--output", self.output]
        chosen = ["--rounds", "1", "--only", name, "--workload", f"{name}={command}"]
        return subprocess.run(
            [sys.executable, DRIVER, *fixed, *chosen, *more], capture_output=True, text=True
        )

    def measured(self, command, *more, name="w"):
        done = self.bench(command, *more, name=name)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads((self.output / "results.json").read_text())["workloads"][name]

    def refused(self, message, command, *more):
        done = self.bench(command, *more)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn(message, done.stderr)
        self.assertEqual(list(self.output.glob("results.*")), [])

    def test_peak_memory_is_the_workloads_own(self):
        rounds = self.measured("sleep 0.1")["rounds"]
        self.assertLess(rounds["glibc"][0][0]["peak_kib"], 6 << 10)
        self.assertGreater(rounds["picket"][0][0]["peak_kib"], 30 << 10)

    def test_a_setting_costs_the_workload_nothing(self):
        def fewest_faults(*settings):
            report = self.output / "report"
            counts = []
            for _ in range(20):
                subprocess.run([f"{PROGRAMS}/bench-measure", report, *settings, "true"], check=True)
                counts.append(int(report.read_text().split()[-1]))
            return min(counts)

        self.assertLess(fewest_faults("NAME=VALUE"), fewest_faults() + 5)

    def test_twice_the_throughput_is_half_the_time(self):
        command = "BASE=2 sh -c 'sleep 0.1; echo rate $((BASE * (${LD_PRELOAD:+1} + 1)))'"
        ratios = self.measured(command, "--rate", "w=rate ([0-9]+)")["ratios"]
        self.assertEqual(ratios["picket"]["time"]["median"], 0.5)

    def test_names_stay_text_in_the_chart(self):
        self.measured("sleep 0.1", name="<b>&")
        self.assertIn("<b>&", ElementTree.parse(self.output / "results.svg").getroot().itertext())

    def test_a_peer_that_does_not_serve_malloc_is_an_error(self):
        self.refused("no such file", "true", "--peer", "p=/no/such.so")
        self.refused("ran without the preload", "true", "--peer", f"p={__file__}")
        self.refused("does not replace malloc", "true", "--peer", f"p={NOT_AN_ALLOCATOR}")
        self.refused("no preload would reach it", OWN_MALLOC)

    def test_a_failed_workload_is_an_error(self):
        self.refused("w under picket exited with status 1", "sh -c 'test -z \"$LD_PRELOAD\"'")
        self.refused("killed by signal 9", "sh -c 'kill -9 $$'")
        self.refused("No such file", "/no/such/program")
        self.refused("ran past --timeout", "sleep 100", "--timeout", "1")
        self.refused("printed no positive number", "echo rate 0", "--rate", "w=rate ([0-9]+)")

    def test_bad_arguments_are_named(self):
        self.refused("two allocators are named glibc", "true", "--peer", f"glibc={GREEDY}")
        self.refused("--rate names no --workload: v", "true", "--rate", "v=(1)")
        self.refused("needs one group", "true", "--rate", "w=1")
        self.refused("No closing quotation", "echo 'a")
        self.refused("'v' is not one of", "true", "--only", "v")

    def test_each_allocator_follows_each_other_equally_often(self):
        for count in range(2, 9):
            orders = [runner.balanced_order(count, turn) for turn in range(2 * count)]
            for order in orders:
                self.assertCountEqual(order, range(count))
            pairs = Counter(pair for order in orders for pair in pairwise(order))
            self.assertEqual(pairs, dict.fromkeys(permutations(range(count), 2), 2))
            self.assertCountEqual([order[0] for order in orders], 2 * list(range(count)))

    def test_ratios_pair_the_rounds(self):
        def rounds(*seconds):
            return [[model.Sample(each, each, 1, 1, None)] for each in seconds]

        peer = model.Allocator("peer", None)
        slow, fast = model.Workload("slow", ()), model.Workload("fast", ())
        samples = {
            (slow, model.GLIBC): rounds(1, 2, 4),
            (slow, peer): rounds(8, 32, 16),
            (fast, model.GLIBC): rounds(2, 2, 2),
            (fast, peer): rounds(1, 1, 1),
        }
        results = model.Results([slow, fast], [peer], samples)
        self.assertEqual(results.ratio(slow, peer, model.wall_time), model.Ratio(8, 4, 16))
        self.assertAlmostEqual(results.mean(peer, model.wall_time).median, 2)


unittest.main(argv=sys.argv[:1])
