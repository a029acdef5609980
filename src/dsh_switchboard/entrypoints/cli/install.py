"""`switchboard install` and `uninstall`: the commands that change the person's own dsh."""

from pathlib import Path
from typing import Annotated

import typer

from dsh_switchboard.core.language import _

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
        said = _("Added to {profile}.") if added else _("Up to date in {profile}.")
        typer.echo(said.format(profile=_describe(dsh_home, name)))
    typer.echo(_("Restart dsh to load Switchboard."))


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
        typer.echo(_("Not installed in any profile of {dsh_home}.", dsh_home=dsh_home))
    for name in names:
        removed = bundle.uninstall(dsh_home, name)
        said = _("Removed from {profile}.") if removed else _("Not installed in {profile}.")
        typer.echo(said.format(profile=_describe(dsh_home, name)))
    typer.echo(_("Your data in {home} is untouched.", home=home_directory()))


def _describe(dsh_home: Path, profile: str) -> str:
    return _("the {profile} profile of {dsh_home}", profile=profile, dsh_home=dsh_home)
