"""What is measured, and the arithmetic on the measurements."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A failure that the user can act on; its text is the whole report."""


@dataclass(frozen=True)
class Allocator:
    name: str
    library: Path | None


GLIBC = Allocator("glibc", None)


@dataclass(frozen=True)
class Workload:
    name: str
    command: tuple[str, ...]
    # Finds the throughput in the output of a workload that runs for a fixed time.
    rate_pattern: str | None = None
    # Whether every allocator must make it print the same.
    deterministic: bool = False


@dataclass(frozen=True)
class Sample:
    wall_seconds: float
    cpu_seconds: float
    peak_kib: int
    page_faults: int
    rate: float | None


Metric = Callable[[Sample], float]


def wall_time(sample: Sample) -> float:
    return 1 / sample.rate if sample.rate else sample.wall_seconds


def cpu_time(sample: Sample) -> float:
    return wall_time(sample) * sample.cpu_seconds / sample.wall_seconds


def peak_memory(sample: Sample) -> float:
    return sample.peak_kib


@dataclass(frozen=True)
class Ratio:
    """The median of the rounds' ratios to glibc, and the lowest and the highest."""

    median: float
    low: float
    high: float


def summarise(rounds: Sequence[float]) -> Ratio:
    return Ratio(statistics.median(rounds), min(rounds), max(rounds))


# Samples by round, then by repeat: a short workload runs several times in a round.
Rounds = list[list[Sample]]


@dataclass(frozen=True)
class Results:
    workloads: Sequence[Workload]
    # Without glibc, which every run includes.
    allocators: Sequence[Allocator]
    samples: dict[tuple[Workload, Allocator], Rounds]

    def by_round(self, workload: Workload, allocator: Allocator, metric: Metric) -> list[float]:
        rounds = self.samples[workload, allocator]
        return [statistics.median(map(metric, repeats)) for repeats in rounds]

    def baseline(self, workload: Workload, metric: Metric) -> float:
        return statistics.median(self.by_round(workload, GLIBC, metric))

    def ratios(self, workload: Workload, allocator: Allocator, metric: Metric) -> list[float]:
        """Each round is compared with glibc's run in that round, so that drift cancels."""
        own = self.by_round(workload, allocator, metric)
        glibc = self.by_round(workload, GLIBC, metric)
        return [value / base for value, base in zip(own, glibc, strict=True)]

    def ratio(self, workload: Workload, allocator: Allocator, metric: Metric) -> Ratio:
        return summarise(self.ratios(workload, allocator, metric))

    def mean(self, allocator: Allocator, metric: Metric) -> Ratio:
        """The geometric mean of the medians, spread from the best round's mean to the worst's."""
        table = [self.ratios(workload, allocator, metric) for workload in self.workloads]
        median = statistics.geometric_mean(map(statistics.median, table))
        rounds = [statistics.geometric_mean(column) for column in zip(*table, strict=True)]
        return Ratio(median, min(median, *rounds), max(median, *rounds))

    def rows(self, metric: Metric) -> list[tuple[str, list[Ratio]]]:
        """One ratio an allocator for each workload, and last for their mean."""
        rows = [
            (workload.name, [self.ratio(workload, each, metric) for each in self.allocators])
            for workload in self.workloads
        ]
        return [*rows, ("geometric mean", [self.mean(each, metric) for each in self.allocators])]
