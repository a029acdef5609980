"""`switchboard db`: the commands that back up, restore, prune and move the store."""

from pathlib import Path
from typing import Annotated

import typer

from dsh_switchboard.core.clock import DAY_MS
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli.shared import as_person, progress_bar

commands = typer.Typer()
db = typer.Typer(no_args_is_help=True, help="Back up, restore, prune or move the store.")
commands.add_typer(db, name="db")


@db.command()
def backup(
    file: Annotated[Path | None, typer.Argument(show_default="a new file in backups/")] = None,
) -> None:
    """Write a snapshot of the store to one file. Safe while dsh runs."""
    from dsh_switchboard.admin import backup
    from dsh_switchboard.core.settings import load_settings

    typer.echo(backup.back_up(load_settings(), file))


@db.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Replace the store's contents with a backup. Stop dsh first."""
    from dsh_switchboard.admin import backup
    from dsh_switchboard.core.settings import load_settings

    kept = backup.restore(load_settings(), file)
    typer.echo(_("Restored {file}. What the store held before is in {kept}.", file=file, kept=kept))


@db.command()
def prune(
    days: Annotated[int, typer.Option(min=0, max=36_500, help="Keep this many days.")] = 30,
) -> None:
    """Delete what is old and settled. Unread mail and the totals of cost stay."""
    from dsh_switchboard.admin import pruning

    counts = as_person(lambda call: pruning.prune(call.settings, call.store, days * DAY_MS))
    for kind, count in counts.items():
        if count or kind == "messages":  # One line is always printed, even if nothing was deleted.
            typer.echo(_("Deleted {count} {kind}.", count=f"{count:,}", kind=_(kind)))


@db.command()
def copy() -> None:
    """Copy the SQLite store into the empty database at DSH_SWITCHBOARD_DB. Stop dsh first."""
    from dsh_switchboard.admin import backup
    from dsh_switchboard.core.settings import load_settings

    with progress_bar(_("Copying")) as begin:
        rows, location = backup.move_to_server(load_settings(), begin)
    typer.echo(
        _(
            "Copied {rows} rows to {location}, and verified them. The SQLite file is kept.",
            rows=f"{rows:,}",
            location=location,
        )
    )
