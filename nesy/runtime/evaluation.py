"""Running a job: its tables, then the check for faults, then its plan."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from nesy.kernels.pooling import taken
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.deriving import derive
from nesy.runtime.jobs import Job
from nesy.runtime.preparing import prepare
from nesy.runtime.spoiling import spoiled_outputs

Run = Callable[[Batch, torch.dtype], list[Tensor]]


def evaluate(call: Call, job: Job, run: Run | None = None) -> list[Tensor]:
    """The job's outputs, formulas in the semantics' space; many axioms as one vector. Without
    validation, one that reads something wrong is NaN."""
    prepare(call, job)
    return [*map(taken, evaluate_prepared(call, job, run))]


def evaluate_prepared(call: Call, job: Job, run: Run | None = None) -> list[Any]:
    """The mean of an axiom may still be pending."""
    call.saturated |= job.grades  # such truths come near 0 and 1 whatever the tables hold
    spoiled, dtype = spoiled_outputs(call, job), call.result_type(job)
    if run is None:
        derive(call, job)
    outputs = (run or call.run)(job.batch, dtype)
    outputs = [*map(taken, outputs)] if spoiled else outputs
    if 0 in spoiled and spoiled[0].ndim and not outputs[0].ndim:  # the check was joined, and `run` was not
        spoiled = dict(enumerate(spoiled[0].unbind()))
    for at, output in enumerate(outputs):
        if isinstance(output, Tensor) and output.dtype is torch.bool:
            output = output.to(dtype).log() if call.semantics.logarithmic else output.to(dtype)
        if at in spoiled and output.is_floating_point():
            output = output * torch.where(spoiled[at], torch.nan, 1.0)
        outputs[at] = output
    return outputs
