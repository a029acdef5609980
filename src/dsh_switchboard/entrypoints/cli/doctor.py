"""`switchboard doctor`: the command that prints the findings of `admin.doctor`."""

from typing import Annotated

import typer

from dsh_switchboard.entrypoints.cli.authority import is_agents_command
from dsh_switchboard.entrypoints.cli.shared import AsJson, print_json, say

commands = typer.Typer()

_LEVEL_WIDTH = 8
_ID_WIDTH = 13
_UNDER_THE_FINDING = " " * (_LEVEL_WIDTH + _ID_WIDTH)


@commands.command()
def doctor(
    notify: Annotated[
        bool, typer.Option("--notify", help="Also send a test notification.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check all that a run needs, and say how to fix what is wrong. Exits 1 on a problem."""
    import anyio

    from dsh_switchboard.admin.doctor import examine

    findings = anyio.run(lambda: examine(notify=notify, is_for_agent=is_agents_command.get()))
    if as_json:
        print_json([vars(each) for each in findings])
    else:
        for each in findings:
            fix = f"\n{_UNDER_THE_FINDING}Fix: {each.fix}" if each.fix else ""
            say(f"{each.level:{_LEVEL_WIDTH}}{each.id:{_ID_WIDTH}}{each.finding}{fix}")
    if any(each.level == "problem" for each in findings):
        raise typer.Exit(1)
