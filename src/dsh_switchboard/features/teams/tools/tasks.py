"""Claiming, updating and reviewing tasks."""

from pathlib import Path
from typing import Literal

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.diagnosis import branch_summary, task_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, changes, stages
from dsh_switchboard.features.teams.jobs import checks
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    TAKEN,
    Status,
    Task,
    dependencies,
    rules,
    transitions,
)
from dsh_switchboard.features.teams.tasks.records import Stage
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.features.teams.tools.planning import DEPENDENCY_LIMIT, require_not_planning
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import arrival
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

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
            receipt.note = branch_summary.your_copy(snapshot.branch, holder).strip()
        return receipt

    await require_not_planning(call)
    await _wait_for_copy(call, args.task_id, args.member_id)
    return await call.store.write(run)


async def _wait_for_copy(call: Call, task_id: str, member_id: str | None) -> None:
    """In an isolated team, have the claimer's copy brought to the branch's head."""

    def unready(tx: Transaction) -> Member | None:
        team, caller = members.require(tx, call.session_id)
        snapshot, task = Snapshot(tx, team), tasks.get(tx, team, task_id)
        member = members.named(snapshot.members, member_id or caller.key)
        rules.require_claim_for(caller.actor, member)
        is_in_use = snapshot.tasks_of(member) or member.offer is not None
        return member if task.ready and not (is_in_use or snapshot.is_copy_ready(member)) else None

    def order(tx: Transaction) -> None:
        if member := unready(tx):
            member_transitions.want_copy(tx, member)

    with anyio.move_on_after(_COPY_SECONDS), call.store.feed.subscribe("team:") as changed:
        while await call.store.read(unready):
            await call.store.write(order)
            await changed.wait()


def _claim(
    snapshot: Snapshot, task: Task, caller: Member, member_id: str | None, text: str | None = None
) -> Member:
    tx, team = snapshot.tx, snapshot.team
    member = members.named(snapshot.members, member_id or caller.key)
    rules.require_claim_for(caller.actor, member)
    if task.status in TAKEN and task.assignee == member.key:
        return member
    needs = dependencies.direct(tx, team, [task.number])
    cause = task_causes.causes(snapshot, [task], needs).get(task.number)
    is_new_work = snapshot.has_no_captain and not rules.is_on_offer_to(caller, task)
    is_free, why = (
        not (is_new_work or snapshot.last_holder_at_work(task)),
        cause.text if cause else "",
    )
    if task.ready and not (snapshot.is_copy_ready(member) or rules.is_on_offer_to(member, task)):
        is_free, why = False, f"{member.name}'s copy is in use or being made ready"
    try:
        rules.require_claim(caller.actor, task, member, why, is_free=is_free)
    except Refusal as refusal:
        ready = tasks.ready_for(tx, team, member.key) + tasks.ready_for(
            tx, team, NOBODY, _IDS_SHOWN
        )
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
    blocks: list[str] | None = None
    cause: Stage | None = None
    note: str | None = None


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
            holder = task.assignee if caller.kind == "captain" else None
            _claim(Snapshot(tx, team), task, caller, args.assignee or holder, args.output)
            return receipt, None
        if rules.is_on_offer_to(caller, task):
            _claim(Snapshot(tx, team), task, caller, None)
        if args.status == "completed" and stages.are_needed(snapshot := Snapshot(tx, team), task):
            if task.stage:
                stages.submit_again(snapshot, caller.actor, task, args.output)
                receipt.note = f"This replaces what you handed in before. {_HANDED_IN}"
            else:
                stages.submit(snapshot, caller.actor, task, args.output)
                receipt.note = _HANDED_IN
            receipt.status, receipt.cause = task.status, task.stage
            return receipt, None
        change = _apply(tx, team, caller, task, args)
        if caller.cycle:
            member_transitions.note_cycle(tx, caller, None)
        if args.status in tasks.DEAD_ENDS and (
            ids := dependencies.blocked_by(tx, task, _IDS_SHOWN)
        ):
            receipt.blocks = ids
        return receipt, changes.follow_up(tx, team, change)

    receipt, next_task = await call.store.write(update)
    if evidence:
        receipt.checks = evidence
    if next_task and call.role != "peer":
        await arrival.wait_for(call.store, next_task)
    return receipt


def _permitted(tx: Transaction, call: Call, args: Update) -> tuple[Team, Member, Task]:
    team, caller = members.require(tx, call.session_id)
    task = tasks.get(tx, team, args.task_id)
    assigns, sets_dependencies = args.assignee is not None, args.dependencies is not None
    rules.require_update(
        caller, task, args.status, assigns=assigns, sets_dependencies=sets_dependencies
    )
    return team, caller, task


def _apply(tx: Transaction, team: Team, caller: Member, task: Task, args: Update) -> Change:
    if args.status != "pending":
        return transitions.report(tx, team, caller.actor, task, args.status, args.output)
    if caller.kind != "captain":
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
    """Those of a task that has no stages to go through. They run where its holder works."""

    def look(tx: Transaction) -> tuple[list[checks.Stored], Task, Session | None]:
        team, caller, task = _permitted(tx, call, args)
        snapshot = Snapshot(tx, team)
        holder = snapshot.sessions.get(snapshot.members.get(task.assignee, caller).session)
        return (
            [] if stages.are_needed(snapshot, task) else stages.checks_of(snapshot, task),
            task,
            holder,
        )

    required, task, holder = await call.store.read(look)
    if not required:
        return []
    if not (holder and holder.works_in and holder.machine == call.settings.machine_name):
        message = "Its checks run where its holder works, which is not here. Have it report."
        raise Refusal("checks-failed", message, checks=[])
    place = Path(holder.works_in)
    results = await checks.run_all(call.hub, required, place, task.created_at, holder.cwd)
    if failure := checks.first_failure(results):
        message = f"A check fails: {failure['evidence']}. Put that right, or report it failed."
        raise Refusal("checks-failed", message, checks=results)
    return [str(each["evidence"]) for each in results]


class Review(Arguments):
    task_id: Name
    verdict: Literal["approve", "reject"]
    notes: Body | None = Field(None, description="What to change, if you reject.")


@tool(EVERYONE)
async def team_review_task(call: Call, args: Review) -> Updated:
    """ "Approve or reject" a task that you were asked to review."""
    if args.verdict == "reject" and args.notes is None:
        raise Refusal("invalid-argument", "A rejection needs notes that say what to change.")

    def review(tx: Transaction) -> Updated:
        team, caller = members.require(tx, call.session_id)
        snapshot, task = Snapshot(tx, team), tasks.get(tx, team, args.task_id)
        rules.require_verdict(caller.actor, task)
        if args.verdict == "approve":
            stages.go_on(snapshot, caller.actor, task, "approved", args.notes)
        else:
            notes = f"{caller.name} rejected it:\n{args.notes}"
            stages.turn_down(snapshot, caller.actor, task, "rejected", notes)
        receipt = Updated(task_id=task.id, status=task.status, team_name=team.name)
        if task.stage:
            receipt.cause = task.stage
        return receipt

    return await call.store.write(review)
