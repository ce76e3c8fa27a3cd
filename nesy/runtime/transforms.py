"""What `torch.func` cannot do with a theory, said in the theory's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

from nesy.errors import NesyError
from nesy.kernels.waiting import Waiting
from nesy.runtime.call import Call
from nesy.runtime.jobs import Job
from nesy.semantics import Probability

REMEDY = "Call the theory on each example, and use `backward` or `torch.autograd.grad`."
SAME_TUPLES = (
    "Inside `vmap`, a join, a `sample` and the rows of a callable must be the same for all examples, "
    f"so no mapped tensor may choose them. {REMEDY}"
)


@contextmanager
def explaining_transforms(call: Call, job: Job) -> Iterator[None]:
    if isinstance(call.semantics, Probability) or job.fixpoints:
        what = (
            job.fixpoints[0].label + ", which is recursive"
            if job.fixpoints
            else "the semantics `probability`"
        )
        raise NesyError(f"`torch.func` cannot transform {what}. {REMEDY}")
    try:
        yield
    except RuntimeError as error:
        if call.waiting is Waiting.MAPPED:
            error.add_note(SAME_TUPLES)
        raise
