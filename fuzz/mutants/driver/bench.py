"""Builds a set of mutants into one fuzzer, and runs it with any one of them switched on."""

import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from weave import ROOT, Mutant, SetupError, write_copy

BUILD = ROOT / "build/fuzz"
PROGRAMS = BUILD / "fuzz/mutants"
TARGETS = ("heap_ops", "heap_misuse", "heap_damage", "malloc_ops", "malloc_misuse")
CORES = len(os.sched_getaffinity(0))
FUZZER_OPTIONS = ("-timeout=10", "-detect_leaks=0")  # lib/ never calls malloc
SANITIZER_STATUS = 1
FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
CAUSES = (
    (r"^picket: \w+: rule ([\w-]+) broken", r"\1"),
    (r"runtime error: ", "UBSan"),
    (r"Sanitizer:DEADLYSIGNAL|ERROR: libFuzzer: deadly signal", "crash"),
    (r"ERROR: (Address|Leak)Sanitizer", "ASan"),
    (r"ERROR: libFuzzer: timeout", "hang"),
    (r"ERROR: libFuzzer: (out-of-memory|fuzz target exited)", "out of memory"),
)

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_every_core(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    pool = ThreadPoolExecutor(CORES)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def corpus_of(target: str) -> list[Path]:
    inputs = sorted((ROOT / "corpus" / target).iterdir())
    if not inputs:
        raise SetupError(f"corpus/{target} is empty")
    return inputs


@dataclass(frozen=True)
class Run:
    cause: str | None  # the broken rule, or how else it failed; None if it passed
    seconds: float  # of CPU time, from the start of the process
    log: str


class Bench:
    def __init__(self, name: str, numbers: dict[Mutant, int]) -> None:
        self.name = name
        self.numbers = numbers

    def build(self, *programs: str) -> None:
        say(f"Building {len(self.numbers)} {self.name} mutants")
        write_copy(PROGRAMS / self.name, self.numbers)
        command = ["flock", str(BUILD / ".lock"), "cmake", "--build", str(BUILD), f"-j{CORES}"]
        command += ["--target", *(f"{self.name}_{program}" for program in programs)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            raise SetupError(f"the mutants do not build:\n{result.stdout}{result.stderr}")

    def environment(self, *mutants: Mutant) -> dict[str, str]:
        # A symbolized report would take longer than most of the runs.
        quiet = "symbolize=0:detect_leaks=0"
        number = ",".join(str(self.numbers[mutant]) for mutant in mutants)
        return os.environ | {"PICKET_MUTANT": number, "ASAN_OPTIONS": quiet, "UBSAN_OPTIONS": quiet}

    def run(
        self,
        mutants: Sequence[Mutant],
        target: str,
        arguments: Sequence[str | Path],
        cpu_limit: int | None = None,
        switches: Sequence[str] = (),
    ) -> Run:
        """Only a failure that names its cause counts as one."""
        with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+b") as output:
            process = subprocess.Popen(
                [PROGRAMS / f"{self.name}_fuzzer", *FUZZER_OPTIONS, *arguments],
                env=self.environment(*mutants)
                | dict.fromkeys(switches, "1")
                | {"PICKET_TARGET": target},
                cwd=folder,
                stdout=output,
                stderr=output,
            )
            if cpu_limit is not None:
                resource.prlimit(process.pid, resource.RLIMIT_CPU, (cpu_limit, cpu_limit + 1))
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            log = output.read().decode(errors="replace")
        seconds = usage.ru_utime + usage.ru_stime
        if process.returncode in (0, -signal.SIGXCPU):
            return Run(None, seconds, log)
        if process.returncode == -signal.SIGPROF:
            return Run("hang", seconds, log)
        for pattern, cause in CAUSES:
            if found := re.search(pattern, log, re.MULTILINE):
                return Run(found.expand(cause), seconds, log)
        if -process.returncode in FATAL_SIGNALS:
            return Run("crash", seconds, log)
        # A sanitizer that fails a check of its own, or reports while a script has standard error.
        if process.returncode == SANITIZER_STATUS and "INFO: Seed:" in log:
            return Run("sanitizer", seconds, log)
        raise SetupError(f"{target} ended with status {process.returncode}:\n{log[-2000:]}")

    def fuzz(
        self, mutant: Mutant, target: str, seed: int, cpu_limit: int, finding: Path, plain: bool
    ) -> Run:
        """From an empty corpus, with the options of ci/fuzz."""
        options = [f"-seed={seed}", "-max_len=1024", f"-exact_artifact_path={finding}"]
        return self.run([mutant], target, options, cpu_limit, ["PICKET_PLAIN_BYTES"] * plain)

    def shrink(self, mutant: Mutant, target: str, finding: Path, script: Path) -> int:
        """Returns how many operations are left."""
        command = [PROGRAMS / f"{self.name}_tool", "shrink", "--raw", "--target", target]
        result = subprocess.run(
            [*map(str, command), "-o", script, finding],
            env=self.environment(mutant),
            capture_output=True,
            text=True,
        )
        found = re.search(r"^Shrunk from \d+ to (\d+) operation", result.stderr, re.MULTILINE)
        if found is None or "Time ran out" in result.stderr:
            raise SetupError(f"{mutant.name}: {finding} does not shrink:\n{result.stderr}")
        return int(found[1])

    def keep(self, mutant: Mutant, target: str, script: Path) -> None:
        """Adds a script to the corpus, under a name that ci/merge never drops."""
        kept = ROOT / "corpus" / target / f"kills-{mutant.name}"
        tool = PROGRAMS / f"{self.name}_tool"
        subprocess.run([tool, "convert", "--to", "bytes", "-o", kept, script], check=True)
        self.require_pass(target, [kept])

    def require_pass(self, target: str, inputs: Sequence[Path], *switches: str) -> str:
        """A failure says nothing of a mutant if the true code fails too."""
        run = self.run([], target, inputs, switches=switches)
        if run.cause is not None:
            raise SetupError(f"{target} fails with no mutant switched on:\n{run.log[-2000:]}")
        return run.log

    def reach(self, targets: Iterable[str]) -> dict[Mutant, dict[str, list[Path]]]:
        """The corpus inputs that reach each mutant, by target. No other input can kill it."""
        mutants = {number: mutant for mutant, number in self.numbers.items()}
        reached: dict[Mutant, dict[str, list[Path]]] = {mutant: {} for mutant in self.numbers}

        def trace(target: str) -> tuple[str, str]:
            return target, self.require_pass(target, corpus_of(target), "PICKET_SHOW_REACH")

        for target, log in on_every_core(trace, targets):
            lines = re.findall(r"^reached:(.*)$", log, re.MULTILINE)
            for path, line in zip(corpus_of(target), lines, strict=True):
                for number in line.split():
                    reached[mutants[int(number)]].setdefault(target, []).append(path)
        return reached
