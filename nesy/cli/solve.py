from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from nesy.cli.shared import AsJson, DataPath, File, Queries, load_with_data, require

if TYPE_CHECKING:
    from nesy.logic.symbols import Symbol


def solve(file: File, data: DataPath = None, queries: Queries = None, as_json: AsJson = False) -> None:
    """Show the most probable world in which every axiom holds, or probabilities given the axioms."""
    kb, groundings = load_with_data(file, data)

    from nesy.cli.answers import print_tables, symbols_read

    theory = kb.compile("probability")
    needs = [
        kb.symbols[name] for name in (*theory.needs, *symbols_read(kb, queries or ())) if name in kb.symbols
    ]
    for symbol in needs:
        if symbol.kind == "pred" and symbol.name not in groundings:
            groundings[symbol.name] = _fair_coins(symbol, groundings.sizes)
    require(kb, {symbol.name for symbol in needs}, groundings)
    posterior = theory.condition(**groundings)
    if queries:
        print_tables(kb, "query", {name: posterior.query(name) for name in queries}, as_json)
    elif posterior.best or as_json:
        print_tables(kb, "best", posterior.best, as_json)
    else:
        print("The axioms can hold together. They read no pred over sorts, so there is no table to show.")


def _fair_coins(pred: Symbol, sizes: Mapping[str, int]) -> object:
    import torch

    from nesy.fitting import table_shape

    if pred.sorts != pred.arguments:
        return lambda first, *_: torch.full((len(first),), 0.5, dtype=torch.float64)
    return torch.full(table_shape(pred, sizes), 0.5, dtype=torch.float64)
