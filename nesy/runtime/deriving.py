"""Giving a call the tables of recursive defs. A crisp one is kept while what it reads stays the same."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from nesy.errors import NesyError, TooLargeError
from nesy.kernels.joins import SparseTable, Tuples
from nesy.logic.symbols import Symbol
from nesy.normal.normalizer import MONOID
from nesy.runtime.call import Call
from nesy.runtime.fixpoints import Asking, Fixpoint, Kept, Solution
from nesy.runtime.jobs import Job
from nesy.runtime.searching import Searching

TENTATIVE_SHARE = 1 / 8  # of the limit on tuples

Asked = Mapping[int, Tensor]  # by place, ascending positions


def check_laws(call: Call, fixpoint: Fixpoint) -> None:
    if not fixpoint.crisp and not call.semantics.laws >= MONOID:
        name = type(call.semantics).__name__
        raise NesyError(
            f"{fixpoint.label} is recursive, and a best derivation needs the laws of a t-norm, which the "
            f"semantics `{name}` does not declare. If its `and` is one, give the class "
            "`laws = nesy.T_NORM_LAWS`, and test that with `nesy laws`. Otherwise use a built-in semantics."
        )


def derive_crisp(call: Call, job: Job, needed: Iterable[Symbol] | None = None) -> None:
    """All crisp groups of the job, or those that some symbols rest on. What those read must be ready."""
    fixpoints = job.fixpoints if needed is None or not job.fixpoints else job.behind(tuple(needed))
    for fixpoint in fixpoints:
        if fixpoint.crisp:
            _derive(call, job, fixpoint)


def derive(call: Call, job: Job) -> None:
    for fixpoint in job.fixpoints:
        check_laws(call, fixpoint)
        _derive(call, job, fixpoint)


def asking(call: Call, job: Job, fixpoint: Fixpoint, sizes: Mapping[Any, int]) -> Asking | None:
    """None if it is solved whole. A small crisp one is, since that serves later calls too."""
    cells = [math.prod(sizes[sort] for sort in symbol.sorts) for symbol in fixpoint.bodies]
    if not min(cells) or (fixpoint.crisp and max(cells) <= call.options.costs.dense_table):
        return None
    callables = frozenset(name for name, given in call.inputs.groundings.items() if callable(given.source))
    found = job.asking(fixpoint, callables, call.normalizer.crisp_decides)
    return found if found.places else None


def _asked(call: Call, job: Job, fixpoint: Fixpoint) -> Asked:
    found = asking(call, job, fixpoint, {sort: call.size(sort) for sort in fixpoint.sorts})
    if found is None:
        return {}
    parts: dict[int, list[Tensor]] = {at: [] for at in found.places}
    listed = call.run(found.batch(call.shared.faults(call.faulty)))
    for (at, _), (members,) in zip(found.listings, listed, strict=True):
        parts[at].append(members - fixpoint.first.sorts[at].low)
    return {at: torch.cat(positions).unique() for at, positions in parts.items()}


def _covers(solution: Solution, asked: Asked) -> bool:
    return all(at in asked and torch.isin(asked[at], own).all() for at, own in solution.asked.items())


def _derive(call: Call, job: Job, fixpoint: Fixpoint) -> None:
    known, graded = call.solutions.get(fixpoint.group), torch.is_grad_enabled() and not fixpoint.crisp
    asked = _asked(call, job, fixpoint) if known is None or known.asked else {}
    if known and _covers(known, asked) and known.has_gradient >= graded:
        return
    if known:  # whoever asked before may still read it
        asked = {at: torch.cat([own, asked[at]]).unique() for at, own in known.asked.items() if at in asked}
    if fixpoint.crisp:
        solution = _kept(call, fixpoint, asked)
    else:
        solution = Solution(Searching(call, fixpoint, asked, call.result_type(job)).tables(), asked, graded)
    call.store_solution(fixpoint.group, solution)


def _kept(call: Call, fixpoint: Fixpoint, asked: Asked) -> Solution:
    """Once other members are asked of the same inputs, it is solved whole if that is quick."""
    inputs, tables = call.inputs, [call.tables[symbol] for symbol in fixpoint.inputs]
    params, forms = [inputs.params[name] for name in fixpoint.params], [table.form for table in tables]
    key = call.sizes(fixpoint.sorts), *params, *forms, inputs.device, call.options
    kept = fixpoint.kept  # read once, as another thread may replace it
    if kept and not (kept.key == key and all(map(_same, kept.cells, (table.cells for table in tables)))):
        kept = None
    if kept and _covers(kept.solution, asked):
        return kept.solution
    with torch.inference_mode(False), torch.no_grad():
        whole = None
        if kept and asked and not kept.too_large:
            with suppress(TooLargeError):
                whole = Solution(Searching(call, fixpoint, {}, share=TENTATIVE_SHARE).tables(), {})
        solution = whole or Solution(Searching(call, fixpoint, asked).tables(), asked)
        cells = kept.cells if kept else [_copy(table.cells) for table in tables]
    fixpoint.kept = Kept(key, cells, solution, too_large=kept is not None)
    return solution


def _copy(cells: Any) -> Any:
    """Nothing ever writes to `Tuples`."""
    if isinstance(cells, SparseTable):
        return SparseTable(cells.tuples, _copy(cells.values))
    return cells if isinstance(cells, Tuples) else cells.clone()


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, SparseTable):
        return _same(a.tuples, b.tuples) and _same(a.values, b.values)
    if isinstance(a, Tuples):
        return a is b or all(map(_same, a.columns, b.columns))
    return a.dtype is b.dtype and torch.equal(a, b)
