import sys
from pathlib import Path
from typing import Annotated

import typer

from nesy.cli.files import complain, kb_files, write_atomically
from nesy.cli.shared import Files
from nesy.errors import KBError, printable


def fmt(
    files: Files,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; fail if a file would change.")
    ] = False,
) -> None:
    """Rewrite .kb files in one layout, keeping comments. With - as the file, filter standard input."""
    failed = False
    for path in kb_files(files):
        try:
            changed = _filter(check) if str(path) == "-" else _rewrite(path, check)
            failed |= changed and check
        except (KBError, OSError) as error:
            complain(error)
            failed = True
    if failed:
        raise typer.Exit(1)


def _rewrite(path: Path, check: bool) -> bool:
    from nesy.language.locating import locate
    from nesy.language.source import Source, file_error
    from nesy.tools.formatter import format_source

    found = locate(path)
    text = format_source(Source.read(found))
    if text.encode() == found.read_bytes():
        return False
    if not check:
        if not path.is_file():
            raise file_error(str(path), "this is not a file of yours to rewrite", "Give a file's path.")
        write_atomically(path, text)
    typer.echo(f"{'Would reformat' if check else 'Reformatted'} {printable(str(path))}")
    return True


def _filter(check: bool) -> bool:
    from nesy.language.source import Source
    from nesy.tools.formatter import format_source

    source = Source.decode(sys.stdin.buffer, "<stdin>")
    text = format_source(source)
    if not check:
        sys.stdout.buffer.write(text.encode())
    return text != source.text
