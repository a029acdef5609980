"""The data of each of the board's views."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dsh_switchboard.admin import overview
from dsh_switchboard.admin.overview import reading
from dsh_switchboard.admin.overview.reading import Overview, Standing
from dsh_switchboard.core.clock import duration, iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import short_id
from dsh_switchboard.core.text import printable, shorten
from dsh_switchboard.entrypoints.board import graph
from dsh_switchboard.features.lessons import matching
from dsh_switchboard.features.mail import states
from dsh_switchboard.features.plugins import registry
from dsh_switchboard.features.skills import library
from dsh_switchboard.features.teams.causes import MOVING
from dsh_switchboard.services import audit
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.delivery.message import UNREAD
from dsh_switchboard.services.ownership import Domain
from dsh_switchboard.services.presence import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.engine import newest_change

ROWS = 100
_SESSIONS_SHOWN = 200
_QUERY_LIMIT = 200
Context = dict[str, Any]


@dataclass
class Project:
    sessions: list[Standing] = field(default_factory=list)
    domains: list[Domain] = field(default_factory=list)


def _sessions(tx: Transaction, view: Overview, search: str) -> Context:
    if search:
        found, total = roster.search(tx, _SESSIONS_SHOWN, text=search)
        shown = reading.standings(tx, found)
    else:
        in_teams = {member.session_id for team in view.teams for member in team.members}
        listed = [each for each in view.sessions if each.session.id not in in_teams]
        shown, total = listed[:_SESSIONS_SHOWN], view.session_count - len(in_teams)
    projects: defaultdict[str, Project] = defaultdict(Project)
    for standing in shown:
        projects[standing.session.project or ""].sessions.append(standing)
    for domain in () if search else view.domains[:_SESSIONS_SHOWN]:
        projects[domain.project].domains.append(domain)
    return {"projects": sorted(projects.items()), "left_out": total - len(shown)}


def _mail(tx: Transaction, view: Overview, search: str) -> Context:
    messages = queue.recent(tx, ROWS, UNREAD)
    messages += [each for each in queue.recent(tx, ROWS) if each.status not in UNREAD]
    people = roster.by_ids(tx, (id_ for each in messages for id_ in (each.sender, each.recipient)))
    view.known.update(people)
    return {"mail": list(zip(messages, states(tx, messages), strict=True))}


def _lessons(tx: Transaction, view: Overview, search: str) -> Context:
    return {"found": matching.search(tx, ROWS, search)}


def _extensions(tx: Transaction, view: Overview, search: str) -> Context:
    return {"skills": library.headings(tx).values(), "plugins": registry.listed(tx)}


def _audit(tx: Transaction, view: Overview, search: str) -> Context:
    entries = audit.recent(tx, ROWS)
    view.known.update(roster.by_ids(tx, (entry.actor for entry in entries)))
    return {"entries": entries}


VIEWS: dict[str, tuple[str, Callable[[Transaction, Overview, str], Context]]] = {
    "sessions": ("Sessions and teams", _sessions),
    "mail": ("Mail", _mail),
    "lessons": ("Lessons", _lessons),
    "extensions": ("Skills and plugins", _extensions),
    "audit": ("Audit log", _audit),
}


@cache
def _templates() -> Environment:
    def plain(value: object) -> object:
        # Escaping stops markup. This also stops the marks that reorder what a page shows.
        return printable(value) if type(value) is str else "" if value is None else value

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=plain,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "iso": iso,
        "short_id": short_id,
        "shorten": shorten,
        "number": "{:,}".format,
    }
    templates.globals |= {
        "draw": graph.draw,
        "MOVING": MOVING,
        "VIEWS": VIEWS,
        "subject": overview.subject,
        "doubt": overview.doubt,
    }
    return templates


def render(tx: Transaction, query: dict[str, str]) -> str:
    name, search = query.get("view", "sessions"), query.get("q", "")[:_QUERY_LIMIT]
    if name not in VIEWS:
        raise Refusal("not-found", "The board has no such view.")
    search, view = printable(search).strip(), overview.read(tx, ROWS)
    return (
        _templates()
        .get_template(f"{name}.html")
        .render(
            name=name,
            search=search,
            view=view,
            headline=overview.headline(view),
            revision=newest_change(tx),
            age=lambda at: duration(view.now - at),
            **VIEWS[name][1](tx, view, search),
        )
    )
