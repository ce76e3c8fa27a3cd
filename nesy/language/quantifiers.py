"""Checks quantifiers, and the binders and guards of totals. An axiom's weight is an option too."""

from collections.abc import Callable
from typing import Literal, TypeVar

from nesy.errors import did_you_mean
from nesy.language import limits, syntax, types
from nesy.language.scope import Scope
from nesy.language.signature import Signature
from nesy.language.source import Fault
from nesy.language.tokens import Token
from nesy.logic.symbols import Symbol
from nesy.logic.tree import (
    TRUE,
    Atom,
    Formula,
    LearnedCount,
    Node,
    Quantifier,
    Setting,
    Soft,
    Term,
    Twin,
    Var,
)

Body = TypeVar("Body")

OPTIONS = ("p", "alpha", "sample")  # of a quantifier
BOUNDS: dict[str, tuple[Callable[[float], bool], str]] = {
    "p": (lambda value: value >= 1, "at least 1"),
    "alpha": (lambda value: value > 0, "above 0"),
    "sample": (lambda value: isinstance(value, int) and value >= 1, "a whole number, at least 1"),
    "weight": (lambda value: value >= 0, "0 or more, never negative"),
}


def check_options(
    options: list[syntax.Pair], keys: tuple[str, ...], signature: Signature
) -> dict[str, Setting]:
    """The sound options. Faults in the others are reported."""
    settings: dict[str, Setting] = {}
    for key, value in options:
        with signature.faults.collecting():
            if key.value not in keys:
                listing = f"Here you may set {', '.join(f'`{each}`' for each in keys)}."
                remedy = f"{did_you_mean(key.value, keys)} {listing}".strip()
                raise key.fault(f"unknown option {key.cited}", remedy)
            if key.value in settings:
                raise key.fault(f"{key.cited} is set twice", "Remove one.")
            settings[key.value] = _setting(key.value, value, signature)
    return settings


def _setting(key: str, written: Token, signature: Signature) -> Setting:
    if written.kind == "name":
        if signature.lookup(written) is None:
            remedy = f"Declare it: `param {written.text} = 2`."
            raise signature.unknown(written, "param", signature.params, remedy)
        if written.value not in signature.params:
            raise signature.misplaced(written, "a number or a param")
    value = signature.params[written.value] if written.kind == "name" else written.value
    allowed, bound = BOUNDS[key]
    if not allowed(value):
        raise written.fault(f"`{key}` cannot be {value}", f"It must be {bound}.")
    return types.param(written.value, value) if written.kind == "name" else types.number(value)


class Quantifiers:
    def __init__(
        self,
        signature: Signature,
        formula: Callable[[syntax.Expression, Scope], Formula],
        expression: Callable[[syntax.Expression, Scope], Node],
    ) -> None:
        self.signature, self.faults = signature, signature.faults
        self.formula, self.expression = formula, expression
        self.written: dict[Quantifier, syntax.Quantified] = {}  # where each came from, for warnings
        self.binders: dict[Token, syntax.Binder] = {}  # of each bound name

    def check(self, written: syntax.Quantified, scope: Scope) -> Quantifier:
        settings = check_options(written.options, OPTIONS, self.signature)
        kind: Literal["forall", "exists"] = "forall" if written.keyword.kind == "forall" else "exists"
        node = Quantifier(kind, *self.parts(written, self.formula, scope), *map(settings.get, OPTIONS))
        if node.sample:
            option = next(key for key, _ in written.options if key.value == "sample")
            if node.crisp:
                raise misplaced_sample(option)
            scope.effects.sample = scope.effects.sample or option
        self.written.setdefault(node, written)
        return node

    def parts(
        self, written: syntax.Binding, check: Callable[[syntax.Expression, Scope], Body], outer: Scope
    ) -> tuple[tuple[Var, ...], Formula, Body]:
        """The variables, the guard, and what `check` makes of the body."""
        new = sum(len(syntax.bound_names(binder)) for binder in written.binders)
        if max(len(outer.bindings), len(outer.taken)) + new > limits.NAMES_IN_SCOPE:
            message = f"more names are bound here than the limit of {limits.NAMES_IN_SCOPE}"
            raise written.keyword.fault(message, "Range over a sort of positions instead.")
        scope, variables, names = outer.inner(), [], set()
        for binder in written.binders:
            for name in syntax.bound_names(binder):
                if name.value in names:
                    message = f"{name.cited} is bound twice in one quantifier"
                    self.faults.add(name.fault(message, "Rename one."))
                names.add(name.value)
                self.binders[name] = binder
            try:
                variables += self._bind(binder, scope)
            except Fault as fault:
                self.faults.add(fault)
                for name in syntax.bound_names(binder):
                    scope.bind(name, None)
        guard = None
        with self.faults.collecting():
            guard = self.crisp(written.guard, scope, "a guard") if written.guard else TRUE
        body = check(written.body, scope)
        if guard is None:
            raise Fault
        return tuple(variables), guard, body

    def _bind(self, binder: syntax.Binder, scope: Scope) -> list[Var]:
        """Adds the binder's names to the scope, and gives its new axes."""
        if isinstance(binder, syntax.Ranging):
            sort = self.signature.sort(binder.sort)
            return [scope.bind_variable(name, sort) for name in binder.names]
        if isinstance(binder, syntax.Diagonal):
            return [self._diagonal(binder, scope)]
        value = self.expression(binder.term, scope)
        if not (isinstance(value, Term) or types.has_truth(value)):
            message = f"a binder names a term, but {binder.term.cited} is a formula"
            raise binder.term.fault(message, "Name a formula with `def`, or put it in the guard.")
        scope.bind(binder.name, value)
        return []

    def _diagonal(self, binder: syntax.Diagonal, scope: Scope) -> Var:
        sorts = self.faults.each(lambda ranging: self.signature.sort(ranging.sort), binder.rangings)
        sizes = {len(sort.members): sort for sort in sorts if sort.members is not None}
        if len(sizes) > 1:
            listing = " and ".join(f"{sort.name} has {size}" for size, sort in sizes.items())
            message = f"`diag` pairs sorts of one size, but {listing}"
            raise binder.fault(message, "Without `diag`, the variables run over all pairs.")
        rangings = zip(binder.rangings, sorts, strict=True)
        (first, home), *others = [(name, sort) for ranging, sort in rangings for name in ranging.names]
        axis = scope.bind_variable(first, home)
        for name, sort in others:
            scope.bind(name, axis if sort is home else Twin(axis, sort))
            if sort is not home:
                scope.effects.diagonals[home, sort] = None
        return axis

    def crisp(self, written: syntax.Expression, scope: Scope, role: str) -> Formula:
        formula = node = self.formula(written, scope)
        if formula.crisp:
            return formula
        while not isinstance(node, Atom | Soft | LearnedCount):
            node = next(child for child in node.children if isinstance(child, Formula) and not child.crisp)
        place = written
        match node:
            case Soft():
                cause, remedy = "`soft` is fuzzy", "Leave `soft` out"
            case LearnedCount():
                cause = "this has a learned count"
                remedy = "Count a comparison, as in `count(x in Sort: p(x) > 0.5)`"
            case Atom(Symbol(name=name, recursion=recursion)):
                place = _fuzzy_call(written, name) or written
                cause, remedy = f"`{name}` is a fuzzy pred", f"Compare it, as in `{name}(...) > 0.5`"
                if recursion:
                    cause, remedy = (
                        f"`{name}` rests on a fuzzy pred",
                        "Compare the preds in it, as in `p(...) > 0.5`",
                    )
        raise place.fault(
            f"{role} must be crisp, but {cause}",
            f"{remedy}, or make it a formula's premise, before `->`.",
        )


def misplaced_sample(option: Token) -> Fault:
    return option.fault(
        "a crisp or recursive formula cannot have `sample`",
        "Remove it. Only a quantifier with a fuzzy body can sample, and none that a recursive def uses.",
    )


def _fuzzy_call(written: syntax.Expression, name: str) -> syntax.Expression | None:
    """The first use of a pred outside comparisons, unless a definition hides it."""
    match written:
        case syntax.Call(name=Token(value=called)) | Token(value=called):
            return written if called == name else None
        case syntax.Group(inner=inner) | syntax.Prefix(operand=inner) | syntax.Quantified(body=inner):
            return _fuzzy_call(inner, name)
        case syntax.Connective():
            return next(filter(None, [_fuzzy_call(operand, name) for operand in written.operands]), None)
    return None
