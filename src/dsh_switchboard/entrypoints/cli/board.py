"""`switchboard board`: the command that opens the board without dsh."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli import completion
from dsh_switchboard.entrypoints.cli.shared import as_person, as_text, say

if TYPE_CHECKING:
    from dsh_switchboard.services.hub import Call

commands = typer.Typer()

_LINK_FILE = "board.url"


@commands.command()
def board(
    run: Annotated[
        str | None,
        typer.Argument(
            callback=as_text,
            autocompletion=completion.teams,
            help="A run or a team. Default: the latest run.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Start no browser.")] = False,
) -> None:
    """Open a run's page and the rest of the board, whether or not dsh is running."""
    import webbrowser
    from threading import Thread

    from dsh_switchboard.admin.runs import choosing
    from dsh_switchboard.core.files import write_private_file
    from dsh_switchboard.entrypoints.board import standalone
    from dsh_switchboard.services.money import orphaned_journals

    async def serve(call: "Call") -> None:
        await orphaned_journals.adopt(call.settings, call.store)  # A kill may have left charges.
        team_id = await call.store.read(choosing.team_meant, run, Path.cwd())
        page = f"?view=team&team={team_id}" if team_id else ""

        def announce(links: standalone.Links) -> None:
            url, file = links.lasting + page, call.settings.home / _LINK_FILE
            # The link acts as the person, and a pipe may end in a log that an agent can read.
            if sys.stdout.isatty():
                say(_("Board: {url}", url=url))
            else:
                write_private_file(file, url)
                say(_("The link to the board is in {file}.", file=file))
            say(_("Ctrl-C closes the board, and stops no run."))
            if not no_open:  # A browser may keep this call until its window is closed.
                Thread(target=webbrowser.open, args=[links.for_one_use + page], daemon=True).start()

        await standalone.serve(call.hub, port, announce)

    as_person(serve)
