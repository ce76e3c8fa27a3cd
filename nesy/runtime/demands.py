"""At which tuples each network is needed, and in what order that can be known."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from nesy.logic.symbols import Symbol
from nesy.logic.tree import Apply, Atom, Node, Var
from nesy.planner.nodes import Rows
from nesy.runtime.lifting import Lifter
from nesy.runtime.reads import Read


@dataclass(frozen=True)
class Demands:
    whole: tuple[Symbol, ...]  # networks that some atom reads everywhere
    rounds: list[list[tuple[Symbol, Rows]]]  # the guards of a round read only networks of earlier ones


def demands(reads: Iterable[Read], given: Mapping[Symbol, int], lifter: Lifter) -> Demands:
    """`given` has each callable symbol, with how many of its arguments choose a row."""
    wanted = [
        (read.scope, node, node.arguments[: given[node.symbol]])
        for read in reads
        if isinstance(node := read.node, Atom | Apply) and node.symbol in given
    ]
    whole = dict.fromkeys(
        node.symbol
        for scope, node, arguments in wanted
        if node.symbol not in lifter.uses
        and len({term for term in arguments if isinstance(term, Var)}) == len(arguments)
        and not (arguments and scope.guards)
    )

    @cache
    def waits_for(node: Node) -> set[Symbol]:
        symbols = {part.symbol for part in lifter.parts([node]) if isinstance(part, Atom | Apply)}
        return symbols.intersection(given).difference(whole)

    last_round: dict[Symbol, int] = {}
    rounds: list[list[tuple[Symbol, Rows]]] = []
    for scope, node, arguments in wanted:
        if node.symbol not in whole:
            conjuncts = (*scope.earlier, *(conjunct for conjunct in scope.later if not waits_for(conjunct)))
            needed = set().union(*map(waits_for, (*conjuncts, *lifter.children(node))))
            at = max((last_round.get(symbol, -1) for symbol in needed), default=-1) + 1
            last_round[node.symbol] = max(at, last_round.get(node.symbol, 0))
            rounds += [[] for _ in range(at + 1 - len(rounds))]
            rounds[at].append((node.symbol, Rows(scope.variables, conjuncts, arguments)))
    return Demands(tuple(whole), rounds)
