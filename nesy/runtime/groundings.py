"""Wrappers that say how a tensor or a callable stands for a symbol."""

from dataclasses import dataclass
from typing import Any, Literal

Wrapper = Literal["sigmoid", "softmax", "multilabel", "log_truth", "tuples"]


@dataclass(eq=False)
class Grounding:
    wrapper: Wrapper | None
    source: Any  # a tensor, or a callable that stands for one

    @property
    def is_classifier(self) -> bool:
        return self.wrapper in ("softmax", "multilabel") and callable(self.source)

    def __repr__(self) -> str:
        return f"nesy.{self.wrapper}({self.source!r})" if self.wrapper else repr(self.source)


def sigmoid(logits: Any) -> Grounding:
    """A `pred` whose truths are the sigmoid of these logits."""
    return Grounding("sigmoid", logits)


def softmax(logits: Any) -> Grounding:
    """A `pred` whose truths are a softmax over its last argument. A callable returns that axis."""
    return Grounding("softmax", logits)


def multilabel(logits: Any) -> Grounding:
    """As `sigmoid`, but a callable does not get the last argument, and returns that axis."""
    return Grounding("multilabel", logits)


def log_truth(logarithms: Any) -> Grounding:
    """A `pred` given by the logarithms of its truths."""
    return Grounding("log_truth", logarithms)


def tuples(rows: Any) -> Grounding:
    """A `rel` that holds for these rows, of shape [n, arity]. In a guard it is joined, never made dense."""
    return Grounding("tuples", rows)
