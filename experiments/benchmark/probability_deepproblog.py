"""The sum of two numbers of two digits, as DeepProbLog's own example writes it."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

PROGRAM = """
    nn(net, [X], Y, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) :: digit(X, Y).
    number([], Result, Result).
    number([H|T], Acc, Result) :- digit(H, N), Next is N + 10 * Acc, number(T, Next, Result).
    adds(X, Y, Z) :- number(X, 0, A), number(Y, 0, B), Z is A + B.
"""


class _Digits:
    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    def __getitem__(self, place: tuple[object, ...]) -> Tensor:
        return self.logits[tuple(map(int, place))]  # type: ignore[call-overload]


def addition_loss(logits: Tensor, totals: Tensor) -> Callable[[], Tensor]:
    """`logits` are [example, place, side, digit]. Its circuits are cached, one for each total."""
    with warnings.catch_warnings(action="ignore"):  # of the approximate engine, which needs SWI-Prolog
        from deepproblog.engines import ExactEngine
        from deepproblog.model import Model
        from deepproblog.network import Network
        from deepproblog.query import Query
    from problog.logic import Constant, Term, list2term

    model = Model(PROGRAM, [Network(nn.Softmax(-1), "net", batching=True)], load=False)
    model.set_engine(ExactEngine(model), cache=True)
    model.add_tensor_source("digits", _Digits(logits))
    names = {(place, side): Term(f"d{place}{side}") for place in range(2) for side in range(2)}
    numbers = [list2term([names[1, side], names[0, side]]) for side in range(2)]

    def query(example: int, total: int) -> Query:
        given = {n: Term("tensor", Term("digits", *map(Constant, (example, *at)))) for at, n in names.items()}
        return Query(Term("adds", *numbers, Constant(total)), given)

    queries = [query(*each) for each in enumerate(totals.tolist())]

    def loss() -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # it reads tensors that have gradients as floats
            return -torch.stack([next(iter(r.result.values())) for r in model.solve(queries)]).log().mean()

    return loss
