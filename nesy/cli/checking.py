"""The work of `nesy check`, apart from its options so that it can run without typer."""

import sys
from collections import Counter
from pathlib import Path

from nesy.cli.files import complain, kb_files
from nesy.errors import Diagnostic, KBError
from nesy.language import limits
from nesy.tools.lint import check
from nesy.wording import counted


def check_files(files: list[Path], strict: bool) -> int:
    """Prints what is found, and gives the exit status."""
    paths, unreadable, stopped = list(kb_files(files)), 0, False
    found: dict[Diagnostic, None] = {}  # a file that several include is reported once
    for path in paths:
        try:
            in_file = check(path)
            found |= dict.fromkeys(in_file)
            stopped |= sum(each.severity == "error" for each in in_file) >= limits.ERRORS
        except KBError as error:
            found |= dict.fromkeys(error.diagnostics)
        except OSError as error:
            complain(error)
            unreadable += 1
    for diagnostic in found:
        print(f"{diagnostic}\n", file=sys.stderr)
    counts = Counter(diagnostic.severity for diagnostic in found)
    errors, warnings = counts["error"] + unreadable, counts["warning"]
    summary = f"{counted(len(paths), 'file')}: {counted(errors, 'error')}, {counted(warnings, 'warning')}."
    if stopped:
        summary += f" Checking stops at {limits.ERRORS} errors in a file."
    print(f"Checked {summary}")
    return int(errors > 0 or (strict and warnings > 0))
