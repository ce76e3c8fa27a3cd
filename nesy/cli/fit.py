from pathlib import Path
from typing import Annotated

import typer

from nesy.cli.files import warn, write_atomically
from nesy.cli.shared import (
    AsJson,
    DataPath,
    File,
    SemanticsName,
    Settings,
    load_with_data,
    new_file,
    require,
    semantics_named,
    show,
)


def fit(
    file: File,
    data: DataPath = None,
    semantics: SemanticsName = "product",
    settings: Settings = None,
    steps: Annotated[int, typer.Option(min=1, help="Steps of Adam.")] = 300,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seeds the starting tables.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", callback=new_file, help="Save the tables in a new JSON file, as data for eval."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn a table for each pred that has no grounding, and show them with the report."""
    import json

    from rich.console import Console
    from rich.progress import track

    from nesy.fitting import Fit

    kb, groundings = load_with_data(file, data)
    fitting = Fit(kb, semantics_named(semantics, settings), groundings, steps=steps, seed=seed)
    require(kb, fitting.theory.needs, {*groundings, *fitting.logits})
    for name in fitting.unopposed:
        warn(f"nothing pushes `{name}` down, so it may end up true everywhere. Say where it is false.")
    console = Console(stderr=True)
    for _ in track(range(steps), "Fitting", console=console, transient=True, disable=not console.is_terminal):
        fitting.step()
    unmoved = fitting.finish()
    report = fitting.evaluate().report()
    tables = {name: table.tolist() for name, table in fitting.tables().items()} if out or as_json else {}
    if out:
        write_atomically(out, json.dumps(tables) + "\n")
    if as_json:
        undecided = {name: cells.tolist() for name, cells in unmoved.items()}
        print(json.dumps({**report.to_json(), "tables": tables, "undecided": undecided}))
    else:
        from nesy.cli.tables import truth_table

        for name, table in fitting.tables().items():
            show(truth_table(kb.symbols[name], table, unmoved[name]))
        show(report)
