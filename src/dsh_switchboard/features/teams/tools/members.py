"""The tools that change who is in a team."""

from collections.abc import Sequence
from typing import Any

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.dispatcher import failure
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import controls, members
from dsh_switchboard.features.teams.forming import recruiting
from dsh_switchboard.features.teams.forming.recruiting import Candidate, Hired, Recruit
from dsh_switchboard.features.teams.members import LIMIT, Member, stops
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import host_sync
from dsh_switchboard.services.holds import enforcing, pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

Result = dict[str, Any]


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
                self._vetted[n] = await recruiting.vet(self._call, recruit)
            except Refusal as refusal:
                self._outcomes[n] = refusal

    def reserve(self, tx: Transaction) -> Team:
        team, _ = members.led_by(tx, self._call.session_id)
        for n, candidate in self._vetted.items():
            try:
                self._reserved[n] = recruiting.reserve(tx, self._call, team, candidate)
            except Refusal as refusal:
                self._outcomes[n] = refusal
        return team

    async def start(self, team: Team) -> list[Hired | SwitchboardError]:
        async def one(n: int) -> None:
            try:
                member, candidate = self._reserved[n], self._vetted[n]
                self._outcomes[n] = await recruiting.start(self._call, member, candidate)
            except SwitchboardError as error:
                self._outcomes[n] = error

        # The host must know the budget, and whose turn ends to keep quiet, before any starts.
        with anyio.CancelScope(shield=True):
            await host_sync.push(self._call.hub, team.id)
            await enforcing.push(self._call.hub)
        async with anyio.create_task_group() as starting:
            for n in self._reserved:
                starting.start_soon(one, n)
        return [self._outcomes[n] for n in range(len(self._recruits))]

    async def results(self, team: Team) -> list[Result]:
        return [
            failure(outcome) | {"memberId": recruit.member_id}
            if isinstance(outcome, SwitchboardError)
            else {"ok": True, "memberId": outcome.member["id"]} | outcome.model_dump()
            for recruit, outcome in zip(self._recruits, await self.start(team), strict=True)
        ]


@tool(TOP_LEVEL_AND_PEERS)
async def team_add_member(call: Call, args: Recruit) -> Hired:
    """ "Add someone to my team." What you omit is yours; more asks the person."""
    intake = Intake(call, [args])
    await intake.vet()
    (outcome,) = await intake.start(await call.store.write(intake.reserve))
    if isinstance(outcome, SwitchboardError):
        raise outcome
    return outcome


class Several(Arguments):
    members: list[Recruit] = Field(min_length=1, max_length=LIMIT)


class Added(Receipt):
    team_name: str
    results: list[Result]


@tool(TOP_LEVEL_AND_PEERS)
async def team_add_members(call: Call, args: Several) -> Added:
    """ "Add several members." Each succeeds or fails alone."""
    intake = Intake(call, args.members)
    await intake.vet()
    team = await call.store.write(intake.reserve)
    return Added(team_name=team.name, results=await intake.results(team))


class Which(Arguments):
    member_id: Name


class Removed(Receipt):
    member_id: str
    team_name: str
    freed: list[str]
    not_stopped: list[SessionId]


@tool(TOP_LEVEL_AND_PEERS)
async def team_remove_member(call: Call, args: Which) -> Removed:
    """ "Remove that member", or yourself to leave. Its tasks are freed."""

    def remove(tx: Transaction) -> tuple[Team, Member, list[str]]:
        team, caller = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.member_id)
        if caller.kind != "captain" and member.key != caller.key:
            raise Refusal("not-captain", "Only the captain can remove another member. Ask it.")
        return team, member, controls.remove_member(tx, team, caller.actor, member)

    team, member, freed = await call.store.write(remove)
    spawned = [member.session] if member.kind == "spawned" else []
    running, _ = await stops.see_through(call.hub, team.id, spawned)
    return Removed(member_id=member.name, team_name=team.name, freed=freed, not_stopped=running)
