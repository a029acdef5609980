"""Teams' budgets, and the tokens that count against them: the members', not the captain's."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, exists, func, select

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.holds import Charge
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.teams import members, tasks, team_usage, teams

TOPIC = "budgets"
"""Notify this after changing a budget, or who spends it."""

_OPEN = ("pending", "claimed", "in_progress")
_SPENT = select(func.coalesce(func.sum(team_usage.c.tokens), 0))
_SPENDERS = (
    select(
        members.c.session,
        teams.c.id,
        teams.c.label,
        teams.c.budget,
        _SPENT.where(team_usage.c.team == teams.c.id).scalar_subquery().label("spent"),
    )
    .join_from(members, teams, members.c.team == teams.c.id)
    .where(members.c.serving, members.c.kind != "captain")
)
_MEMBERS_AMONG = select(members.c.team, members.c.session).where(
    members.c.session.in_(bindparam("ids", expanding=True)),
    members.c.serving,
    members.c.kind != "captain",
)
_BUDGETED = _SPENDERS.where(
    members.c.session.in_(bindparam("ids", expanding=True)), teams.c.budget.is_not(None)
)
# This runs after every model request, and takes far longer to build than to run.
_ANYONE = members.alias()
_TEAMS_HERE = select(_ANYONE.c.team).where(
    _ANYONE.c.session.in_(select(sessions.c.id).where(sessions.c.holder == bindparam("process"))),
    _ANYONE.c.serving,
    (_ANYONE.c.kind != "captain")
    | exists().where(tasks.c.team == _ANYONE.c.team, tasks.c.status.in_(_OPEN)),
)
_SPENDERS_HERE = _SPENDERS.where(teams.c.id.in_(_TEAMS_HERE)).order_by(teams.c.id, members.c.place)


@dataclass(frozen=True)
class Use:
    route: str
    member: SessionId
    tokens: int


@dataclass(frozen=True)
class Budget:
    team: str
    team_name: str
    limit: int | None
    spent: int

    @property
    def left(self) -> int | None:
        return None if self.limit is None else self.limit - self.spent

    @property
    def is_used_up(self) -> bool:
        return self.limit is not None and self.spent >= self.limit


def record(tx: Transaction, charge: Charge) -> None:
    """Count it if a team's member spent it, by itself or through a descendant."""
    for member in tx.execute(_MEMBERS_AMONG, {"ids": charge.lineage}).all():
        key = {"team": member.team, "meter": charge.lineage[0], "route": charge.route}
        same: list[ColumnElement[bool]] = [team_usage.c[name] == key[name] for name in key]
        tokens = int(tx.execute(_SPENT.where(*same)).scalar_one()) + charge.tokens.total
        tx.upsert(team_usage, key, {"member": member.session, "tokens": tokens, "at": tx.now})
        tx.notify(f"team:{member.team}", TOPIC)


def follow_member(tx: Transaction, team_id: str, before: SessionId, after: SessionId) -> None:
    """A member that goes on in a new session keeps its count."""
    own = (team_usage.c.team == team_id, team_usage.c.member == before)
    tx.execute(team_usage.update().where(*own).values(member=after))


def uses(tx: Transaction, team_id: str) -> list[Use]:
    columns = (team_usage.c.route, team_usage.c.member, team_usage.c.tokens)
    rows = tx.execute(select(*columns).where(team_usage.c.team == team_id))
    return [Use(**row) for row in rows.mappings()]


def spent(tx: Transaction, team_id: str) -> int:
    return int(tx.execute(_SPENT.where(team_usage.c.team == team_id)).scalar_one())


def spent_by_team(tx: Transaction) -> dict[str, int]:
    query = select(team_usage.c.team, func.sum(team_usage.c.tokens).label("spent")).group_by("team")
    return {row.team: int(row.spent) for row in tx.execute(query)}


def last_spent_at(tx: Transaction, team_id: str) -> int:
    latest = select(func.max(team_usage.c.at)).where(team_usage.c.team == team_id)
    return tx.execute(latest).scalar() or 0


def budgets_of(tx: Transaction, ids: Collection[SessionId]) -> dict[SessionId, Budget]:
    """For those of these sessions that are members of a team with a limit."""
    rows = tx.execute(_BUDGETED, {"ids": list(ids)})
    return {row.session: Budget(row.id, row.label, row.budget, int(row.spent)) for row in rows}


def spent_in(tx: Transaction, process: ProcessId) -> dict[Budget, list[SessionId]]:
    """The budget and the spenders of each team that the process's host must know of now.

    That leaves out a team with no open task and no loaded member, so those cost nothing to keep.
    """
    found: dict[Budget, list[SessionId]] = {}
    for row in tx.execute(_SPENDERS_HERE, {"process": process}):
        budget = Budget(row.id, row.label, row.budget, int(row.spent))
        found.setdefault(budget, []).append(row.session)
    return found
