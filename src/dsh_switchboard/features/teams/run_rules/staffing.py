"""Hiring a fresh agent for each of a run's tasks and reviews, and dismissing it afterwards.

An agent is a member like any other, which the scheduler starts and gives its task. It gets the
lowest *place* that is free. A place has a folder, so a copy and its installation serve one agent
after another.
"""

from dataclasses import dataclass
from itertools import count

from dsh_switchboard.features.teams import members, runs, tasks
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import stopping
from dsh_switchboard.features.teams.members import LEFT_TO_SCHEDULER, Duty, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.tasks import NOBODY, TAKEN, Task, copies, transitions
from dsh_switchboard.features.teams.tasks.copies import CopyState
from dsh_switchboard.host.agents import Sandbox

# Reviewers have places of their own, since their copies are set up apart from the others.
_FIRST_REVIEWERS_PLACE = 101


@dataclass(frozen=True)
class Due:
    """The changes of staff that a run needs now."""

    to_dismiss: list[Member]
    need_agent: list[Task]
    need_reviewer: list[Task]

    def __bool__(self) -> bool:
        return bool(self.to_dismiss or self.need_agent or self.need_reviewer)


def due(snapshot: Snapshot) -> Due:
    to_dismiss = [each for each in snapshot.workers if not _is_needed(snapshot, each)]
    need_reviewer = [
        task
        for task in snapshot.taken
        if task.stage == "in-review" and snapshot.reviewer_of(task) is None
    ]
    # A new place would need a new copy and setup, so one that is about to be free is waited for.
    is_place_coming_free = to_dismiss or any(not stop.tries for stop in snapshot.stops)
    return Due(to_dismiss, [] if is_place_coming_free else _next_in_line(snapshot), need_reviewer)


def _is_needed(snapshot: Snapshot, member: Member) -> bool:
    task = snapshot.task_of(member)
    if member.duty == "review":
        # A request that has lapsed was for an earlier attempt, and the next gets a fresh reviewer.
        has_lapsed = member.summons is not None and task.review_message is None
        return task.stage == "in-review" and not has_lapsed
    has_yet_to_begin = task.ready and member.summons is None
    return task.assignee == member.key and (task.status in TAKEN or has_yet_to_begin)


def _next_in_line(snapshot: Snapshot) -> list[Task]:
    """Return the ready tasks that have no agent, as far as the run has room for more."""
    assert snapshot.run
    doers = [each for each in snapshot.workers if each.duty != "review"]
    # An agent that waits for the person keeps its copy, and leaves its share of the work to others.
    at_work = [each for each in doers if each.question is None]
    room = min(snapshot.run.rules.agents - len(at_work), 2 * members.LIMIT - len(doers))
    if room <= 0:
        return []
    have_agent = {each.task for each in doers}
    ready = tasks.ready(snapshot.tx, snapshot.team, room + len(doers))
    return [task for task in ready if task.number not in have_agent][:room]


def adjust(snapshot: Snapshot) -> bool:
    """Dismiss and hire as is due. Return whether anyone was, which outdates the snapshot."""
    changes = due(snapshot)
    for member in changes.to_dismiss:
        dismiss(snapshot, member)
    places = {each.place for each in snapshot.workers} | {stop.place for stop in snapshot.stops}
    for task in changes.need_agent:
        _hire_to_do(snapshot, task, _take_place(places, first=1))
    for task in changes.need_reviewer:
        _hire_to_review(snapshot, task, _take_place(places, first=_FIRST_REVIEWERS_PLACE))
    return bool(changes)


def _take_place(taken: set[int], first: int) -> int:
    place = next(each for each in count(first) if each not in taken)
    taken.add(place)
    return place


def dismiss(snapshot: Snapshot, member: Member) -> None:
    """Stop an agent for good. Whatever it has left in its copy is saved before that is reused."""
    tx, team, task = snapshot.tx, snapshot.team, snapshot.task_of(member)
    stopping.order(tx, member, for_good=True)
    member_transitions.remove(tx, member)
    copies.forget(tx, team.id, member.key)
    if task.reviewer == member.key:
        transitions.set_reviewer(tx, team, task, None)
    elif task.status == "pending" and task.assignee == member.key:
        transitions.set_assignee(tx, team, task, NOBODY)
    stopping.finish_those_over(tx, team.id)


def _hire_to_do(snapshot: Snapshot, task: Task, place: int) -> None:
    tx, team = snapshot.tx, snapshot.team
    planned = runs.task(tx, team.id, task.number)
    duty: Duty = planned.kind if planned.kind in ("final-review", "plan") else "task"
    role = planned.assigned_role or planned.role
    member = _hire(snapshot, task, f"{task.id}-{role}", role, duty, place)
    transitions.set_assignee(tx, team, task, member.key)
    if snapshot.branch:  # The copy is made ready while the session starts.
        copies.want_for_next_task(tx, snapshot.copy_of(member))


def _hire_to_review(snapshot: Snapshot, task: Task, place: int) -> None:
    assert snapshot.run
    role = runs.REVIEWER
    if not snapshot.run.rules.review:
        # Only a verdict on changed tests is wanted. The task's own model is known to be usable.
        planned = runs.task(snapshot.tx, task.team, task.number)
        role = planned.assigned_role or planned.role
    member = _hire(snapshot, task, f"review-{task.id}", role, "review", place)
    transitions.set_reviewer(snapshot.tx, snapshot.team, task, member.key)


def _hire(snapshot: Snapshot, task: Task, name: str, role: str, duty: Duty, place: int) -> Member:
    tx, team = snapshot.tx, snapshot.team
    assert snapshot.run
    given = snapshot.run.rules.role(role)
    # The planner works in the person's own checkout, and every other agent in a copy.
    only_gives_verdict = duty == "review" and not snapshot.run.rules.review
    sandbox: Sandbox = "read-only" if duty == "plan" or only_gives_verdict else "workspace-write"
    rights = runs.rights_on(snapshot.route_for(role), sandbox)
    member = Member(
        team=team.id,
        key=name,
        name=name,
        session=members.new_session_id(),
        kind="spawned",
        role=role,
        prompt="" if only_gives_verdict else given.prompt,
        created_at=tx.now,
        place=place,
        reserved_by=LEFT_TO_SCHEDULER,
        rights=rights,
        task=task.number,
        duty=duty,
    )
    member_transitions.join(tx, member)
    if snapshot.branch:
        copies.assign_ports(tx, CopyState(team=team.id, member=member.key))
    return member
