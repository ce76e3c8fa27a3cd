"""Best worlds without counting, by the integer programming solver HiGHS."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import highspy
import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from nesy.circuits.ground import Ground
from nesy.circuits.inequalities import Inequalities
from nesy.circuits.limits import Budget, Exhausted

LARGEST_COST = 1e5  # that the solver is given, whose tolerances are absolute
POLL_SECONDS = 0.1  # on Windows, Ctrl-C does not end a wait
OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 1e-6,
    # Plain search, with few cuts and heuristics, is several times as fast on Sudokus, colourings and clauses.
    "mip_pool_soft_limit": 1,
    "mip_pscost_minreliable": 0,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
ROWWISE, MINIMIZE = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)

Status = highspy.HighsModelStatus
Marks = np.ndarray | None  # which leaves hold; None if there is no world


class Solver:
    """One formula, encoded once for all its instances."""

    def __init__(self, ground: Ground, budget: Budget) -> None:
        rows = Inequalities(ground, budget)
        literals = np.fromiter(chain(*rows.faces), np.int64)
        self._plain, self._columns = literals >= 0, np.maximum(literals, ~literals)  # per leaf
        self._tops, self._whole = np.array(rows.tops, float), np.array(rows.whole, np.int32)
        self._lows, self._highs = np.array(rows.lows, float), np.array(rows.highs, float)
        self._matrix = csr_array(
            (rows.coefficients, rows.columns, rows.starts), (len(rows.lows), len(rows.tops)), float
        )

    @contextmanager
    def searching(self, leaves: Tensor, budget: Budget) -> Iterator["Search"]:
        """Solves on other threads, so that this one can take Ctrl-C. Each instance has the whole budget."""
        costs, stop = -leaves.detach().cpu().double().numpy().T, threading.Event()

        def solve(instance: np.ndarray) -> Marks:
            return self._cheapest(instance, Budget(budget.memory, budget.seconds), stop)

        pool = ThreadPoolExecutor(torch.get_num_threads(), "nesy solver")
        try:
            yield Search([pool.submit(solve, instance) for instance in costs], leaves)
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _cheapest(self, costs: np.ndarray, budget: Budget, stop: threading.Event) -> Marks:
        """Huge costs, as of logits masked by -1e9, are settled first, so that they drown no small ones."""
        costs = np.nan_to_num(costs, nan=0, posinf=math.inf)
        scale = costs.max(initial=0, where=costs < math.inf) / LARGEST_COST
        marks = self._run(costs / max(scale, 1), budget, stop)
        if scale <= 1 or marks is None:
            return marks
        return self._cheapest(np.where(costs > scale, np.where(marks, 0, math.inf), costs), budget, stop)

    def _run(self, costs: np.ndarray, budget: Budget, stop: threading.Event) -> Marks:
        plain, columns, barred = self._plain, self._columns, costs == math.inf
        lows, tops = np.zeros_like(self._tops), self._tops.copy()
        tops[columns[barred & plain]], lows[columns[barred & ~plain]] = 0, 1
        signed = np.where(barred, 0, np.where(plain, costs, -costs))
        prices = np.bincount(columns, signed, len(tops)).astype(float)
        highs = highspy.Highs()
        for option in (*OPTIONS.items(), ("time_limit", max(budget.left, 0.0))):
            highs.setOptionValue(*option)
        highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))
        matrix: Any = self._matrix
        model = len(tops), matrix.shape[0], matrix.nnz, ROWWISE, MINIMIZE, 0.0, prices, lows, tops
        highs.passModel(
            *model, self._lows, self._highs, matrix.indptr, matrix.indices, matrix.data, self._whole
        )
        highs.run()
        status = highs.getModelStatus()
        if status == Status.kInfeasible:
            return None
        if status == Status.kTimeLimit:
            raise Exhausted(f"more than {budget.seconds:g} seconds")
        if status != Status.kOptimal:
            raise Exhausted(f"more than the solver can do ({highs.modelStatusToString(status)})")
        return self._rounded(np.array(highs.getSolution().col_value))[columns] == plain

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        """The solver's tolerances add up over long rows. To break the formula, they must add up to 1."""
        sums = self._matrix @ np.where(self._whole, values.round(), values)
        if np.abs(sums - sums.clip(self._lows, self._highs)).sum() > 0.5:
            raise Exhausted("more precision than the solver has")
        return values > 0.5


class Search:
    """Instances that are being solved."""

    def __init__(self, instances: list[Future[Marks]], leaves: Tensor) -> None:
        self._instances, self._leaves = instances, leaves

    def ends(self, patience: float = math.inf) -> bool:
        """Waits for all, unless one keeps it waiting for so many seconds."""
        for instance in self._instances:
            waiting = Budget(0, patience)
            while waiting.left > 0 and not instance.done():
                wait([instance], POLL_SECONDS)
            if not instance.done() or instance.exception():
                return False
        return True

    @property
    def ended(self) -> bool:
        return all(instance.done() and not instance.exception() for instance in reversed(self._instances))

    def world(self) -> tuple[Tensor, Tensor]:
        """Per instance whether it has a world, and [leaf, instance], which leaves hold in the best."""
        self.ends()
        possible = torch.zeros(len(self._instances), dtype=torch.bool)
        marked = torch.zeros(self._leaves.shape, dtype=torch.bool)
        for at, instance in enumerate(self._instances):
            if (marks := instance.result()) is not None:
                possible[at], marked[:, at] = True, torch.from_numpy(marks)
        return possible.to(self._leaves.device), marked.to(self._leaves.device)


class Overtaken(Exception):
    """The solver has answered first."""


@dataclass(frozen=True, kw_only=True)
class Race(Budget):
    """For a compilation that runs beside a search."""

    search: Search

    def check(self, items: float = 0) -> None:
        if self.search.ended:
            raise Overtaken
        super().check(items)
