"""Making the tables that a job reads: from tensors, from the file, and by running networks."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from nesy.analysis.demands import Demands
from nesy.errors import GroundingError
from nesy.kernels.chunks import refuse_above
from nesy.kernels.joins import Tuples
from nesy.kernels.lasting import lasting
from nesy.kernels.waiting import Waiting
from nesy.logic.symbols import Sort, Symbol
from nesy.planner.situation import Form, holds_floats, most_rows
from nesy.runtime import sparse, tables
from nesy.runtime.call import Call
from nesy.runtime.deriving import derive_crisp
from nesy.runtime.drawing import draw_for, start
from nesy.runtime.inputs import wrong
from nesy.runtime.jobs import Job
from nesy.runtime.networks import ByValue, Network
from nesy.runtime.piles import piles_of, store_if_sound
from nesy.runtime.tables import Table
from nesy.runtime.validation import Check
from nesy.semantics.aggregators import checked_alpha, checked_p


def _checked_sample(size: float) -> None:
    if not (1 <= size < math.inf and size == int(size)):
        raise ValueError(f"`sample` must be a whole number from 1 up, but is {size}")


SETTINGS: dict[str, Callable[[float], object]] = {
    "p": checked_p,
    "alpha": checked_alpha,
    "sample": _checked_sample,
}


def prepare(call: Call, job: Job) -> None:
    original, networks = call.shared.lifter.original, networks_of(call, job)
    missing = [symbol for symbol in job.symbols if symbol not in call.tables and symbol not in networks]
    for symbol in map(original, missing):
        if symbol.table is None and symbol.name not in call.inputs.groundings:
            raise wrong(symbol, f"has no grounding. Pass `{symbol.name}=…` to the call or to `bind`.")
    for symbol, given in networks.items():
        if symbol is original(symbol) and None in map(call.inputs.known_size, symbol.sorts[given:]):
            _run(call, symbol, given, None)  # only a classifier's output can show this size
    _check_sizes(call, job)
    for pile in piles_of(call, missing):
        store_if_sound(call, *pile)
    missing = [symbol for symbol in missing if symbol not in call.tables]
    typed = {symbol: tensor for symbol in missing if (tensor := _typed(call, symbol)) is not None}
    if call.waiting is Waiting.RARE:
        _read_ahead(call, job, typed, networks)
    for symbol in missing:
        _store(call, symbol, typed.get(symbol))
    for symbol, network in call.networks.items():
        if symbol not in call.tables and network.complete:
            call.store(symbol, network.table(symbol, True, call.checking))
    for draw in job.draws:
        start(call, draw)
    if networks or job.draws:
        _run_networks(call, job, networks | requests_of(job))
    derive_crisp(call, job)


def networks_of(call: Call, job: Job) -> dict[Symbol, int]:
    """Each symbol that a callable grounds, with how many arguments that is given."""
    original, groundings = call.shared.lifter.original, call.inputs.groundings
    return {
        symbol: len(symbol.arguments) - grounding.is_classifier
        for symbol in job.symbols
        if (grounding := groundings.get(original(symbol).name)) and not isinstance(grounding.source, Tensor)
    }


def requests_of(job: Job) -> dict[Symbol, int]:
    """A draw is made as a network is run: for the tuples that need it, once its guard can be read."""
    return {draw.request.symbol: len(draw.request.arguments) for draw in job.draws}


def _check_sizes(call: Call, job: Job) -> None:
    call.sizes(job.sorts)
    for label, first, second in job.diagonals:
        if call.size(first) != call.size(second):
            other = f"{first.name}, which has {call.size(first)}, in a `diag` in {label}"
            raise wrong(second, f"has {call.size(second)} members, but is paired with {other}.")
    for name, key, label in job.settings:
        try:
            SETTINGS[key](call.inputs.params[name])
        except ValueError as error:
            raise GroundingError(f"the param `{name}` sets a quantifier in {label}, where {error}.") from None
    for name in job.whole_params & call.inputs.fractional:
        problem = f"helps to choose a member, so it must be whole, but is {call.inputs.params[name]}"
        raise GroundingError(f"the param `{name}` {problem}.")


def _typed(call: Call, symbol: Symbol) -> Tensor | None:
    grounding = call.inputs.groundings.get(symbol.name)
    if grounding is None or grounding.wrapper == "tuples":
        return None
    return tables.typed(symbol, grounding.source, call.inputs)


def _read_ahead(call: Call, job: Job, typed: Mapping[Symbol, Tensor], given: Mapping[Symbol, int]) -> None:
    """One wait shows whether the tensors are sound, and the tables of the networks that run everywhere."""
    for symbol in _demands(call, job, given).whole if given and not job.draws else ():
        if _run(call, symbol, given[symbol], None):
            call.tables.pop(symbol, None)  # it had only some of the rows
    computed = {
        s: n.values for s, n in call.networks.items() if s not in call.tables and n.values is not None
    }
    call.checking.read_ahead((check_for(call, s, x), x) for s, x in {**typed, **computed}.items())


def check_for(call: Call, symbol: Symbol, tensor: Tensor) -> Check:
    encoding = tables.encoding_of(symbol, call.inputs.groundings[symbol.name].wrapper)
    return Check(symbol, encoding, tensor, call.inputs)


def _store(call: Call, symbol: Symbol, typed: Tensor | None) -> None:
    grounding = call.inputs.groundings.get(symbol.name)
    if grounding is None:
        call.store(symbol, _file_table(call, symbol))
    elif typed is None:
        call.store(symbol, _relation(call, symbol, grounding.source))
    else:
        call.store(symbol, check_for(call, symbol, typed)(typed, call.checking), grounding.source)


def _relation(call: Call, symbol: Symbol, rows: Tensor) -> Table:
    """A graph is often passed again unchanged, and comparing it is far cheaper than sorting it."""
    sizes, device = call.sizes(symbol.sorts), call.inputs.device
    key, kept = (sizes, device, rows.device, rows.dtype), call.compiled.relations.get(symbol)
    if kept is None or kept[0] != key or not torch.equal(kept[1], rows):
        with lasting():
            rows = rows.clone()
            kept = call.compiled.relations[symbol] = key, rows, sparse.relation(symbol, rows, sizes, device)
    return kept[2]


def _file_table(call: Call, symbol: Symbol) -> Table:
    inputs, sizes, dense = call.inputs, call.sizes(symbol.sorts), call.options.costs.dense_table
    result = inputs.known_size(symbol.result) if isinstance(symbol.result, Sort) else None
    key = sizes, result, dense, inputs.device, holds_floats(symbol) and inputs.float_type
    kept = call.compiled.file_tables.get(symbol)
    if kept is None or kept[0] != key:
        with lasting():
            kept = call.compiled.file_tables[symbol] = key, sparse.from_file(symbol, sizes, inputs, dense)
    return kept[1]


def _demands(call: Call, job: Job, given: Mapping[Symbol, int]) -> Demands:
    demands = job.demands(tuple(given.items()), call.normalizer.crisp_decides)
    may_rerun = call.checking.may_wait and not call.replayed
    for symbol in demands.shielded.difference(call.shared.lifter.draws) if may_rerun else ():
        _network(call, symbol, given[symbol]).shielded = True
    return demands


def _run_networks(call: Call, job: Job, given: Mapping[Symbol, int]) -> None:
    demands = _demands(call, job, given)
    expected: dict[Symbol, float] = {}
    draws = call.shared.lifter.draws
    for symbol in demands.whole:
        _compute(call, symbol, given[symbol], None)
    for at in range(len(demands.rounds)):
        symbols, batch = job.rows(demands, at, call.faulty.intersection(job.symbols))
        derive_crisp(call, job, (*batch.symbols, *symbols))
        if not (call.waiting.can_read or job.draws) and demands.everywhere.issuperset(symbols):
            for symbol in symbols:
                _compute(call, symbol, given[symbol], None)
            continue
        found: dict[Symbol, list[tuple[Tensor, ...]]] = {}
        program = call.program(batch)
        for members, section in zip(call.run(batch, program=program), program.sections, strict=True):
            symbol = symbols[section.members[0]]
            found.setdefault(symbol, []).append(members)
            expected[symbol] = expected.get(symbol, 0) + section.rows
        for symbol, parts in found.items():
            sorts = symbol.sorts[: given[symbol]]
            sizes = call.sizes(sorts)
            wanted = (
                Tuples.union(parts, [sort.low for sort in sorts], sizes) if sorts and all(sizes) else None
            )
            if symbol in draws:
                draw_for(call, draws[symbol], wanted)
                continue
            dense = sparse.holds_rows_densely(
                symbol, call.sizes(symbol.sorts), len(sorts), expected[symbol], call.options.costs
            )
            _compute(call, symbol, len(sorts), wanted, dense or wanted is None)


def _network(call: Call, symbol: Symbol, given: int) -> Network:
    if symbol not in call.networks:
        original, inputs = call.shared.lifter.original(symbol), call.inputs
        known, sizes = call.integers.setdefault(original, ByValue()), call.sizes(symbol.sorts[:given])
        grounding = inputs.groundings[original.name]
        call.networks[symbol] = Network(original, grounding, sizes, inputs, known, call.snapshot)
    return call.networks[symbol]


def _compute(call: Call, symbol: Symbol, given: int, wanted: Tuples | None, dense: bool = True) -> None:
    if _run(call, symbol, given, wanted):
        call.store(symbol, call.networks[symbol].table(symbol, dense, call.checking))


def _run(call: Call, symbol: Symbol, given: int, wanted: Tuples | None) -> bool:
    """Runs a network on the wanted tuples, or on all. Says whether that gave new rows."""
    network = _network(call, symbol, given)
    original, sizes = network.original, network.sizes
    if wanted is None:
        refuse_above(most_rows(call.memory), math.prod(sizes), f"the callable for `{original.name}`")
    return network.compute(wanted, None if symbol is original else partial(_arguments, call, symbol, given))


def _arguments(call: Call, symbol: Symbol, given: int, wanted: Tuples) -> Sequence[Tensor]:
    relation, batch = call.shared.arguments(symbol, given)
    call.tables[relation] = Table(Form("tuples"), wanted)
    columns, cells = call.run(batch)[0], call.cells(batch)
    finite = {name: tables.finite(table, call.waiting.can_read) for name, table in cells.items()}
    if all(finite[name] is table for name, table in cells.items()):
        return columns
    # A plan also computes tuples that nobody wants, and a NaN in those would reach the gradients.
    dtype = next((column.dtype for column in columns if column.is_floating_point()), torch.float32)
    clean = call.run_function(call.program(batch).run, finite, dtype)[0]
    return [torch.where(x == column, x, column.detach()) for x, column in zip(clean, columns, strict=True)]
