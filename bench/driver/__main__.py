"""The command line of bench/run."""

import argparse
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import build
import catalog
import chart
import report
import scaling
from model import GLIBC, Allocator, BenchError, Workload, cpu_time, wall_time
from runner import Progress, Runner

EXAMPLES = """examples:
  bench/run
  bench/run --only churn,lua --peer mimalloc=/usr/lib/x86_64-linux-gnu/libmimalloc.so
  bench/run --only log --workload 'log=git log --stat'
  bench/run --workload 'server=./load --seconds 1' --rate 'server=([0-9.]+) requests/s'
  bench/run --scaling

exit status: 0 measured, 1 a build or a run failed, 2 bad usage"""


def named(argument: str) -> tuple[str, str]:
    name, _, value = argument.partition("=")
    if not name or not value.strip():
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {argument!r}")
    return name, value


def positive(argument: str) -> int:
    if not argument.isdecimal() or int(argument) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {argument!r}")
    return int(argument)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures picket's malloc and any peers, as ratios to glibc's.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    for flag, metavar, purpose in (
        ("--peer", "NAME=PATH.so", "one more allocator to preload"),
        ("--workload", "NAME=COMMAND", "one more workload: [VARIABLE=VALUE...] PROGRAM [ARG...]"),
        ("--rate", "NAME=REGEX", "judge that workload by the throughput in the regex's one group"),
    ):
        add(flag, metavar=metavar, help=purpose, type=named, action="append", default=[])
    add("--only", metavar="NAME,...", help="run just these workloads, or these scaling series")
    add("--picket", metavar="PATH.so", help="measure this build in place of the checkout's")
    add("--rounds", metavar="N", type=positive, default=5, help="default: 5")
    add("--cpu-time", action="store_true", help="compare CPU time, steadier on a busy machine")
    add("--scaling", action="store_true", help="grow the blocks and threads tenfold, twice")
    add("--timeout", metavar="SECONDS", type=positive, default=600, help="a run; default: 600")
    add("--output", metavar="DIR", type=Path, default=build.BUILD, help="default: build/bench")
    add("--programs", metavar="DIR", type=Path, help="build nothing; take bench-* from DIR")
    return parser.parse_args(arguments)


def require_distinct(what: str, names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise BenchError(f"two {what} are named {name}")


def preloadable(name: str, path: str) -> Allocator:
    library = Path(path).expanduser().absolute()
    if not library.is_file():
        raise BenchError(f"{name}: no such file: {library}")
    if re.search(r"[\s:]", str(library)):
        raise BenchError(f"{name}: LD_PRELOAD cannot take a path with a space or colon: {library}")
    return Allocator(name, library)


def own_workloads(options: argparse.Namespace) -> list[Workload]:
    rates = dict(options.rate)
    workloads: list[Workload] = []
    for name, command in options.workload:
        pattern = rates.pop(name, None)
        try:
            if pattern and re.compile(pattern).groups != 1:
                raise BenchError(f"--rate {name}: the regex needs one group, around the number")
            workloads.append(Workload(name, tuple(shlex.split(command)), pattern))
        except (re.error, ValueError) as error:
            raise BenchError(f"{name}: {error}") from error
    if rates:
        raise BenchError(f"--rate names no --workload: {', '.join(rates)}")
    return workloads


def select(only: str | None, known: Sequence[str]) -> list[str]:
    require_distinct("workloads", known)
    names = [name.strip() for name in only.split(",")] if only else list(known)
    for name in names:
        if name not in known:
            raise BenchError(f"--only: {name!r} is not one of {', '.join(known)}")
    return list(dict.fromkeys(names))


def choose_workloads(options: argparse.Namespace) -> list[Workload]:
    built_in = catalog.built_in()
    known = built_in + own_workloads(options)
    names = select(options.only, [workload.name for workload in known])
    chosen: list[Workload] = []
    for name in names:
        workload = next(each for each in known if each.name == name)
        optional = workload in built_in and not options.only
        if optional and (program := catalog.missing_program(workload)):
            print(f"Skipping {workload.name}: {program} is missing", file=sys.stderr)
        else:
            chosen.append(workload)
    return chosen


def measure(
    options: argparse.Namespace, runner: Runner, allocators: Sequence[Allocator]
) -> tuple[str, dict[str, str]]:
    """The text to print, and the files to write."""
    if options.scaling:
        names = select(options.only, [series.name for series in scaling.SERIES])
        chosen = [series for series in scaling.SERIES if series.name in names]
        curves = scaling.measure(runner, chosen, allocators, options.rounds)
        text = scaling.table(curves)
        return text, {"scaling.md": text + "\n", "scaling.json": scaling.as_json(curves)}
    results = runner.measure(choose_workloads(options), allocators, options.rounds)
    time, title = (cpu_time, "CPU time") if options.cpu_time else (wall_time, "Time")
    text = report.tables(results, time, title)
    return text, {
        "results.md": text + "\n",
        "results.json": report.as_json(results, time, title),
        "results.svg": chart.as_svg(results, time, title),
    }


def run(options: argparse.Namespace) -> None:
    peers = [preloadable(name, path) for name, path in options.peer]
    require_distinct("allocators", [GLIBC.name, "picket", *(peer.name for peer in peers)])
    if not options.programs:
        targets = ["bench-programs"]
        targets += ["bench-scaling"] if options.scaling else []
        targets += [] if options.picket else ["picket_malloc_shared"]
        build.build(targets)
    picket = preloadable("picket", options.picket or str(build.PICKET))
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="picket-bench-") as scratch:
        runner = Runner(options.programs or build.PROGRAMS, Path(scratch), options.timeout)
        text, files = measure(options, runner, [picket, *peers])
    for name, contents in files.items():
        (options.output / name).write_text(contents, encoding="utf-8")
    print(text, flush=True)
    print(f"\nWrote {', '.join(files)} in {options.output}", file=sys.stderr)


def main(arguments: Sequence[str]) -> int:
    try:
        run(parse(arguments))
    except (BenchError, OSError) as error:
        Progress.clear()
        print(f"bench/run: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        Progress.clear()
        return 130
    return 0


sys.exit(main(sys.argv[1:]))
