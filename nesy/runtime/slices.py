"""A number for each of many axioms, by name. Each is cut from one vector when it is asked for."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor


class Slices(Mapping[str, Tensor]):
    def __init__(self, positions: Mapping[str, int], vector: Tensor) -> None:
        self._positions, self.vector = positions, vector

    @torch.enable_grad()
    def __getitem__(self, name: str) -> Tensor:
        return self.vector[self._positions[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return repr(dict(self))


def numbers(scalars: Mapping[str, Tensor]) -> list[float]:
    return scalars.vector.tolist() if isinstance(scalars, Slices) else [x.item() for x in scalars.values()]
