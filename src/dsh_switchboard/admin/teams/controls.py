"""Changing a team or a task as the person. Each function returns what to tell them."""

from collections.abc import Callable

from dsh_switchboard.admin.controls import session_called
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.ids import PERSON, SessionId, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import controls, members, tasks, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis import task_causes
from dsh_switchboard.features.teams.diagnosis.causes import HOLDER_STALLED
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, budget, changes, stages
from dsh_switchboard.features.teams.jobs import closing
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    Task,
    dependencies,
    rules,
    submissions,
    transitions,
)
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.services import audit
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import owed_wakes, posting
from dsh_switchboard.services.money import budgets
from dsh_switchboard.store import Transaction


async def end(call: Call, name: str) -> str:
    def write(tx: Transaction) -> tuple[Team, int, list[SessionId]]:
        team = teams.live_named(tx, name)
        return team, team.open_count, controls.end(tx, team, THE_PERSON)

    team, cancelled, spawned = await call.store.write(write)
    said = _(
        "Ended the team {label}. Open tasks cancelled: {cancelled}.",
        label=team.label,
        cancelled=f"{cancelled:,}",
    )
    await _once_stopped(call, team, spawned, said)
    try:
        about_branch = await closing.wait_until_removed(call.hub, team.id)
    except OutcomeUnknown as unfinished:
        raise OutcomeUnknown(unfinished.reason, f"{said} {unfinished.message}") from None
    return " ".join(filter(None, (said, about_branch)))


async def remove(call: Call, name: str, member_id: str) -> str:
    def write(tx: Transaction) -> tuple[Team, Member, list[str]]:
        team = teams.live_named(tx, name)
        member = members.named(members.of_team(tx, team), member_id)
        return team, member, controls.remove_member(tx, team, THE_PERSON, member)

    team, member, freed = await call.store.write(write)
    said = _("Removed {name} from the team {label}.", name=member.name, label=team.label)
    said += (
        " " + _("It held {ids}, which anyone can now take.", ids=", ".join(freed)) if freed else ""
    )
    if member.kind == "enlisted":
        return _(
            "{said} It is a session of its own, so it is told, and is not interrupted.", said=said
        )
    return await _once_stopped(call, team, [member.session], said)


async def _once_stopped(call: Call, team: Team, sessions: list[SessionId], said: str) -> str:
    running, _complaint = await stops.see_through(call.hub, team.id, sessions)
    if running:
        names = ", ".join(map(short_id, running))
        message = _(
            "{said} These have not stopped yet: {names}. Check with `switchboard doctor`.",
            said=said,
            names=names,
        )
        raise OutcomeUnknown("not-stopped", message)
    return said


async def hand_over(call: Call, name: str, address: str) -> str:
    def write(tx: Transaction) -> str:
        team = teams.live_named(tx, name)
        session = session_called(tx, address)
        if session.id == team.captain:
            controls.require_fit_to_lead(tx, team, session)
            return _("{name} already leads the team {label}.", name=session.name, label=team.label)
        controls.hand_over(tx, team, THE_PERSON, session)
        brief = wording.taking_over(Snapshot(tx, team))
        notice = posting.notify(tx, session.id, brief, wakes=True, tag=controls.captaincy_tag(team))
        owed_wakes.owe(tx, notice.seq)
        when = "" if session.live else " " + _("It is loaded as soon as its dsh runs.")
        return _(
            "{name} now leads the team {label}, and is sent a brief.{when}",
            name=session.name,
            label=team.label,
            when=when,
        )

    return await call.store.write(write)


async def set_budget(call: Call, name: str, tokens: int) -> str:
    def write(tx: Transaction) -> str:
        team = teams.live_named(tx, name)
        before = budgets.of(tx, team.id)
        if tokens != before.limit:
            budget.raise_to(tx, team, tokens)
            outbox.mention(tx, team, wording.budget_set(team, tokens))
            audit.record(tx, PERSON, "set budget", f"team {team.label}: {tokens:,} tokens")
        spent = before.spent
        held = " " + _("That uses it up, so its members are held.") if spent >= tokens else ""
        return _(
            "The team {label} may spend {tokens} tokens, and has spent {spent}.{held}",
            label=team.label,
            tokens=f"{tokens:,}",
            spent=f"{spent:,}",
            held=held,
        )

    return await call.store.write(write)


async def retry(call: Call, name: str, task_id: str, note: str | None) -> str:
    def change(tx: Transaction, team: Team, task: Task) -> Change:
        is_taken = task.status in tasks.TAKEN
        if not (is_taken and task_causes.cause(Snapshot(tx, team), task).code in HOLDER_STALLED):
            rules.require_retry(task)
        is_present = task.assignee in members.of_team(tx, team)
        assignee = task.assignee if is_present else NOBODY
        return transitions.requeue(tx, team, THE_PERSON, task, assignee=assignee, note=note)

    return await call.store.write(_change_task, name, task_id, change)


async def assign(call: Call, name: str, task_id: str, member_id: str, note: str | None) -> str:
    def change(tx: Transaction, team: Team, task: Task) -> Change | None:
        member = members.named(members.of_team(tx, team), member_id)
        if task.status in tasks.OPEN and task.assignee == member.key and not note:
            return None
        rules.require_not_reviewer(task.reviewer, member.key)
        if task.status != "cancelled":
            rules.require_move(THE_PERSON, task, "pending")
        return transitions.requeue(tx, team, THE_PERSON, task, assignee=member.key, note=note)

    return await call.store.write(_change_task, name, task_id, change)


async def cancel(call: Call, name: str, task_id: str) -> str:
    def change(tx: Transaction, team: Team, task: Task) -> Change | None:
        if task.status == "cancelled":
            return None
        if task.status != "failed":
            rules.require_move(THE_PERSON, task, "cancelled")
        return transitions.report(tx, team, THE_PERSON, task, "cancelled", None)

    return await call.store.write(_change_task, name, task_id, change)


async def accept(call: Call, name: str, task_id: str) -> str:
    """Take the last submission as it is. The merge queue still checks it."""

    def overrule(tx: Transaction, team: Team, task: Task) -> None:
        if task.status == "completed" or task.stage == "merging":
            return
        snapshot, submission = Snapshot(tx, team), submissions.of(tx, task)
        if (
            submission is None
            or task.status not in ("in_progress", "failed", "pending")
            or task.blockers
        ):
            message = _(
                "{id} is {status}, and has nothing handed in to accept.",
                id=task.id,
                status=_(task.status),
            )
            raise Refusal("invalid-transition", message)
        if snapshot.branch and task.stage == "checking":
            message = _(
                "{id} is being checked, which its branch needs too. Wait for that.", id=task.id
            )
            raise Refusal("invalid-transition", message)
        if snapshot.branch and not (task.stage or submission.commit):
            raise Refusal(
                "invalid-transition", _("No commit of {id} was taken in to accept.", id=task.id)
            )
        if task.status == "in_progress" and not task.stage:
            holder = snapshot.members[task.assignee]
            if not assignments.recall(tx, holder.summons):
                text = wording.accepted(task)
                notice = posting.notify(tx, holder.session, text, wakes=False, tag=team.topic)
                stops.order(tx, holder, task=task.number, notice=notice.id)
        stages.go_on(snapshot, THE_PERSON, task, "accepted", None)
        _overruled(tx, team, task, "accepted")

    return await call.store.write(_change_task, name, task_id, overrule)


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
        stages.turn_down(Snapshot(tx, team), THE_PERSON, task, "rejected", notes)
        _overruled(tx, team, task, "rejected")

    return await call.store.write(_change_task, name, task_id, overrule)


def _overruled(tx: Transaction, team: Team, task: Task, action: str) -> None:
    audit.record(tx, PERSON, action, f"team {team.label}: {task.id}")
    owed_wakes.owe_load(tx, team.captain)


def _change_task(
    tx: Transaction,
    name: str,
    task_id: str,
    change: Callable[[Transaction, Team, Task], Change | None],
) -> str:
    team = teams.live_named(tx, name)
    if made := change(tx, team, tasks.get(tx, team, task_id)):
        changes.follow_up(tx, team, made)
        audit.record(tx, PERSON, made.event, f"team {team.label}: {made.task.id}")
        if made.task.status == "pending":
            owed_wakes.owe_load(tx, team.captain)
    task = tasks.get(tx, team, task_id)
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
    blocked = dependencies.blocked_by(tx, task, changes.BLOCKED_SHOWN)
    more = dependencies.waiting_on(tx, team, [task])[task.number] - len(blocked)
    said = [_("{id} is {status}.", id=task.id, status=_(task.status))]
    if blocked:
        said.append(_("It blocks {ids}.", ids=", ".join(blocked)))
        said += [_("And {count} more.", count=more)] * (more > 0)
    return " ".join(said)
