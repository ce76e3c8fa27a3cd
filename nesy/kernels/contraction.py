"""An einsum in any ring, two factors at a time. All that its letters decide is worked out once."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import methodcaller

from torch import Tensor

from nesy.kernels.basics import Dims
from nesy.kernels.rings import Ring

TERMS = "+"  # the letter of a first dim along which a factor has one part for each term of a sum


def _among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter in others)


def _without(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter not in others)


def _as_it_is(x: Tensor) -> Tensor:
    return x


def _arranger(letters: str, wanted: str) -> Callable[[Tensor], Tensor]:
    """A view that broadcasts with a tensor over `wanted`."""
    order = tuple(letters.index(letter) for letter in wanted if letter in letters)
    first = min(map(wanted.index, letters), default=len(wanted))
    index = tuple(slice(None) if letter in letters else None for letter in wanted[first:])
    moves, grows = order != tuple(sorted(order)), None in index

    if not grows:
        return methodcaller("permute", order) if moves else _as_it_is
    return lambda x: (x.permute(order) if moves else x)[index]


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
            x.reshape(*x.shape[:batch], math.prod(x.shape[batch:split]), math.prod(x.shape[split:]))
            for x, split in ((a, batch + rows), (b, batch + inner))
        )
        return ring.matmul(a, b).reshape(shape)


def _reversed(result: str, other: str, wanted: str) -> Callable[[Ring, Tensor, Tensor], Tensor]:
    """From the gradient of a pairing's result, and one operand, to that of the other, which has the letters
    `wanted`. If it can, it is laid out as that operand is."""
    pairing, swapped = _Pairing(result, other, wanted), _Pairing(other, result, wanted)
    if swapped.result == wanted:
        return lambda ring, grad, operand: swapped(ring, operand, grad)
    arrange = _arranger(pairing.result, wanted)
    return lambda ring, grad, operand: arrange(pairing(ring, grad, operand))


class Contraction:
    """`equation` is as for einsum. Each pair of `path` takes two factors, and puts their result last."""

    def __init__(self, equation: str, path: Sequence[tuple[int, int]]) -> None:
        inputs, self.output = equation.split("->")
        self.inputs = inputs.split(",")
        self.stacks = [at for at, letters in enumerate(self.inputs) if letters.startswith(TERMS)]
        letters, waiting = list(self.inputs), list(range(len(self.inputs)))
        self.steps, self._reversals = [], []
        for i, j in path:
            right, left = waiting.pop(j), waiting.pop(i)
            later = [self.output, *(letters[w] for w in waiting)]
            pairing = _Pairing(letters[left], letters[right], "".join(later))
            swapped = _Pairing(letters[right], letters[left], "".join(later))
            if swapped.result in later and pairing.result not in later:  # it is laid out as its next partner
                left, right, pairing = right, left, swapped
            self.steps.append((left, right, pairing))
            for own, other in ((left, right), (right, left)):
                reversal = _reversed(pairing.result, letters[other], letters[own])
                self._reversals.append((len(letters), own, other, reversal))
            waiting.append(len(letters))
            letters.append(pairing.result)
        self.finish, self._unfinish = _arranger(letters[-1], self.output), _arranger(self.output, letters[-1])
        places = {
            letter: (at, dim) for at, letters in enumerate(self.inputs) for dim, letter in enumerate(letters)
        }
        self.sums = [place for letter, place in places.items() if letter not in self.output]

    def __call__(self, ring: Ring, factors: Sequence[Tensor]) -> Tensor:
        parts = dict(enumerate(factors))
        for at, (left, right, pairing) in enumerate(self.steps, len(factors)):
            parts[at] = pairing(ring, parts.pop(left), parts.pop(right))
        return self.finish(*parts.values())

    def parts(self, ring: Ring, factors: Sequence[Tensor]) -> list[Tensor]:
        """The factors, and then the result of each pairing."""
        parts = list(factors)
        for left, right, pairing in self.steps:
            parts.append(pairing(ring, parts[left], parts[right]))
        return parts

    def gradients(
        self, ring: Ring, parts: Sequence[Tensor], grad: Tensor, needed: Sequence[bool]
    ) -> list[Tensor | None]:
        """By each factor that is `needed`, in a shape that broadcasts to its own."""
        wanted = list(needed)
        for left, right, _ in self.steps:
            wanted.append(wanted[left] or wanted[right])
        grads = {len(wanted) - 1: self._unfinish(grad)}
        for result, own, other, reversal in reversed(self._reversals):
            if wanted[own]:
                grads[own] = reversal(ring, grads[result], parts[other])
        return [*map(grads.get, range(len(needed)))]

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
