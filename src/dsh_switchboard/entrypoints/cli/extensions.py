"""`switchboard skills` and `switchboard plugins`: the commands for what sessions have added."""

from typing import Annotated, Literal

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import printable
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    as_person,
    as_text,
    print_json,
    print_listing,
    say,
)

commands = typer.Typer()
skills = typer.Typer(no_args_is_help=True, help="Read, enable, disable and remove skills.")
plugins = typer.Typer(
    no_args_is_help=True, help="List and remove the plugins that sessions loaded."
)
commands.add_typer(skills, name="skills")
commands.add_typer(plugins, name="plugins")

Name = Annotated[str, typer.Argument(callback=as_text)]


@skills.command("list")
def list_skills(as_json: AsJson = False) -> None:
    """List Switchboard's skills, and the others that open sessions get."""
    from dsh_switchboard.admin import extensions

    rows, partial = as_person(extensions.skills)
    if partial:
        typer.echo(printable(partial), err=True)
    print_listing(rows, ("id", "enabled", "source", "description"), as_json, _("No skills."))
    if as_json:
        return
    for row in rows:
        if workspaces := ", ".join(row["overriddenIn"]):
            say(
                _(
                    "{id}: another skill of that name wins in {workspaces}.",
                    id=row["id"],
                    workspaces=workspaces,
                )
            )


@skills.command("show")
def show_skill(name: Name, as_json: AsJson = False) -> None:
    """Show a skill's text."""
    from dsh_switchboard.admin import extensions

    found = as_person(lambda call: extensions.skill(call, name))
    if as_json:
        print_json([found])
        return
    # `content` is Switchboard's text, if it has this skill. `others` are skills of the same name
    # that dsh finds in some workspaces.
    other_texts = [
        _(
            "Sessions in {workspace} get this:\n\n{content}",
            workspace=each["workspace"],
            content=each["content"] or "(unknown)",
        )
        for each in found["others"]
    ]
    say("\n\n".join(filter(None, (found["content"], *other_texts))))


def _change(name: str, change: Literal["enable", "disable", "remove"]) -> None:
    from dsh_switchboard.admin import extensions

    say(as_person(lambda call: extensions.change_skill(call, name, change)))


@skills.command()
def enable(name: Name) -> None:
    """Turn a skill on for every session."""
    _change(name, "enable")


@skills.command()
def disable(name: Name) -> None:
    """Turn a skill off for every session."""
    _change(name, "disable")


@skills.command("remove")
def remove_skill(name: Name) -> None:
    """Delete a skill that a session added."""
    _change(name, "remove")


@plugins.command("list")
def list_plugins(as_json: AsJson = False) -> None:
    """List the injected plugins."""
    from dsh_switchboard.admin import extensions

    columns = ("id", "status", "machine", "profile", "dir", "problem")
    print_listing(as_person(extensions.plugins), columns, as_json, _("No injected plugins."))


@plugins.command("remove")
def remove_plugin(name: Name) -> None:
    """Unload a plugin from each running dsh, and forget it."""
    from dsh_switchboard.admin import extensions

    say(as_person(lambda call: extensions.remove_plugin(call, name)))
