from collections import Counter
from typing import Annotated

import typer

from nesy.cli.shared import Files, complain, kb_files
from nesy.errors import Diagnostic, KBError


def check(
    files: Files,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Report every error and warning in .kb files."""
    from nesy.language import limits
    from nesy.language.analysis import Analysis
    from nesy.language.includes import locate
    from nesy.language.signature import counted
    from nesy.language.source import Source
    from nesy.tools.lint import diagnostics

    paths, unreadable, stopped = list(kb_files(files)), 0, False
    found: dict[Diagnostic, None] = {}  # a file that several include is reported once
    for path in paths:
        try:
            analysis = Analysis(Source.read(locate(path)))
            found |= dict.fromkeys(diagnostics(analysis))
            stopped |= len(analysis.errors) >= limits.ERRORS
        except KBError as error:
            found |= dict.fromkeys(error.diagnostics)
        except OSError as error:
            complain(error)
            unreadable += 1
    for diagnostic in found:
        typer.echo(f"{diagnostic}\n", err=True)
    counts = Counter(diagnostic.severity for diagnostic in found)
    errors, warnings = counts["error"] + unreadable, counts["warning"]
    summary = f"{counted(len(paths), 'file')}: {counted(errors, 'error')}, {counted(warnings, 'warning')}."
    typer.echo(f"Checked {summary}" + f" Checking stops at {limits.ERRORS} errors in a file." * stopped)
    if errors or (strict and warnings):
        raise typer.Exit(1)
