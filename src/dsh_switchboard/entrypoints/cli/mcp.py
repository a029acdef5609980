"""`switchboard mcp`: the commands that serve an MCP client, and attach Claude Code or Codex.

`mcp hook` is not here. `__main__` runs it directly, since it must start quickly.
"""

from enum import StrEnum
from importlib.util import find_spec
from typing import Annotated

import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli.shared import as_person, as_text, say

commands = typer.Typer()
mcp = typer.Typer()
commands.add_typer(mcp, name="mcp")

Name = Annotated[
    str | None,
    typer.Option(
        callback=as_text,
        help="The peer's lasting address.",
        envvar="SWITCHBOARD_NAME",
        show_default="the client and the project",
    ),
]


class Client(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"


Which = Annotated[Client, typer.Argument(case_sensitive=False)]


def _require_extra() -> None:
    """Refuse if the optional `mcp` package is not installed."""
    if find_spec("mcp") is None:
        raise Refusal(
            "missing-extra", _("The MCP server needs the extra: install dsh-switchboard[mcp].")
        )


@mcp.callback(invoke_without_command=True)
def serve(context: typer.Context, name: Name = None) -> None:
    """Serve the tools to an MCP client, over stdio."""
    if context.invoked_subcommand:  # Typer also calls this ahead of `mcp install` and the like.
        return
    _require_extra()
    from dsh_switchboard.entrypoints.mcp import server

    # `as_person` only opens the hub here. The server makes each tool call as its peer.
    as_person(lambda call: server.serve(call.hub, name))


@mcp.command()
def install(client: Which) -> None:
    """Attach a client, for you and every project."""
    from dsh_switchboard.admin.clients import installing
    from dsh_switchboard.core.settings import load_settings

    _require_extra()
    say(installing.install(client.value, load_settings().home))


@mcp.command()
def uninstall(client: Which) -> None:
    """Undo install."""
    from dsh_switchboard.admin.clients import installing
    from dsh_switchboard.core.settings import home_directory

    say(installing.uninstall(client.value, home_directory()))


@mcp.command()
def setup(client: Which, name: Name = None) -> None:
    """Print the configuration that attaches a client in this project only."""
    from dsh_switchboard.admin.clients import access
    from dsh_switchboard.admin.clients.configuration import files_for
    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.services.peers import names

    if name:
        name = names.chosen(name)  # This normalizes the name, or refuses it.
    files = files_for(client.value, name, load_settings().home, copies=access.make_folder())
    for file, text in files.items():
        typer.echo(f"# Merge into {file}\n{text}\n")
    if client == Client.CODEX:
        typer.echo("# Then trust this folder in Codex, and the hooks with /hooks.")
