"""Breaks one line of an operator, a kernel or a rule, and expects the random trials to notice."""

import functools
import inspect
import sys
import textwrap
from pkgutil import resolve_name

import pytest

from tests.properties.trials import SEEDS, checked

CACHED = type(functools.cache(print))
MUTATIONS = [
    ("semantics.builtin:Product.conjunction", "a * b", "a * b * b"),
    ("semantics.builtin:Lukasiewicz.conjunction", "torch.relu", "torch.abs"),
    ("semantics.aggregators:PowerMean.repeat", "times ** (1 / self.p)", "times"),
    ("semantics.aggregators:MeanOfLogs.lift", "LOG_FALSE", "-99.0"),
    ("kernels.folds:_LogMeanOfTwo.backward", "-ctx.alpha", "ctx.alpha"),
    ("kernels.pooling:of_cells", "rows * rows", "rows"),
    ("kernels.squares:_from_pairs", "doubling / 2", "doubling"),
    ("kernels.folds:_LogOfRoot.backward", "1 / ctx.alpha", "1"),
    ("kernels.chunks:_Recomputed.backward", "+= part_grad", "= part_grad"),
    ("kernels.chain:_sources", "link.coefficient < 0", "False"),
    ("normal.equations:linear", "[(-1, integer(1))]", "[]"),
    ("normal.symmetry:symmetric", "{x: y, y: x}", "{}"),
    (
        "planner.scoping:support",
        "node.conjuncts, node.support + needed",
        "node.conjuncts + needed, node.support",
    ),
    (
        "planner.rules.joining:cases",
        "and_operands(operand) + earlier",
        "and_operands(operand) + goal.without(conjunct)",
    ),
    ("analysis.faults:Faults.relaxed", "Or((fault, c))", "c"),
]


def mutate(monkeypatch, name, old, new):
    """Swaps the function's code, so that every module which imported it runs the mutant."""
    function = inspect.unwrap(resolve_name(f"nesy.{name}"))
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source, f"{name} has changed: give it a new mutation"
    scope = dict(function.__globals__)
    exec(source[source.index("def ") :].replace(old, new), scope)
    monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)


@pytest.fixture(autouse=True)
def empty_caches():
    """A cache would hide a mutant, or keep its results for later tests."""
    modules = [
        module for name, module in sys.modules.items() if name.startswith(("nesy.kernels", "nesy.normal"))
    ]
    cached = [each for module in modules for each in vars(module).values() if isinstance(each, CACHED)]
    for each in cached:
        each.cache_clear()
    yield
    for each in cached:
        each.cache_clear()


@pytest.mark.parametrize(("name", "old", "new"), MUTATIONS, ids=[name for name, _, _ in MUTATIONS])
def test_a_mutant_is_caught(name, old, new, monkeypatch):
    mutate(monkeypatch, name, old, new)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        for _ in checked(SEEDS):
            pass
