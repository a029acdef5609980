"""`switchboard init`: the command that writes a repository's first `switchboard.toml`."""

from pathlib import Path

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import some_of
from dsh_switchboard.entrypoints.cli.shared import say

commands = typer.Typer()


@commands.command()
def init() -> None:
    """Write switchboard.toml, with the usual setup and checks for this repository."""
    from dsh_switchboard.admin.init import write_project_file

    written = write_project_file(Path.cwd())
    kinds = _(", for {kinds}", kinds=some_of(written.found)) if written.found else ""
    say(_("Wrote {path}{kinds}:\n\n{text}", path=written.path, kinds=kinds, text=written.text))
    if written.left_out:
        say(_("There was no room for the commands of {kinds}.", kinds=some_of(written.left_out)))
    if written.has_checks:
        say(_("These commands have not been run. Look them over, and then:"))
    else:
        say(_("No tests were found, and a run needs a check. Add one to the file, and then:"))
    say("  switchboard run PLAN.md --usd 10")
