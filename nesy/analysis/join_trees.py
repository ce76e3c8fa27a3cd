"""A guard as a tree of small lists that are joined on equal keys, and the conjuncts that do not fit it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from nesy.logic.tree import Formula, Term, Var
from nesy.normal.equations import between_integers


@dataclass(eq=False)
class Branch:
    """The tuples of `variables` that satisfy `conjuncts`. It is the first to have the `new` ones."""

    variables: tuple[Var, ...]
    new: tuple[Var, ...] = ()
    conjuncts: list[Formula] = field(default_factory=list)
    keys: list[tuple[Term, Term]] = field(default_factory=list)  # its own, and its parent's
    children: list["Branch"] = field(default_factory=list)

    def __iter__(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child


def _by_name(variables: Collection[Var]) -> tuple[Var, ...]:
    return tuple(sorted(variables, key=lambda variable: variable.name))


def join_tree(
    outer: tuple[Var, ...],
    variables: tuple[Var, ...],
    conjuncts: Sequence[Formula],
    is_sparse: Callable[[Formula], bool],
    fractional: Collection[str],
) -> tuple[Branch, list[Formula]]:
    """The root stands for the outer variables. Each other branch lists a sparse relation, or one variable."""
    root, bound, rest = Branch(outer), set(outer), list(conjuncts)

    def equalities(own: frozenset[Var], parent: Branch) -> dict[Formula, tuple[Term, Term]]:
        return {
            c: (a, b)
            for c in rest
            if between_integers(c, fractional) and c.operator == "=="
            for a, b in ((c.left, c.right), (c.right, c.left))
            if a.free <= own and b.free <= set(parent.variables) and a.free - bound and b.free
        }

    def grow(own: frozenset[Var]) -> None:
        parents = [branch for branch in root if own & bound <= set(branch.variables)]
        if parents and own - bound:
            parent = max(parents, key=lambda branch: len(equalities(own, branch)))
            keys = equalities(own, parent)
            shared: list[tuple[Term, Term]] = [(variable, variable) for variable in _by_name(own & bound)]
            parent.children.append(
                Branch(_by_name(own), _by_name(own - bound), [], [*shared, *keys.values()])
            )
            rest[:] = [conjunct for conjunct in rest if conjunct not in keys]
            bound.update(own)

    relations = [conjunct.free for conjunct in conjuncts if is_sparse(conjunct)]
    while relations:
        relations.sort(key=bound.isdisjoint)  # what touches the tree comes first
        grow(relations.pop(0))
    for variable in variables:
        grow(frozenset([variable]))
    for branch in root:
        branch.conjuncts = [c for c in rest if c.free <= set(branch.variables)]
    return root, [c for c in rest if not any(c in branch.conjuncts for branch in root)]
