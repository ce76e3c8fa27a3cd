"""What every semantics defines."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn

from nesy.errors import did_you_mean
from nesy.kernels.basics import Number
from nesy.kernels.numbers import nonzero, scalar
from nesy.kernels.waiting import cheap_to_read, traced
from nesy.semantics.aggregators import Aggregator, Maximum, Minimum, PowerMean, PowerMeanError, checked_p
from nesy.semantics.implications import IMPLICATIONS, RESIDUAL_ONLY
from nesy.semantics.laws import PLANNER_LAWS, T_NORM_LAWS, Law
from nesy.semantics.modules import allow_learned, start_module

Method = TypeVar("Method", bound=Callable[..., Tensor])

OPERATORS = ("negation", "conjunction", "disjunction", "implication", "forall", "exists")
SPLITS = {
    # The first of each holds for min and max under every t-norm.
    "forall": (Law.FORALL_SPLITS_OVER_OR, Law.FORALL_SPLITS_OVER_AND),
    "exists": (Law.EXISTS_SPLITS_OVER_AND,),
}


def inlined(method: Method) -> Method:
    """Marks a connective whose arithmetic is written out in the generated code."""
    method.inlined = True  # type: ignore[attr-defined]
    return method


def one_of(what: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        hint = f"{did_you_mean(str(name), names)} Choose from: {', '.join(names)}."
        raise ValueError(f"there is no {what} `{name}`. {hint.lstrip()}")
    return name


class Semantics:
    """The meaning of the connectives and quantifiers, on truths in [0, 1].

    A subclass defines `conjunction`, may override any other operator, and lists its `laws`:

        class Hamacher(nesy.Semantics):
            laws = nesy.T_NORM_LAWS

            def conjunction(self, a, b):
                return a * b / (a + b - a * b).clamp(min=1e-12)

    The planner rewrites a formula only as the declared laws allow. A subclass that overrides an
    operator inherits no laws.
    """

    laws: frozenset[Law] = frozenset()
    logarithmic: ClassVar[bool] = False
    true: ClassVar[float] = 1.0
    false: ClassVar[float] = 0.0

    # Defaults at class level, so that a subclass may change them, or leave out `super().__init__()`.
    p_forall: Number = 2
    p_exists: Number = 2
    p_sat: Number = 2
    _implication: str | None = None
    _forall: str | Aggregator = "pmean"
    _exists: str | Aggregator = "pmean"

    def __init__(
        self,
        *,
        p_forall: Number | None = None,
        p_exists: Number | None = None,
        p_sat: Number | None = None,
        implication: str | None = None,
        forall: str | Aggregator | None = None,
        exists: str | Aggregator | None = None,
    ) -> None:
        start_module(self)
        for name, p in (("p_forall", p_forall), ("p_exists", p_exists), ("p_sat", p_sat)):
            setattr(self, name, checked_p(getattr(self, name) if p is None else p, name))
        if implication is not None:
            self._implication = one_of("implication", implication, IMPLICATIONS)
            if implication in RESIDUAL_ONLY or not self.standard_negation:
                self.laws -= {Law.CONTRAPOSITION}
        if forall is not None:
            self._forall = self._swapped("forall", forall, self._forall, extreme="min")
        if exists is not None:
            self._exists = self._swapped("exists", exists, self._exists, extreme="max")
        if _power(self._forall, self.p_forall) != _power(self._exists, self.p_exists):
            self.laws -= {Law.DUALITY}

    def _swapped(
        self, kind: str, new: str | Aggregator, old: str | Aggregator, extreme: str
    ) -> str | Aggregator:
        """Keeps the laws true of the new aggregator. A user's own is taken to be some mean."""
        if isinstance(new, Aggregator):
            self.laws -= {Law.DUALITY, Law.LIMITS, *SPLITS[kind]}
        elif one_of(f"aggregator for `{kind}`", new, ("pmean", "mean", extreme)) != old:
            if new == "mean":
                self.laws -= {Law.LIMITS}
            if (old, new) != ("pmean", "mean"):
                self.laws -= set(SPLITS[kind])
            if new == extreme and self.standard_negation and type(self).laws >= T_NORM_LAWS:
                self.laws |= {SPLITS[kind][0]}
        return new

    def __init_subclass__(cls) -> None:
        if issubclass(cls, nn.Module):
            allow_learned(cls, ("p_forall", "p_exists", "p_sat", "_forall", "_exists"))
        if "laws" in vars(cls):
            cls.laws = frozenset(map(Law, cls.laws))
        elif any(getattr(cls, name) is not getattr(_declarer(cls), name) for name in OPERATORS):
            cls.laws = frozenset()

    @inlined
    def negation(self, a: Tensor) -> Tensor:
        return 1 - a

    def conjunction(self, a: Tensor, b: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define `conjunction(self, a, b)`")

    def disjunction(self, a: Tensor, b: Tensor) -> Tensor:
        return self.negation(self.conjunction(self.negation(a), self.negation(b)))

    def implication(self, a: Tensor, b: Tensor) -> Tensor:
        if self._implication:
            return IMPLICATIONS[self._implication](a, b)
        return self.disjunction(self.negation(a), b)

    def forall(self, p: float | None = None, alpha: float | None = None) -> Aggregator:
        """`p` and `alpha` are those that the quantifier itself sets."""
        if isinstance(self._forall, Aggregator):
            return self._forall
        if self._forall == "min":
            return Minimum(self.conjunction)
        return PowerMeanError(1 if self._forall == "mean" else self.p_forall if p is None else p)

    def exists(self, p: float | None = None, alpha: float | None = None) -> Aggregator:
        if isinstance(self._exists, Aggregator):
            return self._exists
        if self._exists == "max":
            return Maximum(self.conjunction)
        return PowerMean(1 if self._exists == "mean" else self.p_exists if p is None else p)

    def truth(self, value: Tensor) -> Tensor:
        """A value of this semantics as a truth in [0, 1]."""
        return value

    @inlined
    def shortfall(self, value: Tensor) -> Tensor:
        """How far a value is from true."""
        return 1 - value

    def loss(self, shortfalls: list[Tensor], weights: Sequence[Number]) -> Tensor:
        """One number from the shortfalls and weights of the axioms."""
        return self._weighted(PowerMean(self.p_sat), shortfalls, weights)

    def sat(self, loss: Tensor) -> Tensor:
        return 1 - loss

    @staticmethod
    def _weighted(mean: Aggregator, scalars: list[Tensor], weights: Sequence[Number]) -> Tensor:
        if len(scalars) == 1 and not isinstance(weights[0], Tensor) and weights[0]:
            (only,) = scalars  # at 0 and −∞ the mean changes its gradient
            if cheap_to_read(only) and 0 < abs(only.item()) < math.inf:
                return only
            return only.hardshrink(0) if isinstance(mean, PowerMean) else mean.lift(only)
        values = torch.stack(scalars)
        if set(weights) == {1}:
            return mean.mean_of(values, (0,), len(weights))
        values = mean.lift(values)
        return mean.mean(mean.fold(mean.repeat(values, _shares(weights, values)), (0,)), 1)

    @property
    def standard_negation(self) -> bool:
        return type(self).negation is Semantics.negation

    @property
    def material_implication(self) -> bool:
        """Whether `a -> b` is `not a or b`."""
        return type(self).implication is Semantics.implication and self._implication is None

    @property
    def structure(self) -> tuple[object, ...]:
        """All that a plan depends on. Settings such as p and α are not part of it."""
        laws = self.laws & PLANNER_LAWS
        return type(self), laws, self.material_implication, type(self.forall()), type(self.exists())

    def settings(self) -> dict[str, Any]:
        """The arguments that make this semantics again."""
        given = {"implication": self._implication, "forall": self._forall, "exists": self._exists}
        swaps = {name: value for name, value in given.items() if value != getattr(type(self), f"_{name}")}
        public = {name: value for name, value in vars(self).items() if name != "laws" and name[0] != "_"}
        if isinstance(self, nn.Module):
            del public["training"]
        return public | swaps

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.settings().items())})"


def _shares(weights: Sequence[Number], like: Tensor) -> Tensor:
    """In a compiled graph, a weight that changes from step to step is a tensor."""
    if traced() and any(isinstance(weight, Tensor) for weight in weights):
        given = torch.stack([scalar(weight + 0.0, like.device) for weight in weights])
        return (given / nonzero(given.sum())).to(like.dtype)
    whole = sum(weights) or 1
    shares = torch.tensor([weight / whole for weight in weights], dtype=like.dtype)
    return shares.to(like.device, non_blocking=True)


def _power(aggregator: str | Aggregator, p: Number) -> Number | None:
    """The p of the power mean that a named aggregator is."""
    if isinstance(aggregator, Aggregator):
        return None
    return {"pmean": p, "mean": 1}.get(aggregator, math.inf)


def _declarer(cls: type) -> type:
    return next(parent for parent in cls.__mro__ if "laws" in vars(parent))
