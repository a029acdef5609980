"""Finding the team, project, domain or session that the person names in a command about a cap."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from dsh_switchboard.admin import controls
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.features.domains import pausing
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds.pauses import GLOBAL_KEY
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.money.caps import Cap, Scope
from dsh_switchboard.services.sessions import projects, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions

_REASONS_FOR_NO_MATCH = ("not-found", "unknown-session", "no-declaration")


class Target(NamedTuple):
    """What a cap is on, with the name to show for it."""

    scope: Scope
    key: str
    name: str


def _comparable(name: str) -> str:
    return fold(" ".join(name.split()))


def _live_teams(tx: Transaction) -> list[Team]:
    return [team for team in teams.recent(tx, since=tx.now) if not team.ended_at]


def _teams(tx: Transaction, name: str) -> Iterator[Target]:
    """Yield each live team that has this id or name."""
    for team in _live_teams(tx):
        if teams.is_called(team, name):
            yield Target("team", team.id, one_line(team.label, 90))


def _is_path(name: str) -> bool:
    return name in (".", "..", "~") or "/" in name or os.sep in name


def _projects(tx: Transaction, call: Call, name: str) -> set[str]:
    """Return the projects that a name can mean.

    A cap covers sessions by their project, so a path or a folder's name stands for its whole
    project.
    """
    # `cwd` is where a session was opened, and `directory` is where it has moved to, if it has.
    places = select(sessions.c.project, sessions.c.cwd, sessions.c.directory).distinct()
    rows = tx.execute(places.where(sessions.c.project.is_not(None))).all()
    wanted = fold(name)
    known_projects = {*call.settings.projects.values(), *(row.project for row in rows)}
    if (
        wanted in known_projects
        or projects.is_repository(tx, wanted)
        or caps.find(tx, "project", wanted)
    ):
        return {wanted}
    if not _is_path(name):
        return {
            row.project
            for row in rows
            if wanted in map(projects.folder_name, (row.cwd, row.directory))
        }
    # The path may be too long, for example, or begin with the `~` of a user who does not exist.
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(os.path.normpath(Path(call.cwd or Path.cwd(), Path(name).expanduser())))
        of_sessions_there = {row.project for row in rows if row.cwd in (name, str(path))}
        if of_sessions_there:
            return of_sessions_there
        if path.is_dir() and (project := projects.of(tx, call.settings, str(path))):
            return {project}
    return set()


def _domain_or_session(tx: Transaction, name: str, scope: str | None) -> Iterator[Target]:
    """Yield the domain or the session that `switchboard pause` would take this name for."""
    # Nothing is paused. A pause's arguments are built only to use its lookup, and their `domain`
    # holds a name of any kind.
    args = parse_arguments(pausing.SetState, {"state": "paused", "scope": scope, "domain": name})
    try:
        resolved = controls.with_target_resolved(tx, args, scope)
        kind = pausing.scope_of(resolved)
        if kind != "project":  # `_projects` finds those.
            key = pausing.key_of(tx, kind, resolved)
            shown = one_line(roster.get(tx, key).name, 60) if kind == "session" else key
            yield Target(kind, key, shown)
    except Refusal as refusal:
        if refusal.reason not in _REASONS_FOR_NO_MATCH:
            raise


def _existing(tx: Transaction, call: Call, name: str, scope: str | None) -> Iterator[Target]:
    """Yield everything that exists now under this name, in the given scope or in any."""
    if scope in (None, "team"):
        yield from _teams(tx, name)
    if scope in (None, "project"):
        yield from (Target("project", key, key) for key in sorted(_projects(tx, call, name)))
    if scope not in ("team", "project"):
        yield from _domain_or_session(tx, name, scope)


def _caps_of_ended_teams(tx: Transaction) -> list[Cap]:
    """Return the caps whose teams have ended."""
    live = {team.id for team in _live_teams(tx)}
    return [cap for cap in caps.everything(tx) if cap.scope == "team" and cap.key not in live]


def resolve(
    tx: Transaction, call: Call, name: str, scope: str | None, *, prefer_capped: bool = False
) -> Target:
    """Return the one target that a name means, or refuse if there are none or several.

    With `prefer_capped`, a target that has a cap wins over one of the same name that has none.
    """
    wanted = fold(name)
    name = name.strip()
    scope = fold(scope or "") or None
    if scope == "global" or (scope is None and wanted in controls.WORDS_FOR_ALL):
        return Target("global", GLOBAL_KEY, "all")
    if not wanted:
        message = _("The target is empty. Give all, a project, a domain, a session or a team.")
        raise Refusal("invalid-argument", message)
    # The targets of existing caps come first, since a cap can outlast what it is on.
    found = {
        (cap.scope, cap.key): Target(cap.scope, cap.key, cap.name)
        for cap in caps.everything(tx)
        if scope in (None, cap.scope) and wanted in (fold(cap.id), fold(cap.key), fold(cap.name))
    }
    if not (prefer_capped and found):
        found |= {(each.scope, each.key): each for each in _existing(tx, call, name, scope)}
    # The cap of an ended team is meant only if nothing else has that name.
    ended = {("team", cap.key) for cap in _caps_of_ended_teams(tx)}
    not_ended = [target for scope_and_key, target in found.items() if scope_and_key not in ended]
    targets = not_ended or list(found.values())
    if len(targets) > 1:
        ids = ", ".join(f"{_(each.scope)} {each.key}" for each in targets)
        fact = _("{name} could be {ids}.", name=name, ids=ids)
        raise Refusal("ambiguous", with_advice(fact, _("Give the id, or --scope.")))
    if targets:
        return targets[0]
    if scope == "project" and not _is_path(name):
        # A project can be capped before it has a session.
        return Target("project", key=projects.new_name(name), name=wanted)
    message = _("No team, domain, session or project is called {name}.", name=one_line(name, 80))
    raise Refusal("not-found", message)


def choices(tx: Transaction, sessions_at_most: int) -> list[Target]:
    """Return the projects, live teams, domains and latest sessions, for the person to pick from."""
    named = select(sessions.c.project).where(sessions.c.project.is_not(None), ~sessions.c.gone)
    latest, _total = roster.search(tx, sessions_at_most)
    return [
        *(Target("project", key, key) for key in sorted(tx.execute(named.distinct()).scalars())),
        *(Target("team", team.id, one_line(team.label, 90)) for team in _live_teams(tx)),
        *(Target("domain", each.key, each.key) for each in ownership.everything(tx) if each.owner),
        *(
            Target(
                "session", each.id, f"{one_line(each.title or '', 60)} {short_id(each.id)}".strip()
            )
            for each in latest
        ),
    ]


def warnings(tx: Transaction, cap: Cap, asked: str) -> Iterator[str]:
    """Yield a sentence for each way in which a cap covers more or less than the person expects.

    `asked` is the name that the person typed. `cap.bound` has the sessions that the cap covers
    although they are outside its target.
    """
    if cap.scope == "project":
        if fold(asked) not in (cap.key, cap.id):
            yield _(
                "{name} is in that project, and all of it is covered.", name=one_line(asked, 200)
            )
        # A peer's spending is counted only through its client's hooks, which set `client`.
        is_counted = (sessions.c.role != "peer") | sessions.c.client.is_not(None)
        inside = (sessions.c.project == cap.key, is_counted, ~sessions.c.gone)
        if not (cap.bound or tx.execute(select(sessions.c.id).where(*inside).limit(1)).first()):
            yield _("No session is in that project, so the cap covers nobody yet.")
    elif cap.scope != "global":
        covered = roster.by_ids(tx, caps.Coverage(tx, cap).session_ids).values()
        if all(each.lacks_hooks or each.gone for each in covered):
            yield _("The cap covers nobody yet whose spending is counted.")
    if cap.scope != "team":
        return
    for old in _caps_of_ended_teams(tx):
        if old.key != cap.key and old.bound and _comparable(old.name) == _comparable(cap.name):
            yield _("An ended team of that name still has its own cap, {id}.", id=old.id)
