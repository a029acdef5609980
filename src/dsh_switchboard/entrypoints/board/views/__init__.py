"""The board's views. Each is a function that reads the data for the template of the same name."""

from collections.abc import Awaitable, Callable

from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.entrypoints.board.views import home, knowledge, money, runs, sessions, teams
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

View = Callable[[Call, Query], Awaitable[Context]]


def _from_store(read: Callable[[Transaction, Query], Context]) -> View:
    """Make a view of a function that needs only one reading transaction."""
    return lambda call, query: call.store.read(read, query)


VIEWS: dict[str, View] = {
    "home": _from_store(home.home),
    "teams": _from_store(teams.listing),
    "team": lambda call, query: call.store.read(runs.run_or_team, query, call.hub),
    "members": _from_store(teams.team),
    "review": _from_store(runs.review),
    "task": lambda call, query: call.store.read(teams.task, query, call.settings.home),
    "sessions": _from_store(sessions.listing),
    "session": _from_store(sessions.session),
    "mail": _from_store(sessions.mail),
    "audit": _from_store(sessions.audit_log),
    "cost": _from_store(money.cost_over_time),
    "report": _from_store(money.morning_report),
    "lessons": _from_store(knowledge.lessons),
    "event": knowledge.event,
    "extensions": knowledge.skills_and_plugins,
    "skill": knowledge.skill,
}
