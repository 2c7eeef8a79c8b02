"""Writes a copy of lib/ in which each mutant stands beside the true code, behind a switch."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


class SetupError(Exception):
    """Nothing can be learned about the fuzzers until this is mended."""


@dataclass(frozen=True)
class Mutant:
    """Replaces an expression, or whole statements if they end in a semicolon."""

    name: str
    file: str  # from the root
    start: int
    end: int
    replacement: str  # on one line, so that the copy keeps the line numbers

    @property
    def engine(self) -> str:
        """heap, malloc, or core for both."""
        return self.file.split("/")[1]


def read_source(file: str) -> str:
    return (ROOT / file).read_text()


def lines_of(mutant: Mutant) -> range:
    text = read_source(mutant.file)
    return range(text.count("\n", 0, mutant.start) + 1, text.count("\n", 0, mutant.end) + 2)


def weave(text: str, numbers: dict[Mutant, int]) -> str:
    """Mutants may nest or share a range. An inner one goes in the true arm of the outer."""
    pieces: list[str] = []
    enclosing: list[Mutant] = []
    done = 0

    def close_until(position: int) -> None:
        nonlocal done
        while enclosing and enclosing[-1].end <= position:
            end = enclosing.pop().end
            pieces.extend((text[done:end], " }" if text[end - 1] == ";" else "))"))
            done = end
        pieces.append(text[done:position])
        done = position

    for mutant in sorted(numbers, key=lambda mutant: (mutant.start, -mutant.end)):
        close_until(mutant.start)
        if enclosing and mutant.end > enclosing[-1].end:
            raise SetupError(f"{mutant.name} and {enclosing[-1].name} overlap in part")
        switch = f"MUTANT({numbers[mutant]})"
        if text[mutant.end - 1] == ";":
            pieces.append(f"if ({switch}) {{ {mutant.replacement} }} else {{ ")
        else:
            pieces.append(f"({switch} ? ({mutant.replacement}) : (")
        enclosing.append(mutant)
    close_until(len(text))
    return "".join(pieces)


def library_files() -> Iterable[str]:
    return (str(path.relative_to(ROOT)) for path in sorted((ROOT / "lib").rglob("*.[ch]")))


def write_copy(folder: Path, numbers: dict[Mutant, int], preamble: str = "") -> None:
    """Leaves unchanged files alone, so that the next build does too."""
    for file in library_files():
        own = {mutant: number for mutant, number in numbers.items() if mutant.file == file}
        text = (preamble if own else "") + weave(read_source(file), own)
        path = folder / file
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
