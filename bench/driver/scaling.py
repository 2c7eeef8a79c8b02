"""Shows how a cost moves as the heap grows tenfold, and tenfold again."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from model import GLIBC, Allocator, Workload
from report import FORMAT_VERSION, machine, markdown
from runner import Progress, Runner

FACTORS = (1, 10, 100)


@dataclass(frozen=True)
class Series:
    name: str
    unit: str
    first_size: int
    # The others use picket's own interfaces.
    any_allocator: bool


SERIES = (
    Series("live-blocks", "call", 20_000, True),
    Series("large-blocks", "call", 200, True),
    Series("threads", "call", 4, True),
    Series("malloc-walker", "block", 20_000, False),
    Series("region-blocks", "call", 20_000, False),
    Series("region-walker", "block", 20_000, False),
)


@dataclass(frozen=True)
class Curve:
    series: str
    allocator: str
    unit: str
    sizes: list[int]
    nanoseconds: list[float]


def measure(
    runner: Runner, chosen: Sequence[Series], allocators: Sequence[Allocator], rounds: int
) -> list[Curve]:
    """picket comes first in `allocators`."""
    for allocator in allocators:
        runner.check_preload(allocator)
    program = str(runner.programs / "bench-scaling")
    progress = Progress(len(chosen) * rounds)
    curves: list[Curve] = []
    for series in chosen:
        entrants = [GLIBC, *allocators] if series.any_allocator else allocators[:1]
        sizes = [series.first_size * factor for factor in FACTORS]
        costs: dict[tuple[Allocator, int], list[float]] = {}
        for number in range(rounds):
            progress.step(f"round {number + 1} of {rounds}: {series.name}")
            for size in sizes:
                workload = Workload(series.name, (program, series.name, str(size)))
                for each in entrants:
                    costs.setdefault((each, size), []).append(float(runner.run(workload, each)[1]))
        for each in entrants:
            medians = [statistics.median(costs[each, size]) for size in sizes]
            curves.append(Curve(series.name, each.name, series.unit, sizes, medians))
    progress.clear()
    return curves


def table(curves: Sequence[Curve]) -> str:
    rows = [["series", "N", "allocator", "ns a", *(f"at {factor} N" for factor in FACTORS)]]
    for curve in curves:
        first, *rest = curve.nanoseconds
        costs = [f"{first:.1f}", *(f"{cost:.1f} ({cost / first:.2f}x)" for cost in rest)]
        rows.append([curve.series, f"{curve.sizes[0]:,}", curve.allocator, curve.unit, *costs])
    return f"CPU time as the heap grows. A cost that does not grow shows 1x.\n\n{markdown(rows)}"


def as_json(curves: Sequence[Curve]) -> str:
    document = {
        "version": FORMAT_VERSION,
        "machine": machine(),
        "curves": [asdict(curve) for curve in curves],
    }
    return json.dumps(document, indent=1) + "\n"
