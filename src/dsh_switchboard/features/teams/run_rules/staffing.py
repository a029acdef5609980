"""Hiring a fresh agent for each of a run's tasks and reviews, and dismissing it afterwards.

An agent is a member like any other, which the scheduler starts and gives its task. It gets the
lowest *place* that is free. A place has a folder, so a copy and its installation serve one agent
after another. An agent that has handed in keeps its place, in case the task is sent back, and the
next task starts in another.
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
from dsh_switchboard.services import named_files

# Reviewers have places of their own, since their copies are set up apart from the others.
_FIRST_REVIEWERS_PLACE = 101
_AGENTS_AT_MOST = 64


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


def _doers(snapshot: Snapshot) -> list[Member]:
    """Return the agents that have a task, but for those that wait for the person's answer."""
    return [each for each in snapshot.workers if each.duty != "review" and each.question is None]


def _room(snapshot: Snapshot) -> int:
    """Return how many more agents may work. One that has handed its task in leaves its share."""
    assert snapshot.run
    at_work = sum(
        _is_needed(snapshot, each)
        and not (snapshot.task_of(each).stage or snapshot.waits_for_room(each))
        for each in _doers(snapshot)
    )
    return max(snapshot.run.rules.agents - at_work, 0)


def may_go_on(snapshot: Snapshot) -> list[Member]:
    """Return the agents whose tasks were sent back, as far as there is room for them now."""
    waiting = [each for each in snapshot.workers if snapshot.waits_for_room(each)]
    has_started = (each for each in waiting if not each.reserved_by)
    return (
        sorted(has_started, key=lambda each: each.task or 0)[: _room(snapshot)] if waiting else []
    )


def _next_in_line(snapshot: Snapshot) -> list[Task]:
    """Return the ready tasks that have no agent, as far as the run has room for more.

    A task keeps its copy until it has landed. One window of them can be checked while another is
    ready to follow, and more than that would only go stale.
    """
    assert snapshot.run
    tx, agents = snapshot.tx, snapshot.run.rules.agents
    may_be_queued = max(agents, 2 * (snapshot.branch.window or 0)) if snapshot.branch else 0
    room = min(
        _room(snapshot) - sum(map(snapshot.waits_for_room, snapshot.workers)),
        agents + may_be_queued - len(_doers(snapshot)),
        _AGENTS_AT_MOST - sum(each.duty != "review" for each in snapshot.workers),
    )
    if room <= 0:
        return []
    in_use = snapshot.files_in_use
    files = [file for each in in_use.values() for file in each]
    chosen: list[int] = []
    # The whole plan is read only if the first few tasks all have to wait for a file.
    for most in (room + len(in_use), snapshot.team.task_count):
        ready = runs.ready_in_order(tx, snapshot.team.id, most)
        for planned in ready:
            is_new = planned.number not in in_use and planned.number not in chosen
            if is_new and len(chosen) < room and not named_files.in_common(planned.files, files):
                chosen.append(planned.number)
                files += planned.files
        if len(chosen) == room or len(ready) < most:
            break
    by_number = tasks.numbered(tx, snapshot.team, chosen)
    return [by_number[number] for number in chosen]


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
    role = planned.acting_role
    member = _hire(snapshot, task, f"{task.id}-{role}", role, duty, place)
    transitions.set_assignee(tx, team, task, member.key)
    if snapshot.branch:  # The copy is made ready while the session starts.
        copies.want_for_next_task(tx, snapshot.copy_of(member))


def _hire_to_review(snapshot: Snapshot, task: Task, place: int) -> None:
    assert snapshot.run
    role = runs.REVIEWER
    if not snapshot.run.rules.review:
        # Only a verdict on changed tests is wanted. The task's own model is known to be usable.
        role = runs.task(snapshot.tx, task.team, task.number).acting_role
    member = _hire(snapshot, task, f"review-{task.id}", role, "review", place)
    transitions.set_reviewer(snapshot.tx, snapshot.team, task, member.key)


def _hire(snapshot: Snapshot, task: Task, name: str, role: str, duty: Duty, place: int) -> Member:
    tx, team = snapshot.tx, snapshot.team
    assert snapshot.run
    given = snapshot.run.rules.role(role)
    # The planner works in the person's own checkout, and every other agent in a copy.
    only_gives_verdict = duty == "review" and not snapshot.run.rules.review
    sandbox: Sandbox = "read-only" if duty == "plan" or only_gives_verdict else "workspace-write"
    rights = runs.rights_on(snapshot.route_for(role, task.number), sandbox)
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
