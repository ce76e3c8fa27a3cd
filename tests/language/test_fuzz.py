from collections import Counter
from random import Random

from nesy.errors import KBError
from nesy.knowledge import parse
from tests.language.texts import NOISE, mutated


def outcome(text):
    try:
        kb = parse(text)
    except KBError as error:
        assert all(each.line >= 1 and each.column <= len(each.source_line) + 1 for each in error.diagnostics)
        assert str(error).encode()
        return "refused"
    assert all(not axiom.formula.free for axiom in kb.declarations.axioms.values())
    return "loaded"


def test_mutated_text_gives_a_knowledge_base_or_an_error():
    outcomes = Counter(outcome(mutated(Random(seed))) for seed in range(500))
    assert min(outcomes["loaded"], outcomes["refused"]) > 10


def test_random_text_gives_a_knowledge_base_or_an_error():
    random = Random(0)
    texts = (random.choice(["", " "]).join(random.choices([*NOISE, *"ab1" * 9], k=12)) for _ in range(300))
    assert "refused" in set(map(outcome, texts))
