"""The built-in workloads."""

import shutil
import sys

from build import PROGRAMS
from model import ROOT, Workload

SYNTHETIC = (
    "churn",
    "producer-consumer",
    "successors",
    "bursts",
    "realloc",
    "large",
    "calloc",
    "aligned",
    "thread-start",
    "process-start",
    "many-threads",
)


def built_in() -> list[Workload]:
    scripts = ROOT / "bench" / "programs"
    cxx_source = ROOT / "bench" / "workloads" / "new_delete.cpp"
    commands: dict[str, tuple[str, ...]] = {
        name: (str(PROGRAMS / "bench-workload"), name) for name in SYNTHETIC
    }
    commands |= {
        "new-delete": (str(PROGRAMS / "bench-new-delete"),),
        "python": ("PYTHONMALLOC=malloc", sys.executable, str(scripts / "json_round_trips.py")),
        "lua": ("lua5.4", str(scripts / "binary_trees.lua")),
        "sqlite": ("sqlite3", "-init", str(scripts / "index_and_group.sql"), ":memory:", ".quit"),
        "compiler": ("c++", "-std=c++17", "-O1", "-S", "-o", "-", str(cxx_source)),
    }
    return [Workload(name, command, deterministic=True) for name, command in commands.items()]


def missing_program(workload: Workload) -> str | None:
    program = next(word for word in workload.command if "=" not in word or word.startswith("/"))
    return None if shutil.which(program) else program
