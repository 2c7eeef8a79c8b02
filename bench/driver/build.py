"""Builds the library and the benchmark's programs, optimised."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from model import ROOT, BenchError

BUILD = ROOT / "build" / "bench"
PROGRAMS = BUILD / "bench"
PICKET = BUILD / "lib" / "malloc" / "libpicket-malloc.so"


def cmake(*arguments: str | Path) -> None:
    done = subprocess.run(
        ["cmake", *arguments], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0:
        raise BenchError(f"the build failed:\n{done.stdout}")


def build(targets: Sequence[str]) -> None:
    if not shutil.which("cmake"):
        raise BenchError("CMake is missing: sudo apt-get install cmake build-essential")
    print(f"Building in {BUILD}", file=sys.stderr)
    cmake("--preset", "release", "-B", BUILD)
    cmake("--build", BUILD, "--parallel", "--target", *targets)
