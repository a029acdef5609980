"""`switchboard import`: the command that runs `admin.importer`, and prints its report."""

from typing import Annotated

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import printable
from dsh_switchboard.entrypoints.cli.shared import as_person, progress_bar, say

commands = typer.Typer()


@commands.command("import")
def import_(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
    release: Annotated[
        bool, typer.Option("--release", help="Also deliver old pending mail and restart old teams.")
    ] = False,
) -> None:
    """Bring in the data of dsh-forge and dsh-domain-bridge, from DSH_HOME or else ~/.dsh.

    Exits 1 if a record could not be imported. The others are imported all the same.
    """
    from dsh_switchboard.admin import importer
    from dsh_switchboard.admin.install import users_dsh_home

    if dry_run and release:
        raise typer.BadParameter(_("--release cannot be used with --dry-run."))
    home = users_dsh_home()
    with progress_bar(_("Importing")) as begin:
        report = as_person(lambda call: importer.run(call.hub, home, begin, dry_run=dry_run))

    counts = ", ".join(f"{_(kind)}: {count:,}" for kind, count in report.imported.items())
    counts = counts or _("nothing from {home}", home=home)
    if dry_run:
        lines = [_("Would import {counts}.", counts=counts)]
    else:
        lines = [_("Imported {counts}.", counts=counts)]
    if report.known:
        lines.append(_("Imported earlier: {count}.", count=f"{report.known:,}"))
    lines += report.notes
    if release:
        messages, teams = as_person(lambda call: call.store.write(importer.release))
        lines.append(
            _(
                "Released messages: {messages}, teams: {teams}.",
                messages=f"{messages:,}",
                teams=f"{teams:,}",
            )
        )
    elif report.held:
        lines.append(_("Old pending mail and teams are held until `switchboard import --release`."))
    say("\n".join(lines))
    for problem in report.problems:
        typer.echo(printable(_("switchboard: not imported: {problem}", problem=problem)), err=True)
    if report.problems:
        raise typer.Exit(1)
