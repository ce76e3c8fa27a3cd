"""Whether swapping two variables leaves formulas as they are."""

from collections import Counter
from collections.abc import Hashable, Iterable

from nesy.logic.tree import And, Arithmetic, Builtin, Compare, Formula, Node, Or, Var, substitute
from nesy.normal.nodes import MIRRORED


def symmetric(formulas: Iterable[Formula], x: Var, y: Var, commutative: bool) -> bool:
    """`commutative` says whether fuzzy `and` and `or` may be reordered; crisp ones always may."""
    numbers: dict[Hashable, int] = {}
    done: dict[Node, int] = {}

    def bag(nodes: Iterable[Node]) -> Hashable:
        return frozenset(Counter(map(number, nodes)).items())

    def shape(node: Node) -> Hashable:
        match node:
            case And(operands) | Or(operands) if commutative or node.crisp:
                return type(node), bag(operands)
            case Compare("==" | "!=" as name) | Builtin("cos" | "dist" | "min" | "max" as name):
                return name, bag(node.children)
            case Compare(">" | ">=" as operator, left, right):
                return shape(Compare(MIRRORED[operator], right, left))
            case Builtin("abs", (Arithmetic(("-",), operands),)):
                return "gap", bag(operands)
            case Arithmetic(("+",) | ("*",) as name, operands):
                return name, bag(operands)
        return node.map(number_in_place)

    def number(node: Node) -> int:
        if node not in done:
            done[node] = numbers.setdefault(shape(node), len(numbers))
        return done[node]

    def number_in_place(node: Node) -> tuple[int]:
        return (number(node),)

    given = list(formulas)
    return bag(given) == bag(substitute(formula, {x: y, y: x}) for formula in given)
