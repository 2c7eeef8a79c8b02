"""Sums two lcov reports by folder, and holds them to the floors. ci/coverage calls it.

Usage: floors.py ROOT BY_CORPUS.lcov WITH_TESTS.lcov
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

RUNS = ("corpus", "corpus and tests")
MEASURES = {"lines": ("LH", "LF"), "branches": ("BRH", "BRF")}
Report = dict[str, Counter[str]]


class Floor(NamedTuple):
    folders: tuple[str, ...]
    run: str
    measure: str
    percent: int


FLOORS = (
    Floor(("lib/core", "lib/heap"), "corpus", "lines", 95),
    Floor(("lib/core", "lib/heap"), "corpus", "branches", 90),
    Floor(("lib/malloc",), "corpus and tests", "lines", 95),
)


def read_lcov(root: Path, path: str) -> Report:
    report: Report = defaultdict(Counter)
    folder = ""
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            folder = "/".join(Path(value).relative_to(root).parts[:2])
        elif any(key in keys for keys in MEASURES.values()):
            report[folder][key] += int(value)
    return report


def percent(report: Report, folders: tuple[str, ...], measure: str) -> float:
    hit, found = (sum(report[folder][key] for folder in folders) for key in MEASURES[measure])
    return 100 * hit / found if found else 0.0


def main() -> int:
    root = Path(sys.argv[1])
    reports = {run: read_lcov(root, path) for run, path in zip(RUNS, sys.argv[2:])}
    print(" " * 12 + "".join(f"{run:>20}" for run in RUNS))
    print(" " * 12 + "".join(f"{measure:>10}" for _ in RUNS for measure in MEASURES))
    for folder in sorted({folder for floor in FLOORS for folder in floor.folders}):
        cells = (percent(reports[run], (folder,), measure) for run in RUNS for measure in MEASURES)
        print(f"{folder:12}" + "".join(f"{cell:9.1f}%" for cell in cells))

    status = 0
    for floor in FLOORS:
        reached = percent(reports[floor.run], floor.folders, floor.measure)
        verdict = "meets" if reached >= floor.percent else "is UNDER"
        status |= reached < floor.percent
        print(
            f"{' and '.join(floor.folders)}, {floor.measure}, {floor.run}: "
            f"{reached:.1f}% {verdict} the floor of {floor.percent}%"
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
