"""`switchboard status`: the command that prints `admin.overview`, once or continuously."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import sentence
from dsh_switchboard.entrypoints.cli import authority
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    as_person,
    print_json,
    read,
    show,
    table_of,
)

if TYPE_CHECKING:
    from rich.console import RenderableType

    from dsh_switchboard.admin.overview import Overview
    from dsh_switchboard.services.hub import Call

commands = typer.Typer()

# `--json` lists every session, by asking for this many of the most recent ones.
_EVERY_SESSION = 1_000_000
# With `--watch`, a burst of changes is drawn at most this often.
_LEAST_SECONDS_BETWEEN_DRAWS = 0.25
# The overview is drawn this often anyway, since ages grow and hosts die with no change in the
# store.
_REDRAW_SECONDS = 5


@commands.command()
def status(
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep it up to date until Ctrl-C.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what needs your answer, who is doing what, and what is stuck."""
    from dsh_switchboard.admin import overview

    if watch and as_json:
        raise typer.BadParameter(_("--json prints once, so it cannot be used with --watch."))
    if watch:
        with suppress(KeyboardInterrupt):
            as_person(_watch)
    elif as_json:
        view = read(lambda tx: overview.read(tx, _EVERY_SESSION))
        print_json(overview.as_objects(view))
    else:
        show(_rendered(read(overview.read)))


def _rendered(view: "Overview") -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    from dsh_switchboard.admin import overview

    parts: list[RenderableType] = [Text(sentence(overview.headline(view)))]
    # An agent may read the status, and must not be told to run the person's commands.
    for_person = authority.current_agent() is None
    for table in overview.tables(view, with_commands=for_person):
        parts.append(Text(f"\n{table.title}", style="bold"))
        if table.notice:
            parts.append(Text(table.notice))
        parts.append(table_of(table.rows, list(table.rows[0])))
        if table.left_out:
            parts.append(Text(table.left_out, style="dim"))
    if view.approvals and for_person:
        parts.append(
            Text("\n" + _("Answer with `switchboard approve ID` or `switchboard deny ID`."))
        )
    if not view.session_count:
        parts.append(Text(_("Start dsh with `switchboard web`, or try `switchboard demo`.")))
    return Group(*parts)


async def _watch(call: "Call") -> None:
    """Keep showing the overview: in place on a terminal, or anew at each change in a pipe."""
    import anyio
    from rich.live import Live

    from dsh_switchboard.admin import overview

    last_printed = None
    with (
        call.store.feed.subscribe(*overview.TOPICS) as changes,
        Live(screen=sys.stdout.isatty(), auto_refresh=False, redirect_stdout=False) as screen,
    ):
        while True:
            view = await call.store.read(overview.read)
            if sys.stdout.isatty():
                screen.update(_rendered(view), refresh=True)
            else:
                # The objects have fixed times, where the tables have ages that always differ.
                current = overview.as_objects(view)
                if current != last_printed:
                    show(_rendered(view), "")
                last_printed = current
            await anyio.sleep(_LEAST_SECONDS_BETWEEN_DRAWS)
            await changes.wait(_REDRAW_SECONDS)
