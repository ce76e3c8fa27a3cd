"""Which outputs are planned as one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from nesy.batching.merging import Merger
from nesy.batching.shapes import Shapes
from nesy.logic.tree import Node, Var, walk
from nesy.normal.nodes import Count, Output, Rows, Tabulated
from nesy.normal.tables import counter
from nesy.planner.driver import plan
from nesy.planner.situation import Situation

GPU_SHARE = 64  # a GPU repays batching up to this many times more cells


@dataclass(frozen=True)
class Family:
    members: Sequence[int]  # positions among the outputs
    index: tuple[Var, ...]  # the variable that chooses a member, unless there is only one
    node: Any

    def output(self, outputs: Sequence[Output]) -> Output:
        """With a first dim for the members, or with the rows of them all."""
        first, node = outputs[self.members[0]], self.node
        if isinstance(node, Rows):
            node = Rows((*node.free, *node.variables), node.conjuncts, node.terms)
        elif self.index and (node.free or not isinstance(node, Count)):  # a lone count may pass 64 bits
            node = Tabulated(self.index, node)
        others = f" and {len(self.members) - 1:,} like it" * bool(self.index)
        return replace(first, node=node, label=first.label + others, members=tuple(self.members))


def families(outputs: Sequence[Output], shapes: Shapes, situation: Situation, merges: bool) -> list[Family]:
    """For outputs in normal form. Unless it `merges`, it only folds long runs."""
    alike: dict[Hashable, list[int]] = {}
    for at, output in enumerate(outputs):
        key = shapes.of(output.node).number, output.name if isinstance(output.node, Rows) else None
        alike.setdefault(key if merges else at, []).append(at)
    shared, found = cache(lambda: Merger(shapes, situation)), []
    for positions in alike.values():
        first = outputs[positions[0]].node
        if len(positions) == 1 and not shapes.of(first).long:
            found.append(Family(positions, (), first))
            continue
        for group in shared().by_length([outputs[at].node for at in positions]):
            members = [positions[at] for at in group]
            if _is_small(shared(), first, len(members), situation) or _repays(
                outputs, members, shapes, situation
            ):
                found.append(_merged(outputs, members, shared()))
            else:
                found += [Family([at], (), outputs[at].node) for at in members]
    return sorted(found, key=lambda family: family.members[0])


def _merged(outputs: Sequence[Output], members: Sequence[int], merger: Merger) -> Family:
    index = (counter("axiom", len(members)),) if len(members) > 1 else ()
    return Family(members, index, merger([outputs[at].node for at in members], index))


def _is_small(merger: Merger, node: Node, count: int, situation: Situation) -> bool:
    """Whether even one cell for each tuple costs little more than the calls of a plan of its own."""
    cells, costs = merger.cells(node), situation.costs
    return cells <= costs.batched * (1 if situation.on_cpu else GPU_SHARE) and cells * count <= costs.cpu_work


def _repays(outputs: Sequence[Output], members: Sequence[int], shapes: Shapes, situation: Situation) -> bool:
    """A table in place of a constant can keep a rule from applying, so large work is planned both ways."""
    first, family = outputs[members[0]], _merged(outputs, members, Merger(shapes, situation))
    alone, together = (plan([each], shapes.normalizer, situation) for each in (first, family.output(outputs)))
    calls = situation.costs.small / 2 * sum(1 for _ in walk(first.node))
    return not together.refusals and together.sections[0].cost <= len(members) * (
        alone.sections[0].cost + calls
    )
