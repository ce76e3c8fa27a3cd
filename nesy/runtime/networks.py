"""A callable that stands for a table. It computes each tuple at most once per call of the theory."""

import inspect
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from nesy.kernels.indexing import every_tuple
from nesy.kernels.joins import Tuples, keys_of
from nesy.logic.symbols import Numeric, Sort, Symbol, type_name
from nesy.runtime import tables
from nesy.runtime.groundings import Grounding
from nesy.runtime.inputs import Inputs, holds_floats, wrong
from nesy.runtime.tables import Table

CLASSIFIER_HINT = " A classifier goes inside `nesy.softmax` or `nesy.multilabel`."
Arguments = Callable[[Tuples], Sequence[Tensor]]  # members as for `func`, numbers or vectors


class Network:
    def __init__(
        self, original: Symbol, grounding: Grounding, sizes: tuple[int, ...], inputs: Inputs
    ) -> None:
        """`sizes` are those of the arguments that choose a row."""
        self.original, self.grounding, self.sizes, self.inputs = original, grounding, sizes, inputs
        self.encoding = tables.encoding_of(original, grounding.wrapper)
        self.computed: Tuples | None = None  # None with values: every tuple
        self.values: Tensor | None = None

    @property
    def complete(self) -> bool:
        return self.values is not None and len(self.values) == math.prod(self.sizes)

    def compute(self, wanted: Tuples | None, arguments: Arguments | None) -> bool:
        """Adds the tuples that are missing; None asks for all. Says whether anything changed."""
        if self.complete:
            return False
        if wanted is None and self.values is None and arguments is None and len(self.sizes) < 2:
            sorts = self.original.arguments[: len(self.sizes)]
            self.values = self._run([self._individuals(sort, None) for sort in sorts], math.prod(self.sizes))  # type: ignore[arg-type]
            return True
        if wanted is None:
            wanted = Tuples(every_tuple(self.sizes, self.inputs.device), self.sizes)
        if self.computed is not None:
            missing = ~self.computed.holds(*wanted.columns)
            wanted = Tuples(tuple(column[missing] for column in wanted.columns), self.sizes)
            if not len(wanted):
                return False
        values = self._run(self._given(wanted, arguments), len(wanted) if self.sizes else 1)
        if self.computed is not None and self.values is not None and len(self.computed):
            columns = [torch.cat(pair) for pair in zip(self.computed.columns, wanted.columns, strict=True)]
            order = keys_of(self.sizes, columns)[0].argsort()
            wanted, values = (
                Tuples(tuple(c[order] for c in columns), self.sizes),
                torch.cat([self.values, values])[order],
            )
        self.computed, self.values = wanted, values
        return True

    def _given(self, wanted: Tuples, arguments: Arguments | None) -> list[Tensor]:
        if arguments is None:
            pairs = zip(self.original.arguments, wanted.columns, strict=False)
            return [self._individuals(sort, column) for sort, column in pairs]  # type: ignore[arg-type]
        return [
            self._individuals(type, column - type.low)
            if isinstance(type, Sort)
            else column.to(torch.int64 if type is Numeric.INT else self.inputs.float_type, copy=True)
            for type, column in zip(self.original.arguments, arguments(wanted), strict=False)
        ]

    def _individuals(self, sort: Sort, positions: Tensor | None) -> Tensor:
        """Always a copy, so that a network which works in place changes no input."""
        individuals = self.inputs.individuals.get(sort.name)
        if individuals is not None:
            individuals = individuals.to(self.inputs.device)
            return individuals.clone() if positions is None else individuals.index_select(0, positions)
        return (
            torch.arange(self.sizes[0], device=self.inputs.device) if positions is None else positions
        ) + sort.low

    def _run(self, arguments: list[Tensor], rows: int) -> Tensor:
        symbol, classifier = self.original, self.grounding.is_classifier
        wide = classifier or symbol.result is Numeric.VECTOR
        try:
            values = self.grounding.source(*arguments)
        except Exception as error:
            if rows:
                raise self._failure(error, arguments)  # noqa: B904
            values = self._nothing(arguments, wide)  # many networks cannot take an empty batch
        if not isinstance(values, Tensor):
            raise wrong(symbol, f"has a callable that returned a {type(values).__name__}, not a tensor.")
        if not arguments and values.ndim == wide:
            values = values[None]
        if not wide and values.shape[1:] == (1,):
            values = values[:, 0]
        if values.ndim != 1 + wide or len(values) != rows:
            shape = (
                f"[{rows}, {symbol.arguments[-1].name if classifier else 'vector'}]" if wide else f"[{rows}]"
            )  # type: ignore[union-attr]
            hint = CLASSIFIER_HINT * (symbol.kind == "pred" and not wide and values.ndim == 2)
            raise wrong(
                symbol, f"has a callable that must return {shape}, but returned {list(values.shape)}.{hint}"
            )
        if classifier and isinstance(symbol.arguments[-1], Sort):
            self.inputs.note_size(symbol.arguments[-1], values.shape[1], symbol)
        return tables.typed(symbol, values, self.inputs)

    def _failure(self, error: Exception, arguments: list[Tensor]) -> Exception:
        """A wrong number of arguments is a wrong grounding; any other error is the callable's own."""
        symbol, source = self.original, self.grounding.source
        try:
            inspect.signature(source.forward if isinstance(source, nn.Module) else source).bind(*arguments)
        except TypeError:
            given = ", ".join(map(type_name, symbol.arguments[: len(arguments)]))
            hint = CLASSIFIER_HINT * (symbol.kind == "pred" and not self.grounding.is_classifier)
            return wrong(symbol, f"has a callable that cannot take one tensor each for ({given}).{hint}")
        except ValueError:
            pass  # a built-in function has no signature
        shapes = ", ".join(f"{list(x.shape)} {x.dtype}" for x in arguments)
        error.add_note(f"Raised by the grounding of `{symbol.name}`, which was given {shapes or 'nothing'}.")
        return error

    def _nothing(self, arguments: list[Tensor], wide: bool) -> Tensor:
        """No rows, still connected to the network's weights and inputs."""
        symbol, source = self.original, self.grounding.source
        width = self.inputs.known_size(symbol.arguments[-1]) if self.grounding.is_classifier else 1  # type: ignore[arg-type]
        values = torch.zeros(
            (0, width or 1) if wide else (0,), dtype=self.inputs.float_type, device=self.inputs.device
        )
        if not holds_floats(symbol):
            return values.bool() if symbol.kind == "rel" else values.long()
        weights = source.parameters() if isinstance(source, nn.Module) else ()
        return sum((tensor.sum() for tensor in (*weights, *arguments) if tensor.requires_grad), values)

    def table(self, symbol: Symbol, dense_cells: int, *, validate: bool, may_wait: bool) -> Table:
        assert self.values is not None
        if self.complete:
            cells = self.values.reshape((*self.sizes, *self.values.shape[1:]))
            return tables.checked(
                symbol, self.encoding, cells, self.inputs, validate=validate, may_wait=may_wait
            )
        assert self.computed is not None
        rows = tables.checked(
            symbol, self.encoding, self.values, self.inputs, validate=validate, may_wait=may_wait
        )
        size = math.prod((*self.sizes, *self.values.shape[1:]))
        dense = tables.worth_dense(size, self.values.numel(), dense_cells)
        return tables.spread(rows, self.computed, tables.filler(symbol, self.encoding), dense=dense)
