"""The person's controls of tasks, for the command line and the board.

Each function takes the team's `name` or id, and returns the text that tells the person what
happened.
"""

from collections.abc import Callable

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import trim
from dsh_switchboard.features.teams import members, runs, tasks, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis import (
    guard_summary,
    task_causes,
)
from dsh_switchboard.features.teams.diagnosis.causes import HOLDER_STALLED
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


async def retry(call: Call, name: str, task_id: str, note: str | None) -> str:
    def change(tx: Transaction, team: Team, task: Task) -> Move:
        cause = task_causes.of(Snapshot(tx, team), task) if task.status in tasks.TAKEN else None
        is_stalled = cause is not None and cause.code in HOLDER_STALLED
        if not is_stalled:  # The person may always take a task from a holder that has stalled.
            rules.require_retry(task)
        is_still_a_member = task.assignee in members.of_team(tx, team)
        assignee = task.assignee if is_still_a_member else NOBODY
        return transitions.requeue(tx, team, THE_PERSON, task, assignee=assignee, note=note)

    return await call.store.write(_change_task, name, task_id, change)


async def assign(call: Call, name: str, task_id: str, member_id: str, note: str | None) -> str:
    def change(tx: Transaction, team: Team, task: Task) -> Move | None:
        if run := runs.of(tx, team.id):
            return _give_to_role(tx, team, run, task, member_id, note)
        member = members.named(members.of_team(tx, team), member_id)
        if task.status in tasks.OPEN and task.assignee == member.key and not note:
            return None
        rules.require_not_reviewer(task.reviewer, member.key)
        if task.status != "cancelled":  # Unlike a member, the person may revive a cancelled task.
            rules.require_move(THE_PERSON, task, "pending")
        return transitions.requeue(tx, team, THE_PERSON, task, assignee=member.key, note=note)

    return await call.store.write(_change_task, name, task_id, change)


def _give_to_role(
    tx: Transaction, team: Team, run: runs.Run, task: Task, role: str, note: str | None
) -> Move:
    """Have a fresh agent of another role do a run's task. A run has no lasting members."""
    chosen = rights.one_of(role, run.rules.roles, "a role of the run", "unknown-member")
    if task.status != "cancelled":
        rules.require_move(THE_PERSON, task, "pending")
    runs.assign_role(tx, team.id, task.number, chosen)
    return transitions.requeue(tx, team, THE_PERSON, task, assignee=NOBODY, note=note)


async def answer(call: Call, name: str, task_id: str, text: str | None) -> str:
    """Answer the question of a run's agent, which then goes on."""
    if not trim(text or ""):
        raise Refusal("invalid-argument", _("Type an answer first."))

    def give(tx: Transaction, team: Team, task: Task) -> None:
        reports.answer(Snapshot(tx, team), task, trim(text or ""))
        _record_verdict(tx, team, task, "answered")

    return await call.store.write(_change_task, name, task_id, give)


async def cancel(call: Call, name: str, task_id: str) -> str:
    def change(tx: Transaction, team: Team, task: Task) -> Move | None:
        if task.status == "cancelled":
            return None
        if task.status != "failed":  # The person may always give up a task that has failed.
            rules.require_move(THE_PERSON, task, "cancelled")
        return transitions.report(tx, team, THE_PERSON, task, "cancelled", None)

    return await call.store.write(_change_task, name, task_id, change)


async def accept(call: Call, name: str, task_id: str) -> str:
    """Accept what was last handed in for a task, overruling its checks or its review.

    In an isolated team, the checks that run on the merged result must still pass.
    """

    def overrule(tx: Transaction, team: Team, task: Task) -> None:
        if task.status == "completed" or task.stage == "merging":  # It is accepted already.
            return
        snapshot = Snapshot(tx, team)
        can_go_on = task.status in ("in_progress", "failed", "pending") and not task.blockers
        submission = submissions.latest(tx, task)
        if not can_go_on or submission is None:
            message = _(
                "{id} is {status}, and has nothing handed in to accept.",
                id=task.id,
                status=_(task.status),
            )
            raise Refusal("invalid-transition", message)
        # A team with a branch can land only a commit, which is made while the task is checked.
        if snapshot.branch and task.stage == "checking":
            message = _(
                "{id} is being checked, which its branch needs too. Wait for that.", id=task.id
            )
            raise Refusal("invalid-transition", message)
        if snapshot.branch and not (task.stage or submission.commit):
            raise Refusal(
                "invalid-transition", _("No commit of {id} was taken in to accept.", id=task.id)
            )
        stages.accept(snapshot, THE_PERSON, task)
        _record_verdict(tx, team, task, "accepted")

    def accept_and_say_so(tx: Transaction) -> str:
        how_it_stands = _change_task(tx, name, task_id, overrule)
        team = teams.live_named(tx, name)
        return " ".join([how_it_stands, *_about_acceptance(tx, team, task_id)])

    return await call.store.write(accept_and_say_so)


def _about_acceptance(tx: Transaction, team: Team, task_id: str) -> list[str]:
    """Say what is still to happen to accepted work before it lands, and what has been allowed."""
    task = tasks.get(tx, team, runs.task_id(tx, team.id, task_id))
    if task.stage != "merging":
        return []
    said = [_("It is accepted, and lands if it passes the checks and the guard.")]
    findings = submissions.of_staged(tx, task).findings
    if findings and (changed := guard_summary.changed_tests(findings)):
        said.append(_("t{number} changes tests: {changed}", number=task.number, changed=changed))
    snapshot = Snapshot(tx, team)
    if snapshot.run and snapshot.scheduling_process is None:
        said.append(_("The run goes on with `{command}`.", command=snapshot.run.command))
    return said


async def reject(call: Call, name: str, task_id: str, note: str | None) -> str:
    def overrule(tx: Transaction, team: Team, task: Task) -> None:
        if not task.stage:
            message = _(
                "{id} is {status}. Only a task that is handed in can be rejected.",
                id=task.id,
                status=_(task.status),
            )
            raise Refusal("invalid-transition", message)
        notes = "The person rejected it" + (f":\n{note}" if note else ".")
        sending_back.send_back(Snapshot(tx, team), THE_PERSON, task, "rejected", notes)
        _record_verdict(tx, team, task, "rejected")

    return await call.store.write(_change_task, name, task_id, overrule)


def _record_verdict(tx: Transaction, team: Team, task: Task, action: str) -> None:
    audit.record(tx, PERSON, action, f"team {team.label}: {task.id}")
    assignments.bring_online(tx, team)


def task_to_steer(tx: Transaction, team: Team, name: str) -> Task:
    """Return the task that the person names. In a run, its id in the plan will do."""
    task = tasks.get(tx, team, runs.task_id(tx, team.id, name))
    if runs.of(tx, team.id) and runs.task(tx, team.id, task.number).is_dropped:
        message = _("{id} is no longer in the plan. Put it back there to have it done.", id=task.id)
        raise Refusal("invalid-transition", message)
    return task


def _change_task(
    tx: Transaction,
    name: str,
    task_id: str,
    change: Callable[[Transaction, Team, Task], Move | None],
) -> str:
    """Apply a change to a task, and say how the task then stands.

    If `change` returns a move, which is a change of status, the team is told and work is handed
    out. It returns None if nothing changed, or if it has seen to that itself.
    """
    team = teams.live_named(tx, name)
    task = task_to_steer(tx, team, task_id)
    move = change(tx, team, task)
    if move:
        follow_ups.announce_and_hand_out(tx, team, move)
        audit.record(tx, PERSON, move.event, f"team {team.label}: {move.task.id}")
        if move.task.status == "pending":
            assignments.bring_online(tx, team)
    return _describe(tx, team, tasks.get(tx, team, task.id))


def _describe(tx: Transaction, team: Team, task: Task) -> str:
    (row,) = views.task_rows(Snapshot(tx, team), [task])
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
    said = [_("{id} is {status}.", id=task.id, status=_(task.status))]
    if blocked:
        said.append(_("It blocks {ids}.", ids=", ".join(blocked)))
        if more > 0:
            said.append(_("And {count} more.", count=more))
    return " ".join(said)
