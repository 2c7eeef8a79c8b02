"""Results as Markdown tables and as JSON."""

import json
import os
import platform
import statistics
from collections.abc import Sequence
from dataclasses import asdict

from model import GLIBC, Metric, Ratio, Results, Workload, peak_memory

FORMAT_VERSION = 1


def machine() -> str:
    libc = " ".join(platform.libc_ver())
    return f"{os.cpu_count()} cores, {platform.machine()}, {libc}"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Columns line up, for a terminal."""
    cells = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def ratio_text(ratio: Ratio) -> str:
    return f"{ratio.median:.2f} ({ratio.low:.2f}-{ratio.high:.2f})"


def table(results: Results, metric: Metric, baselines: Sequence[str]) -> str:
    heading = ["workload", GLIBC.name, *(allocator.name for allocator in results.allocators)]
    rows = [
        [name, baseline, *map(ratio_text, ratios)]
        for (name, ratios), baseline in zip(results.rows(metric), [*baselines, ""], strict=True)
    ]
    return markdown([heading, *rows])


def tables(results: Results, time: Metric, time_title: str) -> str:
    def duration(workload: Workload) -> str:
        if workload.rate_pattern:
            rounds = results.samples[workload, GLIBC]
            return f"rate {statistics.median(repeats[0].rate or 0 for repeats in rounds):.3g}"
        return f"{results.baseline(workload, time) * 1000:.1f} ms"

    times = [duration(workload) for workload in results.workloads]
    peaks = [f"{results.baseline(each, peak_memory) / 1024:.1f} MiB" for each in results.workloads]
    legend = "as a ratio to glibc: median (lowest-highest). Lower is better."
    return (
        f"{time_title}, {legend}\n\n{table(results, time, times)}\n\n"
        f"Peak memory, {legend}\n\n{table(results, peak_memory, peaks)}"
    )


def as_json(results: Results, time: Metric, time_title: str) -> str:
    metrics = {"time": time, "peak_memory": peak_memory}
    workloads = {
        workload.name: {
            "command": workload.command,
            "ratios": {
                each.name: {
                    name: asdict(results.ratio(workload, each, metric))
                    for name, metric in metrics.items()
                }
                for each in results.allocators
            },
            "rounds": {
                each.name: [
                    [asdict(sample) for sample in repeats]
                    for repeats in results.samples[workload, each]
                ]
                for each in (GLIBC, *results.allocators)
            },
        }
        for workload in results.workloads
    }
    document = {
        "version": FORMAT_VERSION,
        "machine": machine(),
        "time": time_title,
        "libraries": {each.name: str(each.library) for each in results.allocators},
        "geometric_mean": {
            each.name: {name: asdict(results.mean(each, of)) for name, of in metrics.items()}
            for each in results.allocators
        },
        "workloads": workloads,
    }
    return json.dumps(document, indent=1) + "\n"
