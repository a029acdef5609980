"""Creating a team, adding members, and ending it."""

from collections.abc import Sequence
from typing import Annotated, Any

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, Note, at_most
from dsh_switchboard.core.dispatcher import failure
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId, new_id
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import host_sync
from dsh_switchboard.features.teams.diagnosis import Snapshot
from dsh_switchboard.features.teams.members import member_records, spawning
from dsh_switchboard.features.teams.members.member_records import MEMBER_LIMIT, Member, Team
from dsh_switchboard.features.teams.members.spawning import Candidate, Hired, Recruit
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.scheduler import budget
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tools import status, tasks
from dsh_switchboard.features.teams.tools.tasks import NewTask
from dsh_switchboard.services import pauses
from dsh_switchboard.services.authority import authorize
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.pauses import enforcing, interruptions
from dsh_switchboard.services.presence import roster
from dsh_switchboard.store import Transaction

Result = dict[str, Any]
_TASKS_AT_CREATION = 500


class Intake:
    """Several recruits, of which each succeeds or fails by itself."""

    def __init__(self, call: Call, recruits: Sequence[Recruit]) -> None:
        self._call, self._recruits = call, recruits
        self._vetted: dict[int, Candidate] = {}
        self._reserved: dict[int, Member] = {}
        self._outcomes: dict[int, Hired | SwitchboardError] = {}

    async def vet(self) -> None:
        await self._call.store.read(pauses.require_unpaused, self._call.session_id)
        for n, recruit in enumerate(self._recruits):
            try:
                self._vetted[n] = await spawning.vet(self._call, recruit)
            except Refusal as refusal:
                self._outcomes[n] = refusal

    def reserve(self, tx: Transaction) -> Team:
        team = member_records.led_by(tx, self._call.session_id)
        for n, candidate in self._vetted.items():
            try:
                self._reserved[n] = spawning.reserve(tx, self._call, team, candidate)
            except Refusal as refusal:
                self._outcomes[n] = refusal
        return team

    async def start(self, team: Team) -> list[Hired | SwitchboardError]:
        async def one(n: int) -> None:
            try:
                member, candidate = self._reserved[n], self._vetted[n]
                self._outcomes[n] = await spawning.start(self._call, team, member, candidate)
            except SwitchboardError as error:
                self._outcomes[n] = error

        # The host must know the budget, and whose turn ends to keep quiet, before any starts.
        with anyio.CancelScope(shield=True):
            await host_sync.push(self._call.hub)
            await enforcing.push(self._call.hub)
        async with anyio.create_task_group() as starting:
            for n in self._reserved:
                starting.start_soon(one, n)
        return [self._outcomes[n] for n in range(len(self._recruits))]

    async def results(self, team: Team) -> list[Result]:
        return [
            failure(outcome) | {"memberId": recruit.member_id}
            if isinstance(outcome, SwitchboardError)
            else {"ok": True} | outcome.model_dump()
            for recruit, outcome in zip(self._recruits, await self.start(team), strict=True)
        ]


class Create(Arguments):
    name: Annotated[Name, at_most(64)]
    goal: Note | None = None
    members: list[Recruit] = Field([], max_length=MEMBER_LIMIT)
    tasks: list[NewTask] = Field(
        [], max_length=_TASKS_AT_CREATION, description="They become t1, t2 and so on."
    )
    budget_tokens: int | None = Field(None, ge=1, le=10**15)


class Created(Receipt):
    team: dict[str, object]
    member_results: list[Result] | None = None
    task_results: list[Result] | None = None
    note: str = "Tasks are handed out for you. End your turn: you are woken when you are needed."


@tool(TOP_LEVEL_AND_PEERS)
async def team_create(call: Call, args: Create) -> Created:
    """Lead a team of subagents. Ready tasks go to members by themselves, and you are woken only
    when needed. See the agent-teamwork skill."""
    if raised := await _raise_budget(call, args):
        return raised
    intake = Intake(call, args.members)
    await intake.vet()

    def found(tx: Transaction) -> tuple[Team, list[Result]]:
        if seat := member_records.of_session(tx, call.session_id):
            advice = "Use team_delete first." if seat.kind == "captain" else "Ask its captain."
            message = (
                f"You are already in the team {member_records.get(tx, seat.team).name}. {advice}"
            )
            raise Refusal("already-in-team", message)
        team = Team(
            id=new_id("team", 4),
            name=args.name,
            goal=args.goal or "",
            captain=call.session_id,
            created_at=tx.now,
            counts={},
            budget=args.budget_tokens,
            budget_step=args.budget_tokens,
        )
        member_records.found(tx, team)
        intake.reserve(tx)
        return team, _add_tasks(tx, team, args)

    team, task_results = await call.store.write(found)
    member_results = await intake.results(team)
    receipt = Created(team=await call.store.read(_describe, team.id))
    if args.members:
        receipt.member_results = member_results
    if args.tasks:
        receipt.task_results = task_results
    return receipt


def _add_tasks(tx: Transaction, team: Team, args: Create) -> list[Result]:
    members, results = member_records.members_of(tx, team), []
    # A member that failed can be added again, and then finds its tasks waiting.
    expected = {fold(each.member_id) for each in args.members}
    for number, new in enumerate(args.tasks, 1):
        try:
            assignee = fold(new.assignee or task_records.NOBODY)
            if assignee and assignee not in expected:
                assignee = member_records.named(members, assignee).key
            # A task that fails keeps its number, or later dependencies would name the wrong one.
            results.append({"ok": True, "taskId": tasks.add(tx, team, new, assignee, number).id})
        except Refusal as refusal:
            results.append(failure(refusal) | {"title": new.title})
    return results


async def _raise_budget(call: Call, args: Create) -> Created | None:
    """Repeating the call with only a higher budget asks for that budget."""
    seat = await call.store.read(member_records.of_session, call.session_id)
    if not (seat and seat.kind == "captain" and args.budget_tokens) or args.members or args.tasks:
        return None
    team, wanted = await call.store.read(member_records.get, seat.team), args.budget_tokens
    if fold(team.name) != fold(args.name) or not team.budget or wanted <= team.budget:
        return None
    await authorize(call, budget.need(team, wanted))
    await call.store.write(lambda tx: budget.raise_to(tx, member_records.get(tx, team.id), wanted))
    description = await call.store.read(_describe, team.id)
    return Created(team=description, note=f"The budget is now {wanted:,} tokens.")


def _describe(tx: Transaction, team_id: str) -> dict[str, object]:
    snapshot = Snapshot(tx, member_records.get(tx, team_id))
    team = snapshot.team
    return {
        "teamId": team.id,
        "name": team.name,
        "goal": team.goal,
        "captain": team.captain,
        "members": [
            {
                "id": each.name,
                "sessionId": each.session,
                "role": each.role,
                "createdAt": each.created_at,
            }
            for each in snapshot.workers
        ],
        "tasks": status.rows(snapshot, status.most_telling(snapshot)),
        "nextTask": team.next_task,
        "createdAt": team.created_at,
        "budgetTokens": team.budget,
    }


@tool(TOP_LEVEL_AND_PEERS)
async def team_add_member(call: Call, args: Recruit) -> Hired:
    """Add a member to your team. What you omit is yours; more than yours asks the person."""
    intake = Intake(call, [args])
    await intake.vet()
    (outcome,) = await intake.start(await call.store.write(intake.reserve))
    if isinstance(outcome, SwitchboardError):
        raise outcome
    return outcome


class Several(Arguments):
    members: list[Recruit] = Field(min_length=1, max_length=MEMBER_LIMIT)


class Added(Receipt):
    team_name: str
    results: list[Result]


@tool(TOP_LEVEL_AND_PEERS)
async def team_add_members(call: Call, args: Several) -> Added:
    """Add several members. Each succeeds or fails alone."""
    intake = Intake(call, args.members)
    await intake.vet()
    team = await call.store.write(intake.reserve)
    return Added(team_name=team.name, results=await intake.results(team))


class Deleted(Receipt):
    archived: str
    name: str
    not_stopped: list[SessionId]
    note: str


@tool(TOP_LEVEL_AND_PEERS)
async def team_delete(call: Call, args: Arguments) -> Deleted:
    """End your team: stop its members and cancel its open tasks."""

    def end(tx: Transaction) -> tuple[Team, list[SessionId]]:
        team = member_records.led_by(tx, call.session_id)
        members = member_records.members_of(tx, team).values()
        spawned = [each.session for each in members if each.kind == "spawned"]
        task_records.cancel_open(tx, team)
        budget.drop_request(tx, team)
        outbox.take(tx, team)
        member_records.disband(tx, team)
        _silence(tx, team, spawned)
        for each in members:
            if each.kind == "enlisted":
                text = f"The team {team.name} has ended. Stop working on its tasks."
                posting.notify(tx, each.session, text, wakes=False)
        return team, spawned

    team, spawned = await call.store.write(end)
    family = await call.store.read(_family, spawned)
    note = "The team is archived and its members are stopped."
    if spawned:
        try:
            await call.host.agents.stop(team.captain, spawned)
        except SwitchboardError as error:
            note = f"The team is archived, but dsh said: {error.message}"
        await call.hub.events.caught_up()
        for session in family:
            await call.hub.courier.deliver(session.id)  # Unread mail comes back, to be withdrawn.
    still = await call.store.write(_silence, team, spawned)
    return Deleted(archived=team.id, name=team.name, not_stopped=still, note=note)


def _family(tx: Transaction, spawned: list[SessionId]) -> list[roster.Session]:
    return [*roster.by_ids(tx, spawned).values(), *roster.descendants(tx, spawned)]


def _silence(tx: Transaction, team: Team, spawned: list[SessionId]) -> list[SessionId]:
    """Remove whatever would start the members again. Returns those that still run."""
    family = _family(tx, spawned)
    ids = [session.id for session in family]
    interruptions.forget(tx, ids)
    posting.abandon(tx, ids, team.topic, "team-deleted")
    return [session.id for session in family if session.running]
