"""The names that generated code may use."""
# ruff: noqa: F401

import torch
from torch.nn.functional import logsigmoid

from nesy.kernels.basics import in_type
from nesy.kernels.chain import Chain
from nesy.kernels.chunks import in_chunks, refuse_above
from nesy.kernels.contraction import contraction
from nesy.kernels.counting import counting, counts
from nesy.kernels.folds import log_mean_exp, probabilistic_sum
from nesy.kernels.indexing import density, every_tuple, flat_position, never_empty, pick, shrink
from nesy.kernels.joins import Matches, Tuples
from nesy.kernels.literals import log, log_softmax_complement, sigmoid, softmax_complement, softmax_rest
from nesy.kernels.numbers import (
    all_distances,
    all_dots,
    at_least_single,
    distance,
    dot,
    int64,
    nonzero,
    real,
    scalar,
    unit,
)
from nesy.kernels.order import Order
from nesy.semantics import Maximum

NAMES = {name: value for name, value in globals().items() if not name.startswith("_")}
