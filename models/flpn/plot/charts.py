"""Charts with a line for each run. Names stay out of them: the page sets those, in any script."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from flpn.plot.pictures import address, colour
from flpn.scores import Evaluation, harmonic_mean

Log = Sequence[Mapping[str, Any]]  # an entry for each epoch

CURVE_POINTS = 300
DOTTED_UP_TO = 30  # epochs
STYLE: dict[Any, Any] = {
    "axes.edgecolor": "#b9bec8",
    "axes.grid": True,
    "axes.labelcolor": "#5b6270",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eceef2",
    "svg.hashsalt": "flpn",
    "text.usetex": False,
    "xtick.color": "#5b6270",
    "ytick.color": "#5b6270",
}


@dataclass(frozen=True)
class AxiomCharts:
    name: str
    truth: str
    admitted: str


def axiom_charts(logs: Sequence[Log]) -> list[AxiomCharts]:
    names = dict.fromkeys(name for log in logs for entry in log for name in entry["axioms"])
    return [
        AxiomCharts(name, _over_epochs(logs, name, "truth"), _over_epochs(logs, name, "admitted"))
        for name in names
    ]


def _over_epochs(logs: Sequence[Log], axiom: str, measure: str) -> str:
    def draw(axes: Axes) -> None:
        for run, log in enumerate(logs):
            entries = [entry for entry in log if axiom in entry["axioms"]]
            values = np.array([entry["axioms"][axiom][measure] for entry in entries], dtype=float)
            if measure == "truth":  # an idle axiom has none to show
                values[[not entry["axioms"][axiom]["admitted"] for entry in entries]] = np.nan
            marker = "." if len(entries) <= DOTTED_UP_TO else ""
            axes.plot([entry["epoch"] for entry in entries], values, color=colour(run), marker=marker)
        top = 1 if measure == "truth" else max(1, axes.dataLim.ymax)
        axes.set(xlabel="epoch", ylabel="truth" if measure == "truth" else "tuples a step")
        axes.set_ylim(-0.04 * top, 1.06 * top)
        if top > 1:
            axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))

    return _chart(draw, 2.7, 1.7)


def calibration_charts(evaluations: Sequence[Evaluation | None]) -> list[str]:
    """S against U, and H against γ, for the runs that have test images of both kinds."""
    curves = [
        (colour(run), evaluation, *_thinned(evaluation))
        for run, evaluation in enumerate(evaluations)
        if evaluation and "H" in evaluation.metrics()
    ]

    def seen_against_unseen(axes: Axes) -> None:
        for ink, evaluation, _, unseen, seen in curves:
            axes.plot(unseen, seen, color=ink)
            axes.plot(evaluation.metrics()["U"], evaluation.metrics()["S"], "o", color=ink, clip_on=False)
        axes.set(xlabel="U: unseen accuracy, %", ylabel="S: seen accuracy, %", xlim=(0, 103), ylim=(0, 103))

    def mean_against_gamma(axes: Axes) -> None:
        for ink, evaluation, gammas, unseen, seen in curves:
            axes.plot(gammas, harmonic_mean(unseen, seen), color=ink)
            axes.plot(evaluation.gamma, evaluation.metrics()["H"], "o", color=ink, clip_on=False)
        axes.set(xlabel="γ: taken off the seen classes' scores", ylabel="H, %", ylim=(0, 103))

    return [_chart(draw, 5, 3.4) for draw in (seen_against_unseen, mean_against_gamma) if curves]


def _thinned(evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    turns = np.quantile(evaluation.curve()[0], np.linspace(0, 1, CURVE_POINTS))
    return evaluation.curve(np.sort(np.append(turns, evaluation.gamma)))


def _chart(draw: Callable[[Axes], None], width: float, height: float) -> str:
    content = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(content, format="svg", metadata={"Date": None})
    return address(content.getvalue(), "svg+xml")
