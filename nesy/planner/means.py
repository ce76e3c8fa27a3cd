"""The last step of a total together with its mean, which an aggregator may take at once."""

from typing import Any

from nesy.kernels.indexing import fold_repeated
from nesy.planner.axes import Value
from nesy.planner.ops import ALL, Op, either


def _step(op: Op) -> tuple[Any, ...]:
    """The method or function that it calls, and its arguments."""
    return (op.parts[-3], *op.parts[-2]) if op.form in ("method", "call") else ()


def with_mean(aggregator: Op, total: Value, count: Any, folds_truths: bool) -> Op:
    """If it `folds_truths`, a total can stand for a truth."""
    if total.op.form == "if":
        arms = (with_mean(aggregator, Value(arm, total.axes), count, folds_truths) for arm in total.op.lazy)
        return either(total.op.parts[0], *arms)
    match _step(total.op):
        case "total", cells, dims, *mask:
            return aggregator.mean_of(cells, dims, count, *mask)
        case "fold", totals, dims if folds_truths:
            return aggregator.mean_of(totals, dims, count)
        case "total_of_product", summation, *factors:
            return aggregator.mean_of_product(summation, count, *factors)
        case function, _, rows, times if function is fold_repeated and not total.axes:
            match _step(rows):
                case "total", cells, dims if 0 not in dims:
                    return aggregator.mean_of(cells, (0, *dims), count, times[ALL, *[None] * len(dims)])
    return aggregator.mean(total.op, count)


def left_to_the_loss(value: Op) -> Op:
    """An axiom's value, whose mean the loss may pool with those of the others."""
    if value.form == "if":
        return either(value.parts[0], *map(left_to_the_loss, value.lazy))
    match _step(value):
        case "mean_of" | "mean_of_product" as name, *arguments:
            return getattr(value.parts[0], f"last_{name}")(*arguments)
    return value
