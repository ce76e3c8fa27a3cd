"""Ontologies and sets of clauses, written one axiom a line or as one long `and`."""

import time
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

import nesy
from experiments.benchmark.case import Baseline, Case, logits

CLASSES, BATCH = 1000, 64
CLASS = f"sort Class = {{{', '.join(f'c{at}' for at in range(CLASSES))}}}\n"
Clause = list[tuple[int, bool]]  # each literal's class, and whether it is negated


def _clauses(count: int, lengths: Sequence[int]) -> list[Clause]:
    random = Random(count)
    chosen = (random.sample(range(CLASSES), random.choice(lengths)) for _ in range(count))
    return [[(at, random.random() < 0.5) for at in classes] for classes in chosen]


def _text(clause: Clause, atom: str) -> str:
    return " or ".join("not " * negated + atom.format(at) for at, negated in clause)


def _axioms(formulas: Sequence[str], weights: Sequence[float] = ()) -> str:
    options = [f" [weight = {weight}]" for weight in weights] or [""] * len(formulas)
    return "\n".join(f"axiom a{at}{options[at]}: {formula}" for at, formula in enumerate(formulas))


def _falsities(clauses: Sequence[Clause]) -> Callable[[Tensor], Tensor]:
    """From truths [class, ...] to the clauses' falsities [clause, ...], by one padded gather."""
    longest = max(map(len, clauses))
    rows = [[at + CLASSES * negated for at, negated in clause] for clause in clauses]
    index = torch.tensor([row + [2 * CLASSES] * (longest - len(row)) for row in rows]).T.flatten()

    def falsities(truths: Tensor) -> Tensor:
        literals = torch.cat([1 - truths, truths, torch.ones_like(truths[:1])])
        return literals.index_select(0, index.to(truths.device)).unflatten(0, (longest, -1)).prod(0)

    return falsities


def _rms(falsities: Tensor) -> Tensor:
    return falsities.square().mean().sqrt()


PAIRS = torch.tensor([[at for at, _ in clause] for clause in _clauses(5000, [2])]).T.contiguous()
GROUND, MIXED = _clauses(2000, [3]), _clauses(2000, [2, 2, 3, 4, 5])
WEIGHTS = [(1, 2, 0.5)[at % 3] for at in range(len(MIXED))]
SHARES = torch.tensor(WEIGHTS) / sum(WEIGHTS)
# With few labels on, all of these can hold at once. Otherwise their conjunction would round to 0.
RARELY_BROKEN = [[(first, True), *rest] for (first, _), *rest in MIXED]
ON_GROUND, ON_MIXED, ON_RARELY_BROKEN = map(_falsities, (GROUND, MIXED, RARELY_BROKEN))
IMAGES, FACTS = f"{CLASS}sort Image  pred kind(Image, Class)\n", f"{CLASS}pred kind(Class)\n"
SUBCLASSES = IMAGES + _axioms(
    [f"forall x in Image: kind(x, c{a}) -> kind(x, c{b})" for a, b in PAIRS.T.tolist()]
)


def _subclasses(d: Any) -> Tensor:
    below, above = PAIRS.to(d.kind.device)
    return _rms(d.kind.index_select(1, below) * (1 - d.kind).index_select(1, above))


def _preds_under_log(d: Any) -> Tensor:
    table = torch.stack(list(vars(d).values()))
    below, above = PAIRS[:, :1000].to(table.device)
    fails, holds = logsigmoid(-table).index_select(0, below), logsigmoid(table).index_select(0, above)
    return -(torch.logaddexp(2 * fails, 2 * holds).mean() - 0.6931471805599453) / 2


def _case(name: str, kb: str, by_hand: Baseline, batched: bool = True) -> Case:
    def data(size: int) -> dict[str, Any]:
        return {"kind": logits(*[size] * batched, CLASSES)}

    return Case(name, kb, data, (BATCH if batched else 1,), lambda size: size, by_hand)


CASES = [
    _case("5,000 subclass axioms", SUBCLASSES, _subclasses),
    _case(
        "2,000 ground clauses",
        FACTS + _axioms([_text(clause, "kind(c{})") for clause in GROUND]),
        lambda d: _rms(ON_GROUND(d.kind)),
        batched=False,
    ),
    _case(
        "2,000 weighted clauses of 2 to 5 literals",
        IMAGES
        + _axioms([f"forall x in Image: {_text(clause, 'kind(x, c{})')}" for clause in MIXED], WEIGHTS),
        lambda d: (ON_MIXED(d.kind.T).square().mean(1) @ SHARES.to(d.kind.device)).sqrt(),
    ),
    Case(
        "one `and` of 2,000 such clauses",
        IMAGES
        + "axiom all: forall x in Image: "
        + " and ".join(f"({_text(c, 'kind(x, c{})')})" for c in RARELY_BROKEN),
        lambda size: {"kind": nesy.sigmoid((torch.randn(size, CLASSES) - 8).requires_grad_())},
        (BATCH,),
        lambda size: size,
        lambda d: _rms(1 - (1 - ON_RARELY_BROKEN(d.kind.T)).prod(0)),
    ),
    Case(
        "1,000 subclass axioms over 1,000 preds, log",
        "sort Image\n"
        + "".join(f"pred c{at}(Image)\n" for at in range(CLASSES))
        + _axioms([f"forall x in Image: c{a}(x) -> c{b}(x)" for a, b in PAIRS.T[:1000].tolist()]),
        lambda size: {f"c{at}": logits(size) for at in range(CLASSES)},
        (BATCH,),
        lambda size: size,
        _preds_under_log,
        semantics="log",
    ),
]


def later_times() -> Iterator[tuple[str, float]]:
    theory = nesy.parse(SUBCLASSES).compile()
    result = theory(kind=logits(BATCH, CLASSES))
    for what, work in (
        ("first report", result.report),
        ("a new batch size", lambda: theory(kind=logits(17, CLASSES))),
    ):
        start = time.perf_counter()
        work()
        yield f"5,000 subclass axioms: {what}", time.perf_counter() - start
