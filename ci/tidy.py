"""Runs clang-tidy once on each source file, on every core. ci/lint calls it.

Usage: tidy.py BUILD_FOLDER FILE...
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def write_database(build: Path) -> Path:
    """clang-tidy checks a file once for each target that compiles it, so keep the first."""
    commands = json.loads((build / "compile_commands.json").read_text())
    first = {command["file"]: command for command in reversed(commands)}
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(first.values())))
    return folder


def is_clean(database: Path, file: str) -> bool:
    result = subprocess.run(
        ["clang-tidy", "--quiet", "--warnings-as-errors=*", "-p", str(database), file],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode != 0:
        sys.stdout.buffer.write(result.stdout)
        sys.stdout.flush()
    return result.returncode == 0


def main() -> int:
    database = write_database(Path(sys.argv[1]))
    longest_first = sorted(sys.argv[2:], key=os.path.getsize, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(partial(is_clean, database), longest_first))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
