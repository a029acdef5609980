"""Finding the team, project, domain or session that the person names in a command about a cap."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from dsh_switchboard.admin import controls
from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.features.domains import pausing
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.holds.pauses import GLOBAL_KEY
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.money.caps import Cap, Scope
from dsh_switchboard.services.sessions import projects, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions

_NO_MATCH = ("not-found", "unknown-session", "no-declaration")


class Target(NamedTuple):
    """What a cap is on, with the name to show for it."""

    scope: Scope
    key: str
    name: str


def _plain(name: str) -> str:
    return fold(" ".join(name.split()))


def _live_teams(tx: Transaction) -> list[Team]:
    return [team for team in teams.recent(tx, tx.now) if not team.ended_at]


def _teams(tx: Transaction, name: str) -> Iterator[Target]:
    """Yield each live team that has this id or name."""
    for team in _live_teams(tx):
        if _plain(name) in map(_plain, (team.id, team.name, team.label)):
            yield Target("team", team.id, one_line(team.label, 90))


def _is_path(name: str) -> bool:
    return name in (".", "..", "~") or "/" in name or os.sep in name


def _projects(tx: Transaction, call: Call, name: str) -> set[str]:
    """Return the projects that a name can mean.

    A cap covers sessions by their project, so a path or a folder's name stands for its whole
    project.
    """
    places = select(sessions.c.project, sessions.c.cwd, sessions.c.directory).distinct()
    rows = tx.execute(places.where(sessions.c.project.is_not(None))).all()
    wanted = fold(name)
    named = {*call.settings.projects.values(), *(row.project for row in rows)}
    if wanted in named or projects.is_repository(tx, wanted) or caps.find(tx, "project", wanted):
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
        if there := {row.project for row in rows if row.cwd in (name, str(path))}:
            return there
        if path.is_dir() and (project := projects.of(tx, call.settings, str(path))):
            return {project}
    return set()


def _domain_or_session(tx: Transaction, name: str, scope: str | None) -> Iterator[Target]:
    """Yield the domain or the session that `switchboard pause` would take this name for."""
    args = parse_arguments(pausing.SetState, {"state": "paused", "scope": scope, "domain": name})
    try:
        aimed = controls.aimed(tx, args, scope)
        if (kind := pausing.scope_of(aimed)) != "project":
            key = pausing.key_of(tx, kind, aimed)
            shown = one_line(roster.get(tx, key).name, 60) if kind == "session" else key
            yield Target(kind, key, shown)
    except Refusal as refusal:
        if refusal.reason not in _NO_MATCH:
            raise


def _existing(tx: Transaction, call: Call, name: str, scope: str | None) -> Iterator[Target]:
    """Yield everything that exists now under this name, in the given scope or in any."""
    if scope in (None, "team"):
        yield from _teams(tx, name)
    if scope in (None, "project"):
        yield from (Target("project", key, key) for key in sorted(_projects(tx, call, name)))
    if scope not in ("team", "project"):
        yield from _domain_or_session(tx, name, scope)


def _of_ended_teams(tx: Transaction) -> list[Cap]:
    """Return the caps whose teams have ended."""
    live = {team.id for team in _live_teams(tx)}
    return [cap for cap in caps.everything(tx) if cap.scope == "team" and cap.key not in live]


def resolve(
    tx: Transaction, call: Call, name: str, scope: str | None, *, capped_first: bool = False
) -> Target:
    """Return the one target that a name means, or refuse if there are none or several.

    With `capped_first`, a target that has a cap wins over one of the same name that has none.
    """
    wanted = fold(name)
    name = name.strip()
    scope = fold(scope or "") or None
    if scope == "global" or (scope is None and wanted in ("all", "全部", GLOBAL_KEY)):
        return Target("global", GLOBAL_KEY, "all")
    if not wanted:
        message = _("The target is empty. Give all, a project, a domain, a session or a team.")
        raise Refusal("invalid-argument", message)
    found = {
        (cap.scope, cap.key): Target(cap.scope, cap.key, cap.name)
        for cap in caps.everything(tx)
        if scope in (None, cap.scope) and wanted in (fold(cap.id), fold(cap.key), fold(cap.name))
    }
    if not (capped_first and found):
        found |= {(each.scope, each.key): each for each in _existing(tx, call, name, scope)}
    # The cap of an ended team is meant only if nothing else has that name.
    ended = {("team", cap.key) for cap in _of_ended_teams(tx)}
    targets = [found[each] for each in found if each not in ended] or list(found.values())
    if len(targets) > 1:
        ids = ", ".join(f"{each.scope} {each.key}" for each in targets)
        message = _("{name} could be {ids}. Give the id, or --scope.", name=name, ids=ids)
        raise Refusal("ambiguous", message)
    if targets:
        return targets[0]
    if scope == "project" and not _is_path(name):
        # A project can be capped before it has a session.
        return Target("project", projects.new_name(name), wanted)
    message = _("No team, domain, session or project is called {name}.", name=one_line(name, 80))
    raise Refusal("not-found", message)


def warnings(tx: Transaction, cap: Cap, asked: str) -> Iterator[str]:
    """Yield a sentence for each way in which a cap covers more or less than the person expects."""
    if cap.scope == "project":
        if fold(asked) not in (cap.key, cap.id):
            yield _(
                "{name} is in that project, and all of it is covered.", name=one_line(asked, 200)
            )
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
    for old in _of_ended_teams(tx):
        if old.key != cap.key and old.bound and _plain(old.name) == _plain(cap.name):
            yield _("An ended team of that name still has its own cap, {id}.", id=old.id)
