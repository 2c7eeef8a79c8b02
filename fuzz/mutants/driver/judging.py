"""Finds the mutants that the corpus kills, at little cost for those that it does not."""

import re
from itertools import chain
from pathlib import Path

from bench import TARGETS, Bench, on_every_core, say
from mutations import Mutation
from weave import Mutant

Reach = dict[Mutant, dict[str, list[Path]]]

SHORT_TURN = 16  # inputs


def dies_early(bench: Bench, mutant: Mutant, reach: Reach) -> bool:
    turns = reach[mutant].items()
    return any(bench.run([mutant], target, paths[:SHORT_TURN]).cause for target, paths in turns)


def killed_among(bench: Bench, group: list[Mutant], reach: Reach) -> list[Mutant]:
    """Switches all on at once. An input that fails then is given to each alone, so that a kill is
    always one mutant's. One mutant can hide another, which only lowers the count."""
    alive = list(group)
    for target in TARGETS:
        left = sorted({path for each in alive for path in reach[each].get(target, [])[SHORT_TURN:]})
        while left and (run := bench.run(alive, target, left)).cause:
            failed = Path(re.findall(r"^Running: (.*)$", run.log, re.MULTILINE)[-1])
            suspects = [each for each in alive if failed in reach[each].get(target, [])]
            dead = [each for each in suspects if bench.run([each], target, [failed]).cause]
            alive = [each for each in alive if each not in dead]
            wanted = {path for each in alive for path in reach[each].get(target, [])}
            left = [path for path in left[left.index(failed) + 1 :] if path in wanted]
    return [each for each in group if each not in alive]


def groups_of(mutations: list[Mutation], size: int) -> list[list[Mutant]]:
    """Mutants of one function would shadow each other, so they go to different groups."""
    groups: list[dict[tuple[str, str], Mutant]] = []
    count = -(-len(mutations) // size)
    for index, each in enumerate(mutations):
        place = each.mutant.file, each.function
        groups += [{}] * (len(groups) < count)
        turn = chain(groups[index % count :], groups[: index % count])
        group = next((g for g in turn if place not in g and len(g) < size), None)
        if group is None:
            group = {}
            groups.append(group)
        group[place] = each.mutant
    return [list(group.values()) for group in groups]


def killed_by_corpus(bench: Bench, sample: list[Mutation], reach: Reach, size: int) -> set[Mutant]:
    early = on_every_core(lambda each: dies_early(bench, each.mutant, reach), sample)
    killed = {each.mutant for each, dies in zip(sample, early) if dies}
    say(f"{len(killed)} die within {SHORT_TURN} inputs of a target")
    groups = []
    for engine in ("core", "heap", "malloc"):
        left = [each for each in sample if each.mutant not in killed and each.mutant.engine == engine]
        groups += groups_of(left, size)
    return killed.union(*on_every_core(lambda group: killed_among(bench, group, reach), groups))
