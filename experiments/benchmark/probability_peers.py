"""Each constraint as an expert builds it in PySDD, with a vtree chosen for it, and KLay to evaluate that."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import combinations, count, product
from operator import and_, or_
from pathlib import Path
from typing import Any

import klay
import torch
from pysdd.sdd import SddManager, SddNode, Vtree
from torch import Tensor

Nest = Any  # a variable from 1, or a pair of nests


def _balanced(parts: Sequence[Nest]) -> Nest:
    half = len(parts) // 2
    return (_balanced(parts[:half]), _balanced(parts[half:])) if half else parts[0]


def _manager(nest: Nest) -> SddManager:
    lines, numbers = [], count()

    def write(part: Nest) -> int:
        text = f"L {{}} {part}" if isinstance(part, int) else f"I {{}} {write(part[0])} {write(part[1])}"
        lines.append(text.format(number := next(numbers)))
        return number

    write(nest)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vtree")
        path.write_text("\n".join([f"vtree {len(lines)}", *lines, ""]))
        return SddManager.from_vtree(Vtree.from_file(bytes(path)))


def _minimized(manager: SddManager, root: SddNode) -> SddNode:
    root.ref()
    manager.garbage_collect()
    manager.minimize()
    return root


def _faces(manager: SddManager, variables: Sequence[int]) -> list[SddNode]:
    """Per variable, that it alone is true."""
    return [reduce(and_, (manager.literal(v if v == own else -v) for v in variables)) for own in variables]


def addition(places: int) -> SddNode:
    """Per place, ten variables each for the upper digit, the lower and the total's; then the carry."""
    dice = [list(range(10 * at + 1, 10 * at + 11)) for at in range(3 * places)]
    last = 30 * places + 1
    columns = [_balanced([_balanced(die) for die in dice[3 * at : 3 * at + 3]]) for at in range(places)]
    manager = _manager(_balanced([*columns, last]))
    by_carry = [manager.true(), manager.false()]
    for at in range(places):
        upper, lower, total = (_faces(manager, die) for die in dice[3 * at : 3 * at + 3])
        moves = defaultdict(manager.false)
        for carry, a, b in product(range(2), range(10), range(10)):
            moves[carry, (a + b + carry) // 10] |= upper[a] & lower[b] & total[(a + b + carry) % 10]
        by_carry = [by_carry[0] & moves[0, out] | by_carry[1] & moves[1, out] for out in range(2)]
    return by_carry[0] & manager.literal(-last) | by_carry[1] & manager.literal(last)


def clauses(rows: Iterable[Sequence[int]], variables: int) -> SddNode:
    manager = _manager(_balanced(range(1, variables + 1)))
    return _minimized(manager, reduce(and_, (reduce(or_, map(manager.literal, row)) for row in rows)))


def sudoku(pairs: Iterable[tuple[int, int]]) -> SddNode:
    manager = _manager(_balanced(range(1, 65)))
    cells = [_faces(manager, range(4 * cell + 1, 4 * cell + 5)) for cell in range(16)]
    root = reduce(and_, (reduce(or_, faces) for faces in cells))
    for (a, b), digit in product(pairs, range(1, 5)):
        root &= manager.literal(-(4 * a + digit)) | manager.literal(-(4 * b + digit))
    return _minimized(manager, root)


def hierarchy(parents: dict[int, int], labels: int) -> SddNode:
    """The vtree follows the tree."""
    children = defaultdict(list)
    for label in range(labels):
        children[parents.get(label)].append(label)

    def nest(label: int) -> Nest:
        return (label + 1, _balanced([*map(nest, children[label])])) if children[label] else label + 1

    manager = _manager(_balanced([*map(nest, children[None])]))

    def below(label: int | None) -> tuple[SddNode, SddNode]:
        """That all under it is sound, and that all is false."""
        sound = empty = manager.true()
        for child in children[label]:
            holds, (own_sound, own_empty) = manager.literal(child + 1), below(child)
            sound, empty = sound & (holds & own_sound | ~holds & own_empty), empty & ~holds & own_empty
        return sound, empty

    return below(None)[0]


def reachability(edges: Sequence[tuple[int, int]], nodes: int) -> SddNode:
    """From the first node to the last, along a frontier. The edges are in the order of their first nodes."""
    manager = _manager(reduce(lambda rest, edge: (edge, rest), range(len(edges) - 1, 0, -1), len(edges)))
    links = defaultdict(manager.false, {pair: manager.literal(at) for at, pair in enumerate(edges, 1)})
    for node in range(nodes - 2, 0, -1):
        near = {sum(pair) - node: links.pop(pair) for pair in list(links) if node in pair}
        for a, b in combinations(sorted(near), 2):
            links[a, b] |= near[a] & near[b]
    return links[0, nodes - 1]


def at_most(most: int, variables: int) -> SddNode:
    nest = _balanced(range(1, variables + 1))
    manager = _manager(nest)

    def exactly(part: Nest) -> list[SddNode]:
        if isinstance(part, int):
            return [manager.literal(-part), manager.literal(part)]
        found = defaultdict(manager.false)
        for (i, a), (j, b) in product(enumerate(exactly(part[0])), list(enumerate(exactly(part[1])))):
            if i + j <= most:
                found[i + j] |= a & b
        return [found[n] for n in range(len(found))]

    return reduce(or_, exactly(nest))


def losses(root: SddNode) -> dict[str, Callable[[Tensor, Tensor | None], Tensor]]:
    """Per semiring, the loss from the logarithms of the literals. Negative ones may all be 1."""
    circuit = klay.Circuit()
    circuit.add_sdd(root)
    real, log = (circuit.to_torch_module(semiring, compile=False) for semiring in ("real", "log"))

    def in_reals(dtype: torch.dtype) -> Callable[[Tensor, Tensor | None], Tensor]:
        def loss(positive: Tensor, negative: Tensor | None) -> Tensor:
            truths = positive.to(dtype).exp()
            rest = torch.ones_like(truths) if negative is None else negative.to(dtype).exp()
            return -real(truths, rest).log().mean()

        return loss

    def in_logs(positive: Tensor, negative: Tensor | None) -> Tensor:
        return -log(positive, torch.zeros_like(positive) if negative is None else negative).mean()

    return {"float32": in_reals(torch.float32), "float64": in_reals(torch.float64), "logarithms": in_logs}
