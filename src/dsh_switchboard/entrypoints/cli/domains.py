"""The commands for pauses and domains: `pause`, `resume` and `domain`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import printable
from dsh_switchboard.entrypoints.cli import completion
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Row,
    as_person,
    as_text,
    print_listing,
    say,
)

if TYPE_CHECKING:
    from dsh_switchboard.services.hub import Call

commands = typer.Typer()
domain = typer.Typer(no_args_is_help=True, help="Claim, release, list and check domains.")
commands.add_typer(domain, name="domain")


class Scope(StrEnum):
    DOMAIN = "domain"
    SESSION = "session"
    TEAM = "team"
    PROJECT = "project"
    GLOBAL = "global"


Target = Annotated[
    str | None,
    typer.Argument(
        callback=as_text,
        autocompletion=completion.targets,
        help="A domain, a session, a team or run, a project, or all.",
    ),
]
WhichScope = Annotated[
    Scope | None, typer.Option(case_sensitive=False, help="What the target is, if unclear.")
]
Note = Annotated[str | None, typer.Option(callback=as_text, help="Why.")]
Domain = Annotated[str, typer.Argument(callback=as_text, help="name or project:name.")]
_COLUMNS = ("id", "sessionId", "title", "stateCode", "since", "paths", "note")


@commands.command()
def pause(
    target: Target = None,
    scope: WhichScope = None,
    halt: Annotated[bool, typer.Option("--halt", help="Also stop running sessions.")] = False,
    note: Note = None,
) -> None:
    """Hold mail, wakes and new sessions, or with --halt stop all work."""
    from dsh_switchboard.admin.controls import set_state

    if target is None and scope is None:
        raise typer.BadParameter(_("Name a domain, a session, a team, a project, or all."))
    typer.echo(
        as_person(lambda call: set_state(call, "paused", target, scope, halt=halt, note=note))
    )


@commands.command()
def resume(target: Target = None, scope: WhichScope = None) -> None:
    """Lift a pause or a halt, and deliver the mail that it held."""
    from dsh_switchboard.admin.controls import set_state

    if target is None and scope is None:
        raise typer.BadParameter(_("Name a domain, a session, a team, a project, or all."))
    typer.echo(as_person(lambda call: set_state(call, "active", target, scope)))


@domain.command()
def claim(
    name: Domain,
    session: Annotated[
        str, typer.Argument(callback=as_text, help="The session that is to own it.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Take it from its owner.")] = False,
    path: Annotated[
        list[str] | None,
        typer.Option(help="Files that only it may edit, as in .gitignore. Can be repeated."),
    ] = None,
    note: Note = None,
) -> None:
    """Make a session a domain's owner."""
    from dsh_switchboard.core.arguments import parse_arguments
    from dsh_switchboard.features.domains.claiming import Claim, Claimed, claim_for
    from dsh_switchboard.services.mail import addresses

    arguments = parse_arguments(
        Claim, {"domain": name, "force": force, "note": note, "paths": path or None}
    )

    async def run(call: "Call") -> Claimed:
        owner = (await call.store.read(addresses.resolve, session)).session
        return await claim_for(call, owner, arguments)

    done = as_person(run)
    _warn(done.warnings or [])
    files = _(", and the files {paths}", paths=", ".join(done.paths)) if done.paths else ""
    say(_("{session} owns {domain}{files}.", session=done.session_id, domain=done.key, files=files))


@domain.command()
def release(name: Domain) -> None:
    """Leave a domain without an owner. Its queued mail fails."""
    from dsh_switchboard.core.arguments import parse_arguments
    from dsh_switchboard.features.domains.claiming import Release, release_domain

    arguments = parse_arguments(Release, {"domain": name})
    done = as_person(lambda call: release_domain.run(call, arguments))
    _warn(done.warnings or [])
    say(_("Released {domain}.", domain=done.key))


@domain.command("list")
def list_domains(as_json: AsJson = False) -> None:
    """List the domains that have an owner."""
    _show(as_person(lambda call: _rows(call, None)), as_json)


@domain.command()
def check(name: Domain, as_json: AsJson = False) -> None:
    """Show a domain's owner. Exits 1 if it has none."""
    _show(as_person(lambda call: _rows(call, name)), as_json)


def _show(rows: list[Row], as_json: bool) -> None:
    readable = [{**row, "paths": " ".join(row["paths"])} for row in rows]
    print_listing(rows if as_json else readable, _COLUMNS, as_json, _("No domains."))


async def _rows(call: "Call", name: str | None) -> list[Row]:
    """Return a row for the named domain or, given None, for each domain that has an owner."""
    from dsh_switchboard.features.domains import file_sync, listing
    from dsh_switchboard.services.domains import ownership
    from dsh_switchboard.store import Transaction

    def look(tx: Transaction) -> list[Row]:
        domains = [ownership.declared(tx, name)] if name else ownership.everything(tx)
        owned = listing.declarations(tx, [each for each in domains if each.owner])
        # The dump has no `paths` for a domain that owns no files, so the empty list then stays.
        return [{"id": each.key, "paths": [], **each.model_dump(mode="json")} for each in owned]

    # Another tool may have changed an owner in `domains_file`, so that file is read first.
    _warn(await file_sync.sync(call.hub))
    return await call.store.read(look)


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        typer.echo(printable(_("switchboard: warning: {warning}", warning=warning)), err=True)
