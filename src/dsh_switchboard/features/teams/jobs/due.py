"""Which jobs there are to do now, and which process is to do each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

from sqlalchemy import select, union

from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.text import digest
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.branches import UPSTREAM
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.start_checks import START
from dsh_switchboard.features.teams.tasks import Stage, Task, submissions
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables import teams as tables

Kind = Literal[Stage, "start", "copy", "upstream", "end"]
"""A job does one stage of a task, checks the starting commit, makes a copy ready, merges in the
branch that the work started from, or removes an ended team's copies."""


_HAS_ENDED = select(tables.teams.c.id).where(
    tables.teams.c.id == tables.branches.c.team, tables.teams.c.ended_at.is_not(None)
)
# An isolated team that is at work is looked at too, since somebody may remove a copy in use.
_IS_AT_WORK = select(tables.tasks.c.number).where(
    tables.tasks.c.team == tables.branches.c.team, tables.tasks.c.status.in_(tasks.TAKEN)
)
_TEAMS_THAT_MAY_HAVE_JOBS = union(
    select(tables.tasks.c.team).where(
        tables.tasks.c.stage.in_(("checking", "in-review", "merging"))
    ),
    select(tables.copies.c.team).where(tables.copies.c.is_wanted.is_(True)),
    select(tables.branches.c.team).where(
        tables.branches.c.closed_at.is_(None),
        _HAS_ENDED.exists()
        | _IS_AT_WORK.exists()
        | (tables.branches.c.start_state == "due")
        | tables.branches.c.upstream["isDue"].as_boolean(),
    ),
)


@dataclass(frozen=True)
class Job:
    team: str
    kind: Kind
    subject: str
    """What the job is about: a task's id, a member's key, `START`, `UPSTREAM` or `end`."""
    attempt: int = 0
    """The number of the attempt, for a job on a task."""
    commands: str = ""
    """A hash of the setup and checks that it runs. If they are corrected, it is another job."""
    machine: str = field(default="", compare=False)
    """The machine that has the files."""
    lane: str = field(default="", compare=False)
    """The name of the copy that the job uses. Jobs with the same lane run one after the other."""
    due_since: int = field(default=0, compare=False)
    """The time since which the job has been due. The oldest in a lane goes first."""


def for_process(tx: Transaction, process: ProcessId) -> tuple[set[Job], bool]:
    """Return a process's jobs, and whether any team has work that may yet become its job."""
    team_ids = tx.execute(_TEAMS_THAT_MAY_HAVE_JOBS).scalars().all()
    found = set()
    for team_id in team_ids:
        snapshot = Snapshot(tx, teams.get(tx, team_id))
        process_on = cache(partial(_process_for, snapshot))
        found |= {job for job in _jobs_of(snapshot) if process_on(job.machine) == process}
    return found, bool(team_ids)


def _process_for(snapshot: Snapshot, machine: str) -> ProcessId | None:
    """Choose the process for the jobs on a machine. Every process comes to the same answer.

    The jobs of a team with no captain are done by the dsh that schedules it. Only if that dsh has
    died and the team has ended may another remove its copies.

    Any other job goes to a dsh on that machine, so that the work goes on after a restart with
    no chat open. If there is no dsh and the captain is a peer, the captain's MCP server does it.
    """
    scheduler = snapshot.scheduling_process
    if snapshot.captain is None and (scheduler or not snapshot.team.ended_at):
        return scheduler
    captain = snapshot.captains_session
    captains_home = captain.home if captain else None
    alive = teams.processes_for_chats(snapshot.tx) if captain else processes.alive(snapshot.tx)
    here = [each for each in alive if each.machine == machine]
    # Only a dsh has a `home`.
    able = [each for each in here if each.home or each.id == scheduler]

    def rank(process: Process) -> tuple[bool, bool, int, str]:
        """Put a dsh first, then one with the captain's dsh home, and then the oldest."""
        is_mcp_server = process.home is None
        has_other_home = process.home != captains_home
        return is_mcp_server, has_other_home, process.born or 0, process.id

    return min(able, key=rank).id if able else None


def _jobs_of(snapshot: Snapshot) -> Iterator[Job]:
    team, branch = snapshot.team, snapshot.branch
    if team.ended_at:
        if branch and not snapshot.stops:  # The copies stay until every member has stopped.
            yield Job(team.id, kind="end", subject="end", machine=branch.machine, lane="end")
        return
    if branch and snapshot.start.state == "due" and not snapshot.halt_on():
        commands = commands_of(snapshot)
        yield Job(team.id, "start", START, commands=commands, machine=branch.machine)
    if branch and snapshot.is_upstream_due and not snapshot.halt_on():
        yield Job(
            team.id,
            kind="upstream",
            subject=UPSTREAM,
            commands=commands_of(snapshot),
            machine=branch.machine,
            lane=UPSTREAM,
        )
    places = submissions.places_of_staged(snapshot.tx, team.id) if snapshot.taken else {}
    for task in snapshot.taken:
        lane = _lane_of(snapshot, task)
        if task.stage and lane and task.number in places and not snapshot.halt_on(task):
            attempt, machine = places[task.number]
            yield Job(
                team.id,
                kind=task.stage,
                subject=task.id,
                attempt=attempt,
                commands=commands_of(snapshot, task),
                machine=machine,
                lane=lane,
                due_since=task.changed_at,
            )
    # The setup at the start fills the package cache, from which the members' copies then install.
    waits_for_start = branch and branch.setup and snapshot.start.state == "due"
    for member in snapshot.members.values():
        if waits_for_start or not (branch and snapshot.needs_copy(member)):
            continue
        if not snapshot.is_stopping(member) and not snapshot.halt_on():
            lane = _lane_of_copy(member)
            yield Job(
                team.id,
                kind="copy",
                subject=member.key,
                commands=digest(branch.setup),
                machine=branch.machine,
                lane=lane,
            )


def commands_of(snapshot: Snapshot, task: Task | None = None) -> str:
    """Return `Job.commands` for a job on a task or, with no task, on the starting commit."""
    own = tasks.texts(snapshot.tx, task) if task else tasks.Texts()
    checks = [each.arguments() for each in tasks.checks_of(snapshot.team, own)]
    branch = snapshot.branch
    return digest(checks, branch and [branch.setup, branch.guard.model_dump()])


def _lane_of(snapshot: Snapshot, task: Task) -> str | None:
    """Return the lane of the job that a task needs now, or None if it needs none."""
    if task.stage == "checking":
        # Without copies each task has a lane of its own, so its checks wait for no others.
        holder = snapshot.members.get(task.assignee)
        if not (snapshot.branch and holder):
            return task.id
        # A run's agent that is being interrupted may still be changing its copy.
        return None if holder.duty and snapshot.is_stopping(holder) else _lane_of_copy(holder)
    if task.stage == "merging":
        return task.id
    if task.stage == "in-review" and not task.review_message:
        reviewer = snapshot.reviewer_of(task)
        # A reviewer is asked about one task at a time.
        if reviewer is None or snapshot.reviews_of(reviewer)[0] is not task:
            return None
        if snapshot.limit_on(reviewer.agent):
            return None
        # Mail would start a turn in a top-level session that has yet to be given its model.
        return None if reviewer.duty and reviewer.reserved_by else f"review {reviewer.place}"
    return None


def _lane_of_copy(member: Member) -> str:
    """Return the lane of a member's copy. In a run, that copy passes on with the member's place."""
    return f"work {member.place}"
