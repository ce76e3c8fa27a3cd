"""Typed formulas as `.kb` text, for plans and messages."""

from itertools import groupby

from nesy.logic import tree
from nesy.logic.spelling import quote
from nesy.logic.symbols import Sort
from nesy.logic.tree import TRUE, Node

LONGEST = 1500  # a formula that shares its parts can be exponentially long as text

QUANTIFIER, IFF, IMPLIES, OR, AND, NOT, COMPARE, SUM, PRODUCT, MINUS, ATOM = range(11)


def show(root: Node) -> str:
    done: dict[Node, tuple[str, int]] = {}

    def text(node: Node, tightness: int = QUANTIFIER) -> str:
        if node not in done:
            done[node] = parts(node)
        shown, own = done[node]
        shown = shown if len(shown) <= LONGEST else shown[:LONGEST] + " …"
        return shown if own >= tightness else f"({shown})"

    def call(name: str, arguments: tuple[Node, ...]) -> tuple[str, int]:
        return name + (f"({', '.join(map(text, arguments))})" if arguments else ""), ATOM

    def quantifier(node: tree.Quantifier) -> str:
        given = (("p", node.p), ("alpha", node.alpha), ("sample", node.sample))
        settings = [f"{key} = {text(value)}" for key, value in given if value]
        options = f"[{', '.join(settings)}]" if settings else ""
        return f"{node.kind}{options} {ranging(node)}"

    def ranging(node: tree.Quantifier | tree.Total | tree.LearnedCount) -> str:
        groups = groupby(node.variables, key=lambda variable: variable.sort.name)
        binders = ", ".join(f"{', '.join(v.name for v in group)} in {sort}" for sort, group in groups)
        where = "" if node.guard is TRUE else f" where {text(node.guard, IFF)}"
        return f"{binders}{where}: {text(node.body)}"

    def parts(node: Node) -> tuple[str, int]:
        match node:
            case tree.Var(name) | tree.Param(name):
                return name, ATOM
            case tree.Constant(value, Sort() as sort) if sort.named:
                return quote(str(sort.member(int(value)))), ATOM
            case tree.Constant(value) | tree.Bool(value):
                return str(value).lower(), ATOM if value >= 0 else MINUS
            case tree.Size(sort):
                return f"size({sort.name})", ATOM
            case tree.Apply(symbol, arguments) | tree.Atom(symbol, arguments):
                return call(symbol.name, arguments)
            case tree.Cast(inner) | tree.Twin(inner) | tree.Truth(inner):
                return parts(inner)
            case tree.Builtin("neg", (operand,)):
                return "-" + text(operand, MINUS), MINUS
            case tree.Builtin(name, arguments):
                return call(name, arguments)
            case tree.Total(kind):
                return f"{kind}({ranging(node)})", ATOM
            case tree.If(condition, then, otherwise):
                return call("if", (condition, then, otherwise))
            case tree.Arithmetic(operators, (first, *rest)):
                level = SUM if operators[0] in "+-" else PRODUCT
                later = (f" {op} {text(term, level + 1)}" for op, term in zip(operators, rest, strict=True))
                return text(first, level) + "".join(later), level
            case tree.Compare(operator, left, right):
                return f"{text(left)} {operator} {text(right)}", COMPARE
            case tree.LearnedCount(operator, bound=bound):
                return f"count({ranging(node)}) {operator} {text(bound)}", COMPARE
            case tree.Soft(operator, left, right, width):
                return f"soft({text(left)} {operator} {text(right)}, {text(width)})", ATOM
            case tree.Not(operand):
                return "not " + text(operand, SUM), NOT
            case tree.And(operands):
                return " and ".join(text(operand, NOT) for operand in operands), AND
            case tree.Or(operands):
                return " or ".join(text(operand, NOT) for operand in operands), OR
            case tree.Implies(premise, conclusion):
                return f"{text(premise, OR)} -> {text(conclusion, IMPLIES)}", IMPLIES
            case tree.Iff(left, right):
                return f"{text(left, IMPLIES)} <-> {text(right, IMPLIES)}", IFF
            case tree.Quantifier():
                return quantifier(node), QUANTIFIER
        raise TypeError(f"no text for {type(node).__name__}")

    return text(root)
