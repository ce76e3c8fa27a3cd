"""At which tuples each network is needed, and in what order that can be known."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from nesy.analysis.lifting import Lifter
from nesy.analysis.reads import Read, Scope
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Apply, Atom, Node, Term, Var
from nesy.normal.nodes import Rows


@dataclass(frozen=True, eq=False)
class Demands:
    whole: tuple[Symbol, ...]  # networks that some atom reads everywhere
    rounds: list[list[tuple[Symbol, Rows]]]  # the guards of a round read only networks of earlier ones


@dataclass(frozen=True)
class _Need:
    """A network is needed at `arguments` wherever the conjuncts of `scope` hold."""

    node: Atom | Apply
    arguments: tuple[Term, ...]
    scope: Scope

    @property
    def everywhere(self) -> bool:
        distinct = {term for term in self.arguments if isinstance(term, Var)}
        return len(distinct) == len(self.arguments) and not (self.arguments and self.scope.guards)


def _needs(reads: Iterable[Read], given: Mapping[Symbol, int], crisp_decides: bool) -> Iterator[_Need]:
    for read in reads:
        node, scope = read.node, read.scope
        if isinstance(node, Atom | Apply) and node.symbol in given:
            arguments = node.arguments[: given[node.symbol]]
            # Over one variable little is saved, and batch normalisation would lose most of its rows.
            over_pairs = len(arguments) > 1 and len({v for term in arguments for v in term.free}) > 1
            if crisp_decides and over_pairs:
                scope = replace(scope, later=scope.later + read.undecided)
            yield _Need(node, arguments, scope)


def demands(
    reads: Iterable[Read], given: Mapping[Symbol, int], lifter: Lifter, crisp_decides: bool
) -> Demands:
    """`given` has each callable symbol, with how many of its arguments choose a row."""
    needs = list(_needs(reads, given, crisp_decides))
    whole = dict.fromkeys(
        need.node.symbol for need in needs if need.everywhere and need.node.symbol not in lifter.uses
    )

    @cache
    def waits_for(node: Node) -> set[Symbol]:
        symbols = {part.symbol for part in lifter.parts([node]) if isinstance(part, Atom | Apply)}
        return symbols.intersection(given).difference(whole)

    last_round: dict[Symbol, int] = {}
    rounds: list[list[tuple[Symbol, Rows]]] = []
    for need in needs:
        symbol, scope = need.node.symbol, need.scope
        if symbol not in whole:
            conjuncts = (*scope.earlier, *(conjunct for conjunct in scope.later if not waits_for(conjunct)))
            awaited = set().union(*map(waits_for, (*conjuncts, *lifter.children(need.node))))
            at = max((last_round.get(other, -1) for other in awaited), default=-1) + 1
            last_round[symbol] = max(at, last_round.get(symbol, 0))
            rounds += [[] for _ in range(at + 1 - len(rounds))]
            rounds[at].append((symbol, Rows(scope.variables, conjuncts, need.arguments)))
    return Demands(tuple(whole), rounds)
