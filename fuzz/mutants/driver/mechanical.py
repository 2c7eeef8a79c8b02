"""Runs the corpus against a sample of the mechanical mutants, and accounts for each survivor."""

import configparser
import hashlib
import json
import re
import shlex
import subprocess
from collections import Counter

import unit_tests
from bench import BUILD, PROGRAMS, TARGETS, Bench, on_every_core, say
from judging import killed_by_corpus
from mutations import Mutation, mutations_of
from weave import ROOT, Mutant, SetupError, library_files, lines_of, read_source, write_copy

SURVIVORS = ROOT / "fuzz/mutants/survivors.ini"
FLOOR_PERCENT = 95
# No input can run these: a fuzz target has libc, and its own instance, pages, secret and handler.
OUT_OF_REACH = re.compile(r"lib/(malloc/(libc/|report/|system_pages)|core/port_|.*_bare\.c)")
HARMLESS = ("equivalent", "tuning")
LABELS = (*HARMLESS, "missed")
KILLS = ("killed by the corpus", "killed by a new input", "killed by a test")
BY_CORPUS, BY_NEW_INPUT, BY_TEST = KILLS


def all_mutations() -> list[Mutation]:
    files = (file for file in library_files() if not OUT_OF_REACH.match(file))
    return [mutation for file in files for mutation in mutations_of(file, read_source(file))]


def draw(mutations: list[Mutation], count: int, seed: int) -> list[Mutation]:
    """By hash, so that an edit to lib/ leaves the rest of the sample as it was."""
    ranked = sorted(
        mutations, key=lambda each: hashlib.sha256(f"{seed} {each.mutant.name}".encode()).digest()
    )
    drawn = set(ranked[:count])
    return [mutation for mutation in mutations if mutation in drawn]


def choose(
    names: list[str], count: int, seed: int, without: list[tuple[int, int]], under: str
) -> list[Mutation]:
    """The named mutants, or else a sample that shares none with the other samples."""
    everything = all_mutations()
    if unknown := set(names) - {each.mutant.name for each in everything}:
        raise SetupError(f"no mutant is called '{min(unknown)}'")
    taken = {each for other, size in without for each in draw(everything, size, other)}
    left = [each for each in everything if each not in taken and each.mutant.file.startswith(under)]
    sample = [each for each in everything if each.mutant.name in names] or draw(left, count, seed)
    if not sample:
        raise SetupError(f"no mutant is left under '{under}'")
    say(f"Took {len(sample)} of {len(everything)} mutants")
    return sample


def drop_ill_formed(numbers: dict[Mutant, int]) -> None:
    """Such as the sum of two pointers. Any other mutant on the same line goes with it."""
    copy = PROGRAMS / "mechanical"
    commands = [
        entry["command"]
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if "/mechanical_lib.dir/" in entry["command"]
    ]

    def errors_of(command: str) -> str:
        words = [*shlex.split(command), "-fsyntax-only", "-ferror-limit=0"]
        return subprocess.run(words, cwd=BUILD, capture_output=True, text=True).stderr

    write_copy(copy, numbers)
    errors = "".join(on_every_core(errors_of, commands))
    for file, line in set(re.findall(r"/mechanical/(lib/\S+):(\d+):\d+: error", errors)):
        for mutant in [m for m in numbers if m.file == file and int(line) in lines_of(m)]:
            del numbers[mutant]


def load_labels() -> dict[str, str]:
    entries = configparser.ConfigParser(interpolation=None, comment_prefixes=("#",))
    try:
        entries.read(SURVIVORS, encoding="utf-8-sig")
    except configparser.Error as error:
        raise SetupError(str(error)) from error
    if unknown := set(entries.sections()) - set(LABELS):
        raise SetupError(f"{SURVIVORS}: [{min(unknown)}] is none of {', '.join(LABELS)}")
    return {name: label for label in entries.sections() for name in entries[label]}


def targets_for(mutant: Mutant) -> list[str]:
    return [target for target in TARGETS if mutant.engine in ("core", target.split("_")[0])]


def add_killer(bench: Bench, mutant: Mutant, targets: list[str], seconds: int) -> bool:
    """Fuzzes for an input that kills the mutant, and adds it to the corpus."""
    for target in targets:
        finding = PROGRAMS / f"killer-{mutant.name}"
        if bench.fuzz(mutant, target, 1, seconds, finding, plain=False).cause is not None:
            bench.keep(mutant, target, finding)
            return True
    return False


def summarise(outcomes: Counter[str]) -> bool:
    print()
    for outcome in (*KILLS, *LABELS, "unlabelled"):
        print(f"{outcome:22} {outcomes[outcome]:5}")
    killed = sum(outcomes[kill] for kill in KILLS)
    harmful = outcomes.total() - sum(outcomes[label] for label in HARMLESS)
    percent = 100 * killed / harmful if harmful else 100
    print(f"Killed {killed} of the {harmful} that change behaviour: {percent:.1f}%")
    return percent >= FLOOR_PERCENT


def prepare(sample: list[Mutation], *programs: str) -> tuple[Bench, list[Mutation]]:
    numbers = {each.mutant: number for number, each in enumerate(sample, 1)}
    drop_ill_formed(numbers)
    bench = Bench("mechanical", numbers)
    bench.build(*programs)
    return bench, [each for each in sample if each.mutant in numbers]


def kill_sample(drawn: list[Mutation], together: int, fuzz_seconds: int, tests: bool) -> bool:
    labels = load_labels()
    bench, sample = prepare(drawn, "fuzzer", *["tool"] * bool(fuzz_seconds))
    reach = bench.reach(TARGETS)
    killed = killed_by_corpus(bench, sample, reach, together)

    def attack(mutation: Mutation) -> str:
        mutant = mutation.mutant
        if mutant in killed:
            return BY_CORPUS
        if fuzz_seconds and mutant.name not in labels:
            if add_killer(bench, mutant, list(reach[mutant]) or targets_for(mutant), fuzz_seconds):
                return BY_NEW_INPUT
        return labels.get(mutant.name, "unlabelled")

    outcomes = {}
    for mutation, outcome in zip(sample, on_every_core(attack, sample)):
        mutant = mutation.mutant
        outcomes[mutant] = outcome
        if outcome != BY_CORPUS or mutant.name in labels:
            note = "" if reach[mutant] else ", not reached"
            note += f", but labelled {labels[mutant.name]}" if outcome == BY_CORPUS else ""
            place = f"{mutant.file}:{lines_of(mutant)[0]} {mutation.function}"
            print(f"{mutant.name} {outcome}{note}: {place}: {mutation.change}", flush=True)
    alive = [mutant for mutant, outcome in outcomes.items() if outcome not in KILLS + HARMLESS]
    if tests and alive:
        for mutant, test in unit_tests.killers(alive).items():
            print(f"{mutant.name} {BY_TEST}: {test}")
            outcomes[mutant] = BY_TEST
    return summarise(Counter(outcomes.values()))
