"""An einsum in any ring, two factors at a time. All that its letters decide is worked out once."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from torch import Tensor

from nesy.kernels.basics import Dims
from nesy.kernels.rings import Ring


def _among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter in others)


def _without(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter not in others)


def _arranger(letters: str, wanted: str) -> Callable[[Tensor], Tensor]:
    """A view that broadcasts with a tensor over `wanted`."""
    order = tuple(letters.index(letter) for letter in wanted if letter in letters)
    first = min(map(wanted.index, letters), default=len(wanted))
    index = tuple(slice(None) if letter in letters else None for letter in wanted[first:])
    moves, grows = order != tuple(sorted(order)), None in index

    def arrange(x: Tensor) -> Tensor:
        x = x.permute(order) if moves else x
        return x[index] if grows else x

    return arrange


class _Pairing:
    def __init__(self, left: str, right: str, kept: str) -> None:
        self.left_alone = tuple(dim for dim, letter in enumerate(left) if letter not in kept + right)
        self.right_alone = tuple(dim for dim, letter in enumerate(right) if letter not in kept + left)
        left, right = _among(left, kept + right), _among(right, kept + left)
        rows, columns, inner = _without(left, right), _without(right, left), _without(left, kept)
        batch = _without(left, rows + inner)
        self.is_matmul = bool(rows and columns and inner)
        if self.is_matmul:
            self.result = batch + rows + columns
            self.as_matrices = (
                _arranger(left, batch + rows + inner),
                _arranger(right, batch + inner + columns),
            )
            self.groups = len(batch), len(rows), len(inner)
        wider = max(left, right, key=len)
        whole = self.result + inner if self.is_matmul else wider + _without(left + right, wider)
        self.result = _without(whole, inner)
        self.broadcast = _arranger(left, whole), _arranger(right, whole)
        self.inner = tuple(map(whole.index, inner))

    def __call__(self, ring: Ring, a: Tensor, b: Tensor) -> Tensor:
        a = ring.sum(a, self.left_alone) if self.left_alone else a
        b = ring.sum(b, self.right_alone) if self.right_alone else b
        if not (self.is_matmul and ring.matmul):
            product = ring.times(self.broadcast[0](a), self.broadcast[1](b))
            return ring.sum(product, self.inner) if self.inner else product
        a, b = self.as_matrices[0](a), self.as_matrices[1](b)
        if a.ndim == b.ndim == 2:
            return ring.matmul(a, b)
        batch, rows, inner = self.groups
        shape = a.shape[: batch + rows] + b.shape[batch + inner :]
        a, b = (
            x.flatten(batch + split).flatten(batch, batch + split - 1) for x, split in ((a, rows), (b, inner))
        )
        return ring.matmul(a, b).reshape(shape)


class Contraction:
    """`equation` is as for einsum. Each pair of `path` takes two factors, and puts their result last."""

    def __init__(self, equation: str, path: Sequence[tuple[int, int]]) -> None:
        inputs, self.output = equation.split("->")
        self.inputs = inputs.split(",")
        waiting, self.steps = list(self.inputs), []
        for i, j in path:
            right, left = waiting.pop(j), waiting.pop(i)
            pairing = _Pairing(left, right, self.output + "".join(waiting))
            self.steps.append((i, j, pairing))
            waiting.append(pairing.result)
        self.finish = _arranger(waiting[0], self.output)
        places = {
            letter: (at, dim) for at, letters in enumerate(self.inputs) for dim, letter in enumerate(letters)
        }
        self.sums = [place for letter, place in places.items() if letter not in self.output]

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor:
        waiting = list(factors)
        for i, j, pairing in self.steps:
            b, a = waiting.pop(j), waiting.pop(i)
            waiting.append(pairing(ring, a, b))
        return self.finish(waiting[0])

    def tuples(self, factors: Sequence[Tensor]) -> float:
        return math.prod([float(factors[at].shape[dim]) for at, dim in self.sums])

    def summed(self, factor: int) -> Dims:
        return tuple(dim for dim, letter in enumerate(self.inputs[factor]) if letter not in self.output)

    def placed(self, factor: int, reduced: Tensor) -> Tensor:
        return _arranger(_among(self.inputs[factor], self.output), self.output)(
            reduced.squeeze(self.summed(factor))
        )


@lru_cache(maxsize=1024)
def contraction(equation: str, path: Sequence[tuple[int, int]]) -> Contraction:
    return Contraction(equation, path)
