import sys
from enum import StrEnum
from typing import Annotated

import typer

from nesy.cli.shared import File, SemanticsName, Settings, semantics_named, show
from nesy.errors import did_you_mean


class Emit(StrEnum):
    PLAN = "plan"
    PYTHON = "python"
    LATEX = "latex"


def compile(
    file: File,
    semantics: SemanticsName = "product",
    settings: Settings = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="SORT=N", help="The size of an open sort. May be repeated.")
    ] = None,
    emit: Annotated[Emit, typer.Option(help="The plan, an importable module, or a LaTeX page.")] = Emit.PLAN,
) -> None:
    """Show each axiom's formula, normal form, plan and PyTorch code. Needs no data."""
    from nesy.knowledge import load

    kb = load(file)
    sizes = _sizes(size or [], [name for name, members in kb.sorts.items() if members is None])
    if emit is Emit.LATEX:
        from nesy.tools.latex import to_latex

        print(to_latex(kb.text), end="")
        return
    theory = kb.compile(semantics_named(semantics, settings))
    if emit is Emit.PYTHON:
        print(theory.to_python(**sizes), end="")
    elif sys.stdout.isatty():
        show(theory.explain(**sizes))
    else:
        typer.echo(theory.explain(**sizes))  # whole lines, so that the code can be copied


def _sizes(settings: list[str], open_sorts: list[str]) -> dict[str, int]:
    sizes = {}
    for setting in settings:
        name, _, count = (part.strip() for part in setting.partition("="))
        if not (count.isdecimal() and len(count) < 19):
            raise typer.BadParameter(f"`{setting}` is not of the form Image=64.", param_hint="--size")
        if name not in open_sorts:
            remedy = did_you_mean(name, open_sorts, f"The open sorts are: {', '.join(open_sorts) or 'none'}.")
            raise typer.BadParameter(f"`{name}` is not an open sort. {remedy}", param_hint="--size")
        sizes[name] = int(count)
    return sizes
