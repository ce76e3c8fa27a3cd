"""Read named arrays from a MATLAB file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flpn.data.dataset import Indices
from flpn.errors import FlpnError

ORIGIN = (
    "A benchmark's att_splits.mat and res101.mat are in the folder data/<NAME> of "
    "http://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip; FLO's are in cvpr18xian.zip beside it. "
    "Copy them from there."
)


class MatFile:
    """Only the arrays named in `keys` are loaded."""

    def __init__(self, path: Path, *keys: str) -> None:
        from scipy.io import loadmat  # a third of a second, which own data need not pay

        self.path = path
        try:
            self._arrays = loadmat(path, variable_names=keys)
        except Exception as error:  # SciPy has no one error for a damaged file
            raise FlpnError(
                f"{path}: cannot read this as a MATLAB file of version 7 or older ({error}). {ORIGIN}"
            ) from error

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    def _array(self, key: str) -> np.ndarray:
        if key not in self:
            raise FlpnError(
                f"{self.path}: there is no `{key}` in this file. Is it the right one, and whole? {ORIGIN}"
            )
        return np.asarray(self._arrays[key])

    def _numbers(self, key: str) -> np.ndarray:
        array = self._array(key)
        if array.dtype.kind not in "biuf" or array.ndim != 2 or not np.isfinite(array).all():
            raise FlpnError(f"{self.path}: `{key}` must be a matrix of finite numbers.")
        return array

    def rows(self, key: str) -> NDArray[np.float32]:
        """A matrix that has one column per class or image, turned to have one row for each."""
        return self._numbers(key).T.astype(np.float32, order="C")

    def indices(self, key: str, count: int, of: str) -> Indices:
        """Numbers from 1 to `count`, shifted to start at 0."""
        numbers = self._numbers(key).ravel()
        if (wrong := numbers[(numbers < 1) | (numbers > count) | (numbers % 1 != 0)]).size:
            raise FlpnError(f"{self.path}: `{key}` holds {wrong[0]:g}, but {of} are numbered 1 to {count}.")
        return numbers.astype(np.int64) - 1

    def texts(self, key: str) -> list[str]:
        return ["".join(map(str, np.ravel(cell))).strip() for cell in self._array(key).ravel()]
