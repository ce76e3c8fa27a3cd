"""Running a job: its tables, then the check for faults, then its plan."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from nesy.analysis.faults import NO_SUSPECTS
from nesy.analysis.magnitudes import Source
from nesy.errors import TooLargeError
from nesy.logic.symbols import FLOATS, Sort
from nesy.logic.tree import Param
from nesy.runtime.batches import Batch
from nesy.runtime.call import Call
from nesy.runtime.deriving import derive
from nesy.runtime.diagnosis import diagnosis, unproven
from nesy.runtime.jobs import Job
from nesy.runtime.preparing import prepare
from nesy.runtime.validation import extremes

QUICK_CHECK = 1e9  # operations; beyond that, a table that shields may well spare most of them


def evaluate(
    call: Call, job: Job, run: Callable[[Batch, torch.dtype], list[Tensor]] | None = None
) -> list[Tensor]:
    """The job's outputs, formulas in the semantics' space; many axioms as one vector. Without
    validation, one that reads something wrong is NaN."""
    prepare(call, job)
    call.saturated |= job.grades  # such truths come near 0 and 1 whatever the tables hold
    spoiled, dtype = _check(call, job), call.result_type(job)
    if run is None:
        derive(call, job)
    outputs = (run or call.run)(job.batch, dtype)
    if 0 in spoiled and spoiled[0].ndim and not outputs[0].ndim:  # the check was joined, and `run` was not
        spoiled = dict(enumerate(spoiled[0].unbind()))
    for at, output in enumerate(outputs):
        if output.dtype == torch.bool:
            output = output.to(dtype).log() if call.semantics.logarithmic else output.to(dtype)
        if at in spoiled and output.is_floating_point():
            output = output * torch.where(spoiled[at], torch.nan, 1.0)
        outputs[at] = output
    return outputs


def _magnitude(call: Call, source: Source) -> float:
    """For integers a power of two above them all; for floats 0, or infinity if one is infinite."""
    inputs, tables = call.inputs, call.tables
    largest: float
    if isinstance(source, Sort):
        largest = inputs.sizes[source.name]
    elif isinstance(source, Param):
        largest = abs(inputs.params[source.name])
        if isinstance(largest, float):
            return largest if largest == math.inf else 0
    elif source.result in FLOATS:
        return math.inf if tables[source].infinite else 0
    else:
        values = tables[source].values
        largest = max(map(abs, extremes(values))) if values.numel() else 0
    return 1 << int(largest).bit_length()


def _is_sound_by_sizes(call: Call, job: Job) -> bool:
    """A check that reads no table, as of `t + 1` behind a guard, is kept for the same sizes and params."""
    _, batch = job.check(frozenset(), NO_SUSPECTS, False, job.batch.merges(call.options.costs))
    if batch.symbols:
        return False
    key, verdict = (*call.inputs.sizes.items(), *call.inputs.params.values()), job.verdict
    if verdict is None or verdict[0] != key:
        if not call.checking.may_wait:
            return False
        program = call.program(batch)
        quick = sum(section.cost for section in program.sections) <= QUICK_CHECK
        verdict = job.verdict = (
            key,
            quick and not any(wrong.any() for wrong in call.run(batch, program=program)),
        )
    return verdict[1]


def _spoiled_outputs(job: Job, checked: dict[int, Tensor]) -> dict[int, Tensor]:
    if 0 in checked and checked[0].ndim:
        spoiled = checked[0][: len(job.outputs)].clone()
        for at in range(len(job.outputs), len(job.checked)):
            spoiled[job.resting_on(at)] |= checked[0][at]
        return {0: spoiled}
    outputs: dict[int, Tensor] = {}
    for at, wrong in checked.items():
        outputs |= {output: wrong | outputs.get(output, False) for output in job.resting_on(at)}
    return outputs


def _check(call: Call, job: Job) -> dict[int, Tensor]:
    """Raises for the first output that reads something wrong. Without validation, says which do."""
    suspects, faulty = NO_SUSPECTS, call.faulty.intersection(job.symbols)
    if job.computes and call.checking.may_wait:
        suspects = job.magnitudes.suspects(*[_magnitude(call, each) for each in job.magnitudes.sources])
        call.suspects |= suspects
    if not (faulty or suspects or (job.may_fail and not _is_sound_by_sizes(call, job))):
        return {}
    doubtful, batch = job.check(faulty, suspects, True, job.batch.merges(call.options.costs))
    try:
        spoiled = dict(zip(doubtful, call.run(batch), strict=False)) if doubtful else {}
    except TooLargeError:
        if suspects:
            raise unproven(job, suspects) from None
        raise
    if not call.options.validate:
        return _spoiled_outputs(job, spoiled)
    for at, wrong in spoiled.items():
        if wrong.any():
            raise diagnosis(call, job, int(wrong.nonzero()[0]) if wrong.ndim else at, suspects)
    return {}
