"""Why each open task is, or is not, moving. Worked out from the store alone."""

from dsh_switchboard.core.clock import duration
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.causes import MOVING, Cause, Code, TeamState
from dsh_switchboard.features.teams.diagnosis.member_causes import condition, no_captain
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import CAPTAIN
from dsh_switchboard.features.teams.tasks import Task, dependencies
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import processes

_FAILED_STOPS = 4
_IDS_NAMED = 10
_UNASSIGNED_CONSIDERED = 16


def at_the_front(snapshot: Snapshot) -> list[Task]:
    """The open tasks on which all the others wait."""
    tx, team = snapshot.tx, snapshot.team
    front = list(snapshot.taken)
    if team.counts.get("pending"):
        for key in snapshot.members:
            front += tasks.ready_for(tx, team, key)
        front += tasks.ready_for(tx, team, tasks.NOBODY, _UNASSIGNED_CONSIDERED)
        front += tasks.ready_for_strangers(tx, team, snapshot.members)
    return front


def cause(snapshot: Snapshot, task: Task) -> Cause:
    """For a task that is held or ready."""
    member = snapshot.members.get(task.assignee)
    if task.stage:
        return _of_stage(snapshot, task)
    if task.ready and (preparing := _of_copies(snapshot, task)):
        return preparing
    if snapshot.has_no_captain and (task.ready or task.assignee == CAPTAIN):
        return no_captain()
    if task.ready and (last := snapshot.last_holder_at_work(task)):
        if last.attempts >= _FAILED_STOPS:
            return Cause("unreachable", _("dsh has failed to stop {name}", name=last.name), last.at)
        return Cause("queued", _("it waits for {name} to stop", name=last.name))
    if member and member.kind == "captain":
        code: Code = "captain" if task.ready else "working"
        return Cause(code, _("it is the captain's own"), task.changed_at)
    if member and task.ready and (busy := snapshot.tasks_of(member)):
        return Cause("queued", _("{name} still holds {id}", name=member.name, id=busy[0].id))
    if member:
        holder = condition(snapshot, member)
        if task.ready and holder.code in ("working", "idle", "waiting"):
            return Cause("queued", _("{name} gets it when it is free", name=member.name))
        return holder
    if task.assignee:
        return Cause(
            "no-member", _("{assignee} is not in the team", assignee=task.assignee), task.changed_at
        )
    for member in snapshot.workers:
        if member.offer == task.number:
            if (offered := condition(snapshot, member)).code == "outage":
                return offered
            return Cause("offered", _("it is offered to {name}", name=member.name))
    others = [
        condition(snapshot, each)
        for each in snapshot.workers
        if each.key not in (*task.declined, task.reviewer)
    ]
    if any(each.code in (*MOVING, "idle", "cut-off") for each in others):
        return Cause("queued", _("it waits for a free member"))
    why = _("every member has passed on it") if snapshot.workers else _("the team has no members")
    why = (
        _("only its reviewer is there to take it")
        if snapshot.workers and not task.declined
        else why
    )
    return others[0] if others else Cause("unclaimed", why, task.changed_at)


def _of_copies(snapshot: Snapshot, task: Task) -> Cause | None:
    for member in snapshot.members.values():
        if member.wants_copy and task.assignee in (member.key, tasks.NOBODY):
            if trouble := snapshot.team.troubles.get(member.key):
                return Cause(
                    "starting",
                    _("{name}'s copy is not ready: {trouble}", name=member.name, trouble=trouble),
                    stuck=True,
                )
            return Cause("starting", _("{name}'s copy is being made ready", name=member.name))
    return None


def _of_stage(snapshot: Snapshot, task: Task) -> Cause:
    assert task.stage
    if trouble := snapshot.team.troubles.get(task.id):
        return Cause(task.stage, trouble, task.changed_at, stuck=True)
    if halt := snapshot.halt_on(task):
        return Cause(
            "paused", _("it is held by {cause}", cause=halt.cause), halt.halts[0].paused_at
        )
    if task.stage != "in-review":
        doing = (
            _("its checks are running")
            if task.stage == "checking"
            else _("it is in the merge queue")
        )
        is_served = any(each.home for each in processes.alive(snapshot.tx))
        is_served = is_served or snapshot.host_of(snapshot.captain) is not None
        return Cause(task.stage, doing if is_served else _("it goes on when dsh runs"))
    reviewer = snapshot.reviewer_of(task)
    state, text = (
        condition(snapshot, reviewer),
        _("it waits for {name}'s review", name=reviewer.name),
    )
    if not task.review_message or state.is_moving or state.code in ("cut-off", "outage"):
        return Cause("in-review", text)
    return Cause(
        "in-review",
        _("{text}, and {other_text}", text=text, other_text=state.text),
        state.since,
        stuck=True,
    )


def causes(snapshot: Snapshot, chosen: list[Task], needs: dict[int, list[int]]) -> dict[int, Cause]:
    """For those of the tasks that are open. `needs` gives their dependencies."""
    tx, team = snapshot.tx, snapshot.team
    blocked = [task for task in chosen if task.status == "pending" and task.blockers]
    unfinished = dependencies.unfinished(tx, team, {n for t in blocked for n in needs[t.number]})
    dead_ends = dependencies.dead_ends_above(tx, team, blocked)
    found = {}
    for task in chosen:
        if dead := dead_ends.get(task.number):
            text = _("it depends on {id}, which is {status}", id=dead.id, status=_(dead.status))
            found[task.number] = Cause("dependency-failed", text)
        elif task.status == "pending" and task.blockers:
            ids = [f"t{number}" for number in needs[task.number] if number in unfinished]
            named = ", ".join(ids[:_IDS_NAMED])
            if more := len(ids[_IDS_NAMED:]):
                text = _("it waits for {ids} and {count} more", ids=named, count=more)
            else:
                text = _("it waits for {ids}", ids=named)
            found[task.number] = Cause("dependency", text)
        elif task.status in tasks.OPEN:
            found[task.number] = cause(snapshot, task)
    return found


def of_team(snapshot: Snapshot) -> tuple[TeamState, str | None]:
    """The team's state in a word, and what the person should know about it."""
    team = snapshot.team
    if team.ended_at:
        return "ended", branch_summary.summary(snapshot.tx, snapshot.branch)
    if snapshot.has_no_captain:
        return "waiting", (
            _(
                "It is waiting for you, since its captain is archived or gone. Restore it, or "
                "run `switchboard team hand-over {id} SESSION` or `switchboard team end "
                "{id}`.",
                id=team.id,
            )
        )
    if team.is_finished:
        return "finished", branch_summary.summary(snapshot.tx, snapshot.branch)
    if budgets.of(snapshot.tx, team.id).is_used_up:
        way_out = f"`switchboard team budget {team.id} TOKENS`"
        return "waiting", _(
            "It is waiting for you, since its budget is used up. Run {way_out}.", way_out=way_out
        )
    if snapshot.host_of(snapshot.captain) is None:
        return "offline", _("Its captain is offline. Open that chat, and the team goes on.")
    if team.outage_since and (hit := [m for m in snapshot.members.values() if m.failures]):
        since = duration(snapshot.tx.now - team.outage_since)
        goes_on = any(each.retry_at or each.turn != "error" for each in hit)
        then = (
            _("Turns are being retried.")
            if goes_on
            else _("It goes on at the captain's next turn.")
        )
        error = one_line(next((each.error for each in hit if each.error), ""), 200)
        return "outage", _(
            "There has been a provider outage for {since}: {error} {then}",
            since=since,
            error=error,
            then=then,
        )
    return "running", None
