"""The teams table: reading it, and each way in which a team changes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import fold, one_line, shorten
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import teams

TOPIC = "teams"
"""Notified when a session joins or leaves any team."""

_NAMES_SHOWN = 20
_TEAM = select(teams).where(teams.c.id == bindparam("id"))


@dataclass(kw_only=True)
class Team:
    id: str
    name: str
    label: str = ""
    """For people: its name, and its id too if another live team has had the same name."""
    goal: str
    captain: SessionId
    created_at: int
    ended_at: int | None = None
    next_task: int = 1
    counts: dict[str, int]
    """Tasks by status. Counting them would make each call dearer as the team grows."""
    budget_step: int | None = None
    """The first budget that the team had, which is what each raise adds."""
    approval: str | None = None
    """The request to raise the present budget."""
    imported: bool = False
    """It came from dsh-forge, and spends nothing until the person releases it."""
    outage_since: int | None = None
    """Set while the provider fails anyone's turns."""
    checks: list[dict[str, Any]] = field(default_factory=list)
    """They apply to every task."""
    troubles: dict[str, str] = field(default_factory=dict)
    """By task id, member key or `end`: why git or the sandbox cannot do its part."""

    @property
    def topic(self) -> str:
        return topic_of(self.id)

    @property
    def task_count(self) -> int:
        return sum(self.counts.values())

    @property
    def open_count(self) -> int:
        return sum(self.counts.get(each, 0) for each in ("pending", "claimed", "in_progress"))

    @property
    def is_finished(self) -> bool:
        return self.task_count > 0 and not self.open_count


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


def recent(tx: Transaction, since: int) -> list[Team]:
    """The live ones, and those that have ended since then."""
    return _where(tx, teams.c.ended_at.is_(None) | (teams.c.ended_at >= since))


def everything(tx: Transaction) -> list[Team]:
    return _where(tx)


def _plain(name: str) -> str:
    return fold(" ".join(name.split()))


def named(tx: Transaction, name: str) -> Team:
    """By id or by name. A name means a live team if there is one, and else an ended one."""
    wanted = _plain(name)
    rows = tx.execute(select(teams.c.id, teams.c.name, teams.c.label, teams.c.ended_at)).all()
    found = [row for row in rows if fold(row.id) == wanted] or [
        row for row in rows if wanted in (_plain(row.name), _plain(row.label))
    ]
    found = [row for row in found if row.ended_at is None] or found
    if len(found) == 1:
        return get(tx, found[0].id)
    if not found:
        live = ", ".join([row.label for row in rows if row.ended_at is None][-_NAMES_SHOWN:])
        message = f"There is no team {shorten(name, 80)!r}. Live teams: {live or 'none'}."
        raise Refusal("not-found", message)
    candidates = [get(tx, row.id) for row in found[-_NAMES_SHOWN:]]
    leaders = roster.by_ids(tx, (each.captain for each in candidates))
    lines = [
        f"{each.id}, formed {iso(each.created_at)}"
        + (
            f" and led by {one_line(leaders[each.captain].name, 60)}"
            if each.captain in leaders
            else ""
        )
        for each in candidates
    ]
    message = "\n".join([f"Several teams are called {name!r}. Give the id:", *lines])
    raise Refusal("ambiguous", message, candidates=[each.id for each in candidates])


def live_named(tx: Transaction, name: str) -> Team:
    team = named(tx, name)
    if team.ended_at:
        raise Refusal("no-team", f"The team {team.label} has ended.")
    return team


def asking_for_budget(tx: Transaction) -> list[Team]:
    return _where(tx, teams.c.approval.is_not(None))


def _save(tx: Transaction, team: Team, **values: object) -> None:
    tx.execute(teams.update().where(teams.c.id == team.id), values)
    vars(team).update(values)
    tx.notify(team.topic)


def create(tx: Transaction, team: Team) -> None:
    live = tx.execute(select(teams.c.id, teams.c.name).where(teams.c.ended_at.is_(None)))
    twins = [get(tx, row.id) for row in live.all() if _plain(row.name) == _plain(team.name)]
    for twin in (each for each in twins if each.label == each.name):
        _save(tx, twin, label=f"{twin.name} ({twin.id})")
        budgets.rename(tx, twin.id, twin.label)
    team.label = f"{team.name} ({team.id})" if twins else team.name
    tx.execute(teams.insert(), vars(team))
    budgets.create(tx, team.id, team.label)


def _save_counts(tx: Transaction, team: Team, counts: Counter[str], **values: object) -> None:
    had_work = team.open_count > 0
    _save(tx, team, counts=dict(counts), **values)
    if had_work != (team.open_count > 0):
        budgets.set_has_work(tx, team.id, has_work=not had_work)


def count_new_task(tx: Transaction, team: Team, number: int, status: str) -> None:
    counts = Counter(team.counts) + Counter([status])
    _save_counts(tx, team, counts, next_task=max(team.next_task, number + 1))


def count_move(tx: Transaction, team: Team, before: str, after: str, tasks: int = 1) -> None:
    counts = Counter(team.counts) - Counter({before: tasks}) + Counter({after: tasks})
    _save_counts(tx, team, counts)


def set_budget(tx: Transaction, team: Team, tokens: int) -> None:
    _save(tx, team, budget_step=team.budget_step or tokens)
    budgets.set_limit(tx, team.id, tokens)


def set_budget_request(tx: Transaction, team: Team, approval_id: str | None) -> None:
    _save(tx, team, approval=approval_id)


def release_import(tx: Transaction, team: Team) -> None:
    _save(tx, team, imported=False)


def end(tx: Transaction, team: Team) -> None:
    _save(tx, team, ended_at=tx.now)


def set_captain(tx: Transaction, team: Team, session_id: SessionId) -> None:
    _save(tx, team, captain=session_id)


def begin_outage(tx: Transaction, team: Team) -> None:
    _save(tx, team, outage_since=tx.now)


def end_outage(tx: Transaction, team: Team) -> None:
    _save(tx, team, outage_since=None)


def note_trouble(tx: Transaction, team_id: str, subject: str, text: str | None) -> None:
    team = get(tx, team_id)
    if team.troubles.get(subject) != text:
        troubles = team.troubles | {subject: text}
        _save(tx, team, troubles={key: value for key, value in troubles.items() if value})
