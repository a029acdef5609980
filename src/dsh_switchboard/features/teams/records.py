"""A team's own record: reading it, finding it by name, and each way in which it changes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.clock import MINUTE_MS, iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SWITCHBOARD, ProcessId, SessionId, new_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import Unit
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.text import fold, one_line, shorten, slug
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import teams

TOPIC = "teams"
"""The topic that is notified when a session joins or leaves any team."""

_NAMES_SHOWN = 20
_TEAM = select(teams).where(teams.c.id == bindparam("id"))
_SAME_LIMIT_MS = 10 * MINUTE_MS


@dataclass(frozen=True, kw_only=True)
class UsageLimit:
    """A limit that the subscription of Claude Code or Codex has reached."""

    since: int
    met_at: int
    """The time at which a turn last ended at it."""
    until: int
    """The time from which the client is tried again."""
    is_stated: bool
    """Whether the vendor has stated that time. Otherwise it is only the end of a wait."""
    waits: int
    """How often the wait has doubled, for want of a stated time."""

    def is_recent(self, now: int) -> bool:
        """Return whether a limit that is met now counts as this one going on."""
        return now < self.until + _SAME_LIMIT_MS


@dataclass(kw_only=True)
class Team:
    id: str
    name: str
    label: str = ""
    """The name that people see. It includes the id if another live team has had the same name."""
    goal: str
    captain: SessionId | None
    """The session that decides what no rule does. With none, that falls to the person."""
    process: ProcessId | None = None
    """The dsh that schedules a team with no captain. Otherwise the captain's dsh does that."""
    directory: str | None = None
    """Where a team with no captain works. Otherwise it works where its captain does."""
    project: str | None = None
    """The project that `directory` is in."""
    created_at: int
    ended_at: int | None = None
    next_task: int = 1
    """The number that the next task gets."""
    counts: dict[str, int] = field(default_factory=dict)
    """The number of tasks in each status. It is stored so that no call has to count them all."""
    budget_step: int | None = None
    """The first budget that the team had in its present unit, which is what each raise adds."""
    approval: str | None = None
    """The id of the open request to the person to raise the budget."""
    imported: bool = False
    """Whether the team was imported from the dsh-forge plugin, and awaits the person's release."""
    outage_since: int | None = None
    """The time since which the model provider has been failing the team's turns, if it is."""
    checks: list[Check] = field(default_factory=list)
    """The checks that every task must pass, besides its own."""
    troubles: dict[str, str] = field(default_factory=dict)
    """Why each job that is held up cannot finish, by what the job is about.

    The key is a task's id, the key of a member whose copy is being made ready, or "end" for the
    removal of an ended team's copies.
    """
    usage_limits: dict[Agent, UsageLimit] = field(default_factory=dict)
    """The last limit of each client that has not completed a turn since. It may have ended."""

    def limits_at(self, now: int) -> dict[Agent, UsageLimit]:
        """Return the usage limits that are in force."""
        return {agent: each for agent, each in self.usage_limits.items() if each.until > now}

    @property
    def parent(self) -> SessionId | None:
        """The session whose subagents new members become. With none, they are top-level."""
        return self.captain

    @property
    def sender(self) -> SessionId:
        """The session in whose name tasks are mailed. Its pauses and caps apply to that mail."""
        return self.captain or SWITCHBOARD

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


def new_team_id() -> str:
    return new_id("team", 4)


def topic_of(team_id: str) -> str:
    """Return the topic that is notified of every change to a team. It also tags the team's mail."""
    return f"team:{team_id}"


def _team(row: Mapping[Any, Any]) -> Team:
    checks = [Check.model_validate(each) for each in row["checks"]]
    limits = {name: UsageLimit(**each) for name, each in row["usage_limits"].items()}
    return Team(**{**row, "checks": checks, "usage_limits": limits})


def get(tx: Transaction, team_id: str) -> Team:
    return _team(tx.execute(_TEAM, {"id": team_id}).mappings().one())


def exists(tx: Transaction, team_id: str) -> bool:
    return tx.execute(_TEAM, {"id": team_id}).first() is not None


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Team]:
    rows = tx.execute(select(teams).where(*conditions).order_by(teams.c.created_at, teams.c.id))
    return [_team(row) for row in rows.mappings()]


def active(tx: Transaction) -> list[Team]:
    return _where(tx, teams.c.ended_at.is_(None))


def recent(tx: Transaction, since: int) -> list[Team]:
    """Return the live teams, and those that have ended since a time."""
    return _where(tx, teams.c.ended_at.is_(None) | (teams.c.ended_at >= since))


def processes_for_chats(tx: Transaction) -> list[Process]:
    """Return the living processes, without each run's own dsh, which serves only that run."""
    of_runs = set(tx.execute(select(teams.c.process).where(teams.c.process.is_not(None))).scalars())
    return [each for each in processes.alive(tx) if each.id not in of_runs]


def everything(tx: Transaction) -> list[Team]:
    return _where(tx)


def asking_for_budget(tx: Transaction) -> list[Team]:
    return _where(tx, teams.c.approval.is_not(None))


def _comparable(name: str) -> str:
    """Return a name without the differences in case and spacing that people do not mean."""
    return fold(" ".join(name.split()))


def is_called(team: Team, name: str) -> bool:
    return _comparable(name) in map(_comparable, (team.id, team.name, team.label, slug(team.name)))


def named(tx: Transaction, name: str) -> Team:
    """Find a team by id or by name. A name means a live team if there is one, else an ended one."""
    wanted = _comparable(name)
    rows = tx.execute(select(teams.c.id, teams.c.name, teams.c.label, teams.c.ended_at)).all()
    matches = [row for row in rows if fold(row.id) == wanted]
    if not matches:
        matches = [row for row in rows if wanted in (_comparable(row.name), _comparable(row.label))]
    if not matches:  # The person may have copied the name from the team's branch.
        matches = [row for row in rows if slug(row.name) == wanted.removeprefix("switchboard/")]
    if live_matches := [row for row in matches if row.ended_at is None]:
        matches = live_matches
    if len(matches) == 1:
        return get(tx, matches[0].id)
    if matches:
        raise _ambiguous(tx, name, [get(tx, row.id) for row in matches[-_NAMES_SHOWN:]])
    live = ", ".join([row.label for row in rows if row.ended_at is None][-_NAMES_SHOWN:])
    message = _(
        "There is no team {name}. Live teams: {live}.",
        name=repr(shorten(name, 80)),
        live=live or _("none"),
    )
    raise Refusal("not-found", message)


def _ambiguous(tx: Transaction, name: str, candidates: list[Team]) -> Refusal:
    captains = roster.by_ids(tx, (each.captain for each in candidates if each.captain))
    lines = [_("Several teams are called {name}. Give the id:", name=repr(name))]
    for team in candidates:
        line = _("{id}, formed {time}", id=team.id, time=iso(team.created_at))
        if team.captain in captains:
            line += _(" and led by {name}", name=one_line(captains[team.captain].name, 60))
        lines.append(line)
    return Refusal("ambiguous", "\n".join(lines), candidates=[each.id for each in candidates])


def live_named(tx: Transaction, name: str) -> Team:
    team = named(tx, name)
    if team.ended_at:
        raise Refusal("no-team", _("The team {team} has ended.", team=team.label))
    return team


def _save(tx: Transaction, team: Team, **values: object) -> None:
    tx.execute(teams.update().where(teams.c.id == team.id), values)
    vars(team).update(values)
    tx.notify(team.topic)


def create(tx: Transaction, team: Team) -> None:
    """Store a new team. If live teams share its name, all of them get their id in their label."""
    live = tx.execute(select(teams.c.id, teams.c.name).where(teams.c.ended_at.is_(None)))
    namesakes = [
        get(tx, row.id) for row in live.all() if _comparable(row.name) == _comparable(team.name)
    ]
    for other in namesakes:
        if other.label == other.name:
            _save(tx, other, label=f"{other.name} ({other.id})")
            budgets.rename(tx, other.id, other.label)
    team.label = f"{team.name} ({team.id})" if namesakes else team.name
    tx.execute(teams.insert(), vars(team) | {"checks": [each.to_json() for each in team.checks]})
    budgets.create(tx, team.id, team.label)


def _save_counts(tx: Transaction, team: Team, counts: Counter[str], **values: object) -> None:
    had_work = team.open_count > 0
    _save(tx, team, counts=dict(counts), **values)
    has_work = team.open_count > 0
    if has_work != had_work:  # `services.money` cannot read the teams' tables, so it is told.
        budgets.set_has_work(tx, team.id, has_work=has_work)


def count_new_task(tx: Transaction, team: Team, number: int, status: str) -> None:
    counts = Counter(team.counts) + Counter([status])
    _save_counts(tx, team, counts, next_task=max(team.next_task, number + 1))


def count_move(tx: Transaction, team: Team, before: str, after: str, tasks: int = 1) -> None:
    """Update the counts for tasks that have gone from one status to another."""
    counts = Counter(team.counts) - Counter({before: tasks}) + Counter({after: tasks})
    _save_counts(tx, team, counts)


def set_budget(tx: Transaction, team: Team, limit: int, unit: Unit = "tokens") -> None:
    step = team.budget_step if budgets.of(tx, team.id).unit == unit else None
    _save(tx, team, budget_step=step or limit)
    budgets.set_limit(tx, team.id, limit, unit)


def set_budget_request(tx: Transaction, team: Team, approval_id: str | None) -> None:
    _save(tx, team, approval=approval_id)


def set_checks(tx: Transaction, team: Team, checks: list[Check]) -> None:
    _save(tx, team, checks=[each.to_json() for each in checks])
    team.checks = checks


def release_import(tx: Transaction, team: Team) -> None:
    _save(tx, team, imported=False)


def end(tx: Transaction, team: Team) -> None:
    _save(tx, team, ended_at=tx.now)


def reopen(tx: Transaction, team: Team) -> None:
    """Make a run that has ended live again, since its command has more for it to do."""
    _save(tx, team, ended_at=None)


def set_usage_limit(tx: Transaction, team: Team, agent: Agent, limit: UsageLimit | None) -> None:
    """Record a client's usage limit or, with None, that it has none."""
    others = {key: value for key, value in team.usage_limits.items() if key != agent}
    limits = others | ({agent: limit} if limit else {})
    _save(tx, team, usage_limits={name: vars(each) for name, each in limits.items()})
    team.usage_limits = limits


def forget_usage_limits(tx: Transaction, team: Team) -> None:
    _save(tx, team, usage_limits={})


def forget_troubles(tx: Transaction, team: Team) -> None:
    """Forget what held up the jobs of a dsh that has ended."""
    _save(tx, team, troubles={})


def set_process(tx: Transaction, team: Team, process: ProcessId) -> None:
    """Name the dsh that schedules a team with no captain from now on."""
    _save(tx, team, process=process)


def set_captain(tx: Transaction, team: Team, session_id: SessionId) -> None:
    """Give the team a captain, whose dsh then schedules it."""
    _save(tx, team, captain=session_id, process=None)


def begin_outage(tx: Transaction, team: Team) -> None:
    _save(tx, team, outage_since=tx.now)


def end_outage(tx: Transaction, team: Team) -> None:
    _save(tx, team, outage_since=None)


def note_trouble(tx: Transaction, team_id: str, subject: str, text: str | None) -> None:
    """Set a job's entry in `Team.troubles`, or remove that entry if `text` is None."""
    team = get(tx, team_id)
    if team.troubles.get(subject) == text:
        return
    troubles = {key: value for key, value in team.troubles.items() if key != subject}
    if text:
        troubles[subject] = text
    _save(tx, team, troubles=troubles)


def tally(team: Team) -> str:
    """Count a team's tasks in words, as in "2 completed, 1 failed"."""
    return ", ".join(f"{count} {status}" for status, count in sorted(team.counts.items()))
