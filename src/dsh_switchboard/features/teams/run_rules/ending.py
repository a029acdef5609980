"""Whether a run still moves by itself, and if not, in which state it stands."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import sentence
from dsh_switchboard.features.teams import branches, runs, tasks
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis import member_causes, task_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.run_rules import final_review, staffing
from dsh_switchboard.features.teams.tasks import DEAD_ENDS, Task, attempts, history
from dsh_switchboard.services.money import budgets, caps

State = runs.Ending | Literal["running"]


@dataclass(frozen=True)
class Standstill:
    state: runs.Ending
    why: str | None = None
    may_pass: bool = False
    """Whether the run would go on, as it is, after an answer, a resume or a retry."""


def under_way(snapshot: Snapshot) -> list[Task]:
    """Return the tasks that have an agent or are handed in, in order."""
    by_number = {each.task: snapshot.task_of(each) for each in snapshot.workers}
    by_number |= {task.number: task for task in snapshot.taken}
    still_open = (task for task in by_number.values() if task.ready or task in snapshot.taken)
    return sorted(still_open, key=lambda task: task.number)


def is_done(snapshot: Snapshot) -> bool:
    team = snapshot.team
    if team.open_count or snapshot.is_upstream_due or final_review.is_due(snapshot):
        return False
    return team.counts.get("completed", 0) == len(runs.tasks(snapshot.tx, team.id))


def last_sign_of_life(snapshot: Snapshot) -> int:
    """Return the present time or, if a run has stopped, when it last did anything."""
    assert snapshot.run
    tx, team = snapshot.tx, snapshot.team
    if not snapshot.is_stopped_run:
        return team.ended_at or tx.now
    last_request = budgets.of(tx, team.id).last_spent_at
    return max(
        history.last_by_others(tx, team.id, THE_PERSON), last_request, snapshot.run.launched_at
    )


def state_of(snapshot: Snapshot) -> State:
    """Return how a run stands, whether or not its process is still there."""
    assert snapshot.run
    team, ending = snapshot.team, snapshot.run.ending
    # A run that was killed has recorded nothing, and may be done.
    if team.ended_at and is_done(snapshot):
        return "failed" if _has_lost_work(snapshot) else "done"
    if not snapshot.is_stopped_run and ending is None:
        found = standstill(snapshot)
        return found.state if found else "running"
    # The person may since have added a task, retried the failed ones or raised the cap.
    is_capped = any(cap.is_reached for cap in caps.everything(snapshot.tx))
    is_outdated = {
        "done": True,
        "failed": not any(team.counts.get(status) for status in DEAD_ENDS),
        "capped": not (is_capped or budgets.of(snapshot.tx, team.id).is_used_up),
    }
    return "stopped" if ending is None or is_outdated.get(ending) else ending


def _has_lost_work(snapshot: Snapshot) -> bool:
    """Return whether a task is off a branch that is still there, and has not been done again."""
    tx, found = snapshot.tx, snapshot.contents
    taken_off = tasks.numbered(tx, snapshot.team, [] if found.is_merged else found.taken_off)
    return any(not history.count(tx, task, "redone") for task in taken_off.values())


def standstill(snapshot: Snapshot) -> Standstill | None:
    """Return how a run stands if nothing more happens in it by itself, and otherwise None."""
    assert snapshot.run
    if snapshot.team.ended_at:
        return Standstill("done" if is_done(snapshot) else "stopped")
    if problem := snapshot.run.problem or _first_copy_failing(snapshot):
        return Standstill("waiting", problem)
    if snapshot.stops or staffing.due(snapshot) or final_review.is_due(snapshot):
        return None
    if any(_goes_on_by_itself(snapshot, member) for member in snapshot.workers):
        return None
    if staffing.may_go_on(snapshot):
        return None
    causes = {task.number: task_causes.of(snapshot, task) for task in under_way(snapshot)}
    # A task that waits for room moves only if one of the others does.
    waiting = {each.task for each in snapshot.workers if snapshot.waits_for_room(each)}
    if any(cause.is_moving for number, cause in causes.items() if number not in waiting):
        return None
    if snapshot.is_upstream_due:
        is_stuck = branches.UPSTREAM in snapshot.team.troubles or snapshot.halt_on()
        return Standstill("waiting", may_pass=True) if is_stuck else None
    if not causes:
        return Standstill("done" if is_done(snapshot) else "failed")
    for member in snapshot.workers:
        if (cause := member_causes.of(snapshot, member)).code == "budget":
            return Standstill("capped", sentence(cause.text[:1].upper() + cause.text[1:]))
    return Standstill("waiting", may_pass=True)


def _goes_on_by_itself(snapshot: Snapshot, member: Member) -> bool:
    """Return whether an agent is in a step, which a hold lets it finish, or is to be restarted."""
    session = snapshot.sessions.get(member.session)
    if session and snapshot.holds.is_working(session):
        return True
    if member_causes.waits_for_limit(snapshot, member):
        return True
    code = member_causes.of(snapshot, member).code
    return code == "cut-off" or (code == "outage" and member.retry_at is not None)


def _first_copy_failing(snapshot: Snapshot) -> str | None:
    """Say why no copy can be made ready, if no task has begun since the launch.

    Later in a run the setup is known to work, so a failure is probably passing and is retried.
    """
    assert snapshot.run
    troubles = snapshot.team.troubles
    trouble = next((troubles[key] for key in snapshot.members if key in troubles), None)
    if trouble is None or attempts.any_began(
        snapshot.tx, snapshot.team.id, snapshot.run.launched_at
    ):
        return None
    return no_agent_can_start(trouble)


def no_agent_can_start(trouble: str) -> str:
    said = _("No agent can start, since {trouble}", trouble=trouble)
    if trouble.startswith("the setup"):  # A trouble is stored, and so is always in English.
        said += "\n" + _("Correct `setup` in switchboard.toml, or give --setup.")
    return said
