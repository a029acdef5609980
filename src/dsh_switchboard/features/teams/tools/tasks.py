"""Creating, claiming and updating tasks."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name, at_most
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import digest
from dsh_switchboard.core.tools import EVERYONE, TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams.diagnosis import Snapshot
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Member, Team
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.scheduler import dispatch
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tasks.task_records import NOBODY, TAKEN, Status, Task
from dsh_switchboard.services import verification
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.services.delivery.message import Message
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.verification import Check
from dsh_switchboard.store import Transaction

_MOVES: dict[Status, tuple[Status, ...]] = {
    "pending": ("claimed", "cancelled"),
    "claimed": ("in_progress", "completed", "failed", "pending", "cancelled"),
    "in_progress": ("in_progress", "completed", "failed", "cancelled"),
}
_CAPTAINS_MOVES: dict[Status, tuple[Status, ...]] = {
    "pending": ("pending",),
    "in_progress": ("pending",),
    "failed": ("pending",),
}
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


def _needed(tx: Transaction, team: Team, ids: list[str]) -> list[Task]:
    found = {task.number: task for task in (task_records.get(tx, team, each) for each in ids)}
    return [found[number] for number in sorted(found)]


def _fingerprint(new: NewTask, assignee: str, needed: list[Task]) -> str:
    content = new.model_dump(mode="json", exclude={"assignee", "dependencies"})
    return digest(content, assignee, [task.number for task in needed])


def add(tx: Transaction, team: Team, new: NewTask, assignee: str, number: int) -> Task:
    if sum(team.counts.values()) >= task_records.TASK_LIMIT:
        raise Refusal(
            "too-many-tasks", f"The team has {task_records.TASK_LIMIT:,} tasks, the limit."
        )
    needed = _needed(tx, team, new.dependencies)
    task = Task(
        team=team.id,
        number=number,
        title=new.title,
        assignee=assignee,
        fingerprint=_fingerprint(new, assignee, needed),
        created_at=tx.now,
        changed_at=tx.now,
    )
    checks = [check.model_dump(exclude_none=True) for check in new.checks]
    task_records.add(
        tx, team, task, task_records.Texts(new.description or "", checks=checks), needed
    )
    return task


@tool(TOP_LEVEL_AND_PEERS)
async def team_create_task(call: Call, args: NewTask) -> Added:
    """Add a task to your team. It is handed out once its dependencies are completed."""

    def create(tx: Transaction) -> Added:
        team = member_records.led_by(tx, call.session_id)
        members = member_records.members_of(tx, team)
        assignee = member_records.named(members, args.assignee).key if args.assignee else NOBODY
        fingerprint = _fingerprint(args, assignee, _needed(tx, team, args.dependencies))
        if twin := task_records.open_twin(tx, team, fingerprint):
            return Added(task_id=twin.id, team_name=team.name, existed=True)
        return Added(task_id=add(tx, team, args, assignee, team.next_task).id, team_name=team.name)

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
        team, caller = member_records.require(tx, call.session_id)
        task = task_records.get(tx, team, args.task_id)
        holder = _claim(Snapshot(tx, team), task, caller, args.member_id)
        return Claimed(task_id=task.id, claimed_by=holder.name, team_name=team.name)

    return await call.store.write(run)


def _claim(snapshot: Snapshot, task: Task, caller: Member, member_id: str | None) -> Member:
    tx, team = snapshot.tx, snapshot.team
    member = member_records.named(snapshot.members, member_id or caller.key)
    if caller.kind != "captain" and member.key != caller.key:
        raise Refusal("not-captain", "Only the captain can claim for another member.")
    if task.status in TAKEN and task.assignee == member.key:
        return member

    def refusal(reason: str, why: str) -> Refusal:
        ready = [
            *task_records.ready_for(tx, team, member.key),
            *task_records.ready_for(tx, team, NOBODY, _IDS_SHOWN),
        ]
        ids = [each.id for each in ready]
        message = f"{task.id} {why}. Ready instead: {', '.join(ids) or 'nothing'}."
        holder = snapshot.name_of(task.assignee)
        return Refusal(reason, message, status=task.status, assignee=holder, ready=ids)

    if task.status in TAKEN:
        raise refusal("already-claimed", f"is held: {snapshot.cause(task).text}")
    if task.status != "pending":
        raise refusal("not-pending", f"is {task.status}")
    if task.blockers:
        cause = snapshot.causes([task], task_records.needs(tx, team, [task.number]))[task.number]
        raise refusal("not-ready", f"is not ready: {cause.text}")
    if caller.kind != "captain" and task.assignee not in (NOBODY, member.key):
        raise refusal("not-assignee", f"is assigned to {snapshot.name_of(task.assignee)}")
    if member.reserved_by and member.key != caller.key:
        raise refusal("member-starting", f"cannot go to {member.name}, which has not started yet")
    dispatch.assign(snapshot, task, member, tell=member.key != caller.key)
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
    evidence = await _run_checks(call, args) if args.status == "completed" else []

    def update(tx: Transaction) -> tuple[Updated, Message | None]:
        team, caller, task = _permitted(tx, call, args)
        if args.output:
            task_records.set_output(tx, task, args.output)
        receipt = Updated(task_id=task.id, status=args.status, team_name=team.name)
        if args.status == "claimed":
            holder = task.assignee if caller.kind == "captain" else None
            _claim(Snapshot(tx, team), task, caller, args.assignee or holder)
            return receipt, None
        if caller.offer == task.number:
            task = task_records.get(tx, team, args.task_id)
            _claim(Snapshot(tx, team), task, caller, None)
        _move(tx, team, caller, task, args)
        if args.status in task_records.DEAD_ENDS and (
            blocked := task_records.waiting_on(tx, team, task)
        ):
            receipt.blocks = [each.id for each in blocked[:_IDS_SHOWN]]
        if caller.kind != "captain":
            _tell_captain(tx, team, caller, task, args.output, receipt.blocks)
        return receipt, dispatch.advance_team(tx, team, finisher=caller.key)

    receipt, next_task = await call.store.write(update)
    if evidence:
        receipt.checks = evidence
    if next_task and call.role != "peer":
        await call.hub.courier.arrival(next_task)
    return receipt


def _permitted(tx: Transaction, call: Call, args: Update) -> tuple[Team, Member, Task]:
    team, caller = member_records.require(tx, call.session_id)
    task, is_captain = task_records.get(tx, team, args.task_id), caller.kind == "captain"
    replans = args.assignee is not None or args.dependencies is not None
    if replans and not is_captain:
        raise Refusal("not-captain", "Only the captain can change an assignee or dependencies.")
    if args.status == "claimed" and args.dependencies is None:
        return team, caller, task  # A claim has rules of its own.
    if replans and args.status != "pending":
        raise Refusal("invalid-argument", "assignee and dependencies go with status pending.")
    if caller.offer == task.number and task.ready and task.assignee == NOBODY:
        # Reporting on an offered task takes it, which saves the member a model request.
        task = replace(task, status="claimed", assignee=caller.key)
    if not is_captain and task.assignee != caller.key:
        holder = f"it is {task.assignee}'s" if task.assignee else "claim it first"
        raise Refusal("not-assignee", f"{task.id} is not yours: {holder}.", status=task.status)
    extra = _CAPTAINS_MOVES.get(task.status, ()) if is_captain else ()
    allowed = [*_MOVES.get(task.status, ()), *extra]
    if args.status not in allowed:
        raise Refusal(
            "invalid-transition",
            f"{task.id} is {task.status}. Allowed from there: {', '.join(allowed) or 'nothing'}.",
            status=task.status,
            allowed=allowed,
        )
    return team, caller, task


async def _run_checks(call: Call, args: Update) -> list[str]:
    checks = await call.store.read(
        lambda tx: task_records.texts(tx, _permitted(tx, call, args)[2]).checks
    )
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


def _move(tx: Transaction, team: Team, caller: Member, task: Task, args: Update) -> None:
    members = member_records.members_of(tx, team)
    holder = members.get(task.assignee) if task.status in TAKEN else None
    values: dict[str, object] = {"status": args.status}
    if args.status == "pending":
        kept = NOBODY if task.status in TAKEN else task.assignee
        values["assignee"] = (
            member_records.named(members, args.assignee).key if args.assignee else kept
        )
        values["declined"] = [] if caller.kind == "captain" else [*task.declined, caller.key]
    if args.dependencies is not None:
        needed = _needed(tx, team, args.dependencies)
        above = task_records.upstream(tx, team, [each.number for each in needed])
        if any(each.number == task.number for each in above):
            raise Refusal("dependency-cycle", f"That would make {task.id} wait for itself.")
        task_records.set_needs(tx, team, task, needed)
    if holder and args.status not in TAKEN:
        unread = dispatch.recall(tx, task.message)
        if holder.key != caller.key and not unread:
            text = f"The captain has set {task.id} to {args.status}. Stop working on it."
            posting.notify(tx, holder.session, text, wakes=False, tag=team.topic)
    task_records.change(tx, team, task, **values)
    if caller.cycle:
        member_records.change(tx, caller, cycle=None)


def _tell_captain(
    tx: Transaction,
    team: Team,
    caller: Member,
    task: Task,
    output: str | None,
    blocks: list[str] | None,
) -> None:
    if task.status in TAKEN:
        return
    event = "was given back" if task.status == "pending" else task.status
    text = f"{wording.label(task)} {event} ({caller.name})"
    text += f": {wording.quoted(output, 200)}" if output else ""
    text += f" It blocks {', '.join(blocks)}." if blocks else ""
    outbox.add(tx, team, text, urgent=task.status in task_records.DEAD_ENDS)
    if not task_records.open_count(team):
        outbox.add(tx, team, f"All tasks are done: {wording.tally(team)}.", urgent=True)
