"""Sound texts that use the whole language, seeded ways to disturb them, and a check of errors."""

import json
from pathlib import Path

import pytest

from nesy.errors import KBError
from nesy.knowledge import parse
from nesy.language.source import Source
from nesy.language.tokens import FOREIGN, OPERATORS, PUNCTUATION, SYMBOLS, scan
from nesy.logic.spelling import KEYWORDS

EVERYTHING = """
sort Step  sort Other  sort Level = -2..2  sort Kind = {plain, "blue+whale", "in",}
param k = 2  param low = -1.5e-3
func origin: Vector  func at(Step): Vector
func rank(Kind, Level): Real = {(plain, -1): -2.5, ("in", 0): 3}
func next(Kind): Kind = {plain: "in"}
rel good(Kind) = {plain}  rel none(Step) = {}  rel flag
pred raining  pred tag(Step, Level)  pred near(Real, Real)  pred _other(Other)
def far(s: Step, limit: Real) = dist(2 * at(s) - origin, -origin) > limit * max(k, abs(low), 1)
def wet = raining or not flag
axiom first [weight = k]: ∀ s ∈ Step, l in Level, t = s + 1 where t < size(Step) ∧ ¬far(s, 3):
    tag(s, l) → exists[p = 3, alpha = k] m in Level where m ≥ l - 1 % 2:
        tag(t, m) ↔ near(rank(plain, -1), low)
axiom second: forall diag(s in Step, o in Other), c in Kind where good(next(c)) or none(s) or c == "in":
    (wet <-> _other(o)) and (tag(s, 0) > 0.5 -> false)
def later(s: Step, t: Step) = tag(s, 1) and (s + 1 == t or exists u in Step: later(s, u) and later(u, t))
def tags(s: Step) = count(l in Level where l != 0: tag(s, l))
axiom third: forall[sample = k] s, t in Step, n = sum(c in Kind, l in Level: -rank(c, l)) where none(t):
    later(s, t) -> 1 ≥ tags(s)
        or soft(mean(u in Step: tag(u, 2)) == if(flag, n, count(c in Kind: good(c))), .1)
"""
_CONFORMANCE = (Path(__file__).parents[1] / "conformance.jsonl").read_text(encoding="utf-8").splitlines()
SOUND = [
    EVERYTHING,
    *(json.loads(line)["kb"] for line in _CONFORMANCE[:30]),
]
NOISE = [
    *KEYWORDS,
    *OPERATORS,
    *PUNCTUATION,
    *SYMBOLS,
    *FOREIGN,
    *"\"'\\#\n\0\x1b;.é\u0301\ud800",
    "1e999",
    "Int",
]


def source(text):
    return Source(text, "<text>", Path())


def assert_one_error(head, marked, words):
    """`marked` has § where the caret belongs. `words` are phrases of the message or remedy, between bars."""
    with pytest.raises(KBError) as caught:
        parse(head + marked.replace("§", ""))
    (error,) = caught.value.diagnostics
    assert (error.line, error.column) == (head.count("\n") + 1, marked.index("§") + 1)
    assert error.remedy
    for phrase in words.split("|"):
        assert phrase in f"{error.message} {error.remedy}"


def words(text):
    return [token.text for token in scan(source(text)) if token.kind != "comment"]


def pick(random):
    return SOUND[0] if random.random() < 0.5 else random.choice(SOUND)


def mutated(random):
    """A sound text with a few words dropped, added or exchanged."""
    original = words(pick(random))
    tokens = list(original)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(tokens))
        alike = [word for word in original if word[0].isalnum() == tokens[at][0].isalnum()]
        new = random.choice(random.choice([NOISE, alike, alike]))
        tokens[at : at + random.randint(0, 1)] = random.choice([[], [new], [new]])
    return "".join(token + random.choice("    \n") for token in tokens)
