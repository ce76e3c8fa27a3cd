"""How each axiom's probability is computed: by which tier, and with how large a circuit."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from nesy.circuits.circuit import Circuit
from nesy.circuits.limits import Budget
from nesy.errors import TooLargeError
from nesy.logic.groups import walk_with_bodies
from nesy.logic.printing import show
from nesy.logic.symbols import Sort, Symbol
from nesy.logic.tree import Apply, Atom, Formula, Node, Size, Truth
from nesy.planner.situation import Form
from nesy.probability.families import with_examples
from nesy.probability.leaves import Chances
from nesy.probability.operators import EXCLUSIVE
from nesy.probability.pieces import Piece
from nesy.probability.questions import Part, Question, refusing
from nesy.probability.source import Source
from nesy.recursion import deep_recursion
from nesy.reporting.explanation import TEXT_WIDTH, Explanation
from nesy.runtime.assumptions import USUAL_SIZE
from nesy.runtime.call import Call
from nesy.runtime.preparing import prepare
from nesy.runtime.tables import Table
from nesy.wording import counted, listing


@dataclass(frozen=True)
class TierPlan:
    formula: str
    examples: str
    tiers: tuple[str, ...]
    circuits: tuple[Circuit, ...]

    def parts(self) -> Iterator[tuple[str, list[str], str]]:
        for label, text in (
            ("formula", self.formula),
            ("examples", self.examples),
            *(("tier", t) for t in self.tiers),
        ):
            yield label, textwrap.wrap(text, TEXT_WIDTH, subsequent_indent="    "), "text"

    @property
    def cost(self) -> float:
        return sum(circuit.terms for circuit in self.circuits)


class _Explainer:
    """No network runs: a circuit's shape does not depend on the truths, so any will do."""

    def __init__(self, call: Call) -> None:
        self.call, compiled, inputs = call, call.compiled, call.inputs
        self.unsized = [sort for sort in compiled.job.sorts if inputs.known_size(sort) is None]
        inputs.sizes |= {sort.name: USUAL_SIZE for sort in self.unsized}
        self.source = Source(call, torch.float32)
        for symbol in compiled.job.symbols:
            if symbol.kind == "pred":
                even = torch.zeros((), device=inputs.device).expand(call.sizes(symbol.sorts))
                call.store(symbol, Table(Form("softmax" if self.source.is_die(symbol) else "sigmoid"), even))

    def plan(self, text: str, formula: Formula, label: str) -> TierPlan:
        question = self.source.made(Question, self.source.forms, *with_examples(formula))
        names = ", ".join(variable.name for variable in question.variables)
        parts, circuits = question.parts(self.source), list[Circuit]()
        tiers = [
            self._tier(question, part, label, circuits)
            + f", for {show(part.grounding.formula)}" * (len(parts) > 1)
            for part in parts
        ]
        return TierPlan(text, f"each admitted {names}" if names else "one", tuple(tiers), tuple(circuits))

    def _tier(self, question: Question, part: Part, label: str, circuits: list[Circuit]) -> str:
        if part.grounding.formula.crisp:
            return "crisp"
        if part.proof:
            how = "independent parts multiply" + ", and a die's faces add" * (
                part.proof.semantics is EXCLUSIVE
            )
            apart = listing([show(condition) for condition in part.proof.conditions])
            return f"lifted: {how}" + f". A circuit takes the examples that break {apart}" * bool(apart)
        if lacking := self._lacking(question, part):
            return f"circuit, whose size needs {listing([f'`{each.name}`' for each in lacking])}"
        budget = self.source.budget()
        try:
            with refusing(self.source, label):
                found = self._circuits(question.grounded(self.source, part, budget)[1], budget)
        except TooLargeError as error:
            return f"circuit, refused: {error}"
        circuits += found
        if not found:
            return "circuit, with no example to take"
        largest = max(found, key=lambda circuit: circuit.terms)
        size = f"{largest.leaves:,} leaves, {largest.terms:,} products, {counted(largest.depth, 'layer')}"
        return f"circuit: {size}" if len(found) == 1 else f"{len(found):,} circuits, the largest with {size}"

    def _circuits(self, pieces: Sequence[Piece], budget: Budget) -> list[Circuit]:
        found = []
        for piece in pieces:
            if whole := piece.shape.whole(budget):
                found.append(whole)
            else:
                cases = piece.shape.cases(piece.leaves(Chances(self.source, torch.float32)))
                found += [case.shape.circuit(budget) for case in cases]
        return list(dict.fromkeys(found))

    def _lacking(self, question: Question, part: Part) -> list[Symbol | Sort]:
        """What shapes the circuit and was not given as a table. The rest is made ready."""
        call = self.call
        nodes: list[Node] = list(walk_with_bodies(question.guard, part.grounding.formula))
        ranged = [variable.sort for node in nodes for variable in getattr(node, "variables", ())]
        ranged += [node.sort for node in nodes if isinstance(node, Size)]
        lacking: list[Symbol | Sort] = [sort for sort in self.unsized if sort in ranged]
        lacking += [node.atom.symbol for node in nodes if isinstance(node, Truth)]
        read = [n.symbol for n in nodes if isinstance(n, Atom | Apply) and n.symbol.kind != "pred"]
        for symbol in map(call.shared.lifter.original, read):
            given = call.inputs.groundings.get(symbol.name)
            if not symbol.recursion and (symbol.table is None if given is None else callable(given.source)):
                lacking.append(symbol)
        for symbol in () if lacking else read:
            prepare(call, call.compiled.query(symbol.name))
        return list(dict.fromkeys(lacking))


@deep_recursion()
def explain_tiers(call: Call) -> Explanation:
    explainer, compiled = _Explainer(call), call.compiled
    axioms = {
        axiom.name: explainer.plan(axiom.text, output.node, output.label)  # type: ignore[arg-type]
        for axiom, output in zip(compiled.axioms, compiled.job.outputs, strict=True)
    }
    assumed = [f"the size of {', '.join(sort.name for sort in explainer.unsized)}"] * bool(explainer.unsized)
    preds = (compiled.shared.lifter.original(s) for s in compiled.job.symbols if s.kind == "pred")
    if any(pred.name not in call.inputs.groundings for pred in preds):
        assumed.append("preds given as coins, not by `nesy.softmax`")
    sizes = {sort.name: call.size(sort) for sort in compiled.job.sorts}
    return Explanation(repr(call.semantics), sizes, sizes, tuple(assumed), axioms, {})
