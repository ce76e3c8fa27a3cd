"""Examples sorted by the shape of their ground formula, each with the cells that its leaves read."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nesy.circuits.limits import Budget
from nesy.circuits.passes import log_probabilities
from nesy.circuits.shapes import Shape
from nesy.logic.symbols import Symbol
from nesy.probability.leaves import Cells, Chances, Read
from nesy.probability.source import Source
from nesy.probability.templates import Block, Layout, Template

CELLS_PER_ITEM = 16  # a slot of one example takes so much less memory than a gate
MOST_LAYOUTS = 1 << 10


class Piece(NamedTuple):
    """Instances of one shape. An example's probability is the product of those of its instances."""

    shape: Shape
    reads: list[Read]
    inputs: Tensor  # which faces of crisp data hold
    order: Tensor | None  # where each leaf is among those of the reads and inputs, unless it is in place
    owners: Tensor  # per instance, its example
    in_order: bool  # whether those are 0, 1, 2, …
    recipes: list[tuple[np.ndarray, np.ndarray]]  # per run of instances, `Layout.inputs` and the owners

    def leaves(self, chances: Chances) -> Tensor:
        blocks = [chances.read(read) for read in self.reads]
        if len(self.inputs) or not blocks:
            blocks.append(torch.where(self.inputs, 0, -math.inf).to(chances.dtype))
        leaves = blocks[0] if len(blocks) == 1 else torch.cat(blocks)
        return leaves if self.order is None else leaves.index_select(0, self.order)

    def log_probability(self, chances: Chances, budget: Budget) -> Tensor:
        """[instance]"""
        memory = chances.source.memory
        only_coins = len(self.reads) == 1 and self.reads[0].kind == "coins" and not self.shape.inputs
        if only_coins and (logits := chances.logits(self.reads[0])) is not None:
            return log_probabilities(self.shape.circuit(budget), logits, memory)[0]
        return self.shape.log_probability(self.leaves(chances), budget, memory)

    def blocks(self, leaves: Tensor) -> Iterator[tuple[Read, Tensor]]:
        """Something of each leaf, sorted back into the reads."""
        rows = [len(read.cells.positions) * (2 if read.kind == "coins" else 1) for read in self.reads]
        unsorted = leaves if self.order is None else leaves.index_select(0, self.order.argsort())
        return zip(self.reads, unsorted.split([*rows, len(self.inputs)]), strict=False)

    def with_inputs(self, columns: np.ndarray) -> "Piece":
        """For other crisp data that chooses no cells. `columns` are those of all examples."""
        inputs = np.concatenate([_shown(recipe, columns[:, owners]) for recipe, owners in self.recipes], 1)
        return self._replace(inputs=torch.from_numpy(inputs).to(self.inputs.device))


def _shown(recipe: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns[recipe[0]] == recipe[1][:, None])


class Instances(NamedTuple):
    layout: Layout
    cells: list[np.ndarray]  # per block
    inputs: np.ndarray
    owners: np.ndarray


def instances(
    source: Source, template: Template, columns: np.ndarray, owners: np.ndarray, whole: bool, budget: Budget
) -> Iterator[Instances]:
    """`columns` are those of the examples `owners`."""
    budget.check(len(template.keys) * len(owners) / CELLS_PER_ITEM)
    cells = {symbol: _cells(source, symbol, slots, columns) for symbol, slots in template.slots.items()}
    dice = {symbol: source.size(symbol.sorts[-1]) for symbol in cells if source.is_die(symbol)}
    unsteady = [symbol for symbol in cells if symbol not in template.steady]
    compared = [*(cells[s] for s in unsteady), *(cells[s] // dice[s] for s in unsteady if s in dice)]
    patterns = np.concatenate([np.zeros((0, len(owners)), np.int64), *map(_firsts, compared)])
    left = np.arange(len(owners))
    while len(left):
        budget.check()
        alike = (patterns == patterns[:, :1]).all(0)
        key = patterns[:, 0].tobytes(), whole, tuple(dice.items())
        chosen = slice(None) if len(left) == len(owners) and alike.all() else left[alike]
        if (layout := template.layouts.get(key)) is None:
            if len(template.layouts) >= MOST_LAYOUTS:
                template.layouts = {}
            first = {symbol: found[:, left[0]].tolist() for symbol, found in cells.items()}
            layout = template.layouts[key] = template.layout(source, first, whole)
        read = [_faces(b, cells[b.symbol][b.slots][:, chosen], dice.get(b.symbol, 0)) for b in layout.blocks]
        yield Instances(layout, read, _shown(layout.inputs, columns[:, chosen]), owners[chosen])
        left, patterns = left[~alike], patterns[:, ~alike]


def _cells(source: Source, symbol: Symbol, slots: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """[slot, example]: the position in the flattened table."""
    sizes = [source.size(sort) for sort in symbol.sorts[1:]]
    strides = np.array([math.prod(sizes[at:]) for at in range(len(symbol.sorts))], np.int64)
    cells = np.repeat((slots.clip(min=0) @ strides)[:, None], columns.shape[1], 1)
    for arguments, stride in zip(slots.T, strides, strict=True):
        if (varying := arguments < 0).all():
            cells += columns[~arguments] * stride
        elif varying.any():
            cells[varying] += columns[~arguments[varying]] * stride
    return cells


def _firsts(cells: np.ndarray) -> np.ndarray:
    """For each slot of each example, the first slot with the same cell."""
    order = cells.argsort(0, kind="stable")
    ascending = np.take_along_axis(cells, order, 0)
    starts = np.where(np.diff(ascending, axis=0, prepend=-1) != 0, np.arange(len(cells))[:, None], 0)
    firsts = np.empty_like(order)
    np.put_along_axis(firsts, order, np.take_along_axis(order, np.maximum.accumulate(starts, 0), 0), 0)
    return firsts


def _faces(block: Block, cells: np.ndarray, width: int) -> np.ndarray:
    """For dice, the cell of every face."""
    if block.dice is None or block.faces is None:
        return cells
    examples = np.arange(cells.shape[1])
    faces = np.empty((block.dice[-1] + 1, width, len(examples)), np.int64)
    if len(cells) < len(faces) * width:
        faces[:] = np.arange(width, 2 * width)[:, None]
        faces[block.dice[:, None], cells % width, examples] = block.faces[:, None]
        faces = faces.argsort(1) + (cells[block.faces == 0] // width * width)[:, None]
    else:
        faces[block.dice, block.faces] = cells
    return faces.reshape(-1, len(examples))


def pieces(source: Source, found: Sequence[Instances]) -> list[Piece]:
    """Instances of one shape that read their symbols alike are joined."""
    groups: dict[tuple[object, ...], list[Instances]] = defaultdict(list)
    for each in found:
        blocks = (
            *((block.symbol, block.dice is None) for block in each.layout.blocks),
            *map(len, each.cells),
        )
        groups[each.layout.shape, blocks, each.layout.order.tobytes()].append(each)

    def tensor(*arrays: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(np.concatenate(arrays, -1))).to(source.device)

    def read(block: Block, *cells: np.ndarray) -> Read:
        positions = np.concatenate(cells, -1)
        size, rest = divmod(math.prod(map(source.size, block.symbol.sorts)), positions.shape[1])
        regular = not rest and (positions == positions[:, :1] + size * np.arange(positions.shape[1])).all()
        kind = "coins" if block.dice is None else "faces"
        return Read(block.symbol, kind, Cells(tensor(positions), size if regular else 0))  # type: ignore[arg-type]

    joined = []
    for group in groups.values():
        layouts, cells, inputs, owners = zip(*group, strict=True)
        reads = [read(*each) for each in zip(layouts[0].blocks, *cells, strict=True)]
        order = None if _counts_up(layouts[0].order) else tensor(layouts[0].order)
        recipes = [(each.layout.inputs, each.owners) for each in group]
        in_order = _counts_up(np.concatenate(owners))
        joined.append(
            Piece(layouts[0].shape, reads, tensor(*inputs), order, tensor(*owners), in_order, recipes)
        )
    return joined


def _counts_up(numbers: np.ndarray) -> bool:
    return bool((numbers == np.arange(len(numbers))).all())
