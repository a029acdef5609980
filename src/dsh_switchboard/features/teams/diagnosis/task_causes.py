"""Why an open task is, or is not, moving."""

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, tasks
from dsh_switchboard.features.teams.diagnosis import failures, member_causes
from dsh_switchboard.features.teams.diagnosis.causes import MOVING, Cause, Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.start_checks import START
from dsh_switchboard.features.teams.tasks import Task, dependencies, history
from dsh_switchboard.services import named_files
from dsh_switchboard.services.holds.holds import Hold

# After this many failed tries to interrupt a task's last holder, the task counts as stuck.
_FAILED_STOPS = 4
_IDS_NAMED = 10
# A team has no more members than this, so no more unassigned tasks can be next in line.
_UNASSIGNED_CONSIDERED = 16
# Under these causes a member becomes free with nobody's help. The scheduler restarts one that was
# cut off.
_SOON_FREE: tuple[Code, ...] = (*MOVING, "idle", "cut-off")


def at_the_front(snapshot: Snapshot) -> list[Task]:
    """Return the tasks that are held, and those that are next in line.

    Every other open task waits for one of these, so a stall always shows among them.
    """
    tx, team = snapshot.tx, snapshot.team
    front = list(snapshot.taken)
    if team.counts.get("pending"):
        for key in snapshot.members:
            front += tasks.ready_for(tx, team, key)
        front += tasks.ready_for(tx, team, tasks.NOBODY, _UNASSIGNED_CONSIDERED)
        front += tasks.ready_for_non_members(tx, team, snapshot.members)
    return front


def of(snapshot: Snapshot, task: Task) -> Cause:
    """Return the cause of a task that is held or ready. `of_each` also takes blocked tasks."""
    if snapshot.is_stopped_run:
        return Cause("offline", _("its run has stopped"), task.changed_at)
    if task.stage:
        return _of_stage(snapshot, task)
    if not (snapshot.has_begun or snapshot.has_lost_captain):
        return _of_start(snapshot)
    if task.ready and (cause := _of_copy_in_preparation(snapshot, task)):
        return cause
    if snapshot.has_lost_captain and (task.ready or task.assignee == CAPTAIN):
        return member_causes.lost_captain()
    if task.ready and (stop := snapshot.stop_of_last_holder(task)):
        if stop.tries >= _FAILED_STOPS:
            return Cause("unreachable", _("dsh has failed to stop {name}", name=stop.name), stop.at)
        return Cause("queued", _("it waits for {name} to stop", name=stop.name))
    if task.assignee in snapshot.members:
        return _of_assigned(snapshot, task, snapshot.members[task.assignee])
    if snapshot.run:
        return _of_waiting_for_agent(snapshot, task)
    if task.assignee:
        text = _("{assignee} is not in the team", assignee=task.assignee)
        return Cause("no-member", text, task.changed_at)
    return _of_unassigned(snapshot, task)


def _of_waiting_for_agent(snapshot: Snapshot, task: Task) -> Cause:
    own = runs.task(snapshot.tx, task.team, task.number).files
    for number, files in snapshot.files_in_use.items():
        if file := named_files.in_common(own, files):
            text = _("it waits for {id}, which also names {file}", id=f"t{number}", file=file)
            return Cause("queued", text)
    return Cause("queued", _("it waits for a free agent"))


def _of_start(snapshot: Snapshot) -> Cause:
    if halt := snapshot.halt_on():
        return _halted(halt)
    if trouble := snapshot.team.troubles.get(START):
        text = _("the starting commit cannot be checked: {trouble}", trouble=trouble)
        return Cause("starting", text, stuck=True)
    if snapshot.start.state == "due":
        return Cause("starting", _("the checks are running on the starting commit"))
    return Cause("starting", _("the checks fail on the starting commit"))


def _halted(halt: Hold) -> Cause:
    return Cause("paused", _("it is held by {cause}", cause=halt.cause), halt.halts[0].paused_at)


def _of_assigned(snapshot: Snapshot, task: Task, member: Member) -> Cause:
    if member.is_captain:
        code: Code = "captain" if task.ready else "working"
        return Cause(code, _("it is the captain's own"), task.changed_at)
    held = snapshot.tasks_of(member)
    if task.ready and held:
        return Cause("queued", _("{name} still holds {id}", name=member.name, id=held[0].id))
    cause = member_causes.of(snapshot, member)
    if task.ready and cause.code in ("working", "idle", "waiting"):
        return Cause("queued", _("{name} gets it when it is free", name=member.name))
    is_put_right = cause.code == "working" and failures.is_turned_down(task)
    if is_put_right and (entry := history.latest(snapshot.tx, task, *history.TURNED_DOWN)):
        about = {"name": member.name, "why": failures.reason_of(entry)}
        return Cause("working", _("{name} works on it again, since {why}", **about))
    return cause


def _of_unassigned(snapshot: Snapshot, task: Task) -> Cause:
    for member in snapshot.workers:
        offer = snapshot.offers.get(member.key)
        if offer and offer.task == task.number:
            cause = member_causes.of(snapshot, member)
            if cause.code == "outage":
                return cause
            return Cause("offered", _("it is offered to {name}", name=member.name))
    causes_of_candidates = [
        member_causes.of(snapshot, member)
        for member in snapshot.workers
        if member.key not in (*task.declined, task.reviewer)
    ]
    if any(each.code in _SOON_FREE for each in causes_of_candidates):
        return Cause("queued", _("it waits for a free member"))
    if causes_of_candidates:  # Every member that could take it is stuck, so the task is too.
        return causes_of_candidates[0]
    if not snapshot.workers:
        why = _("the team has no members")
    elif task.declined:
        why = _("every member has passed on it")
    else:
        why = _("only its reviewer is there to take it")
    return Cause("unclaimed", why, task.changed_at)


def _of_copy_in_preparation(snapshot: Snapshot, task: Task) -> Cause | None:
    """Return a cause if a copy is being made ready for a member that may get this task."""
    for member in snapshot.members.values():
        may_get_it = task.assignee in (member.key, tasks.NOBODY)
        if member.task:
            may_get_it = member.task == task.number
        # Under a halt no copy is made ready, and the halt is the cause.
        if may_get_it and snapshot.copy_of(member).is_wanted and not snapshot.halt_on():
            name = member.name
            if trouble := snapshot.team.troubles.get(member.key):
                text = _("{name}'s copy is not ready: {trouble}", name=name, trouble=trouble)
                return Cause("starting", text, stuck=True)
            return Cause("starting", _("{name}'s copy is being made ready", name=name))
    return None


def _of_stage(snapshot: Snapshot, task: Task) -> Cause:
    """Return the cause of a task that has been handed in."""
    assert task.stage
    if trouble := snapshot.team.troubles.get(task.id):
        return Cause(task.stage, trouble, task.changed_at, stuck=True)
    if halt := snapshot.halt_on(task):
        return _halted(halt)
    if task.stage == "in-review":
        return _of_review(snapshot, task)
    # Any dsh can run the jobs of a team that has a captain. See `jobs.due`.
    if snapshot.scheduling_process is None and not _is_any_dsh_alive(snapshot):
        return Cause(task.stage, _("it goes on when dsh runs"))
    if task.stage == "checking":
        return Cause(task.stage, _("its checks are running"))
    queued = (each for each in snapshot.taken if each.stage == "merging")
    first = min(queued, key=lambda each: each.changed_at, default=task)
    if first.number != task.number:
        return Cause(task.stage, _("it is in the merge queue, behind {id}", id=first.id))
    return Cause(task.stage, _("it is in the merge queue, which runs its checks"))


def _is_any_dsh_alive(snapshot: Snapshot) -> bool:
    # Only a dsh has a `home`. The other processes are MCP servers.
    return any(each.home for each in teams.processes_for_chats(snapshot.tx))


def _of_review(snapshot: Snapshot, task: Task) -> Cause:
    reviewer = snapshot.reviewer_of(task)
    if reviewer is None and snapshot.captain:
        command = f"switchboard task accept {snapshot.team.id} {task.id}"
        text = with_advice(_("only the person can allow the captain's own work"), f"(`{command}`)")
        return Cause("in-review", text, task.changed_at, stuck=True)
    if reviewer is None:  # Only a run has no captain to stand in, and it is about to hire one.
        return Cause("in-review", _("it waits for a reviewer"))
    text = _("it waits for {name}'s review", name=reviewer.name)
    cause = member_causes.of(snapshot, reviewer)
    if member_causes.waits_for_limit(snapshot, reviewer):
        return Cause("in-review", _("{text}, and {other_text}", text=text, other_text=cause.text))
    # The scheduler restarts a reviewer that was cut off, or whose provider has failed.
    will_be_restarted = cause.code in ("cut-off", "outage")
    has_been_asked = task.review_message is not None
    if not has_been_asked or cause.is_moving or will_be_restarted:
        return Cause("in-review", text)
    text = _("{text}, and {other_text}", text=text, other_text=cause.text)
    return Cause("in-review", text, cause.since, stuck=True)


def of_each(
    snapshot: Snapshot, chosen: list[Task], needs: dict[int, list[int]]
) -> dict[int, Cause]:
    """Return the cause of each open task among these, by number. `needs` are their dependencies."""
    tx, team = snapshot.tx, snapshot.team
    blocked = [task for task in chosen if task.status == "pending" and task.blockers]
    needed = {number for task in blocked for number in needs[task.number]}
    unfinished = dependencies.unfinished(tx, team, needed)
    dead_ends = dependencies.dead_ends_above(tx, team, blocked)
    found = {}
    for task in chosen:
        if dead_end := dead_ends.get(task.number):
            status = _(dead_end.status)
            text = _("it depends on {id}, which is {status}", id=dead_end.id, status=status)
            found[task.number] = Cause("dependency-failed", text)
        elif task.status == "pending" and task.blockers:
            ids = [f"t{number}" for number in needs[task.number] if number in unfinished]
            found[task.number] = _waiting_for(ids)
        elif task.status in tasks.OPEN:
            found[task.number] = of(snapshot, task)
    return found


def _waiting_for(ids: list[str]) -> Cause:
    named = ", ".join(ids[:_IDS_NAMED])
    if len(ids) <= _IDS_NAMED:
        return Cause("dependency", _("it waits for {ids}", ids=named))
    more = len(ids) - _IDS_NAMED
    return Cause("dependency", _("it waits for {ids} and {count} more", ids=named, count=more))
