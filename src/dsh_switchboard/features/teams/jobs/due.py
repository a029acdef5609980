"""What there is to do outside the store, and which process is to do it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import select, union

from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch.stages import checks_of
from dsh_switchboard.features.teams.jobs.checks import Stored
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, submissions
from dsh_switchboard.features.teams.tasks.records import Stage
from dsh_switchboard.features.teams.tasks.submissions import Submission
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables import teams as tables

Kind = Literal[Stage, "copy", "end"]

_ENDED = select(tables.teams.c.id).where(
    tables.teams.c.id == tables.branches.c.team, tables.teams.c.ended_at.is_not(None)
)
# A copy that is in use may be removed.
_AT_WORK = select(tables.tasks.c.number).where(
    tables.tasks.c.team == tables.branches.c.team, tables.tasks.c.status.in_(tasks.TAKEN)
)
_TEAMS_WITH_JOBS = union(
    select(tables.tasks.c.team).where(
        tables.tasks.c.stage.in_(("checking", "in-review", "merging"))
    ),
    select(tables.members.c.team).where(
        tables.members.c.wants_copy.is_(True), tables.members.c.serving
    ),
    select(tables.branches.c.team).where(
        tables.branches.c.closed_at.is_(None), _ENDED.exists() | _AT_WORK.exists()
    ),
)


@dataclass(frozen=True)
class Job:
    team: str
    kind: Kind
    subject: str
    """A task's id, a member's key, or `end`."""
    attempt: int = 0
    lane: str = field(default="", compare=False)
    """Jobs in one lane share a copy, and so run one after the other."""
    due_since: int = field(default=0, compare=False)
    """The job that has waited longest goes first in its lane."""


def _runner(snapshot: Snapshot, machine: str) -> ProcessId | None:
    """The oldest dsh on the machine, so that the work goes on after a restart with no chat open."""
    captain = snapshot.sessions.get(snapshot.team.captain)
    home, holder = captain and captain.home, captain and captain.holder
    here = (each for each in processes.alive(snapshot.tx) if each.machine == machine)
    able = [each for each in here if each.home or each.id == holder]
    able.sort(key=lambda each: (each.home is None, each.home != home, each.born or 0, each.id))
    return able[0].id if able else None


def _of_team(snapshot: Snapshot) -> Iterator[tuple[str, Job]]:
    """Each with its machine."""
    team, branch = snapshot.team, snapshot.branch
    if team.ended_at:
        if branch and not snapshot.stops:
            yield branch.machine, Job(team.id, "end", "end", lane="queue")
        return
    staged = [task for task in snapshot.taken if task.stage and not snapshot.halt_on(task)]
    for task in staged:
        reviewer, submission = snapshot.reviewer_of(task), submissions.get(snapshot.tx, task)
        if task.stage == "checking":
            lane = f"work {task.assignee}" if branch else task.id
        elif task.stage == "merging":
            lane = "queue"
        elif snapshot.reviews_of(reviewer)[:1] == [task] and not task.review_message:
            lane = f"review {reviewer.key}"
        else:
            continue
        assert task.stage
        job = Job(team.id, task.stage, task.id, submission.attempt, lane, task.changed_at)
        yield submission.machine, job
    for member in snapshot.members.values():
        if (
            branch
            and (member.wants_copy or snapshot.has_lost_copy(member))
            and not (snapshot.is_stopping(member) or snapshot.halt_on())
        ):
            yield branch.machine, Job(team.id, "copy", member.key, lane=f"work {member.key}")


def due(tx: Transaction, process: ProcessId) -> tuple[set[Job], bool]:
    """This process's jobs, and whether any team has work that may yet fall to it."""
    team_ids, found = tx.execute(_TEAMS_WITH_JOBS).scalars().all(), set()
    for team_id in team_ids:
        snapshot = Snapshot(tx, teams.get(tx, team_id))
        found |= {
            job for machine, job in _of_team(snapshot) if _runner(snapshot, machine) == process
        }
    return found, bool(team_ids)


@dataclass(frozen=True)
class TaskJob:
    """A job on a task, with all that it needs to read."""

    hub: Hub
    job: Job
    team: Team
    task: Task
    output: str | None
    checks: list[Stored]
    submission: Submission
    holder: Member
    reviewer: Member
    branch: Branch | None

    async def conclude(self, step: Callable[[Snapshot, Task], None]) -> bool:
        """Save the submission and take a step, unless the task has moved on meanwhile."""

        def write(tx: Transaction) -> bool:
            team = teams.get(tx, self.team.id)
            task = tasks.get(tx, team, self.task.id)
            if (task.stage, submissions.get(tx, task).attempt) != (self.job.kind, self.job.attempt):
                return False
            submissions.save(tx, self.submission)
            step(Snapshot(tx, team), task)
            return True

        return await self.hub.store.write(write)


def load(tx: Transaction, hub: Hub, job: Job) -> TaskJob | None:
    """None if the task has moved on."""
    snapshot = Snapshot(tx, teams.get(tx, job.team))
    task = tasks.get(tx, snapshot.team, job.subject)
    if task.stage != job.kind:
        return None
    return TaskJob(
        hub,
        job,
        snapshot.team,
        task,
        tasks.texts(tx, task).output,
        checks_of(snapshot, task),
        submissions.get(tx, task),
        snapshot.members[task.assignee],
        snapshot.reviewer_of(task),
        snapshot.branch,
    )
