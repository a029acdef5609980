"""The teams table: reading it, and each way in which a team changes."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services import usage
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import teams

TOPIC = "teams"
"""Notified when a session joins or leaves any team."""

_TEAM = select(teams).where(teams.c.id == bindparam("id"))


@dataclass(kw_only=True)
class Team:
    id: str
    name: str
    goal: str
    captain: SessionId
    created_at: int
    ended_at: int | None = None
    next_task: int = 1
    counts: dict[str, int]
    """Tasks by status. Counting them would make each call dearer as the team grows."""
    budget: int | None = None
    budget_step: int | None = None
    approval: str | None = None
    """The request to raise the present budget."""
    imported: bool = False
    """It came from dsh-forge, and spends nothing until the person releases it."""

    @property
    def topic(self) -> str:
        return topic_of(self.id)

    @property
    def task_count(self) -> int:
        return sum(self.counts.values())

    @property
    def open_count(self) -> int:
        return sum(self.counts.get(each, 0) for each in ("pending", "claimed", "in_progress"))


def topic_of(team_id: str) -> str:
    return f"team:{team_id}"


def get(tx: Transaction, team_id: str) -> Team:
    return Team(**tx.execute(_TEAM, {"id": team_id}).mappings().one())


def exists(tx: Transaction, team_id: str) -> bool:
    return tx.execute(_TEAM, {"id": team_id}).first() is not None


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Team]:
    rows = tx.execute(select(teams).where(*conditions).order_by(teams.c.created_at, teams.c.id))
    return [Team(**row) for row in rows.mappings()]


def active(tx: Transaction) -> list[Team]:
    return _where(tx, teams.c.ended_at.is_(None))


def asking_for_budget(tx: Transaction) -> list[Team]:
    return _where(tx, teams.c.approval.is_not(None))


def _save(tx: Transaction, team: Team, **values: object) -> None:
    tx.execute(teams.update().where(teams.c.id == team.id), values)
    vars(team).update(values)
    tx.notify(team.topic)


def create(tx: Transaction, team: Team) -> None:
    tx.execute(teams.insert(), vars(team))


def count_new_task(tx: Transaction, team: Team, number: int, status: str) -> None:
    counts = Counter(team.counts) + Counter([status])
    _save(tx, team, counts=dict(counts), next_task=max(team.next_task, number + 1))


def count_move(tx: Transaction, team: Team, before: str, after: str, tasks: int = 1) -> None:
    counts = Counter(team.counts) - Counter({before: tasks}) + Counter({after: tasks})
    _save(tx, team, counts=dict(counts))


def set_budget(tx: Transaction, team: Team, tokens: int) -> None:
    _save(tx, team, budget=tokens, budget_step=team.budget_step or tokens)
    tx.notify(usage.TOPIC)


def set_budget_request(tx: Transaction, team: Team, approval_id: str | None) -> None:
    _save(tx, team, approval=approval_id)


def release_import(tx: Transaction, team: Team) -> None:
    _save(tx, team, imported=False)


def end(tx: Transaction, team: Team) -> None:
    _save(tx, team, ended_at=tx.now)
