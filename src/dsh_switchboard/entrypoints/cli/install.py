"""`switchboard install` and `uninstall`: the commands that change the person's own dsh."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def install(
    profile: Annotated[
        list[str] | None,
        typer.Option(help="A dsh profile. Repeatable.", show_default="web, and desktop if present"),
    ] = None,
) -> None:
    """Add Switchboard to your own dsh, in DSH_HOME or else ~/.dsh."""
    from dsh_switchboard.admin import install as bundle
    from dsh_switchboard.core.settings import load_settings

    home, dsh_home = load_settings().home, bundle.users_dsh_home()
    for name in profile or bundle.default_profiles(dsh_home):
        added = bundle.install(home, dsh_home, name)
        typer.echo(f"{'Added to' if added else 'Up to date in'} {_describe(dsh_home, name)}.")
    typer.echo("Restart dsh to load Switchboard.")


@commands.command()
def uninstall(
    profile: Annotated[
        list[str] | None, typer.Option(help="A dsh profile. Repeatable.", show_default="all")
    ] = None,
) -> None:
    """Take Switchboard out of your own dsh. Mail, teams and lessons are kept."""
    from dsh_switchboard.admin import install as bundle
    from dsh_switchboard.core.settings import home_directory

    dsh_home = bundle.users_dsh_home()
    names = profile or bundle.installed_profiles(dsh_home)
    if not names:
        typer.echo(f"Not installed in any profile of {dsh_home}.")
    for name in names:
        removed = bundle.uninstall(dsh_home, name)
        typer.echo(
            f"{'Removed from' if removed else 'Not installed in'} {_describe(dsh_home, name)}."
        )
    typer.echo(f"Your data in {home_directory()} is untouched.")


def _describe(dsh_home: Path, profile: str) -> str:
    return f"the {profile} profile of {dsh_home}"
