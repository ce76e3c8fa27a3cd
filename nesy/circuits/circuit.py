"""A circuit in layers, each of which a few tensor operations evaluate for a whole batch."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nesy.circuits.sums import FIRST_LEAF, ONE, Sums


class Layer(NamedTuple):
    """Nodes and terms are numbered within it, but operands and uses within the whole circuit."""

    left: Tensor  # per term, its two operands
    right: Tensor
    owners: Tensor  # per term, the node that sums it
    terms: Tensor  # 0, 1, 2, …
    term_starts: Tensor  # per node, and one more
    uses: Tensor  # the later terms and outputs that read its nodes
    use_starts: Tensor


class Circuit:
    """Layer 0 holds the constants 0 and 1, and the leaves. Outputs are numbered as terms, after the rest."""

    def __init__(self, sums: Sums, outputs: Sequence[int]) -> None:
        inner = sorted(sums.used(outputs), key=sums.depth.__getitem__)
        number = np.arange(len(sums.terms))
        number[inner] = sums.inner + np.arange(len(inner))
        counts = np.array([0] * sums.inner + [len(sums.terms[node]) for node in inner])
        flat = chain.from_iterable(chain.from_iterable(sums.terms[node] for node in inner))
        self._operands = number[np.fromiter(flat, np.int64).reshape(-1, 2).T]
        self._outputs = number[list(outputs)]
        self._starts = np.concatenate([[0], counts.cumsum()])
        depths = np.array([sums.depth[node] for node in inner], np.int64)
        self.node_counts = [sums.inner, *np.bincount(depths)[1:].tolist()]
        self._ends = np.cumsum([0, *self.node_counts])
        self.term_counts = np.diff(self._starts[self._ends]).tolist()
        self.leaves, self.outputs = sums.inner - FIRST_LEAF, len(outputs)
        self.nodes, self.terms, self.depth = len(counts), int(counts.sum()), len(self.node_counts) - 1
        self.precision = 0  # the cheapest arithmetic that was lately enough; it changes speed, never values
        self._placed: dict[torch.device, tuple[list[Layer], Tensor, Tensor]] = {}

    def on(self, device: torch.device) -> tuple[list[Layer], Tensor, Tensor]:
        """The layers, the node of each output, and the node of each term."""
        if device not in self._placed:
            with torch.inference_mode(False):
                layers = [Layer(*(torch.tensor(x, device=device) for x in xs)) for xs in self._layers()]
                owners = np.repeat(np.arange(self.nodes), np.diff(self._starts))
                outputs, owned = (torch.tensor(x, device=device) for x in (self._outputs, owners))
                self._placed[device] = layers, outputs, owned
        return self._placed[device]

    def _layers(self) -> Sequence[tuple[np.ndarray, ...]]:
        terms = np.arange(self.terms)
        read = np.concatenate([*self._operands, self._outputs])
        readers = np.concatenate([terms, terms, self.terms + np.arange(self.outputs)])
        read, readers = read[read > ONE], readers[read > ONE]
        uses = readers[np.argsort(read, kind="stable")]
        use_starts = np.concatenate([[0], np.bincount(read, minlength=self.nodes).cumsum()])
        layers = []
        for first, end in pairwise(self._ends):
            starts, used = self._starts[first : end + 1], use_starts[first : end + 1]
            owners = np.repeat(np.arange(end - first), np.diff(starts))
            left, right = self._operands[:, starts[0] : starts[-1]]
            own = np.arange(len(owners)), starts - starts[0]
            layers.append((left, right, owners, *own, uses[used[0] : used[-1]], used - used[0]))
        return layers
