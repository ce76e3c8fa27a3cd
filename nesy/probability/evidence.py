"""All axioms together, as independent groups of independent examples."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from networkx.utils import UnionFind

from nesy.logic.symbols import Symbol
from nesy.logic.tree import TRUE, And, Formula, Quantifier, Var, substitute
from nesy.probability.forms import Forms, Places, conjuncts, operands_of, run_of
from nesy.probability.questions import Question
from nesy.probability.source import Source


class Clause(NamedTuple):
    """A conjunct of an axiom, with its outer `forall`s as one. The body is a normal form."""

    axiom: str
    variables: tuple[Var, ...]
    guard: Formula
    body: Formula

    def at(self, members: dict[Var, Var]) -> Formula:
        """With some of its variables replaced, and the rest quantified."""
        rest = tuple(variable for variable in self.variables if variable not in members)
        bare = not rest and self.guard is TRUE
        formula = self.body if bare else Quantifier("forall", rest, self.guard, self.body, None, None)
        return substitute(formula, members)


@dataclass(frozen=True, eq=False)
class Group:
    """Clauses that share no pred with those of other groups. Its question's examples share no coin or die."""

    clauses: tuple[Clause, ...]
    question: Question

    @property
    def axioms(self) -> list[str]:
        return list(dict.fromkeys(clause.axiom for clause in self.clauses))


def clauses_of(forms: Forms, axiom: str, formula: Formula) -> list[Clause]:
    found = []
    for body in operands_of(And, forms.normal(formula)):
        variables: tuple[Var, ...] = ()
        guards: tuple[Formula, ...] = ()
        while isinstance(body, Quantifier) and body.kind == "forall":
            variables, guards, body = variables + body.variables, guards + conjuncts(body.guard), body.body
        found.append(Clause(axiom, variables, run_of(And, guards), body))
    return found


def separators(forms: Forms, clauses: Sequence[Clause], dice: Collection[Symbol]) -> list[dict[Var, Var]]:
    """Per clause, the variables that stand in one place of every atom of a pred, each with a common name."""
    found: list[dict[Var, Var]] = [{} for _ in clauses]
    for first in clauses[0].variables:
        places: Places = {}
        chosen: list[Var] = []
        for clause, taken in zip(clauses, found, strict=True):
            for variable in clause.variables if chosen else (first,):
                own = (
                    variable.sort is first.sort
                    and variable not in taken
                    and forms.places(clause.body, variable, dice)
                )
                if own and all(common := [at & places.get(symbol, at) for symbol, at in own.items()]):
                    places.update(zip(own, common, strict=True))
                    chosen.append(variable)
                    break
            else:
                break
        else:
            name = Var(f"example {len(found[0])}", first.sort)
            for taken, variable in zip(found, chosen, strict=True):
                taken[variable] = name
    return found


def conjunction(clauses: Sequence[Clause], members: Sequence[dict[Var, Var]]) -> Formula:
    return run_of(And, (clause.at(own) for clause, own in zip(clauses, members, strict=True)))


def groups_of(source: Source, axioms: Sequence[tuple[str, Formula]], dice: Collection[Symbol]) -> list[Group]:
    forms, joined, together = source.forms, UnionFind(), defaultdict(list)
    clauses = [clause for axiom in axioms for clause in clauses_of(forms, *axiom)]
    for at, clause in enumerate(clauses):
        joined.union(at, *forms.symbols(clause.body))
    for at, clause in enumerate(clauses):
        together[joined[at]].append(clause)
    groups = []
    for own in together.values():
        members = separators(forms, own, dice)
        question = source.made(Question, forms, tuple(members[0].values()), TRUE, conjunction(own, members))
        groups.append(Group(tuple(own), question))
    return groups
