"""The rounds of a fixed point. Each follows up only the cells that have changed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NoReturn

import numpy as np

from nesy.fixpoints.agenda import Agenda
from nesy.fixpoints.cells import ABSENT, CERTAIN, Cells, Relation
from nesy.fixpoints.joining import Candidates, Join, Means
from nesy.fixpoints.keys import Array, Sizes, best_of_each, columns_of, extent, projection
from nesy.fixpoints.rules import Least, Rule, Rules
from nesy.kernels.joins import KEY_LIMIT
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Atom

Test = Callable[[Rule, list[Array]], Array]  # at which positions of its atom's variables a rule's test holds
Follow = Callable[[Array, Array], Iterator[Candidates]]  # from cells that changed, and their values


class Search:
    """A cell changes only for the better, so no best derivation rests on itself, even where truths tie."""

    def __init__(
        self,
        rules: Rules,
        sizes: Sizes,
        cells: Cells,
        means: Means,
        test: Test,
        refuse: Callable[[str], NoReturn],
    ) -> None:
        self.rules, self.sizes, self.cells = rules, sizes, cells
        self._means, self._test, self._refuse = means, test, refuse
        self.relations: dict[Symbol, Relation] = {}
        self.rows: dict[Symbol, range] = {}  # the cells of each given, one for each row of its listing
        self._crisp = {atom.symbol for given, atom in rules.givens.items() if not given.factors}
        self.work = self._time = 0.0
        for atom in (*rules.givens.values(), *(rule.head for rule in rules.rules)):
            size = extent(atom.arguments, sizes)
            if size > KEY_LIMIT:
                refuse(f"ranges over more than {KEY_LIMIT:.0e} tuples")
            direct = size <= means.costs.dense_table and atom not in rules.givens.values()
            self.relations.setdefault(atom.symbol, Relation(cells, size, direct))

    def give(
        self, atom: Atom, positions: list[Array], rows: int, values: Array | None, repeats: bool
    ) -> None:
        """A given's rows. With `repeats`, several may have the same positions."""
        keys = np.zeros(rows, np.int64)
        for variable, column in zip(atom.arguments, positions, strict=True):
            keys = keys * self.sizes[variable.sort] + column  # type: ignore[attr-defined]
        cells, relation = self.cells, self.relations[atom.symbol]
        self.rows[atom.symbol] = range(cells.count, cells.count + rows)
        members = cells.add(keys)
        cells.values[members] = cells.true if values is None else values
        members = members[cells.values[members] > cells.false]
        if repeats:
            members = members[best_of_each(cells.keys[members], cells.values[members])]
        if relation.extent:  # a term of an empty sort is a fault, which is reported later
            relation.include(members)

    def run(self) -> None:
        agenda = Agenda(self.cells)
        followers: dict[Relation, list[tuple[Relation, Follow]]] = {}
        for rule in self.rules.rules:
            for atom, follow in self._followers(rule):
                followers.setdefault(self.relations[atom.symbol], []).append(
                    (self.relations[rule.head.symbol], follow)
                )
        for relation in followers:
            if len(members := relation.members()):
                agenda.add(relation, members, self.cells.values[members])
        for relation, changed, values in agenda:
            for head, follow in followers.get(relation, ()):
                for candidates in follow(changed, values):
                    self._offer(head, candidates, agenda)

    def _offer(self, head: Relation, candidates: Candidates, agenda: Agenda) -> None:
        cells, (keys, values, first, second) = self.cells, candidates
        known = head.find(keys)
        (rows,) = (values > cells.values[known]).nonzero()
        if len(rows) > 1:
            rows = rows[best_of_each(keys[rows], values[rows])]
        elif not len(rows):
            return
        changed, values = known[rows], values[rows]
        (new,) = (changed == ABSENT).nonzero()
        if len(new):
            self._announce(0, head.count + len(new))
            changed[new] = added = cells.add(keys[rows[new]])
            head.include(added)
        cells.values[changed] = values
        if cells.traced:
            self._time += 1
            cells.time[changed] = self._time
            cells.first[changed] = first if isinstance(first, int) else first[rows]
            cells.second[changed] = second if isinstance(second, int) else second[rows]
        agenda.add(head, changed, values)

    def _announce(self, work: float, tuples: int) -> None:
        self.work += work
        if tuples > self._means.most_tuples:
            self._refuse(f"derives more than {self._means.most_tuples:,} tuples")
        if self.work > self._means.most_work:
            self._refuse(f"takes more than {self._means.most_work:.0e} steps")

    def _followers(self, rule: Rule | Least) -> Iterator[tuple[Atom, Follow]]:
        if isinstance(rule, Least):
            yield rule.each, self._least(rule)
        elif len(rule.body) == 1:
            project = projection(rule.body[0].arguments, rule.head.arguments, self.sizes)
            yield rule.body[0], partial(self._copied, rule, project)
        else:
            crisp = self.cells.values.dtype == bool or any(atom.symbol in self._crisp for atom in rule.body)
            for atom, other in (rule.body, rule.body[::-1]):
                if atom.symbol not in self.rows:  # a given never changes
                    relation = self.relations[other.symbol]
                    join = Join(rule.head, atom, other, relation, self.sizes, self._means, crisp)
                    yield atom, partial(join, announce=self._announce)

    def _copied(
        self, rule: Rule, project: Callable[[Array], Array], changed: Array, values: Array
    ) -> Iterator[Candidates]:
        if rule.test:
            holds = self._test(rule, columns_of(self.cells.keys[changed], rule.body[0].arguments, self.sizes))
            changed, values = changed[holds], values[holds]
        yield project(self.cells.keys[changed]), values, changed, CERTAIN

    def _least(self, rule: Least) -> Follow:
        cells, head, sizes = self.cells, rule.head.arguments, self.sizes
        outer = [variable for variable in rule.guard.arguments if variable in head]
        heads_of, guards_of = projection(rule.each.arguments, head, sizes), projection(head, outer, sizes)
        holding = self.relations[rule.each.symbol].index(heads_of)
        admitted = self.relations[rule.guard.symbol].index(projection(rule.guard.arguments, outer, sizes))

        def follow(changed: Array, _: Array) -> Iterator[Candidates]:
            heads = np.unique(heads_of(cells.keys[changed]))
            needed = sum(found.counts for found in admitted().all_of(guards_of(heads)))
            heads = heads[sum(found.counts for found in holding().all_of(heads)) == needed]
            pairs = [some for found in holding().all_of(heads) for some in found.pairs()]
            if pairs:
                places, members = map(np.concatenate, zip(*pairs, strict=True))
                values = cells.values[members]
                worst = members[best_of_each(places, values if values.dtype == bool else -values)]
                yield heads, cells.values[worst], worst, CERTAIN
                if cells.traced:  # where the minimum stays, it may have passed to another tuple
                    cells.first[self.relations[rule.head.symbol].find(heads)] = worst

        return follow
