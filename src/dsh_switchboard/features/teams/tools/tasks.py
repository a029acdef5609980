"""Creating, claiming and updating tasks."""

from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name, at_most
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import digest
from dsh_switchboard.core.tools import EVERYONE, TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import diagnosis, members, tasks
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import changes, dispatch
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    TAKEN,
    Status,
    Task,
    Texts,
    dependencies,
    rules,
    transitions,
)
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.services import delegation, verification
from dsh_switchboard.services.delivery.message import Message
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.verification import Check
from dsh_switchboard.store import Transaction

_DEPENDENCY_LIMIT = 500
_IDS_SHOWN = 10


class NewTask(Arguments):
    title: Annotated[Name, at_most(160)]
    description: Body | None = None
    assignee: Name | None = None
    dependencies: list[Name] = Field([], max_length=_DEPENDENCY_LIMIT)
    checks: list[Check] = Field([], max_length=20, description="Must hold to complete it.")


class Added(Receipt):
    task_id: str
    team_name: str
    existed: bool | None = None


def _fingerprint(new: NewTask, assignee: str, needed: list[Task]) -> str:
    content = new.model_dump(mode="json", exclude={"assignee", "dependencies"})
    return digest(content, assignee, [task.number for task in needed])


def add(
    tx: Transaction, team: Team, actor: Actor, new: NewTask, assignee: str, number: int
) -> Task:
    if team.task_count >= tasks.LIMIT:
        raise Refusal("too-many-tasks", f"The team has {tasks.LIMIT:,} tasks, the limit.")
    needed = tasks.get_all(tx, team, new.dependencies)
    task = Task(
        team=team.id,
        number=number,
        position=team.task_count,
        title=new.title,
        assignee=assignee,
        fingerprint=_fingerprint(new, assignee, needed),
        created_at=tx.now,
        changed_at=tx.now,
    )
    checks = [check.model_dump(exclude_none=True) for check in new.checks]
    transitions.create(tx, team, actor, task, Texts(new.description or "", checks=checks), needed)
    return task


async def _require_not_planning(call: Call) -> None:
    """For a call by which a captain sets its members to work."""

    def leads_writers(tx: Transaction) -> bool:
        team, caller = members.require(tx, call.session_id)
        workers = (each for each in members.of_team(tx, team).values() if each.kind != "captain")
        writers = (each for each in workers if (each.rights or {}).get("sandbox") != "read-only")
        return caller.kind == "captain" and any(writers)

    if call.role == "session" and await call.store.read(leads_writers):
        await delegation.require_not_planning(call)


@tool(TOP_LEVEL_AND_PEERS)
async def team_create_task(call: Call, args: NewTask) -> Added:
    """Add a task to your team. It is handed out once its dependencies are completed."""

    await _require_not_planning(call)

    def create(tx: Transaction) -> Added:
        team, captain = members.led_by(tx, call.session_id)
        present = members.of_team(tx, team)
        assignee = members.named(present, args.assignee).key if args.assignee else NOBODY
        fingerprint = _fingerprint(args, assignee, tasks.get_all(tx, team, args.dependencies))
        if twin := tasks.open_twin(tx, team, fingerprint):
            return Added(task_id=twin.id, team_name=team.name, existed=True)
        task = add(tx, team, captain.actor, args, assignee, team.next_task)
        return Added(task_id=task.id, team_name=team.name)

    return await call.store.write(create)


class ClaimTask(Arguments):
    task_id: Name
    member_id: Name | None = None


class Claimed(Receipt):
    task_id: str
    claimed_by: str
    team_name: str


@tool(EVERYONE)
async def team_claim_task(call: Call, args: ClaimTask) -> Claimed:
    """Take a ready team task. The captain can claim for a member."""

    def run(tx: Transaction) -> Claimed:
        team, caller = members.require(tx, call.session_id)
        task = tasks.get(tx, team, args.task_id)
        holder = _claim(Snapshot(tx, team), task, caller, args.member_id)
        return Claimed(task_id=task.id, claimed_by=holder.name, team_name=team.name)

    await _require_not_planning(call)
    return await call.store.write(run)


def _claim(
    snapshot: Snapshot, task: Task, caller: Member, member_id: str | None, text: str | None = None
) -> Member:
    tx, team = snapshot.tx, snapshot.team
    member = members.named(snapshot.members, member_id or caller.key)
    rules.require_claim_for(caller.actor, member)
    if task.status in TAKEN and task.assignee == member.key:
        return member
    needs = dependencies.direct(tx, team, [task.number])
    cause = diagnosis.causes(snapshot, [task], needs).get(task.number)
    is_new_work = snapshot.has_no_captain and not rules.is_on_offer_to(caller, task)
    is_free = not (is_new_work or snapshot.last_holder_at_work(task))
    try:
        rules.require_claim(
            caller.actor, task, member, cause.text if cause else "", is_free=is_free
        )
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
    dispatch.assign(snapshot, caller.actor, task, member, text)
    return member


class Update(Arguments):
    task_id: Name
    status: Status
    output: Body | None = None
    assignee: Name | None = Field(None, description="Captain, with status pending.")
    dependencies: list[Name] | None = Field(None, max_length=_DEPENDENCY_LIMIT)


class Updated(Receipt):
    task_id: str
    status: Status
    team_name: str
    checks: list[str] | None = None
    blocks: list[str] | None = None


@tool(EVERYONE)
async def team_update_task(call: Call, args: Update) -> Updated:
    """Report on a team task. Its output goes to the tasks that depend on it."""
    if args.status in ("pending", "claimed"):
        await _require_not_planning(call)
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
        await call.hub.courier.arrival(next_task)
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
    checks = await call.store.read(lambda tx: tasks.texts(tx, _permitted(tx, call, args)[2]).checks)
    results = []
    for check in checks:
        try:
            verdict = await verification.run(call.cwd, Check.model_validate(check))
            results.append(check | {"verified": verdict.verified, "evidence": verdict.evidence})
        except Refusal as refusal:
            results.append(check | {"verified": False, "evidence": refusal.message})
    if failed := [each for each in results if not each["verified"]]:
        message = f"A check fails: {failed[0]['evidence']}. Put that right, or report it failed."
        raise Refusal("checks-failed", message, checks=results)
    return [str(each["evidence"]) for each in results]
