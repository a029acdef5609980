"""The tools with which a task is claimed, reported and reviewed."""

from pathlib import Path
from typing import Literal

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.diagnosis import (
    task_causes,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import (
    assignments,
    follow_ups,
    sending_back,
    stages,
)
from dsh_switchboard.features.teams.forming.planning import DEPENDENCY_LIMIT
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import final_review
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    TAKEN,
    Stage,
    Status,
    Task,
    attempts,
    copies,
    dependencies,
    rules,
    transitions,
)
from dsh_switchboard.features.teams.tasks.copies import CopyState
from dsh_switchboard.features.teams.tasks.transitions import Move
from dsh_switchboard.features.teams.tools import turn_ending, unread_notes
from dsh_switchboard.features.teams.tools.planning import require_not_planning
from dsh_switchboard.services.checks.definitions import Check, first_failure
from dsh_switchboard.services.checks.running import Checker, Checkout
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import arrival
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# A claim waits this long for a copy to be made ready, and is refused if it is still not.
_COPY_SECONDS = 45
_IDS_SHOWN = 10
_HANDED_IN = "Handed in. Change nothing more, and end your turn: you are mailed only if it fails."


class ClaimTask(Arguments):
    task_id: Name
    member_id: Name | None = None


class Claimed(Receipt):
    task_id: str
    claimed_by: str
    team_name: str
    note: str | None = None


@tool(EVERYONE)
async def team_claim_task(call: Call, args: ClaimTask) -> Claimed:
    """ "I will take that task." A captain can claim for a member."""

    def run(tx: Transaction) -> Claimed:
        team, caller = members.require(tx, call.session_id)
        task = tasks.get(tx, team, args.task_id)
        snapshot = Snapshot(tx, team)
        holder = _claim(snapshot, task, caller, args.member_id)
        receipt = Claimed(task_id=task.id, claimed_by=holder.name, team_name=team.name)
        if snapshot.branch and holder.key == caller.key:
            receipt.note = for_members.your_copy(snapshot, holder).strip()
        return receipt

    await require_not_planning(call)
    await _wait_for_copy(call, args.task_id, args.member_id)
    return await call.store.write(run)


async def _wait_for_copy(call: Call, task_id: str, member_id: str | None) -> None:
    """In an isolated team, wait until the copy of the member who is to hold a task is ready."""

    def unready_copy(tx: Transaction) -> CopyState | None:
        """Return the copy to wait for, or None if it is ready or waiting would not help."""
        team, caller = members.require(tx, call.session_id)
        snapshot, task = Snapshot(tx, team), tasks.get(tx, team, task_id)
        member = members.named(snapshot.members, member_id or caller.key)
        rules.require_claim_for(caller.actor, member)
        is_in_use = snapshot.tasks_of(member) or member.key in snapshot.offers
        if not task.ready or is_in_use or snapshot.is_copy_ready(member):
            return None
        return snapshot.copy_of(member)

    def ask_for_copy(tx: Transaction) -> None:
        if copy := unready_copy(tx):
            copies.want_for_next_task(tx, copy)

    with anyio.move_on_after(_COPY_SECONDS), call.store.feed.subscribe("team:") as changed:
        while await call.store.read(unready_copy):
            await call.store.write(ask_for_copy)
            await changed.wait()


def _claim(
    snapshot: Snapshot, task: Task, caller: Member, member_id: str | None, text: str | None = None
) -> Member:
    """Give a task to the caller or to the member that it names, and return that holder."""
    member = members.named(snapshot.members, member_id or caller.key)
    rules.require_claim_for(caller.actor, member)
    if task.status in TAKEN and task.assignee == member.key:
        return member  # A repeated claim changes nothing.
    try:
        _require_claimable(snapshot, task, caller, member)
    except Refusal as refusal:
        tx, team = snapshot.tx, snapshot.team
        ready = tasks.ready_for(tx, team, member.key)
        ready += tasks.ready_for(tx, team, NOBODY, _IDS_SHOWN)
        ids = [each.id for each in ready]
        raise Refusal(
            refusal.reason,
            f"{refusal.message} Ready instead: {', '.join(ids) or 'nothing'}.",
            status=task.status,
            assignee=snapshot.name_of(task.assignee),
            ready=ids,
        ) from None
    assignments.assign(snapshot, caller.actor, task, member, text)
    return member


def _require_claimable(snapshot: Snapshot, task: Task, caller: Member, member: Member) -> None:
    tx = snapshot.tx
    needs = dependencies.direct(tx, snapshot.team, [task.number])
    cause = task_causes.of_each(snapshot, [task], needs).get(task.number)
    why = cause.text if cause else ""
    is_free = not snapshot.stop_of_last_holder(task)
    # A team that has lost its captain finishes what it has begun, and begins nothing new.
    if snapshot.has_lost_captain and not attempts.is_on_offer_to(tx, caller, task):
        is_free = False
    # A member that was offered the task got its copy with the offer, and may be using it already.
    has_copy = snapshot.is_copy_ready(member) or attempts.is_on_offer_to(tx, member, task)
    if task.ready and not has_copy:
        is_free = False
        why = f"{member.name}'s copy is in use or being made ready"
    rules.require_claim(caller.actor, task, member, why, is_free=is_free)


class Update(Arguments):
    task_id: Name
    status: Status
    output: Body | None = Field(None, description="The result, or why not.")
    assignee: Name | None = Field(None, description="Captain, to replan.")
    dependencies: list[Name] | None = Field(None, max_length=DEPENDENCY_LIMIT)


class Updated(Receipt):
    task_id: str
    status: Status
    team_name: str
    checks: list[str] | None = None
    """The evidence of each check that ran within the call."""
    blocks: list[str] | None = None
    """The ids of the tasks that cannot start, now that this one has failed or is cancelled."""
    cause: Stage | None = None
    """The stage that the task is in, if it has been handed in and is not completed yet."""
    note: str | None = None
    ends_turn: bool | None = None
    """True if the caller has nothing more to do. `host.agents.ENDS_TURN` says what follows."""


@tool(EVERYONE)
async def team_update_task(call: Call, args: Update) -> Updated:
    """ "This task is done, or failed." Dependents get its output."""
    if args.status in ("pending", "claimed"):
        await require_not_planning(call)
    if args.status == "claimed":
        await _wait_for_copy(call, args.task_id, args.assignee)
    evidence = await _run_checks(call, args) if args.status == "completed" else []

    def update(tx: Transaction) -> tuple[Updated, Message | None]:
        team, caller, task = _permitted(tx, call, args)
        receipt = Updated(task_id=task.id, status=args.status, team_name=team.name)
        if args.status == "claimed":
            # A captain that names nobody claims for the task's assignee, if it has one.
            by_default = task.assignee if caller.is_captain else None
            _claim(Snapshot(tx, team), task, caller, args.assignee or by_default, args.output)
            return receipt, None
        if args.status in ("completed", "failed"):
            unread_notes.require_none(tx, task, caller)
        if attempts.is_on_offer_to(tx, caller, task):  # Reporting on an offered task takes it.
            _claim(Snapshot(tx, team), task, caller, member_id=None)
        if args.status == "completed":
            snapshot = Snapshot(tx, team)
            if stages.are_needed(snapshot, task):
                receipt.note = _hand_in(snapshot, caller, task, args.output)
                receipt.status = task.status
                receipt.cause = task.stage
                return receipt, None
        move = _apply(tx, team, caller, task, args)
        if caller.cycle:  # The caller has acted, so it is no longer part of a deadlock.
            member_transitions.note_cycle(tx, caller, None)
        is_dead_end = args.status in tasks.DEAD_ENDS
        if is_dead_end and (blocked := dependencies.blocked_by(tx, task, _IDS_SHOWN)):
            receipt.blocks = blocked
        return receipt, follow_ups.announce_and_hand_out(tx, team, move)

    def update_and_look_ahead(tx: Transaction) -> tuple[Updated, Message | None]:
        receipt, next_task = update(tx)
        is_report = args.status in ("completed", "failed")
        if is_report and turn_ending.is_due(tx, *members.require(tx, call.session_id)):
            receipt.ends_turn = True
        return receipt, next_task

    receipt, next_task = await unread_notes.write(call, update_and_look_ahead)
    if evidence:
        receipt.checks = evidence
    if next_task and call.role != "peer":
        # Once the next task is in the caller's inbox, its next request reads it with this receipt.
        await arrival.wait_for(call.store, next_task)
    return receipt


def _permitted(tx: Transaction, call: Call, args: Update) -> tuple[Team, Member, Task]:
    """Return the team, the caller and the task of an update, or refuse if it is not allowed."""
    team, caller = members.require(tx, call.session_id)
    task = tasks.get(tx, team, args.task_id)
    rules.require_update(
        caller,
        task,
        args.status,
        assigns=args.assignee is not None,
        sets_dependencies=args.dependencies is not None,
        is_offered=attempts.is_on_offer_to(tx, caller, task),
    )
    return team, caller, task


def _hand_in(snapshot: Snapshot, caller: Member, task: Task, output: str | None) -> str:
    """Hand a task in to its stages, and return the note for the receipt."""
    if task.stage:
        stages.hand_in_again(snapshot, caller.actor, task, output)
        return f"This replaces what you handed in before. {_HANDED_IN}"
    stages.hand_in(snapshot, caller.actor, task, output)
    return _HANDED_IN


def _apply(tx: Transaction, team: Team, caller: Member, task: Task, args: Update) -> Move:
    """Make an update that is neither a claim nor a hand-in."""
    if args.status != "pending":
        return transitions.report(tx, team, caller.actor, task, args.status, args.output)
    if not caller.is_captain:
        return transitions.give_back(tx, team, caller.actor, task, args.output)
    assignee = members.named(members.of_team(tx, team), args.assignee) if args.assignee else None
    if assignee:
        rules.require_not_reviewer(task.reviewer, assignee.key)
    return transitions.requeue(
        tx,
        team,
        caller.actor,
        task,
        assignee=assignee.key if assignee else None,
        needed=None if args.dependencies is None else tasks.get_all(tx, team, args.dependencies),
        note=args.output,
    )


async def _run_checks(call: Call, args: Update) -> list[str]:
    """Run the checks of a task that has no stages, and return their evidence, or refuse.

    Such checks only look at files and commits, so they are quick enough to run within the call.
    """

    def look(tx: Transaction) -> tuple[list[Check], Task, Session | None]:
        team, caller, task = _permitted(tx, call, args)
        snapshot = Snapshot(tx, team)
        holder = snapshot.members.get(task.assignee, caller)
        # A task with stages has its checks run later, by a job.
        required = (
            []
            if stages.are_needed(snapshot, task)
            else tasks.checks_of(team, tasks.texts(tx, task))
        )
        return required, task, snapshot.sessions.get(holder.session)

    required, task, holder = await call.store.read(look)
    if not required:
        return []
    if not (holder and holder.works_in and holder.machine == call.settings.machine_name):
        message = "Its checks run where its holder works, which is not here. Have it report."
        raise Refusal("checks-failed", message, checks=[])
    place = Checkout(Path(holder.works_in), holder.cwd)
    results = await Checker.of(call.hub).run(required, place, task.created_at)
    if failure := first_failure(results):
        message = f"A check fails: {failure.evidence}. Put that right, or report it failed."
        raise Refusal("checks-failed", message, checks=[each.to_json() for each in results])
    return [each.evidence for each in results]


class Review(Arguments):
    task_id: Name
    verdict: Literal["approve", "reject"]
    notes: Body | None = Field(None, description="On reject: what to change.")


@tool(EVERYONE)
async def team_review_task(call: Call, args: Review) -> Updated:
    """ "Approve or reject" a task that you were asked to review."""
    if args.verdict == "reject" and args.notes is None:
        raise Refusal("invalid-argument", "A rejection needs notes that say what to change.")

    def review(tx: Transaction) -> Updated:
        team, caller = members.require(tx, call.session_id)
        snapshot, task = Snapshot(tx, team), tasks.get(tx, team, args.task_id)
        unread_notes.require_none(tx, task, caller)
        if caller.duty == "final-review" and caller.task == task.number:
            final_review.conclude(snapshot, task, caller, args.verdict == "approve", args.notes)
            return Updated(task_id=task.id, status=task.status, team_name=team.name)
        rules.require_verdict(caller.actor, task)
        if args.verdict == "approve":
            stages.pass_stage(snapshot, caller.actor, task, "approved", args.notes)
        else:
            notes = f"{caller.name} rejected it:\n{args.notes}"
            sending_back.send_back(snapshot, caller.actor, task, "rejected", notes)
        receipt = Updated(task_id=task.id, status=task.status, team_name=team.name)
        if task.stage:
            receipt.cause = task.stage
        if turn_ending.is_due(tx, team, caller):
            receipt.ends_turn = True
        return receipt

    return await unread_notes.write(call, review)
