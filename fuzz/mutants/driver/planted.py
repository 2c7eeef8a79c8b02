"""The chosen bugs: reading them, fuzzing for them, and killing them with the corpus."""

import configparser
import math
import re
from dataclasses import dataclass
from statistics import median

from bench import PROGRAMS, TARGETS, Bench, on_every_core
from weave import ROOT, Mutant, SetupError, read_source

FINDINGS = PROGRAMS / "findings"
DEEP_OPERATIONS = 5


@dataclass(frozen=True)
class Bug:
    mutant: Mutant
    target: str


def pattern_for(code: str) -> str:
    """Matches the code however it is spaced and wrapped."""
    return r"\s*".join(map(re.escape, re.findall(r"\w+|\S", code)))


def locate(name: str, entry: configparser.SectionProxy) -> Bug:
    if missing := {"target", "file", "find", "plant"} - set(entry):
        raise SetupError(f"{name} lacks {', '.join(sorted(missing))}")
    if entry["target"] not in TARGETS:
        raise SetupError(f"{name}: no target is called '{entry['target']}'")
    file = entry["file"]
    parts = re.fullmatch(r"(.*)\[\[(.+)\]\](.*)", entry["find"], re.DOTALL)
    before, old, after = map(pattern_for, parts.groups() if parts else ("", entry["find"], ""))
    text = read_source(file) if (ROOT / file).is_file() else ""
    places = list(re.finditer(rf"{before}\s*({old})\s*{after}", text))
    if len(places) != 1:
        raise SetupError(f"{name} no longer applies: its code is in {file} {len(places)} times")
    start, end = places[0].span(1)
    return Bug(Mutant(name, file, start, end, " ".join(entry["plant"].split())), entry["target"])


def load_bugs() -> list[Bug]:
    entries = configparser.ConfigParser(interpolation=None, comment_prefixes=("#",))
    try:
        for path in sorted((ROOT / "fuzz/mutants/planted").glob("*.ini")):
            known = set(entries.sections())
            entries.read(path, encoding="utf-8-sig")
            if twice := known & set(re.findall(r"^\[(.+)\]$", path.read_text(), re.MULTILINE)):
                raise SetupError(f"{path}: {min(twice)} is also in another file")
    except configparser.Error as error:
        raise SetupError(str(error)) from error
    bugs, errors = [], []
    for name in entries.sections():
        try:
            bugs.append(locate(name, entries[name]))
        except SetupError as error:
            errors.append(str(error))
    if errors or not bugs:
        raise SetupError("\n".join(errors) or "there are no planted bugs")
    return bugs


def prepare(names: list[str], *programs: str) -> tuple[Bench, list[Bug]]:
    bugs = load_bugs()
    if unknown := set(names) - {bug.mutant.name for bug in bugs}:
        raise SetupError(f"no bug is called '{min(unknown)}'; see fuzz/mutants/planted")
    bench = Bench("planted", {bug.mutant: number for number, bug in enumerate(bugs, 1)})
    bench.build(*programs)
    return bench, [bug for bug in bugs if not names or bug.mutant.name in names]


def kill_with_corpus(names: list[str]) -> bool:
    bench, bugs = prepare(names, "fuzzer")
    reach = bench.reach(sorted({bug.target for bug in bugs}))

    def attack(bug: Bug) -> str | None:
        inputs = reach[bug.mutant].get(bug.target)
        return bench.run([bug.mutant], bug.target, inputs).cause if inputs else None

    killed = 0
    for bug, cause in zip(bugs, on_every_core(attack, bugs)):
        print(f"{bug.mutant.name:32} {bug.target:14} {cause or 'SURVIVED'}", flush=True)
        killed += cause is not None
    print(f"The corpus kills {killed} of {len(bugs)} planted bugs")
    return killed == len(bugs)


@dataclass(frozen=True)
class Hunt:
    seconds: list[float]  # by seed; infinite where the limit came first
    cause: str | None  # this and the next are of the first seed that found it
    operations: int | None


def hunt(bench: Bench, bug: Bug, seeds: int, limit: int, plain: bool) -> Hunt:
    seconds, cause, operations = [], None, None
    finding = FINDINGS / bug.mutant.name
    for seed in range(1, seeds + 1):
        run = bench.fuzz(bug.mutant, bug.target, seed, limit, finding, plain)
        seconds.append(run.seconds if run.cause else math.inf)
        if run.cause is None:
            continue
        bench.require_pass(bug.target, [finding])
        if cause is None:
            cause = run.cause
            if not plain:
                script = finding.with_suffix(".txt")
                operations = bench.shrink(bug.mutant, bug.target, finding, script)
    return Hunt(seconds, cause, operations)


def fuzz_from_nothing(names: list[str], seeds: int, limit: int, plain: bool, keep: bool) -> bool:
    bench, bugs = prepare(names, "fuzzer", "tool")
    FINDINGS.mkdir(exist_ok=True)

    def shown(seconds: float) -> str:
        return f"{seconds:.2f}" if seconds < math.inf else f">{limit}"

    row = "{:32} {:14} {:>8} {:>8}  {:20} {:>10}".format
    print(row("bug", "target", "median s", "worst s", "rule", "operations"))
    hunts = []
    for bug, found in zip(bugs, on_every_core(lambda b: hunt(bench, b, seeds, limit, plain), bugs)):
        times = shown(median(found.seconds)), shown(max(found.seconds))
        left = "-" if found.operations is None else found.operations
        print(row(bug.mutant.name, bug.target, *times, found.cause or "NOT FOUND", left), flush=True)
        hunts.append(found)
        if keep and found.operations is not None:
            bench.keep(bug.mutant, bug.target, FINDINGS / f"{bug.mutant.name}.txt")
    runs = [seconds for found in hunts for seconds in found.seconds]
    print(
        f"\n{sum(seconds < math.inf for seconds in runs)} of {len(runs)} runs found their bug. "
        f"CPU seconds: median {shown(median(runs))}, worst {shown(max(runs))}"
    )
    if not plain:
        deep = sum((found.operations or 0) >= DEEP_OPERATIONS for found in hunts)
        print(f"{deep} of {len(bugs)} bugs shrink to {DEEP_OPERATIONS} operations or more")
        print(f"The scripts are in {FINDINGS.relative_to(ROOT)}")
    return max(runs) < math.inf
