"""Gives the unit tests their turn at the mutants that the corpus leaves alive."""

import os
import re
import shutil
import subprocess

from bench import CORES, say
from weave import ROOT, Mutant, SetupError, write_copy

SOURCE = ROOT / "build/mutants/source"
BUILD = ROOT / "build/mutants/tests"
SUITE_SECONDS = 120  # ten times what the suites take
TIMED_OUT = 124
LEFT_OUT = "real_programs|_traced|_without_|exports"  # long or repeated; the last sees the switch


def run(*command: str, mutant: int = 0) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | {"PICKET_MUTANT": str(mutant)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="latin-1",
    )


def run_suites(engine: str, mutant: int) -> subprocess.CompletedProcess[str]:
    pattern = "^(heap|malloc)_" if engine == "core" else f"^{engine}_"
    options = ["-R", pattern, "-E", LEFT_OUT, "-LE", "slow", "--no-tests=error"]
    options += ["--stop-on-failure", f"-j{CORES}", "--test-dir", str(BUILD)]
    return run("timeout", str(SUITE_SECONDS), "ctest", *options, mutant=mutant)


def require(result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode != 0:
        raise SetupError(f"the tests fail with no mutant switched on:\n{result.stdout[-4000:]}")


def build(numbers: dict[Mutant, int]) -> None:
    say(f"Building the tests with {len(numbers)} mutants")
    for path in ROOT.iterdir():
        if path.name not in ("build", "lib") and not (SOURCE / path.name).exists():
            SOURCE.mkdir(parents=True, exist_ok=True)
            (SOURCE / path.name).symlink_to(path)
    for path in (ROOT / "lib").rglob("CMakeLists.txt"):
        copy = SOURCE / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    write_copy(SOURCE, numbers, f'#include "{ROOT}/fuzz/mutants/switch.h"\n#line 1\n')
    options = ["-GNinja", "-DPICKET_BUILD_TESTS=ON", "-DPICKET_BUILD_TOOLS=OFF"]
    require(run("cmake", "-S", str(SOURCE), "-B", str(BUILD), *options))
    require(run("ninja", "-C", str(BUILD), f"-j{CORES}", "tests/heap/all", "tests/malloc/all"))


def killers(mutants: list[Mutant]) -> dict[Mutant, str]:
    """The first test that fails, for each mutant that has one."""
    numbers = {mutant: number for number, mutant in enumerate(mutants, 1)}
    build(numbers)
    require(run_suites("core", 0))
    found = {}
    for mutant, number in numbers.items():
        say(f"Testing {mutant.name}, {number} of {len(numbers)}")
        result = run_suites(mutant.engine, number)
        if result.returncode == TIMED_OUT:
            found[mutant] = "a hang"
        elif failed := re.search(r"tests FAILED:\s+\d+ - (\S+)", result.stdout):
            found[mutant] = failed[1]
    return found
