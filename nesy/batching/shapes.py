"""Numbering normal forms, so that those which one formula over a new sort can stand for get one number."""

from collections.abc import Collection, Hashable, Iterable
from itertools import count
from typing import Any, NamedTuple

from nesy.batching.literals import Literal, as_literal
from nesy.logic.symbols import Numeric, Sort, Symbol
from nesy.logic.tree import And, Arithmetic, Cast, Compare, Constant, Formula, Node, Or, Soft, Term, Var
from nesy.normal.nodes import Count
from nesy.normal.normalizer import Normalizer
from nesy.planner.runs import padding

Slot = tuple[Formula, ...]  # operands of a run that become one operand


class Shape(NamedTuple):
    number: int
    free: tuple[Var, ...]  # in the order in which the shape uses them, whatever their names
    padded: int = 0  # literals in runs whose length the number leaves open
    long: bool = False  # it holds a run that is worth folding even in a formula that stands alone


def is_as_written(node: Node) -> bool:
    """Whether the formulas in it are not yet in normal form."""
    return isinstance(node, Term) and not isinstance(node, Count)


def _varies(parent: Node, child: Node) -> bool:
    """Whether a table may stand for a constant. Rules read the integers that relate two variables."""
    if not isinstance(child, Constant):
        return False
    if isinstance(parent, Arithmetic):
        return parent.type is Numeric.REAL and any(term.free or term.children for term in parent.operands)
    if isinstance(parent, Cast | Compare):
        return isinstance(child.type, Sort) or len(parent.free) < 2
    return isinstance(child.type, Sort) or isinstance(parent, Soft)


def _besides_children(field: Any) -> Hashable:
    if isinstance(field, tuple) and field and isinstance(field[0], Node):
        return len(field)
    return Node if isinstance(field, Node) else field


class Shapes:
    """`many` operands make a run long. Atoms of `sparse` relations keep their symbols, for joins."""

    def __init__(self, normalizer: Normalizer, sparse: Collection[Symbol], many: int) -> None:
        self.normalizer, self.many, self._sparse = normalizer, many, sparse
        self.literals: dict[Node, Literal] = {}
        self.slots: dict[Node, list[Slot]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._unused = count().__next__
        self._known: tuple[dict[Node, Shape], ...] = ({}, {})

    def of(self, node: Node, in_term: bool = False) -> Shape:
        """In a term, only constants may differ."""
        known = self._known[in_term]
        return known.get(node) or known.setdefault(node, self._shape(node, in_term))

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, self._unused())  # threads never give two keys one number

    def _shape(self, node: Node, in_term: bool) -> Shape:
        if isinstance(node, Var):
            return Shape(self._number((Var, node.sort)), (node,))
        if not in_term and (literal := as_literal(node)) and literal.atom.symbol not in self._sparse:
            self.literals[node] = literal
            return Shape(self._number((Literal, node.crisp, *[v.sort for v in literal.free])), literal.free)
        if not in_term and isinstance(node, And | Or):
            slots = self.slots[node] = self._slots(node)
            parts = [self._of_slot(node, slot) for slot in slots]
            return self._joined(type(node), parts, (), len(node.operands) >= self.many)
        in_term = in_term or is_as_written(node)
        parts = [
            Shape(self._number((Constant, child.type)), ())  # type: ignore[attr-defined]
            if _varies(node, child)
            else self.of(child, in_term)
            for child in node.children
        ]
        head = type(node), *map(_besides_children, node.fields)
        return self._joined(head, parts, getattr(node, "variables", ()))

    def _joined(
        self, head: Hashable, parts: list[Shape], bound: tuple[Var, ...], long: bool = False
    ) -> Shape:
        places: dict[Var, int] = {}
        key, padded = [head], 0
        for part in parts:
            key.append(part.number)
            key += [places.setdefault(variable, len(places)) for variable in part.free]
            padded, long = padded + part.padded, long or part.long
        return Shape(self._number(tuple(key)), tuple([v for v in places if v not in bound]), padded, long)

    def _of_slot(self, run: And | Or, slot: Slot) -> Shape:
        first = self.of(slot[0])
        if len(slot) == 1:
            return first
        if slot[0] in self.literals and padding(self.normalizer, type(run), slot[0].crisp) is not None:
            return Shape(self._number((tuple, first.number)), first.free, len(slot))
        shapes = list(map(self.of, slot))
        number = self._number((tuple, first.number, len(slot)))
        return Shape(number, first.free, sum(s.padded for s in shapes), any(s.long for s in shapes))

    def reorders(self, run: And | Or) -> bool:
        """Whether any of its operands may be joined first. Under `log`, a run of `or` is one mean."""
        normalizer = self.normalizer
        return run.crisp or (normalizer.commutative and not (normalizer.logarithmic and isinstance(run, Or)))

    def _slots(self, run: And | Or) -> list[Slot]:
        selects = run.crisp or self.normalizer.crisp_selects
        crisp = [operand for operand in run.operands if operand.crisp]
        fuzzy = [operand for operand in run.operands if not operand.crisp]
        if crisp and not selects:
            return [(operand,) for operand in run.operands]
        long = len(run.operands) >= self.many
        slots = self.alike(fuzzy, long)
        if self.reorders(run):
            slots.sort(key=lambda slot: self.of(slot[0]).number)
        elif len(slots) > 1:
            slots = [(operand,) for operand in fuzzy]
        return self.alike(crisp, long) + slots if crisp else slots

    def alike(self, operands: Iterable[Formula], long: bool = True) -> list[Slot]:
        """By shape and variables. In a short run, only literals go together."""
        groups: dict[Hashable, list[Formula]] = {}
        for at, operand in enumerate(operands):
            key = self.of(operand)[:2]
            groups.setdefault(key if long or operand in self.literals else at, []).append(operand)
        return list(map(tuple, groups.values()))
