"""At which tuples each network is needed, and in what order that can be known."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from nesy.analysis.lifting import Lifter
from nesy.analysis.regions import Conjuncts, regions
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Apply, Atom, Formula, If, Node, Term, Var
from nesy.normal.nodes import Rows

MOST_CONDITIONS = 16  # under which one node is read; nested `if`s that share it could double them each


class Demand(NamedTuple):
    symbol: Symbol
    rows: Rows
    sound: tuple[Node, ...]  # where one of these is at fault, the row is not needed


@dataclass(frozen=True, eq=False)
class Demands:
    whole: tuple[Symbol, ...]  # networks that some atom reads everywhere
    rounds: list[list[Demand]]  # the guards of a round read only networks of earlier ones
    shielded: frozenset[Symbol]  # those of which a wrong row may be hidden
    everywhere: frozenset[Symbol]  # lifted ones that every atom reads everywhere, in their round


@dataclass(frozen=True, eq=False)
class _Scope:
    variables: tuple[Var, ...] = ()
    earlier: Conjuncts = ()  # the conjuncts of enclosing guards that stand before this place
    later: Conjuncts = ()  # and those after it, within a guard
    seen: set[tuple[Node, Conjuncts, bool]] = field(default_factory=set)
    plain: "_Scope | None" = None  # the same without the conditions of the `if`s just around it


class Read(NamedTuple):
    node: Atom | Apply
    scope: _Scope
    undecided: Conjuncts  # elsewhere a crisp operand decides, and the node's value does not matter
    shielded: bool


def reads(
    roots: Iterable[Node], networks: Collection[Symbol], lifter: Lifter, crisp_too: bool = False
) -> Iterator[Read]:
    """Of these symbols. Each comes after those that it depends on. With `crisp_too`, a crisp operand has
    shields as well, of which the caller must heed only those that need none of the symbols."""

    conditions: Counter[Node] = Counter()

    def is_network(node: Node) -> bool:
        return isinstance(node, Atom | Apply) and node.symbol in networks

    @cache
    def has_network(node: Node) -> bool:
        parts = (part for region in regions(node, lifter) for part in (*region.guard, *region.parts))
        return is_network(node) or any(map(has_network, parts))

    def visit(node: Node, scope: _Scope, undecided: Conjuncts, shielded: bool) -> Iterator[Read]:
        if isinstance(node, Formula) and node.crisp and not crisp_too:
            undecided = ()  # it may decide for others, so it is needed everywhere
        if not has_network(node) or (node, undecided, shielded) in scope.seen:
            return
        scope.seen.add((node, undecided, shielded))
        if scope.plain:
            conditions[node] += 1
            if conditions[node] > MOST_CONDITIONS:
                yield from visit(node, scope.plain, undecided, True)
                return
        inherited = () if isinstance(node, Atom | Apply) else undecided
        for parts, variables, guard, shields in regions(node, lifter):
            for at, part in enumerate((*guard, *parts)):
                inner = scope
                if (variables or guard) and has_network(part):
                    earlier, later = scope.earlier + guard[:at], scope.later + guard[at + 1 :]
                    plain = (scope.plain or scope) if isinstance(node, If) else None
                    inner = _Scope(scope.variables + variables, earlier, later, plain=plain)
                more = tuple(dict.fromkeys(inherited + shields))
                yield from visit(part, inner, more, shielded or bool(shields))
        if isinstance(node, Atom | Apply) and is_network(node):
            yield Read(node, scope, undecided, shielded)

    for root in roots:
        yield from visit(root, _Scope(), (), False)


def _is_over_pairs(arguments: tuple[Term, ...]) -> bool:
    return len(arguments) > 1 and len({variable for term in arguments for variable in term.free}) > 1


def _is_everywhere(arguments: tuple[Term, ...], scope: _Scope) -> bool:
    distinct = {term for term in arguments if isinstance(term, Var)}
    return len(distinct) == len(arguments) and not (arguments and scope.earlier + scope.later)


def demands(roots: Iterable[Node], given: Mapping[Symbol, int], lifter: Lifter, decides: bool) -> Demands:
    """`given` has each callable symbol, with how many of its arguments choose a row. `decides` says
    whether a crisp operand decides a run whatever the others are."""
    found: list[Read] = []
    whole: dict[Symbol, None] = {}
    for read in reads(roots, given, lifter):
        symbol, scope = read.node.symbol, read.scope
        arguments = read.node.arguments[: given[symbol]]
        # Over one variable little is saved, and batch normalisation would lose most of its rows.
        if decides and _is_over_pairs(arguments):
            scope = replace(scope, later=scope.later + read.undecided)
        if _is_everywhere(arguments, scope) and symbol not in lifter.uses:
            whole[symbol] = None
        found.append(read._replace(scope=scope))

    @cache
    def waits_for(node: Node) -> set[Symbol]:
        symbols = {part.symbol for part in lifter.parts([node]) if isinstance(part, Atom | Apply)}
        return symbols.intersection(given).difference(whole)

    last_round: dict[Symbol, int] = {}
    rounds: list[list[Demand]] = []
    for node, scope, _, shielded in found:
        if (symbol := node.symbol) not in whole:
            conjuncts = (*scope.earlier, *(conjunct for conjunct in scope.later if not waits_for(conjunct)))
            awaited = set().union(*map(waits_for, (*conjuncts, *lifter.children(node))))
            at = max((last_round.get(other, -1) for other in awaited), default=-1) + 1
            last_round[symbol] = max(at, last_round.get(symbol, 0))
            rounds += [[] for _ in range(at + 1 - len(rounds))]
            rows = Rows(scope.variables, conjuncts, node.arguments[: given[symbol]])
            rounds[at].append(Demand(symbol, rows, lifter.children(node) if shielded else ()))
    shielded_ones = frozenset(read.node.symbol for read in found if read.shielded)
    partly = {n.symbol for n, scope, *_ in found if not _is_everywhere(n.arguments[: given[n.symbol]], scope)}
    return Demands(tuple(whole), rounds, shielded_ones, frozenset(last_round) - partly - shielded_ones)
