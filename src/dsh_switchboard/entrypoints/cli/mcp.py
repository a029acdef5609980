"""`switchboard mcp`."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.cli.shared import as_person, as_text

commands = typer.Typer()
mcp = typer.Typer()
commands.add_typer(mcp, name="mcp")

Name = Annotated[
    str | None,
    typer.Option(
        callback=as_text,
        help="The peer's lasting address.",
        show_default="the client and the project",
    ),
]


class Client(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"


@mcp.callback(invoke_without_command=True)
def serve(context: typer.Context, name: Name = None) -> None:
    """Serve the tools to an MCP client, over stdio."""
    if context.invoked_subcommand:
        return
    if find_spec("mcp") is None:
        raise Refusal(
            "missing-extra", "The MCP server needs the extra: install dsh-switchboard[mcp]."
        )
    from dsh_switchboard.entrypoints.mcp import server

    as_person(lambda call: server.serve(call.hub, name))


@mcp.command()
def setup(
    client: Annotated[Client, typer.Argument(case_sensitive=False)], name: Name = None
) -> None:
    """Print the configuration that attaches a client in this project."""
    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.entrypoints.mcp.setup import files_for
    from dsh_switchboard.services.peers import names
    from dsh_switchboard.services.workspaces.projects import usual_name

    settings = load_settings()
    name = (
        names.chosen(name) if name else names.derived(client, usual_name(settings, str(Path.cwd())))
    )
    for file, text in files_for(client, name, settings.home).items():
        typer.echo(f"# Merge into {file}\n{text}\n")
    if client == Client.CODEX:
        typer.echo("# Then trust the hooks with /hooks in Codex.")
