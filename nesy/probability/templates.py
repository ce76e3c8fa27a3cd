"""A formula grounded once for all examples, and the shapes that it takes where atoms coincide."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nesy.circuits.ground import Face, Ground, extract
from nesy.circuits.shapes import Shape
from nesy.logic.symbols import Symbol
from nesy.logic.tree import Node, Var, type_of
from nesy.probability.grounder import Cell, Grounder, in_order
from nesy.probability.listings import Listing
from nesy.probability.source import Examples, Source


class Thrown(NamedTuple):
    """A coin at a cell of a table, or a die at a row."""

    symbol: Symbol
    die: bool
    place: int


class Block(NamedTuple):
    """The slots of one symbol that a shape reads in one way."""

    symbol: Symbol
    slots: np.ndarray
    dice: np.ndarray | None  # per slot, which of the block's dice it is a face of; None for coins
    faces: np.ndarray | None  # and which face. Those that no slot names follow, in ascending order


class Layout(NamedTuple):
    """A shape, and where its leaves come from: the blocks, and then the inputs."""

    shape: Shape
    blocks: list[Block]
    inputs: np.ndarray  # [2, leaf]: a column, and the value that makes the leaf hold
    order: np.ndarray


class Template:
    """One root of a grounder's gates. A symbol's *slots* are its atoms, which may coincide in an example."""

    def __init__(self, grounder: Grounder, root: int) -> None:
        self.faces = grounder.faces
        self.ground, self.keys = extract(
            grounder.builder.gates, grounder.bodies, root, lambda face: face, self._faces
        )
        slots: dict[Symbol, list[tuple[int, ...]]] = defaultdict(list)
        self._slot: dict[int, int] = {}
        for variable, key in enumerate(self.keys):
            if isinstance(key, Cell):
                self._slot[variable] = len(slots[key.symbol])
                slots[key.symbol].append(key.arguments)
        self.slots = {
            s: np.array(rows, np.int64).reshape(len(rows), len(s.sorts)) for s, rows in slots.items()
        }
        # Slots that read the same columns in the same places coincide in all examples, or in none.
        self.steady = {s for s, rows in self.slots.items() if not np.ptp(rows.clip(max=0), axis=0).any()}
        self.layouts: dict[Hashable, Layout] = {}

    def _faces(self, key: Any) -> int:
        return 2 if isinstance(key, Cell) else self.faces[key]

    def layout(self, source: Source, cells: dict[Symbol, list[int]], whole: bool) -> Layout:
        """For examples whose slots coincide as these cells do."""
        faces = {symbol: _faces_of(source, symbol, found, whole) for symbol, found in cells.items()}
        slots: dict[Hashable, dict[int, int]] = defaultdict(dict)  # per coin or die, a slot of each face read
        for found in faces.values():
            for slot, (thrown, face) in enumerate(found):
                slots[thrown].setdefault(face, slot)

        def renamed(face: Any) -> Face:
            key = self.keys[face[0]]
            return faces[key.symbol][self._slot[face[0]]] if isinstance(key, Cell) else (key, face[1])

        def size(variable: int | Thrown) -> int:
            if isinstance(variable, int):
                return self.faces[variable]
            return source.size(variable.symbol.sorts[-1]) if variable.die else 2

        ground, variables = extract(self.ground.gates, self.ground.bodies, self.ground.root, renamed, size)
        return _laid_out(source, ground, variables, slots)


def _faces_of(source: Source, symbol: Symbol, cells: Sequence[int], whole: bool) -> list[Face]:
    """A die's faces are numbered as they are met. Unless `whole`, a die read at one face is a coin."""
    if not source.is_die(symbol):
        return [(Thrown(symbol, False, cell), 1) for cell in cells]
    width = source.size(symbol.sorts[-1])
    met: dict[int, dict[int, int]] = defaultdict(dict)
    for cell in cells:
        met[cell // width].setdefault(cell, len(met[cell // width]))
    return [
        (Thrown(symbol, True, cell // width), met[cell // width][cell])
        if whole or len(met[cell // width]) > 1
        else (Thrown(symbol, False, cell), 1)
        for cell in cells
    ]


def _laid_out(
    source: Source, ground: Ground, variables: Sequence[Any], slots: dict[Hashable, dict[int, int]]
) -> Layout:
    groups: dict[tuple[Symbol, bool], list[int]] = defaultdict(list)
    inputs: list[int] = []
    for number, variable in enumerate(variables):
        (inputs if isinstance(variable, int) else groups[variable[:2]]).append(number)
    blocks, start = [], 0
    rows: dict[int, Sequence[int]] = {}
    for (symbol, die), members in groups.items():
        read = (slots[variables[number]] for number in members)
        named = np.array([(slot, at, face) for at, own in enumerate(read) for face, slot in own.items()]).T
        blocks.append(Block(symbol, named[0], *(named[1:] if die else (None, None))))
        width = ground.faces[members[0]]
        for at, number in enumerate(members):
            rows[number] = range(start + at * width, start + (at + 1) * width)
        start += width * len(members)
    for number in inputs:
        rows[number] = range(start, start := start + ground.faces[number])
    shown = [(variables[number], face) for number in inputs for face in range(ground.faces[number])]
    order = [row for number in range(len(variables)) for row in rows[number]]
    shape = source.lasting.store.shape(ground, tuple(inputs))
    return Layout(shape, blocks, np.array(shown, np.int64).reshape(-1, 2).T, np.array(order, np.int64))


class Columns:
    """How to compute a grounder's columns. Nodes over the same tuples are planned together."""

    def __init__(self, source: Source, grounder: Grounder) -> None:
        self.count = len(grounder.faces)
        self._bare = {node: known[()] for node, known in grounder.columns.items() if isinstance(node, Var)}
        groups: dict[tuple[Any, ...], dict[Node, list[int]]] = defaultdict(dict)
        for node, known in grounder.columns.items():
            if node not in self._bare:
                groups[in_order(node.free - grounder.symbolic), tuple(known)][node] = list(known.values())
        self._groups = [
            (Listing(vs, list(rows)).examples(source), nodes) for (vs, rows), nodes in groups.items()
        ]

    def chooses_cells(self, template: Template) -> bool:
        """Whether data decides which cells an example reads, and not its variables alone."""
        read = {~column for slots in template.slots.values() for column in np.unique(slots) if column < 0}
        return not read.issubset(self._bare.values())

    def of(self, source: Source, examples: Examples) -> np.ndarray:
        """[column, example]: a term's position in its sort, or a formula's truth."""
        found = np.empty((self.count, examples.size), np.int64)
        for variable, column in self._bare.items():
            found[column] = examples.columns[variable].cpu().numpy() - variable.sort.low
        for inner, nodes in self._groups:
            for (node, columns), values in zip(nodes.items(), source.at(nodes, examples, inner), strict=True):
                found[columns] = values.cpu().numpy().T.astype(np.int64) - getattr(type_of(node), "low", 0)  # type: ignore[arg-type]
        return found
