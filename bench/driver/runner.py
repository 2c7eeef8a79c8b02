"""Runs workloads under allocators, interleaved, and refuses any run that went wrong."""

import math
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from model import GLIBC, Allocator, BenchError, Results, Rounds, Sample, Workload

# A shorter workload is repeated until its runs in one round add up to this.
LEAST_ROUND_SECONDS = 0.25
MOST_REPEATS = 50

GLIBC_SERVES_MALLOC = re.compile(rb"to \S*/libc\.so\S* \S+ normal symbol `malloc'")


class Progress:
    """One line that is rewritten on a terminal; elsewhere a line a step."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.done = 0

    def step(self, text: str) -> None:
        self.done += 1
        self.clear()
        end = "" if sys.stderr.isatty() else "\n"
        print(f"[{self.done}/{self.steps}] {text}", end=end, file=sys.stderr, flush=True)

    @staticmethod
    def clear() -> None:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def read_rate(pattern: str, output: str) -> float | None:
    found = re.search(pattern, output)
    try:
        rate = float(found[1]) if found and found[1] else 0
    except ValueError:
        return None
    return rate if 0 < rate < math.inf else None


def balanced_order(count: int, turn: int) -> list[int]:
    """A row of a Williams design. A run inherits the free memory of the one before it, so over
    `count` turns, or twice that if it is odd, each follows each other equally often."""
    zigzag = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
    order = [(step + turn) % count for step in zigzag]
    return order[::-1] if count % 2 and turn % 2 else order


@dataclass(frozen=True)
class Runner:
    programs: Path
    scratch: Path
    timeout_seconds: float

    def wait_for(self, command: Sequence[str | Path]) -> bool:
        """Whether it ended in time. Output goes to files, so that no reader competes for a core."""
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        with (self.scratch / "out").open("wb") as out, (self.scratch / "err").open("wb") as err:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=environment,
                start_new_session=True,
            )
        try:
            child.wait(self.timeout_seconds)
        except subprocess.TimeoutExpired:
            return False
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        return True

    def run(
        self, workload: Workload, allocator: Allocator, settings: Sequence[str] = ()
    ) -> tuple[Sample, str]:
        """What one run cost, and what it printed."""
        preload = [f"LD_PRELOAD={allocator.library}"] if allocator.library else []
        command = [*preload, *settings, *workload.command]
        report = self.scratch / "report"
        report.unlink(missing_ok=True)
        ended = self.wait_for([self.programs / "bench-measure", report, *command])
        output = (self.scratch / "out").read_text(errors="replace")
        errors = (self.scratch / "err").read_text(errors="replace")

        def failure(cause: str) -> BenchError:
            title = f"{workload.name} under {allocator.name} {cause}"
            return BenchError(f"{title}\n  {shlex.join(command)}\n{errors[-2000:]}".rstrip())

        if not ended:
            raise failure(f"ran past --timeout, {self.timeout_seconds:g} seconds")
        if not report.exists():
            raise failure("could not be measured")
        status, wall, cpu, peak, faults = report.read_text().split()
        code = os.waitstatus_to_exitcode(int(status))
        if code < 0:
            raise failure(f"was killed by signal {-code} ({signal.strsignal(-code)})")
        if code > 0:
            raise failure(f"exited with status {code}")
        if "cannot be preloaded" in errors:
            raise failure("ran without the preload")
        rate = None
        if workload.rate_pattern:
            rate = read_rate(workload.rate_pattern, output + errors)
            if rate is None:
                raise failure(f"printed no positive number that matches {workload.rate_pattern}")
        return Sample(float(wall), float(cpu), int(peak), int(faults), rate), output

    def check_preload(self, allocator: Allocator) -> None:
        probe = Workload("a trial program", (str(self.programs / "bench-probe"),))
        serving = Path(self.run(probe, allocator)[1].strip())
        if allocator.library and serving.resolve() != allocator.library.resolve():
            raise BenchError(f"{allocator.library} does not replace malloc: {serving} serves it")

    def warm_up(self, workload: Workload) -> tuple[Sample, str]:
        """Fills the file cache, and has the loader confirm that a preload would take effect."""
        log = self.scratch / "bindings"
        result = self.run(workload, GLIBC, ["LD_DEBUG=bindings", f"LD_DEBUG_OUTPUT={log}"])
        bound = False
        for path in list(self.scratch.glob("bindings.*")):
            bound |= bool(GLIBC_SERVES_MALLOC.search(path.read_bytes()))
            path.unlink()
        if not bound:
            raise BenchError(
                f"{workload.name} does not take malloc from glibc, so no preload would reach it."
                " Is it linked statically, or with an allocator of its own?"
            )
        return result

    def measure(
        self, workloads: Sequence[Workload], allocators: Sequence[Allocator], rounds: int
    ) -> Results:
        everyone = [GLIBC, *allocators]
        for allocator in allocators:
            self.check_preload(allocator)
        progress = Progress(len(workloads) * (rounds + 1))
        references: dict[Workload, tuple[Sample, str]] = {}
        for workload in workloads:
            progress.step(f"warming up: {workload.name}")
            references[workload] = self.warm_up(workload)

        samples: dict[tuple[Workload, Allocator], Rounds] = {
            (workload, allocator): [[] for _ in range(rounds)]
            for workload in workloads
            for allocator in everyone
        }
        for number in range(rounds):
            for workload, (reference, expected) in references.items():
                progress.step(f"round {number + 1} of {rounds}: {workload.name}")
                repeats = min(MOST_REPEATS, math.ceil(LEAST_ROUND_SECONDS / reference.wall_seconds))
                for repeat in range(repeats):
                    for index in balanced_order(len(everyone), number * repeats + repeat):
                        allocator = everyone[index]
                        sample, output = self.run(workload, allocator)
                        if workload.deterministic and output != expected:
                            raise BenchError(
                                f"{workload.name} gave another result under {allocator.name}"
                            )
                        samples[workload, allocator][number].append(sample)
        progress.clear()
        return Results(workloads, allocators, samples)
