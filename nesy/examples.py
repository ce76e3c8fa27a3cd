"""The tuples that an axiom's first `forall` admits, each with the truth of its body."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nesy.analysis.draws import Listed, written
from nesy.errors import GroundingError, did_you_mean
from nesy.logic.tree import Quantifier, substitute
from nesy.normal.nodes import Output, Tabulated
from nesy.probability import outputs as exact
from nesy.recursion import deep_recursion
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.compiled import Compiled
from nesy.runtime.drawing import fill, listing, tuples_of
from nesy.semantics import Probability


@dataclass(frozen=True, eq=False)
class Examples:
    """Row by row, in the order of the members."""

    variables: tuple[str, ...]  # as they are named in the axiom
    tuples: Tensor  # [n, variables], members as for a `func`
    truth: Tensor  # [n]
    value: Tensor  # [n], in the semantics' own space


class Lister:
    """The plans for one axiom's examples."""

    @deep_recursion()
    def __init__(self, first: Quantifier, label: str) -> None:
        self.first, self.label, self.listed = first, label, Listed.of("an example", first.variables)
        # The row of a list gives a quantifier without variables a column to count.
        self.tuples = listing(first.variables or (self.listed.row,), (first.guard,), label)
        body = Tabulated((self.listed.row,), substitute(first.body, self.listed.columns))
        self.values = Batch([Output("values", body, label)])

    def examples(self, call: Call, dtype: torch.dtype, spoiled: Tensor) -> Examples:
        """From the tables that the call has made. Where the axiom is `spoiled` they are all NaN."""
        first, shown = self.first, written(self.first.variables)
        if isinstance(call.semantics, Probability):
            tuples, value = exact.examples(call, first.variables, first.guard, first.body, self.label, dtype)
        else:
            tuples, value = self._graded(call, dtype)
        value = value.to(dtype) * torch.where(spoiled, torch.nan, 1.0)
        names = tuple(variable.name for variable in shown)
        return Examples(names, tuples[:, : len(shown)], call.semantics.truth(value), value)

    def _graded(self, call: Call, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        variables = self.first.variables
        call.inputs.sizes[self.listed.row.sort.name] = 1
        found = tuples_of(call, self.tuples)
        fill(call, self.listed, found.columns[: len(variables)], len(found))
        (value,) = call.run(self.values, dtype)
        if value.dtype == torch.bool:
            value = value.to(dtype).log() if call.semantics.logarithmic else value.to(dtype)
        tuples = torch.stack(found.columns, 1)[:, : len(variables)]
        return tuples + tuples.new_tensor([variable.sort.low for variable in variables]), value


def lister_of(compiled: Compiled, axiom: str) -> Lister:
    if axiom not in compiled.positions:
        hint = did_you_mean(axiom, compiled.positions)
        raise GroundingError(f"there is no compiled axiom `{axiom}`. {hint}".strip())
    output = compiled.job.outputs[compiled.positions[axiom]]
    if not (isinstance(output.node, Quantifier) and output.node.kind == "forall"):
        remedy = "For the truths of a formula by member, query a `def`."
        raise GroundingError(f"{output.label} does not start with `forall`, so it has no examples. {remedy}")
    if (Lister, axiom) not in compiled.kept:
        compiled.kept[Lister, axiom] = Lister(output.node, output.label)
    return compiled.kept[Lister, axiom]
