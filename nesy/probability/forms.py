"""Formulas with negation at the atoms, and the coins and dice that they read."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

from nesy.analysis.lifting import Lifter
from nesy.logic.groups import groups
from nesy.logic.nameless import nameless
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import (
    TRUE,
    And,
    Atom,
    Formula,
    Iff,
    Implies,
    LearnedCount,
    Not,
    Or,
    Quantifier,
    Soft,
    Term,
    Var,
    substitute,
    walk,
)
from nesy.normal.nodes import OPPOSITE

FACE = "the face"

Places = dict[Symbol, frozenset[int]]


def operands_of(kind: type[And] | type[Or], formula: Formula) -> tuple[Formula, ...]:
    return formula.operands if isinstance(formula, kind) else (formula,)


def run_of(kind: type[And] | type[Or], operands: Iterable[Formula]) -> Formula:
    flat = tuple(dict.fromkeys(part for operand in operands for part in operands_of(kind, operand)))
    return kind(flat) if len(flat) > 1 else flat[0] if flat else TRUE if kind is And else Not(TRUE)


def conjuncts(crisp: Formula, positive: bool = True) -> tuple[Formula, ...]:
    match crisp:
        case Not(operand):
            return conjuncts(operand, not positive)
        case And(operands) | Or(operands) if isinstance(crisp, And) == positive:
            return tuple(part for operand in operands for part in conjuncts(operand, positive))
    return (Not(crisp),) if not positive else () if crisp is TRUE else (crisp,)


class Forms:
    def __init__(self, lifter: Lifter) -> None:
        self._lifter = lifter
        self.texts: dict[Symbol, tuple[tuple[Var, ...], Atom | Soft]] = {}  # that stand as preds of their own
        self._text_symbols: dict[Atom | Soft, Symbol] = {}
        self.normal = cache(self._normal)
        self.atoms = cache(self._atoms)
        self.coin = cache(self._coin)
        self.symbols = cache(self._symbols)

    def _normal(self, node: Formula, positive: bool = True) -> Formula:
        """Crisp parts stay as they are, but move into a guard where they can."""
        match node:
            case Not(operand):
                return self.normal(operand, not positive)
            case _ if node.crisp:
                pass
            case And(operands) | Or(operands):
                kind = And if isinstance(node, And) == positive else Or
                return run_of(kind, [self.normal(operand, positive) for operand in operands])
            case Implies(premise, conclusion):
                return self.normal(Or((Not(premise), conclusion)), positive)
            case Iff(left, right):
                other = right if positive else Not(right)
                return self.normal(And((Implies(left, other), Implies(other, left))))
            case Quantifier(kind, variables, guard, body):
                return _quantifier(
                    (kind == "forall") == positive, variables, guard, self.normal(body, positive)
                )
            case LearnedCount(operator, variables, guard, body, bound):
                operator = operator if positive else OPPOSITE[operator]
                return LearnedCount(operator, variables, guard, self.normal(body), bound)
        return node if positive else Not(node)

    def body(self, symbol: Symbol) -> tuple[tuple[Var, ...], Formula]:
        """A recursive def's parameters and normal form."""
        assert symbol.recursion is not None
        parameters, body = symbol.recursion.bodies[symbol]
        return parameters, self.normal(self._lifter(body))

    def _coin(self, node: Atom | Soft) -> Atom:
        """A soft comparison, or a pred over numbers, has a coin for each tuple of its free variables,
        whatever their names are. A last argument that is a member stays, as it may choose a die's face."""
        text = nameless(node)
        face: tuple[Term, ...] = ()
        if isinstance(node, Atom):
            original = self._lifter.original(node.symbol)
            if original is node.symbol:
                return node
            if isinstance(sort := original.arguments[-1], Sort):
                text, face = Atom(node.symbol, (*node.arguments[:-1], Var(FACE, sort))), node.arguments[-1:]
            if all(isinstance(term, Var) or not term.free for term in text.children):
                return node
        variables = tuple(part for part in walk(text) if isinstance(part, Var) and part in text.free)
        holes = tuple(Var(f"_{at}", variable.sort) for at, variable in enumerate(variables))
        text = substitute(text, dict(zip(variables, holes, strict=True)))
        symbol = self._text_symbols.setdefault(text, Symbol("pred", "text", tuple(h.sort for h in holes)))
        self.texts[symbol] = holes, text
        return Atom(symbol, (*variables[: len(variables) - len(face)], *face))

    def _atoms(self, node: Formula) -> tuple[Atom, ...]:
        """Those of preds, of soft comparisons and of recursive defs that are not crisp."""
        if node.crisp:
            return ()
        if isinstance(node, Atom | Soft):
            return (self.coin(node),)
        formulas = (child for child in node.children if isinstance(child, Formula))
        return tuple(dict.fromkeys(atom for child in formulas for atom in self.atoms(child)))

    def _symbols(self, node: Formula) -> list[Symbol]:
        """All that chance decides in it, through recursive defs too."""
        recursive = (symbol for group in groups(node) for symbol in group.bodies if symbol.kind == "pred")
        bodies = (node, *(self.body(symbol)[1] for symbol in recursive))
        found = (atom.symbol for body in bodies for atom in self.atoms(body))
        return [symbol for symbol in dict.fromkeys(found) if not symbol.recursion]

    def places(self, node: Formula, variable: Var, dice: Collection[Symbol]) -> Places | None:
        """Per symbol, the arguments that are the variable in all its atoms; None if a symbol has none.

        If there are such places, no two members of the variable share a coin or a die."""
        found: Places = {}
        seen: set[tuple[Symbol, int]] = set()
        for atom, own in self._with_own(node, variable, seen):
            last = len(atom.arguments) - (atom.symbol in dice)
            at = frozenset(place for place, term in enumerate(atom.arguments[:last]) if term is own)
            found[atom.symbol] = found.get(atom.symbol, at) & at
            if not found[atom.symbol]:
                return None
        return found

    def _with_own(self, node: Formula, own: Var, seen: set[tuple[Symbol, int]]) -> Iterator[tuple[Atom, Var]]:
        for atom in self.atoms(node):
            if not atom.symbol.recursion or own not in atom.arguments:
                yield atom, own
            elif (use := (atom.symbol, atom.arguments.index(own))) not in seen:
                seen.add(use)
                parameters, body = self.body(atom.symbol)
                yield from self._with_own(body, parameters[use[1]], seen)


def _quantifier(universal: bool, variables: tuple[Var, ...], guard: Formula, body: Formula) -> Formula:
    run = Or if universal else And
    operands = operands_of(run, body)
    needed = [part for each in operands if each.crisp for part in conjuncts(each, not universal)]
    guard = run_of(And, (*conjuncts(guard), *needed))
    body = run_of(run, (operand for operand in operands if not operand.crisp))
    return Quantifier("forall" if universal else "exists", variables, guard, body, None, None)
