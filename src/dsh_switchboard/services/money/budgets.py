"""A team's budget: how much its members may spend, in dollars or tokens, and what they have.

The limit is stored here. What was spent comes from the ledger, whose `Level.BUDGET` rows add up the
requests of every account that is in the budget. A captain's account is not.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, case, func, select

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.core.money import Unit, as_typed, in_words
from dsh_switchboard.services.money.totals import Level
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.usage import accounts, budgets, usage_totals

TOPIC = "budgets"
"""Notified when a budget or a cap changes, or what it has spent, or whom it covers."""

# These statements run after every model request, and take far longer to build than to run.
_totals = usage_totals.c
_TOKENS = _totals.input + _totals.output + _totals.cache_read + _totals.cache_write
# A share is what one member has spent on one route. It covers all time, so its `at` is 0.
_IS_SHARE = (_totals.level == int(Level.BUDGET)) & (_totals.at == 0)
_IN_ITS_UNIT = case((budgets.c.unit == "usd", _totals.nanos), else_=_TOKENS)
_SPENT = select(func.coalesce(func.sum(_IN_ITS_UNIT), 0)).where(
    _IS_SHARE, _totals.team == budgets.c.team
)
_ALL = select(budgets, _SPENT.scalar_subquery().label("spent"))
_OF_TEAMS = _ALL.where(budgets.c.team.in_(bindparam("teams", expanding=True)))
# A run has no budget and a share for each task, so its sum would only grow with every task.
_SPENT_IF_LIMITED = case((budgets.c.limit.is_(None), 0), else_=_SPENT.scalar_subquery())
_WITH_SPENDERS = (
    select(budgets, _SPENT_IF_LIMITED.label("spent"), accounts.c.session)
    .join_from(budgets, accounts, accounts.c.team == budgets.c.team)
    .where(accounts.c.is_open, accounts.c.in_budget)
)
_LIMITING = _WITH_SPENDERS.where(
    accounts.c.session.in_(bindparam("ids", expanding=True)), budgets.c.limit.is_not(None)
)
# This selects the teams that `in_process` describes. A captain's account is not `in_budget`.
_loaded, _its_budget = accounts.alias(), budgets.alias()
_TEAMS_IN_PROCESS = (
    select(_loaded.c.team)
    .join_from(_loaded, _its_budget, _loaded.c.team == _its_budget.c.team)
    .where(
        _loaded.c.session.in_(
            select(sessions.c.id).where(sessions.c.holder == bindparam("process"))
        ),
        _loaded.c.is_open,
        _loaded.c.in_budget | _its_budget.c.has_work,
    )
)
_IN_PROCESS = _WITH_SPENDERS.where(budgets.c.team.in_(_TEAMS_IN_PROCESS)).order_by(
    budgets.c.team, accounts.c.member
)
_CHANGE = budgets.update().where(budgets.c.team == bindparam("id"))


@dataclass(frozen=True)
class Budget:
    """A team's limit, with what its members have spent."""

    team: str
    team_name: str
    limit: int | None
    """What the members may spend, or None if the team has no limit."""
    spent: int
    last_spent_at: int
    """When a member's request was last counted, or 0 if none has been."""
    unit: Unit = "tokens"
    """The unit of `limit` and `spent`."""

    @property
    def left(self) -> int | None:
        return None if self.limit is None else self.limit - self.spent

    @property
    def is_used_up(self) -> bool:
        return self.limit is not None and self.spent >= self.limit

    @property
    def size(self) -> str:
        """The limit in words, such as "$2.00"."""
        return in_words(self.limit or 0, self.unit)

    @property
    def command_to_raise(self) -> str:
        """The command that doubles the limit or, if that would not be enough, the spending."""
        doubled = (self.limit or 0) * 2
        if doubled <= self.spent:  # The person may have lowered the limit to far below it.
            doubled = self.spent * 2
        size = f"--usd {as_typed(doubled)}" if self.unit == "usd" else doubled
        return f"switchboard team budget {self.team} {size}"


@dataclass(frozen=True)
class Share:
    """The tokens that one member, with its subagents, has spent on one route."""

    member: SessionId
    route: str
    tokens: int


def _budget(row: Mapping[Any, Any]) -> Budget:
    spent = int(row["spent"])
    return Budget(
        row["team"], row["team_name"], row["limit"], spent, row["last_spent_at"], row["unit"]
    )


def create(tx: Transaction, team: str, team_name: str) -> None:
    """Give a new team a budget that has no limit yet."""
    values = {"team": team, "team_name": team_name, "has_work": False, "last_spent_at": 0}
    tx.execute(budgets.insert(), values)


def set_limit(tx: Transaction, team: str, limit: int, unit: Unit) -> None:
    tx.execute(_CHANGE, {"id": team, "limit": limit, "unit": unit})
    tx.notify(TOPIC)


def rename(tx: Transaction, team: str, team_name: str) -> None:
    """Change the name by which a hold's notice refers to the team."""
    tx.execute(_CHANGE, {"id": team, "team_name": team_name})


def set_has_work(tx: Transaction, team: str, *, has_work: bool) -> None:
    """Record whether the team has open tasks, and so may load a member at any moment."""
    tx.execute(_CHANGE, {"id": team, "has_work": has_work})


def note_spending(tx: Transaction, team: str) -> None:
    """Record the time of a member's request, and wake whoever watches the team or its budget."""
    tx.execute(_CHANGE, {"id": team, "last_spent_at": tx.now})
    tx.notify(f"team:{team}", TOPIC)


def move_share(tx: Transaction, team: str, before: SessionId, after: SessionId) -> None:
    """Credit what a member has spent to the new session in which it goes on."""
    own = (_IS_SHARE, _totals.team == team, _totals.session == before)
    tx.execute(usage_totals.update().where(*own).values(session=after))


def forget(tx: Transaction, team: str) -> None:
    """Delete a pruned team's budget, shares and accounts. What it cost stays in the ledger."""
    tx.execute(usage_totals.delete().where(_IS_SHARE, _totals.team == team))
    tx.execute(accounts.delete().where(accounts.c.team == team))
    tx.execute(budgets.delete().where(budgets.c.team == team))


def of(tx: Transaction, team: str) -> Budget:
    return of_teams(tx, [team])[team]


def of_teams(tx: Transaction, teams: Collection[str]) -> dict[str, Budget]:
    return {row["team"]: _budget(row) for row in tx.rows(_OF_TEAMS, teams=list(teams))}


def shares(tx: Transaction, team: str) -> list[Share]:
    """Return who has spent the team's budget on which model, removed members included."""
    query = select(_totals.session.label("member"), _totals.route, _TOKENS.label("tokens"))
    return [Share(**row) for row in tx.rows(query.where(_IS_SHARE, _totals.team == team))]


def limiting(tx: Transaction, ids: Collection[SessionId]) -> dict[SessionId, Budget]:
    """Return the budget of each of these sessions that is a member of a team with a limit."""
    return {row["session"]: _budget(row) for row in tx.rows(_LIMITING, ids=list(ids))}


def in_process(tx: Transaction, process: ProcessId) -> dict[Budget, list[SessionId]]:
    """Return the budgets that a process's gate must count down, each with its members' sessions.

    A team is included if the process has loaded one of its members, or has loaded its captain while
    it has open tasks. Idle teams thus add nothing to the work after each request. A budget with no
    limit has nothing to count down, and its `spent` is left at 0.
    """
    found: dict[Budget, list[SessionId]] = {}
    for row in tx.rows(_IN_PROCESS, process=process):
        found.setdefault(_budget(row), []).append(row["session"])
    return found
