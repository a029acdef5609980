"""The `switchboard` command, put together from one module for each group of subcommands.

A subcommand imports what it needs only when it runs, which keeps `--help` quick.
"""

import io
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from dsh_switchboard import __version__
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.text import printable
from dsh_switchboard.entrypoints.cli import authority, help_text
from dsh_switchboard.entrypoints.cli.wording import for_the_terminal

# These are the modules that have commands.
_MODULES = (
    "run",
    "board",
    "web",
    "demo",
    "init",
    "install",
    "doctor",
    "status",
    "mail",
    "domains",
    "teams",
    "tasks",
    "money",
    "approvals",
    "lessons",
    "extensions",
    "importing",
    "db",
    "mcp",
)
# The commands that a person runs most often load only their own module.
_MODULE_OF = {"status": "status", "cost": "money", "report": "money"}


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


def switchboard(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Coding agents carry out your plan, on a branch that passes your checks, under a cap.

    New here? `switchboard demo` shows a run, and needs no key. Every command has --help.
    """


def build_app(modules: Iterable[str] = _MODULES) -> typer.Typer:
    """Return the command line with the commands of these modules, or by default of all."""
    app = typer.Typer(
        cls=help_text.GroupedByJob,
        # In PowerShell, the library's installer would lift the person's execution policy.
        add_completion=sys.platform != "win32",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(switchboard)
    for name in modules:
        app.add_typer(import_module(f"{__name__}.{name}").commands)
    return app


def main() -> None:
    """Run the command line. A refusal is printed as a plain message, with the exit status 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    module = _MODULE_OF.get(sys.argv[1]) if len(sys.argv) > 1 else None
    root = typer.main.get_command(build_app([module] if module else _MODULES))
    help_text.describe(root)
    authority.guard(root)  # From here on, an agent's shell is refused the person's commands.
    try:
        # On Windows the library would expand *, ~ and %NAME% in every argument, messages too.
        root(prog_name="switchboard", windows_expand_args=False)
    except SwitchboardError as error:
        typer.echo(printable(f"switchboard: {for_the_terminal(error.message)}"), err=True)
        sys.exit(1)
