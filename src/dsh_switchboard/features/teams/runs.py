"""The stored record of a run, and of what its plan says about each of its tasks.

A run is a team with no captain that `switchboard run` or `switchboard plan` has formed. The rules
that stand in for its captain are in `run_rules`.
"""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from sqlalchemy import bindparam, select

from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import NANOS_PER_DOLLAR, Unit
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.host.agents import Rights, Sandbox
from dsh_switchboard.host.models import Route
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.money import caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables import teams as tables
from dsh_switchboard.store.tables.teams import run_tasks, runs

DEVELOPER = "developer"
"""The role of each task that names none."""
REVIEWER = "reviewer"
PLANNER = "planner"

Ending = Literal["done", "failed", "capped", "stopped", "waiting"]
"""The states in which the process of a run ends."""

Kind = Literal["task", "added", "gap", "merge", "final-review", "plan"]
"""A task is one of the plan's, one that the person has added beside it, a gap that a final review
has found, a merge of the upstream that git could not finish, a final review, or the writing of a
plan."""

Report = Literal["nothing-to-change", "failed"]
"""What can be said of a task as it is handed in, other than that it is done."""

# The briefing is long, and is read only when an agent is given its task.
_RUN = select(*(column for column in runs.c if column.name != "briefing"))
_OF_TEAM = _RUN.where(runs.c.team == bindparam("team"))
_TASKS = select(run_tasks).where(run_tasks.c.team == bindparam("team")).order_by("number")
_TASK = _TASKS.where(run_tasks.c.number == bindparam("number"))
_FILES = select(run_tasks.c.number, run_tasks.c.files).where(
    run_tasks.c.team == bindparam("team"),
    run_tasks.c.number.in_(bindparam("numbers", expanding=True)),
)
_READY = (
    select(run_tasks)
    .join_from(tables.tasks, run_tasks)
    .where(
        tables.tasks.c.team == bindparam("team"),
        tables.tasks.c.status == "pending",
        tables.tasks.c.blockers == 0,
    )
    .order_by(run_tasks.c.chain.desc(), run_tasks.c.number)
    .limit(bindparam("most"))
)


class Step(Data):
    """One of the models that a role lists."""

    route: Route
    fallbacks: list[Route] = []
    """The routes of the other agents that it lists, which take over in order at a usage limit."""

    @property
    def routes(self) -> list[Route]:
        return [self.route, *self.fallbacks]


class Role(Step):
    """What each agent of one role is given. A task starts on the role's own route."""

    dearer: list[Step] = []
    """The steps to which a task moves up, one after each failed attempt."""
    prompt: str = ""

    @property
    def steps(self) -> list[Step]:
        return [self, *self.dearer]

    @property
    def all_routes(self) -> list[Route]:
        return [route for step in self.steps for route in step.routes]

    def step(self, index: int) -> Step:
        return self.steps[min(index, len(self.dearer))]


class Rules(Data):
    """What the person has chosen for a run, besides its tasks, checks, setup and cap."""

    roles: dict[str, Role]
    agents: int
    """The number of agents that may be at work on tasks at once."""
    review: bool = False

    def role(self, name: str) -> Role:
        """Return a role. One that the project has since removed is served by the developer."""
        return self.roles.get(name) or self.roles[DEVELOPER]


class Limit(Data):
    """The size of a run's cap."""

    unit: Unit
    amount: int
    """Billionths of a dollar, or tokens."""


def rights_on(route: Route, sandbox: Sandbox) -> Rights:
    """Return the rights of a run's agent. Only dsh has presets."""
    return Rights(route=route, preset="standard" if route.agent == "dsh" else None, sandbox=sandbox)


@dataclass(kw_only=True)
class Run:
    team: str
    key: str
    """A hash of the machine, the repository and the plan's path, by which a command finds it."""
    command: str
    """The command that goes on with the run."""
    rules: Rules
    launched_at: int
    """The time at which the command was last run."""
    problem: str | None = None
    """What keeps every agent from working, such as a key that the provider rejects."""
    ending: Ending | None = None
    """How the last process ended. It is None while one runs, and after one was killed."""
    pull_request: str | None = None
    """The address of the pull request for its branch, once there is one."""
    last_cap: Limit | None = None
    """The cap that it had when it was done, at which moment the cap itself is removed."""
    downtime: list[list[int]] = field(default_factory=list)
    """The start and the end of each stretch between two launches."""

    def time_between(self, start: int, end: int) -> int:
        """Return the time from one moment to another, without the downtime."""
        lost = sum(max(min(end, back) - max(start, gone), 0) for gone, back in self.downtime)
        return max(end - start - lost, 0)


@dataclass(kw_only=True)
class RunTask:
    """What a run knows about one of its tasks, beyond what any team does."""

    team: str
    number: int
    kind: Kind = "task"
    plan_id: str
    """The id under which the person sees it, such as `3` or `US-001`."""
    role: str = DEVELOPER
    """The role that the plan gives it."""
    assigned_role: str | None = None
    """The role that the person has given it instead, with `task assign`."""
    is_dropped: bool = False
    """Whether it has been ticked in the plan or taken out of it, and so no longer counts."""
    report: Report | None = None
    """What was said of it when it was last handed in."""
    chain: int = 1
    """The number of tasks in the longest chain that starts with it, each waiting for the last."""
    files: list[str] = field(default_factory=list)
    """The files that its words name."""
    step: int = 0
    """The number of times that it has moved up to the next of its role's models."""

    @property
    def label(self) -> str:
        """The id that messages use, with its id in the plan if that is not the same number."""
        task_id = f"t{self.number}"
        is_same = self.plan_id in (str(self.number), task_id)
        return task_id if is_same else f"{self.plan_id} ({task_id})"

    @property
    def acting_role(self) -> str:
        return self.assigned_role or self.role


def of(tx: Transaction, team_id: str) -> Run | None:
    """Return a team's run, or None if the team is not one."""
    rows = tx.rows(_OF_TEAM, team=team_id)
    if not rows:
        return None
    rules, cap = rows[0]["rules"], rows[0]["last_cap"]
    parsed = {"rules": Rules.model_validate(rules), "last_cap": cap and Limit.model_validate(cap)}
    return Run(**{**rows[0], **parsed})


def get(tx: Transaction, team_id: str) -> Run:
    """Return the run of a team that is known to be one."""
    run = of(tx, team_id)
    assert run
    return run


def latest(tx: Transaction, key: str) -> Run | None:
    """Return the newest run with a key. There are older ones if the person has started afresh."""
    query = select(runs.c.team).join_from(runs, tables.teams).where(runs.c.key == key)
    team_id = tx.execute(query.order_by(tables.teams.c.created_at.desc()).limit(1)).scalar()
    return of(tx, team_id) if team_id else None


def newest(tx: Transaction, most: int, directory: str | None = None) -> list[str]:
    """Return the ids of the runs of plans that were launched last, in one checkout or in any."""
    query = select(runs.c.team).join_from(runs, tables.teams).join(tables.branches)
    if directory:
        query = query.where(tables.teams.c.directory == directory)
    return list(tx.execute(query.order_by(runs.c.launched_at.desc()).limit(most)).scalars())


def briefing_of(tx: Transaction, team_id: str) -> str:
    """Return what each of a run's agents is told about the plan."""
    return str(tx.execute(select(runs.c.briefing).where(runs.c.team == team_id)).scalar_one())


def put(tx: Transaction, run: Run, briefing: str) -> None:
    """Store a run as it is launched, for the first time or again."""
    values = vars(run) | {"rules": run.rules.model_dump(), "briefing": briefing}
    for name in ("pull_request", "last_cap", "downtime"):  # These outlast a launch.
        del values[name]
    tx.upsert(runs, {"team": run.team}, values)
    tx.notify(teams.topic_of(run.team))


def _save(tx: Transaction, team_id: str, **values: object) -> None:
    tx.execute(runs.update().where(runs.c.team == team_id), values)
    tx.notify(teams.topic_of(team_id))


def set_rules(tx: Transaction, team_id: str, rules: Rules) -> None:
    _save(tx, team_id, rules=rules.model_dump())


def problem_in_words(tx: Transaction, run: Run) -> str | None:
    """Return why a run has stopped. If that is its own cap, it is said in the reader's language."""
    cap = caps.find(tx, "team", run.team) if run.ending == "capped" else None
    if cap and cap.is_reached:
        return _("The cap of {size} on {subject} is reached.", size=cap.size, subject=cap.subject)
    return run.problem


def follow_cap(tx: Transaction, run: Run, limit: Limit) -> None:
    """Put a new cap into the command that goes on with a run, which would otherwise undo it."""
    change_directory, _program, typed = run.command.partition(" && switchboard ")
    words = iter(shlex.split(typed))
    kept = []
    for word in words:
        if word in ("--usd", "--tokens"):
            next(words, None)
        elif not word.startswith(("--usd=", "--tokens=")):
            kept.append(word)
    amount = Decimal(limit.amount) / (NANOS_PER_DOLLAR if limit.unit == "usd" else 1)
    if kept:  # A planner's command has another form, and is never repeated.
        command = shlex.join(["switchboard", *kept, f"--{limit.unit}", f"{amount:f}"])
        _save(tx, run.team, command=f"{change_directory} && {command}")


def note_problem(tx: Transaction, team_id: str, problem: str) -> None:
    _save(tx, team_id, problem=problem)


def note_ending(tx: Transaction, team_id: str, ending: Ending, problem: str | None) -> None:
    _save(tx, team_id, ending=ending, problem=problem)


def note_last_cap(tx: Transaction, team_id: str, limit: Limit) -> None:
    _save(tx, team_id, last_cap=limit.model_dump())


def note_downtime(tx: Transaction, run: Run, since: int) -> None:
    """Record that a run, which is launched again now, has stood still since a time."""
    _save(tx, run.team, downtime=[*run.downtime, [since, tx.now]])


def note_pull_request(tx: Transaction, team_id: str, url: str) -> None:
    _save(tx, team_id, pull_request=url)


def task(tx: Transaction, team_id: str, number: int) -> RunTask:
    (row,) = tx.rows(_TASK, team=team_id, number=number)
    return RunTask(**row)


def tasks(tx: Transaction, team_id: str) -> list[RunTask]:
    """Return the run's record of each of its tasks that still counts, in order."""
    return [each for each in tasks_with_dropped(tx, team_id) if not each.is_dropped]


def ready_in_order(tx: Transaction, team_id: str, most: int) -> list[RunTask]:
    """Return the tasks that wait only for an agent, those with the longest chain first."""
    rows = tx.execute(_READY, {"team": team_id, "most": most}).mappings()
    return [RunTask(**row) for row in rows]


def files_of(tx: Transaction, team_id: str, numbers: Collection[int]) -> dict[int, list[str]]:
    rows = tx.execute(_FILES, {"team": team_id, "numbers": list(numbers)})
    return {row.number: row.files for row in rows}


def tally(tx: Transaction, team: teams.Team) -> tuple[int, int]:
    """Count a run's completed tasks, and all of them, without final reviews and dropped ones."""
    is_left_out = run_tasks.c.is_dropped | (run_tasks.c.kind == "final-review")
    query = select(tables.tasks.c.status).join_from(run_tasks, tables.tasks)
    left_out = tx.execute(query.where(run_tasks.c.team == team.id, is_left_out)).scalars().all()
    done = team.counts.get("completed", 0) - left_out.count("completed")
    return done, team.task_count - len(left_out)


def tasks_with_dropped(tx: Transaction, team_id: str) -> list[RunTask]:
    return [RunTask(**row) for row in tx.rows(_TASKS, team=team_id)]


def task_id(tx: Transaction, team_id: str, name: str) -> str:
    """Return the id, such as `t3`, of the task that a run's plan calls so, or else the name itself.

    An id such as `t3` always means itself.
    """
    if not re.fullmatch(r"t[1-9][0-9]*", fold(name)):
        for each in tasks(tx, team_id):
            if fold(each.plan_id) == fold(name):
                return f"t{each.number}"
    return name


def add_task(tx: Transaction, new: RunTask) -> None:
    tx.execute(run_tasks.insert(), vars(new))


def _save_task(tx: Transaction, team_id: str, number: int, **values: object) -> None:
    own = (run_tasks.c.team == team_id, run_tasks.c.number == number)
    tx.execute(run_tasks.update().where(*own), values)


def note_report(tx: Transaction, team_id: str, number: int, report: Report | None) -> None:
    _save_task(tx, team_id, number, report=report)


def drop_task(tx: Transaction, team_id: str, number: int) -> None:
    _save_task(tx, team_id, number, is_dropped=True)


def set_role(tx: Transaction, team_id: str, number: int, role: str) -> None:
    """Record that the plan now gives a task another role, which replaces any that was assigned."""
    _save_task(tx, team_id, number, role=role, assigned_role=None, step=0)


def assign_role(tx: Transaction, team_id: str, number: int, role: str) -> None:
    _save_task(tx, team_id, number, assigned_role=role, step=0)


def set_step(tx: Transaction, team_id: str, number: int, step: int) -> None:
    _save_task(tx, team_id, number, step=step)


def set_place_in_plan(
    tx: Transaction, team_id: str, number: int, chain: int, files: list[str]
) -> None:
    _save_task(tx, team_id, number, chain=chain, files=files)


def keep_task(tx: Transaction, team_id: str, number: int, plan_id: str) -> None:
    """Record that a task is in the plan as it is now, where its id may have changed."""
    _save_task(tx, team_id, number, plan_id=plan_id, is_dropped=False)
