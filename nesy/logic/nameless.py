"""One node for all that differ only in the names of their bound variables."""

from functools import cache
from typing import Any

from nesy.logic.tree import AnyNode, Var, substitute


def nameless(root: AnyNode) -> AnyNode:
    """Each bound variable is named for how many others are bound inside its binder."""

    @cache
    def visit(node: Any) -> Any:
        if not node.binders:
            return node
        node, own = node.map(visit), getattr(node, "variables", ())
        inside = len(frozenset().union(*(child.binders for child in node.children)))
        names = {variable: Var(f"bound {inside + at}", variable.sort) for at, variable in enumerate(own)}
        return node.map(lambda child: substitute(child, names)) if names else node

    return visit(root)
