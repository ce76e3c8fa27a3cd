import sys
from pathlib import Path
from typing import Annotated

import typer

from nesy.cli.files import write_atomically
from nesy.errors import NesyError, printable


def wordnet(
    classes: Annotated[Path, typer.Argument(metavar="CLASSES", help="A text file with a class name a line.")],
    sense: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=SENSE", help="Say what a class means: seal=seal.n.09, or gadwall=duck."),
    ] = None,
    at_least: Annotated[
        int, typer.Option(min=1, metavar="N", help="Divide into N macroclasses or more.")
    ] = 2,
    include: Annotated[
        str | None, typer.Option(metavar="FILE", help="Start by including this file, such as flpn.kb.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write to a new file.")] = None,
    list_senses: Annotated[
        bool,
        typer.Option("--list-senses", help="Show each class's senses instead, with * at the chosen one."),
    ] = False,
) -> None:
    """Group class names into macroclasses with WordNet, and write them as .kb text."""
    overrides = [[part.strip() for part in override.rpartition("=")[::2]] for override in sense or []]
    if not all(name and meant for name, meant in overrides):
        raise typer.BadParameter("write CLASS=SENSE, such as seal=seal.n.09.", param_hint="--sense")
    if out and out.exists():
        raise typer.BadParameter(f"{out} exists already.", param_hint="--out")
    names = _class_names(classes)

    from nesy.wordnet import derive_hierarchy

    hierarchy = derive_hierarchy(names, senses=dict(overrides), at_least=at_least)
    text = hierarchy.describe_senses() if list_senses else hierarchy.to_kb(include)
    if out:
        write_atomically(out, text)
    else:
        typer.echo(text.encode(), nl=False)  # a .kb file is UTF-8, whatever the terminal is
    print(f"{len(names)} classes in {len(hierarchy.macroclasses)} macroclasses.", file=sys.stderr)
    if hierarchy.unplaced:
        print(
            f"warning: WordNet has no place for {printable(', '.join(hierarchy.unplaced))}. "
            "Each is a macroclass of its own until you give --sense CLASS=WORD.",
            file=sys.stderr,
        )


def _class_names(path: Path) -> list[str]:
    from nesy.data.lists import read_list

    places: dict[str, str] = {}
    for name, place in read_list(path):
        if places.setdefault(name, place) != place:
            raise NesyError(f"{place}: `{name}` is already at {places[name]}.")
    if not places:
        raise NesyError(f"{path}: there is no class name in this file.")
    return list(places)
