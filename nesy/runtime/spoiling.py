"""The check for faults: whether any admitted tuple reads something wrong."""

import math

import torch
from torch import Tensor

from nesy.analysis.faults import NO_SUSPECTS, Faults, Suspects
from nesy.analysis.magnitudes import INT_LIMIT, Source
from nesy.analysis.recursive_faults import RecursiveFaults
from nesy.errors import GroundingError, TooLargeError
from nesy.kernels.waiting import Waiting
from nesy.logic.symbols import FLOATS, Sort, Symbol
from nesy.logic.tree import FALSE, Param
from nesy.normal.nodes import Output, Tabulated
from nesy.recursion import deep_recursion
from nesy.runtime.call import Call
from nesy.runtime.deriving import derive_crisp
from nesy.runtime.diagnosis import diagnosis, unproven
from nesy.runtime.fixpoints import Fixpoint
from nesy.runtime.jobs import Job, closed
from nesy.runtime.reading import any_holds, extremes

QUICK_CHECK = 1e9  # operations; beyond that, a table that shields may well spare most of them


def magnitude(call: Call, source: Source) -> float:
    """For integers a power of two above them all; for floats 0, or infinity if one is infinite.
    Of numbers that cannot be read, it assumes the worst."""
    inputs, tables = call.inputs, call.tables
    largest: float
    if isinstance(source, Sort):
        largest = inputs.sizes[source.name]
    elif isinstance(source, Param):
        if isinstance(largest := abs(inputs.params[source.name]), Tensor):
            return math.inf
        if isinstance(largest, float):
            return largest if largest == math.inf else 0
    elif source.result in FLOATS:
        return math.inf if tables[source].infinite else 0
    elif not tables[source].values.numel():
        largest = 0
    elif call.checking.reads:
        largest = max(map(abs, tables[source].seen or extremes(tables[source].values)))
    elif isinstance(sort := source.result, Sort) and (size := inputs.known_size(sort)) is not None:
        largest = abs(sort.low) + size
    else:
        largest = INT_LIMIT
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


def _by_output(job: Job, checked: dict[int, Tensor]) -> dict[int, Tensor]:
    if 0 in checked and checked[0].ndim:
        spoiled = checked[0][: len(job.outputs)].clone()
        for at in range(len(job.outputs), len(job.checked)):
            spoiled[job.resting_on(at)] |= checked[0][at]
        return {0: spoiled}
    outputs: dict[int, Tensor] = {}
    for at, wrong in checked.items():
        outputs |= {output: wrong | outputs.get(output, False) for output in job.resting_on(at)}
    return outputs


def faults_met(call: Call, job: Job, faulty: frozenset[Symbol], suspects: Suspects) -> dict[int, Tensor]:
    doubtful, batch = job.check(faulty, suspects, True, job.batch.merges(call.options.costs))
    try:
        return dict(zip(doubtful, call.run(batch), strict=False)) if doubtful else {}
    except TooLargeError:
        if suspects:
            raise unproven(job, suspects) from None
        raise


@deep_recursion()
def _exact_check(call: Call, fixpoint: Fixpoint, faults: Faults) -> Job:
    if (fixpoint, faults) not in call.compiled.kept:
        anywhere = RecursiveFaults(fixpoint.bodies, faults).anywhere
        found = (anywhere(closed(Tabulated(*body))) or FALSE for body in fixpoint.bodies.values())
        call.compiled.kept[fixpoint, faults] = Job(
            [Output("faulty", f, fixpoint.label) for f in found], call.shared
        )
    return call.compiled.kept[fixpoint, faults]


def _heed_recursive_shields(call: Call, job: Job, faults: Faults, spoiled: dict[int, Tensor]) -> None:
    """The check lets no use of a def's own group shield. Where it finds a fault, a slower one does."""
    joined = 0 in spoiled and spoiled[0].ndim
    for fixpoint in (each for each in job.fixpoints if each.crisp):
        places = [job.checked.index(output) for output in fixpoint.outputs]
        if any(spoiled[0][at] if joined else spoiled.get(at, False) for at in places):
            exact = _exact_check(call, fixpoint, faults)
            derive_crisp(call, exact)
            for at, wrong in zip(places, call.run(exact.batch), strict=True):
                if joined:
                    spoiled[0] = spoiled[0].index_put((torch.tensor(at),), wrong)
                else:
                    spoiled[at] = wrong


def spoiled_outputs(call: Call, job: Job) -> dict[int, Tensor]:
    """Raises for the first output that reads something wrong. Without validation, or inside a graph, says
    which do."""
    if call.checked_later or not (call.faulty or job.computes or job.may_fail):
        return {}
    suspects, faulty = NO_SUSPECTS, call.faulty.intersection(job.symbols)
    if job.computes and call.waiting is not Waiting.AVOIDED:
        suspects = job.magnitudes.suspects(*[magnitude(call, each) for each in job.magnitudes.sources])
        call.suspects |= suspects
    if not (faulty or suspects or (job.may_fail and not _is_sound_by_sizes(call, job))):
        return {}
    call.spoiled = spoiled = faults_met(call, job, faulty, suspects)
    if job.fixpoints and call.waiting.can_read:
        _heed_recursive_shields(call, job, call.shared.faults(faulty, suspects), spoiled)
    if not call.options.validate or call.waiting is Waiting.TRACED:
        return _by_output(job, spoiled)
    if not spoiled or not any_holds(torch.cat([wrong.flatten() for wrong in spoiled.values()])):
        return {}
    if call.waiting is Waiting.MAPPED:
        raise GroundingError(
            "an axiom reads a wrong input in an example of `vmap`. Call the theory on each to see which."
        )
    at, wrong = next((at, wrong) for at, wrong in spoiled.items() if wrong.any())
    raise diagnosis(call, job, int(wrong.nonzero()[0]) if wrong.ndim else at, suspects)
