"""The names that generated code may use."""

from typing import Any

import torch
from torch.nn.functional import logsigmoid

from nesy.kernels.basics import in_type
from nesy.kernels.chain import Chain
from nesy.kernels.chunks import in_chunks, refuse_above
from nesy.kernels.contraction import contraction
from nesy.kernels.counting import counting, counts
from nesy.kernels.folds import log_mean_exp
from nesy.kernels.indexing import density, every_tuple, flat_position, never_empty, pick, shrink
from nesy.kernels.literals import log, log_softmax_complement, sigmoid, softmax_complement
from nesy.kernels.numbers import (
    all_distances,
    all_dots,
    at_least_single,
    distance,
    dot,
    nonzero,
    real,
    scalar,
    unit,
)
from nesy.semantics import Maximum

__all__ = [
    "Chain",
    "Maximum",
    "all_distances",
    "all_dots",
    "at_least_single",
    "contraction",
    "counting",
    "counts",
    "density",
    "distance",
    "dot",
    "every_tuple",
    "flat_position",
    "in_chunks",
    "in_type",
    "log",
    "log_mean_exp",
    "log_softmax_complement",
    "logsigmoid",
    "never_empty",
    "nonzero",
    "pick",
    "real",
    "refuse_above",
    "scalar",
    "shrink",
    "sigmoid",
    "softmax_complement",
    "torch",
    "unit",
]  # fmt: skip

NAMES: dict[str, Any] = {name: globals()[name] for name in __all__}
