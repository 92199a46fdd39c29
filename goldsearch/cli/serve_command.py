"""`goldsearch serve`."""

import sys
from contextlib import suppress
from typing import Annotated

from typer import Option, Typer

import goldsearch
from goldsearch.cli.options import IndexOption, JsonOption
from goldsearch.cli.output import counted, print_json, say


def serve(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8079,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="GOLDSEARCH_TOKEN", metavar="TEXT", help="Ask everybody for this token, yourself too."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also answer to this host name, such as a proxy's.")
    ] = None,
    open_page: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Browse, search and label in a web browser."""
    from goldsearch.web.server import listen

    collection = goldsearch.Collection(directory)
    files = len(collection)
    server = listen(host, port, token=token, names=allow_host or ())
    with suppress(KeyboardInterrupt):
        if as_json:
            print_json({"url": server.url, "port": server.listener.getsockname()[1], "token": server.access.token})
            sys.stdout.flush()
        say(f"Serving {counted(files, 'file')} at {server.link} until you press Ctrl-C.")
        if open_page:
            import threading
            import webbrowser

            # A browser in the terminal would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run(collection)


def register(app: Typer) -> None:
    app.command()(serve)
