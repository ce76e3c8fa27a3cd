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
        """For examples whose slots coincide as these cells do. Unless dice must be `whole`, one of which
        only one face is read is a coin."""
        thrown: dict[
            tuple[Symbol, int], tuple[Face, bool]
        ] = {}  # per slot: its face, and whether it is first
        sizes: dict[Hashable, int] = {}
        for symbol, found in cells.items():
            width = source.size(symbol.sorts[-1]) if source.is_die(symbol) else 0
            named: dict[int, dict[int, int]] = defaultdict(dict)
            firsts = {cell: slot for slot, cell in reversed(list(enumerate(found)))}
            for cell in found if width else ():
                named[cell // width].setdefault(cell, len(named[cell // width]))
            for slot, cell in enumerate(found):
                if width and (whole or len(named[cell // width]) > 1):
                    face: Face = (symbol, True, cell // width), named[cell // width][cell]
                else:
                    face = (symbol, False, cell), 1
                sizes[face[0]] = width if face[0][1] else 2  # type: ignore[index]
                thrown[symbol, slot] = face, firsts[cell] == slot

        def renamed(face: Face) -> Face:
            key = self.keys[face[0]]  # type: ignore[call-overload]
            return thrown[key.symbol, self._slot[face[0]]][0] if isinstance(key, Cell) else (key, face[1])  # type: ignore[index]

        old = self.ground
        ground, variables = extract(
            old.gates, old.bodies, old.root, renamed, lambda v: sizes.get(v) or self.faces[v]
        )
        named_slots = defaultdict(list)
        for (_, slot), ((variable, face_number), first) in thrown.items():
            if first:
                named_slots[variable].append((slot, face_number))
        return _laid_out(source, ground, variables, named_slots)


def _laid_out(
    source: Source, ground: Ground, variables: Sequence[Any], slots: dict[Hashable, list[tuple[int, int]]]
) -> Layout:
    groups: dict[tuple[Symbol, bool], list[int]] = defaultdict(list)
    inputs: list[int] = []
    for number, variable in enumerate(variables):
        (inputs if isinstance(variable, int) else groups[variable[:2]]).append(number)
    blocks, start = [], 0
    rows: dict[int, Sequence[int]] = {}
    for (symbol, die), members in groups.items():
        named = np.array([(slot, at, f) for at, n in enumerate(members) for slot, f in slots[variables[n]]]).T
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
