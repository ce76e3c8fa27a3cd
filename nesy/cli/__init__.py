"""The `nesy` command. Its subcommands are registered in app.py."""

import sys
from pathlib import Path

from nesy.cli.files import complain
from nesy.errors import NesyError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Names may be in any script. A terminal shows what it can, and a file gets UTF-8.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        match sys.argv[1:]:
            # This runs on every save, and importing typer would take as long as the check.
            case ["check", *files] if files and not any(file.startswith("-") for file in files):
                from nesy.cli.checking import check_files

                sys.exit(check_files([Path(file) for file in files], strict=False))
            case _:
                from nesy.cli.app import app

                app(prog_name="nesy")
    except (NesyError, OSError) as error:
        complain(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
