"""The parts of ci/mutants that need no fuzzer. The `mutants` stage runs the rest."""

import configparser
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

MUTANTS = Path(__file__).resolve().parents[2] / "fuzz/mutants"
sys.path.insert(0, str(MUTANTS / "driver"))

import mechanical
import planted
from mutations import mutations_of
from weave import Mutant, SetupError, weave

SOURCE = """\
static int sum(const int *terms, int limit) {
    int total = 0; /* 1 + 1 */
    for (const int *at = terms; *at < limit; at++) {
        total += *at * 2;
    }
    return total;
}
"""


def locate(find, file="lib/core/text.c"):
    entries = configparser.ConfigParser(interpolation=None)
    entries["bug"] = {"target": "heap_ops", "file": file, "find": find, "plant": "0"}
    return planted.locate("bug", entries["bug"]).mutant


class Mutations(unittest.TestCase):
    def test_each_gives_its_own_result_and_none_changes_the_true_one(self):
        mutants = [each.mutant for each in mutations_of("sum.c", SOURCE)]
        self.assertEqual([mutant.replacement for mutant in mutants],
                         ["(0 + 1)", "*at <= limit", "at--", ";", "total -= *at * 2", "*at / 2", "(2 + 1)"])
        woven = weave(SOURCE, {mutant: number for number, mutant in enumerate(mutants, 1)})
        self.assertEqual(woven.count("\n"), SOURCE.count("\n"))
        main = "int main(void) { static const int terms[] = {9, 1, 4, 5, 9}; return sum(terms + 1, 5); }"
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "sum")
            subprocess.run(["clang", "-include", MUTANTS / "switch.h", "-xc", "-", "-o", program],
                           input=woven + main, text=True, check=True)
            results = [subprocess.run(program, env={"PICKET_MUTANT": str(n)}).returncode for n in range(8)]
        self.assertEqual(results, [10, 11, 20, 2, 0, 246, 2, 15])

    def test_a_name_outlasts_an_edit_elsewhere(self):
        def names(text):
            return {each.mutant.name for each in mutations_of("sum.c", text)}

        self.assertLess(names(SOURCE), names("int one(void) {\n    return 1;\n}\n" + SOURCE))

    def test_mutants_that_overlap_in_part_are_refused(self):
        with self.assertRaisesRegex(SetupError, "overlap"):
            weave("a + b + c", {Mutant("x", "", 0, 5, "0"): 1, Mutant("y", "", 4, 9, "0"): 2})

    def test_a_survivor_counts_against_the_floor_unless_it_is_harmless(self):
        with redirect_stdout(StringIO()):
            for label, passes in ("equivalent", True), ("missed", False), ("unlabelled", False):
                self.assertEqual(mechanical.summarise(Counter({mechanical.BY_CORPUS: 94, label: 6})), passes)


class PlantedBugs(unittest.TestCase):
    def test_spacing_makes_no_difference(self):
        self.assertEqual(locate("number/=\n  [[base]] ;"), locate("number /= [[base]];"))

    def test_one_that_no_longer_applies_is_an_error(self):
        for arguments in ["number /= radix;"], ["number"], ["number /= base;", "lib/gone.c"]:
            with self.assertRaisesRegex(SetupError, "bug no longer applies"):
                locate(*arguments)
