from typing import Annotated

import typer

from nesy.cli.shared import Files


def check(
    files: Files, strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False
) -> None:
    """Report every error and warning in .kb files."""
    from nesy.cli.checking import check_files

    raise typer.Exit(check_files(files, strict))
