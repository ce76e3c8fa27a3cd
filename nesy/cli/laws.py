from typing import Annotated

import typer

from nesy.cli.shared import semantics_named, show
from nesy.errors import NesyError


def laws(
    semantics: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="product, log, lukasiewicz, godel, probability, or module:Class. Default: all.",
        ),
    ] = None,
) -> None:
    """Show which laws of logic a semantics obeys, with counterexamples, and how it learns."""
    import torch

    from nesy.semantics import NAMED
    from nesy.testing import find_laws
    from nesy.testing.tables import in_detail, side_by_side

    torch.set_num_threads(1)  # the tensors are small, and on a busy machine threads wait for each other
    if semantics is None:
        show(side_by_side({name: each() for name, each in NAMED.items()}))
        show("\nFor counterexamples, run `nesy laws --semantics NAME`.")
        return
    found = semantics_named(semantics)
    verdicts = find_laws(found)
    for part in in_detail(found, verdicts):
        show(part)
    if wrong := [law.value for law, verdict in verdicts.items() if verdict.wrongly_declared]:
        raise NesyError(
            f"{type(found).__name__} declares laws that it breaks: {', '.join(wrong)}. "
            "Remove them from its `laws`, or plans may give wrong values."
        )
