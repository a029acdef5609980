"""The person's controls of tasks, for the command line and the board.

Each function takes the team's `name` or id, and returns the text that tells the person what
happened. `seen` is the task's version as a page showed it, and a later one is refused.
"""

from dsh_switchboard.admin.runs import going_on
from dsh_switchboard.admin.teams import adding, notes, task_rules
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import trim
from dsh_switchboard.features.teams import members, runs, tasks, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis import (
    guard_summary,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import (
    assignments,
    follow_ups,
    sending_back,
    stages,
)
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import reports
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    Task,
    dependencies,
    rules,
    submissions,
    transitions,
)
from dsh_switchboard.features.teams.tasks.transitions import Move
from dsh_switchboard.services import audit
from dsh_switchboard.services.agents.delegation import rights
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction


async def retry(
    call: Call, name: str, task_id: str, note: str | None, seen: str | None = None
) -> str:
    def write(tx: Transaction) -> str:
        snapshot, task = _find(tx, name, task_id, seen)
        task_rules.to_retry(snapshot, task)
        return _requeue(snapshot, task, note)

    return await call.store.write(write)


def _requeue(snapshot: Snapshot, task: Task, note: str | None) -> str:
    tx, team = snapshot.tx, snapshot.team
    is_still_a_member = task.assignee in members.of_team(tx, team)
    assignee = task.assignee if is_still_a_member else NOBODY
    move = transitions.requeue(tx, team, THE_PERSON, task, assignee=assignee, note=note)
    return _announce(tx, team, move)


async def assign(
    call: Call, name: str, task_id: str, member_id: str, note: str | None, seen: str | None = None
) -> str:
    """Give a task to a member or, in a run, to a fresh agent of a role."""

    def write(tx: Transaction) -> str:
        snapshot, task = _find(tx, name, task_id, seen)
        team, assignee = snapshot.team, NOBODY
        task_rules.to_assign(snapshot, task)
        if snapshot.run:
            roles = snapshot.run.rules.roles
            role = rights.one_of(member_id, roles, _("a role of the run"), "unknown-member")
            runs.assign_role(tx, team.id, task.number, role)
        else:
            assignee = members.named(snapshot.members, member_id).key
            if task.status in tasks.OPEN and task.assignee == assignee and not note:
                return _describe(tx, team, task)
            rules.require_not_reviewer(task.reviewer, assignee)
        move = transitions.requeue(tx, team, THE_PERSON, task, assignee=assignee, note=note)
        return _announce(tx, team, move)

    return await call.store.write(write)


async def answer(
    call: Call, name: str, task_id: str, text: str | None, seen: str | None = None
) -> str:
    """Answer the question of a run's agent, which then goes on."""
    if not trim(text or ""):
        raise Refusal("invalid-argument", _("Type an answer first."))

    def write(tx: Transaction) -> str:
        snapshot, task = _find(tx, name, task_id, seen)
        task_rules.to_answer(snapshot, task)
        reports.answer(snapshot, task, trim(text or ""))
        if snapshot.run and snapshot.run.ending == "waiting":  # It no longer waits for this.
            runs.note_ending(tx, task.team, "stopped", None)
        return _record_verdict(tx, snapshot.team, task, "answered")

    return await call.store.write(write)


async def cancel(
    call: Call, name: str, task_id: str, note: str | None = None, seen: str | None = None
) -> str:
    def write(tx: Transaction) -> str:
        snapshot, task = _find(tx, name, task_id, seen)
        if task.status == "cancelled":
            return _describe(tx, snapshot.team, task)
        task_rules.to_cancel(snapshot, task)
        notes.keep(tx, task, note)
        move = transitions.report(tx, snapshot.team, THE_PERSON, task, "cancelled", None)
        # An added task is in no plan, so cancelling it is how the person takes it out.
        if snapshot.run and runs.task(tx, task.team, task.number).kind == "added":
            runs.drop_task(tx, task.team, task.number)
        return _announce(tx, snapshot.team, move)

    return await call.store.write(write)


async def accept(
    call: Call, name: str, task_id: str, note: str | None = None, seen: str | None = None
) -> str:
    """Accept what was last handed in for a task, overruling its checks or its review.

    In an isolated team, the checks that run on the merged result must still pass.
    """

    def write(tx: Transaction) -> str:
        snapshot, task = _find(tx, name, task_id, seen)
        notes.keep(tx, task, note)
        if task_rules.is_accepted(task):
            said = _describe(tx, snapshot.team, task)
        else:
            task_rules.to_accept(snapshot, task)
            stages.accept(snapshot, THE_PERSON, task)
            said = _record_verdict(tx, snapshot.team, task, "accepted")
        return " ".join([said, *_about_acceptance(tx, task)])

    return await call.store.write(write)


def _about_acceptance(tx: Transaction, task: Task) -> list[str]:
    """Say what is still to happen to accepted work before it lands, and what has been allowed."""
    if task.stage != "merging":
        return []
    said = [_("It is accepted, and lands if it passes the checks and the guard.")]
    findings = submissions.of_staged(tx, task).findings
    if findings and (changed := guard_summary.changed_tests(findings)):
        said.append(_("t{number} changes tests: {changed}", number=task.number, changed=changed))
    return said


async def reject(
    call: Call, name: str, task_id: str, note: str | None, seen: str | None = None
) -> str:
    """Send a task's work back, at whatever point it is.

    A commit that has landed stays, since later work builds on it. A new task then changes it.
    """
    note = trim(note or "") or None

    def write(tx: Transaction) -> str:
        snapshot, task = _find(tx, name, task_id, seen)
        task_rules.to_reject(snapshot, task)
        if task.stage:
            evidence = "The person rejected it" + (f":\n{note}" if note else ".")
            sending_back.send_back(snapshot, THE_PERSON, task, "rejected", evidence)
            return _record_verdict(tx, snapshot.team, task, "rejected")
        if task.status in tasks.DEAD_ENDS:
            return _requeue(snapshot, task, note)
        if note is None:
            message = _("Say in a note what is to change in {id}.", id=task.id)
            raise Refusal("invalid-transition", message)
        if task.status == "completed":
            return _say_added(snapshot, adding.follow_up(snapshot, task, note))
        return notes.put(snapshot, task, note)

    await going_on.let_it_end(call.hub, name)
    return await call.store.write(write)


async def add(call: Call, name: str, text: str | None) -> str:
    """Add a task to a team or a run. The first line of `text` is its title."""
    words = trim(text or "")
    if not words:
        raise Refusal("invalid-argument", _("Type the task first."))

    def write(tx: Transaction) -> str:
        snapshot = Snapshot(tx, teams.named(tx, name))
        task_rules.to_add(snapshot)
        return _say_added(snapshot, adding.add(snapshot, words))

    await going_on.let_it_end(call.hub, name)
    return await call.store.write(write)


def _say_added(snapshot: Snapshot, task: Task) -> str:
    tx, team = snapshot.tx, snapshot.team
    label = runs.task(tx, team.id, task.number).label if snapshot.run else task.id
    is_new = task.created_at == tx.now
    added = (
        _("That is the new task {id}.", id=label)
        if is_new
        else _("That is {id} already.", id=label)
    )
    return f"{added} {_describe(tx, team, task)}"


def _find(tx: Transaction, name: str, task_id: str, seen: str | None) -> tuple[Snapshot, Task]:
    team = teams.named(tx, name)
    snapshot, task = Snapshot(tx, team), task_rules.task_named(tx, team, task_id)
    task_rules.require_as_seen(snapshot, task, seen)
    return snapshot, task


def _record_verdict(tx: Transaction, team: Team, task: Task, action: str) -> str:
    """Log what the person has decided, let the work go on, and say how the task then stands."""
    audit.record(tx, PERSON, action, f"team {team.label}: {task.id}")
    assignments.bring_online(tx, team)
    return _describe(tx, team, task)


def _announce(tx: Transaction, team: Team, move: Move) -> str:
    """Tell the team of a change of status, hand out work, and say how the task then stands."""
    follow_ups.announce_and_hand_out(tx, team, move)
    audit.record(tx, PERSON, move.event, f"team {team.label}: {move.task.id}")
    if move.task.status == "pending":
        assignments.bring_online(tx, team)
    return _describe(tx, team, move.task)


def _describe(tx: Transaction, team: Team, task: Task) -> str:
    snapshot, task = Snapshot(tx, team), tasks.get(tx, team, task.id)
    (row,) = views.task_rows(snapshot, [task])
    if snapshot.run and row.cause == "offline":
        way_on = _("The run goes on with `{command}`.", command=snapshot.run.command)
        return with_advice(task_rules.status_of(task), way_on)
    if row.why:
        who = row.assignee or _("anyone")
        return _(
            "{id} is {status}, for {who}: {why}.",
            id=task.id,
            status=_(task.status),
            who=who,
            why=row.why,
        )
    blocked = dependencies.blocked_by(tx, task, follow_ups.BLOCKED_SHOWN)
    blocked_count = dependencies.waiting_on(tx, team, [task])[task.number]
    more = blocked_count - len(blocked)
    said = [task_rules.status_of(task)]
    if blocked:
        said.append(_("It blocks {ids}.", ids=", ".join(blocked)))
        if more > 0:
            said.append(_("And {count} more.", count=more))
    return " ".join(said)
