"""The k worst tuples start with the k members whose own worst tuples are worst, and so on inward."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from nesy.analysis.draws import written
from nesy.batching.families import Family
from nesy.codegen.program import Program
from nesy.errors import TooLargeError
from nesy.logic.tree import Constant, substitute
from nesy.normal.nodes import Aggregate, Output, Tabulated
from nesy.normal.normalizer import Normalizer
from nesy.normal.tables import column
from nesy.planner.driver import plan
from nesy.planner.situation import Situation
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call

MOST_SEARCHED_CELLS = 2e9  # for one axiom; a few seconds, and beyond that a report lists no tuples


def _largest_shortfall(axiom: Any, normalizer: Normalizer) -> Any:
    return normalizer.worst(axiom.variables, axiom.guard, axiom.body)


def worst_batch(axioms: Sequence[Output]) -> Batch:
    """Each is one `forall`."""
    return Batch(axioms, _largest_shortfall, "grouped")


def worst_tuples(
    call: Call, batch: Batch, wanted: int
) -> Iterator[tuple[int, list[tuple[float, list[int]]]]]:
    """For each output, its worst tuples that fall short at all: by how much, and their positions."""
    shielded, *given = call.given(batch)
    situation = call.situation(shielded, *given)  # type: ignore[arg-type]
    for family in shielded.families(call.normalizer, situation):
        with suppress(TooLargeError):
            shortfalls, beam = _search(call, batch, situation, family, wanted)
            for at, amounts, rows in zip(family.members, shortfalls.tolist(), beam.tolist(), strict=True):
                yield at, [(amount, row) for amount, row in zip(amounts, rows, strict=True) if amount > 0]


def _search(
    call: Call, batch: Batch, situation: Situation, family: Family, wanted: int
) -> tuple[Tensor, Tensor]:
    """The shortfalls [axiom, rank] of the worst tuples, and their positions [axiom, rank, variable]."""
    axioms, output = len(family.members), batch.outputs[family.members[0]]
    beam = torch.zeros(axioms, 1, 0, dtype=torch.int64, device="cpu")
    for variable in written(family.node.variables):
        tables = [replace(output, node=_by_next(family, start)) for start in beam.unbind(1)]
        program = Program(plan(tables, call.normalizer, situation))
        cells = sum(step.cells for section in program.sections for step in section.steps)
        if cells > MOST_SEARCHED_CELLS * axioms:
            raise TooLargeError(f"{output.label} has too many tuples to search")
        program.move(call.inputs.device)
        size = call.size(variable.sort)
        found = torch.cat([table.reshape(axioms, size) for table in call.run(batch, program=program)], 1)
        shortfalls, places = (each.cpu() for each in found.topk(min(wanted, found.shape[1])))
        ranks = int((shortfalls > 0).any(0).sum())
        shortfalls, places = shortfalls[:, :ranks], places[:, :ranks, None]
        beam = torch.cat([beam.take_along_dim(places // max(size, 1), 1), places % max(size, 1)], 2)
        if not ranks:
            break
    return shortfalls, beam


def _by_next(family: Family, start: Tensor) -> Tabulated:
    """The largest shortfall by the next variable, after the positions `start` [axiom, variable]."""
    whole, at = family.node, start.shape[1]
    rest = Aggregate(whole.aggregation, whole.variables[at + 1 :], whole.conjuncts, whole.support, whole.body)
    members = {
        variable: column(
            "worst", (positions + variable.sort.low).tolist(), Constant(0, variable.sort), family.index
        )
        for variable, positions in zip(whole.variables, start.unbind(1), strict=False)
    }
    return Tabulated((*family.index, whole.variables[at]), substitute(rest, members))
