"""Why a call cannot be part of a graph. That is known before any of its networks runs."""

from nesy.logic.symbols import Numeric
from nesy.tracing.recipe import Recipe


def obstacle(recipe: Recipe) -> str | None:
    job, entries = recipe.compiled.job, {entry.name: entry for entry in recipe.entries}
    lifter = job.shared.lifter
    if recipe.settings.reaches_others:
        return "its semantics uses a tensor that is none of its attributes"
    if job.fixpoints:
        return "the rounds of a recursive def depend on the data"
    if job.draws:
        return "the shapes of a sample depend on the data"
    used = {symbol: entries.get(lifter.original(symbol).name) for symbol in job.symbols}
    for entry in filter(None, used.values()):
        if entry.wrapper == "tuples":
            return f"the shapes in a join with `{entry.name}` depend on the data"
    networks = {
        symbol: len(symbol.arguments) - (entry.wrapper in ("softmax", "multilabel"))
        for symbol, entry in used.items()
        if entry and entry.is_callable
    }
    if networks:
        _, normalizer = recipe.compiled.settled(recipe.settings.semantics(()))
        demands = job.demands(tuple(networks.items()), normalizer.crisp_decides)
        for symbol in networks:
            types = lifter.original(symbol).arguments
            by_value = symbol in lifter.uses and Numeric.REAL not in types and Numeric.VECTOR not in types
            if by_value or symbol not in (*demands.whole, *demands.everywhere):
                return f"the rows on which `{lifter.original(symbol).name}` runs depend on the data"
    return None
