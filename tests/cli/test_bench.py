"""The textbook workload."""

import unittest

from support import CommandTest, operations


class Bench(CommandTest):
    def rows(self, *words):
        """Each tenth's figures, without the time."""
        table = self.picket("bench", *words).stdout.split("\n\n")[0].splitlines()[1:]
        return [[int(cell) for cell in row.split() if "." not in cell] for row in table]

    def calls(self, *words):
        lines = operations(self.picket("bench", "-e", "malloc", "--to", "text", *words).stdout)
        return [line.split() for line in lines]

    def test_a_row_for_each_tenth(self):
        rows = self.rows()
        self.assertEqual([row[0] for row in rows], list(range(1000, 10001, 1000)))
        for _, acquired, free_blocks, mean_size, _ in rows:
            self.assertEqual(acquired % 12000, 0)
            self.assertTrue(0 < free_blocks * mean_size < acquired)
        self.assertEqual([row[0] for row in self.rows("3")], [1, 2, 3])
        self.assertEqual(len(self.rows("-e", "malloc", "1000")), 10)

    def test_the_same_seed_gives_the_same_heap(self):
        self.assertEqual(self.rows("--seed", "7"), self.rows(10000, 50, 10, 200, 20000, 7))
        self.assertNotEqual(self.rows("--seed", "7"), self.rows("--seed", "8"))

    def test_the_workload_follows_its_parameters(self):
        calls = self.calls("--pctget", 70, "--pctlarge", 25, "--small-limit", 10, "--large_limit", 20)
        sizes = [int(call[2]) for call in calls if call[0] == "alloc"]
        self.assertEqual(len(calls), 10000)
        self.assertAlmostEqual(len(sizes) / len(calls), 0.70, delta=0.02)
        self.assertAlmostEqual(sum(size > 10 for size in sizes) / len(sizes), 0.25, delta=0.02)
        self.assertEqual(set(sizes), set(range(1, 21)))
        self.assertEqual(self.calls(2, 0), [["free", "null"]] * 2)

    def test_its_script_replays_to_the_same_end(self):
        self.picket("bench", "--set", "lists=1", "-o", "workload")
        summary = self.picket("bench", "--set", "lists=1").stdout.split("\n\n")[1]
        self.assertEqual(self.picket("replay", "workload").stdout, summary)

    def test_bad_parameters(self):
        cases = {
            "0": "ntrials takes a whole number from 1",
            "--pctget 101": "pctget takes a whole number from 0 to 100, not '101'",
            "10 50 10 200 200": "must be above small_limit",
            "1 2 3 4 5 6 7": "'7' is a seventh",
            "--set interface=getmem": "cannot measure a heap through another interface",
        }
        for words, cause in cases.items():
            self.assertIn(cause, self.picket("bench", *words.split(), status=2).stderr)


if __name__ == "__main__":
    unittest.main()
