"""The symbols of a random knowledge base, declared as its formulas come to use them."""

import itertools
from collections.abc import Sequence
from random import Random

OPEN = ("A", "B")
NAMED = "C"
RANGES = {"D": range(3), "E": range(-1, 2)}
MEMBERS = {NAMED: ["u", "v", "w"], **{name: list(map(str, span)) for name, span in RANGES.items()}}
SORTS = ("A", "A", "A", "A", "B", "B", "C", "C", "D", "E")  # repeats make variables meet more often
FEW_SORTS = ("A", "A", "A", "A", "A", "C", "D")
PARAMS = {"k": 1, "th": 0.25, "sharp": 3}


def chance(random: Random, percent: int) -> bool:
    """Hypothesis shrinks this to False."""
    return random.randrange(100) >= 100 - percent


class Vocabulary:
    """A name spells its signature: `pAB` is a pred over A and B, and `fA_C` a func from A to C."""

    def __init__(self, random: Random, few_atoms: bool = False) -> None:
        self.random = random
        self.sorts = FEW_SORTS if few_atoms else SORTS
        self.letters = {"pred": "p" if few_atoms else "ppq", "rel": "rrs", "func": "ffg"}
        self.statements: dict[str, str] = {}

    def sort(self, name: str) -> str:
        if name in RANGES:
            self.statements[name] = f"sort {name} = {RANGES[name][0]}..{RANGES[name][-1]}"
        elif name == NAMED:
            self.statements[name] = f"sort {name} = {{{', '.join(MEMBERS[name])}}}"
        elif name in OPEN:
            self.statements[name] = f"sort {name}"
        return name

    def param(self, name: str) -> str:
        self.statements[name] = f"param {name} = {PARAMS[name]}"
        return name

    def member(self, sort: str) -> str:
        return self.random.choice(MEMBERS[self.sort(sort)])

    def symbol(self, kind: str, types: Sequence[str], result: str = "") -> str:
        letter = self.random.choice(self.letters[kind])
        name = letter + "".join(types) + (f"_{self.sort(result)}" if result else "")
        if name not in self.statements:
            head = applied(name, [self.sort(each) for each in types]) + (f": {result}" if result else "")
            self.statements[name] = f"{kind} {head}{self._table(kind, types, result)}"
        return name

    def definition(self, parameters: Sequence[str], body: str, name: str = "") -> str:
        name = name or f"def{sum(text.startswith('def') for text in self.statements.values())}"
        self.statements[name] = f"def {applied(name, parameters)} = {body}"
        return name

    def _table(self, kind: str, types: Sequence[str], result: str) -> str:
        values = {**MEMBERS, "": [""], "Int": ["0", "1", "3"], "Real": ["0.5", "-1.25", "2"]}.get(result)
        closed = types and all(each in MEMBERS for each in types)
        if kind == "pred" or not values or not closed or not chance(self.random, 50):
            return ""
        keys = [
            key[0] if len(key) == 1 else f"({', '.join(key)})"
            for key in itertools.product(*(MEMBERS[each] for each in types))
        ]
        if kind == "rel":
            entries = [key for key in keys if chance(self.random, 50)]
        else:
            entries = [f"{key}: {self.random.choice(values)}" for key in keys]
        return f" = {{{', '.join(entries)}}}"

    def __str__(self) -> str:
        return "".join(f"{text}\n" for text in sorted(self.statements.values(), key=_rank))


def applied(name: str, arguments: Sequence[str]) -> str:
    return f"{name}({', '.join(arguments)})" if arguments else name


def _rank(statement: str) -> int:
    return ("sort", "param", "func", "rel", "pred", "def").index(statement.split()[0])
