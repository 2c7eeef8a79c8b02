"""Every mechanical mutation of a C file: swapped operators, changed constants, dropped statements.

This reads tokens, not a syntax tree, so that it also sees into the arguments of macros. It relies
on clang-format: a binary operator has a space on both sides, and every branch has braces.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from weave import Mutant

TOKEN = re.compile(
    r"""(?P<skipped> /\*.*?\*/ | //[^\n]*
                   | ^\#else\b.*?^\#endif  # code for other platforms
                   | ^\#(?:\\\n|[^\n])* )
      | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \w+
      | -> | \+\+ | -- | && | \|\| | <<=? | >>=? | [-+*/%&|^<>=!]= | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
BINARY = {
    **{"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&"},
    **{"+": "-", "-": "+", "*": "/", "/": "*", "%": "/"},
    **{"&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<"},
}
UPDATES = {"+=": "-=", "-=": "+=", "|=": "&=", "&=": "|=", "^=": "|=", "<<=": ">>=", ">>=": "<<="}
UNARY = {"!": "", "~": "", "++": "--", "--": "++"}
OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")
SEPARATORS = {",", ";", "?", ":", "=", "*=", "/=", "%=", "return", *UPDATES}
NOT_DROPPED = {"if", "else", "for", "while", "do", "switch", "case", "default", "return", "typedef"}
# What these hold speaks to the compiler or the processor, and computes nothing.
HINTS = {
    *("ASSUME", "OPAQUE", "FORGET_MEMORY", "__asm__", "__attribute__", "_Static_assert"),
    *("__builtin_prefetch", "__builtin_unreachable"),
}


@dataclass(frozen=True)
class Mutation:
    mutant: Mutant
    function: str
    change: str  # for people


class Tokens:
    def __init__(self, text: str) -> None:
        matches = [match for match in TOKEN.finditer(text) if not match["skipped"]]
        self.text = text
        self.words = [match[0] for match in matches]
        self.starts = [match.start() for match in matches]
        self.partner: dict[int, int] = {}
        unclosed = []
        for index, word in enumerate(self.words):
            if word in OPENERS:
                unclosed.append(index)
            elif word in CLOSERS:
                opener = unclosed.pop()
                self.partner |= {opener: index, index: opener}

    def end(self, index: int) -> int:
        return self.starts[index] + len(self.words[index])

    def functions(self) -> Iterator[tuple[str, range]]:
        index = 0
        while index < len(self.words):
            if self.words[index] == "{" and self.words[index - 1] == ")":
                name = self.partner[index - 1] - 1
                name -= self.words[name] == ")"  # as in PATH(picket_free)(...)
                yield self.words[name], range(index + 1, self.partner[index])
            index = self.partner.get(index, index) + 1

    def edge(self, index: int, step: int, stops: set[str]) -> int:
        """The last token in that direction before a stop or the enclosing bracket."""
        enclosing = CLOSERS if step > 0 else OPENERS
        while self.words[index + step] not in (*stops, *enclosing):
            if step < 0 and self.words[index + step] == "}":
                break
            index = self.partner.get(index + step, index + step)
        return index

    def is_spaced(self, index: int) -> bool:
        return self.text[self.starts[index] - 1].isspace() and self.text[self.end(index)].isspace()

    def statement_from(self, index: int) -> int | None:
        """The semicolon of a statement that starts here and can be dropped."""
        line_start = self.text.rfind("\n", 0, self.starts[index]) + 1
        if (
            self.words[index - 1] not in (";", "{", "}")
            or self.text[line_start : self.starts[index]].strip()
            or self.words[index] in (*NOT_DROPPED, *CLOSERS, "{")
            or re.match(r"\w+ \**\w|\(void\)\w+;", self.text[self.starts[index] :])
        ):
            return None
        last = self.edge(self.partner.get(index, index), 1, {";"}) + 1
        # The clauses of a `for` may stand on lines of their own too.
        is_clause = any(
            self.words[opener] == "(" and opener < index < closer
            for opener, closer in self.partner.items()
        )
        return last if self.words[last] == ";" and not is_clause else None


def changed_constant(tokens: Tokens, index: int) -> str | None:
    before, word, after = tokens.words[index - 1 : index + 2]
    if word in ("true", "false"):
        return "false" if word == "true" else "true"
    is_number = re.fullmatch(r"\d\w*|[A-Z][A-Z0-9_]+", word) and word != "NULL" and after != "("
    if is_number and before != "case" and (before, word, after) != ("{", "0", "}"):
        return f"({word} + 1)"
    return None


def edits(tokens: Tokens, body: range) -> Iterator[tuple[int, int, int | None, str]]:
    """Each is the first and last token of a unit, the token that changes (None for all), and how."""
    skipped_until = 0
    for index in body:
        word = tokens.words[index]
        if word in HINTS:
            skipped_until = tokens.partner[tokens.words.index("(", index)]
        elif word == "static":
            skipped_until = tokens.edge(index, 1, {";"})
        if index <= skipped_until:
            continue
        if (last := tokens.statement_from(index)) is not None:
            yield index, last, None, ";"
        if (constant := changed_constant(tokens, index)) is not None:
            yield index, index, index, constant
        elif word in UPDATES:
            stops = {",", ";"}
            yield tokens.edge(index, -1, stops), tokens.edge(index, 1, stops), index, UPDATES[word]
        elif word in UNARY or (word in BINARY and tokens.is_spaced(index)):
            first, last = tokens.edge(index, -1, SEPARATORS), tokens.edge(index, 1, SEPARATORS)
            yield first, last, index, (UNARY | BINARY)[word]


def one_line(code: str) -> str:
    return " ".join(code.split())


def mutations_of(file: str, text: str) -> Iterator[Mutation]:
    """A mutant's name depends on its own line alone, so it outlasts edits elsewhere."""
    tokens = Tokens(text)
    seen: Counter[str] = Counter()
    for function, body in tokens.functions():
        for first, last, changed, new in edits(tokens, body):
            start, end = tokens.starts[first], tokens.end(last)
            if changed is None:
                replacement, change = new, f"drop {one_line(text[start:end])}"
            else:
                left, right = tokens.starts[changed], tokens.end(changed)
                replacement = one_line(text[start:left] + new + text[right:end])
                line = text[text.rfind("\n", 0, left) : left], text[right : text.find("\n", right)]
                change = one_line(f"{line[0]}[[{text[left:right]} -> {new}]]{line[1]}")
            key = f"{file} {function} {change}"
            seen[key] += 1
            name = hashlib.sha256(f"{key} {seen[key]}".encode()).hexdigest()[:8]
            yield Mutation(Mutant(name, file, start, end, replacement), function, change)
