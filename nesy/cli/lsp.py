from typing import Annotated

import typer


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Serve editors by the Language Server Protocol, on standard input and output."""
    # Some editors pass --stdio unasked, so it is accepted.
    from nesy.extras import require_extra

    require_extra("editor", "The language server")

    from nesy.editor.server import server

    server.start_io()
