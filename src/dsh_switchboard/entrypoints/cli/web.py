"""`switchboard web`: the command that starts dsh's Web UI with Switchboard loaded."""

from pathlib import Path
from typing import Annotated

import typer

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli.shared import as_person

commands = typer.Typer()


@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def web(
    context: typer.Context,
    patch: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="A dsh patch file to apply. Repeatable."),
    ] = None,
) -> None:
    """Start dsh's Web UI with Switchboard.

    Other arguments, such as --port and --no-open, go to `dsh web`.
    """
    from dsh_switchboard.core import launcher
    from dsh_switchboard.core.settings import load_settings

    settings = load_settings()
    _check_store()
    command = launcher.web_command(settings.home, settings.dsh_home, patch or [], context.args)
    launcher.become_dsh(command, settings.dsh_home)


def _check_store() -> None:
    """Open the store once, so that any fault in it is reported before dsh starts.

    Otherwise dsh would start without Switchboard's tools.
    """

    async def nothing(call: object) -> None:
        pass

    try:
        as_person(nothing)
    except SwitchboardError as error:
        if error.reason != "store-unavailable":
            raise
        # A database server may come back, and the sidecar keeps trying.
        typer.echo(_("switchboard: warning: {warning}", warning=error.message), err=True)
