"""Adding members to a team: vetting them, reserving their places, and starting them.

A *recruit* is a member that has been asked for. It is *spawned* as a new session, or *enlisted* if
it names a session that exists.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Body, Name, at_most
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import branches, members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import summons
from dsh_switchboard.features.teams.forming.captain import Captain
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import host_sync, red_starts, starts
from dsh_switchboard.features.teams.tasks import attempts, billing, copies
from dsh_switchboard.features.teams.tasks.copies import CopyState
from dsh_switchboard.services.agents.delegation import Grant, MemberWishes
from dsh_switchboard.services.agents.delegation.rights import narrower
from dsh_switchboard.services.holds import enforcing, pauses
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.store import Transaction

_MEMBER_ID = re.compile(r"[^\s\x00-\x1f\x7f-\x9f\[\]()<>,:\"']{1,48}")


class Recruit(MemberWishes):
    member_id: Name = Field(description="Choose one.")
    role: Annotated[Name, at_most(120)]
    prompt: Body | None = Field(None, description="Standing rules, not a task.")
    session_id: Name | None = Field(None, description="Enlist it instead.")


@dataclass
class Joined:
    """A recruit that has its place in the team."""

    member: Member
    grant: Grant | None
    """The model, preset and sandbox that it gets. It is None for a guest, which keeps its own."""
    note: str | None = None
    """What its captain should know, such as that it has yet to start."""


Outcome = Joined | SwitchboardError


class Recruitment:
    """Adds several recruits to a team, each of which succeeds or fails by itself.

    Call `vet`, then `reserve` in a transaction, and then `start`.
    """

    def __init__(self, captain: Captain, recruits: Sequence[Recruit]) -> None:
        self._captain = captain
        self._recruits = recruits
        # These are keyed by the recruit's place in the list.
        self._grants: dict[int, Grant | None] = {}
        self._outcomes: dict[int, Outcome] = {}

    async def vet(self) -> None:
        """Check each recruit's name and rights. Nothing is stored, and nobody is asked yet."""
        await self._captain.require_unpaused()
        for index, recruit in enumerate(self._recruits):
            try:
                self._grants[index] = await _vet(self._captain, recruit)
            except Refusal as refusal:
                self._outcomes[index] = refusal

    def reserve(self, tx: Transaction, team: Team, briefing: str = "") -> None:
        """Give each vetted recruit its place. An enlisted session is a member from here on.

        `briefing` is put before the prompt of each.
        """
        for index, grant in self._grants.items():
            recruit = self._recruits[index]
            prompt = "\n\n".join(part for part in (briefing, recruit.prompt) if part)
            recruit = recruit.model_copy(update={"prompt": prompt})
            try:
                joined = _reserve(tx, self._captain, team, recruit, grant)
            except Refusal as refusal:
                self._outcomes[index] = refusal
            else:
                self._outcomes[index] = joined

    async def start(self, team: Team) -> list[Outcome]:
        """Start the reserved members side by side, and return each recruit's outcome, in order."""

        async def start_one(index: int, joined: Joined) -> None:
            try:
                await _start(self._captain, joined)
            except SwitchboardError as error:
                self._outcomes[index] = error

        # dsh must know the budget, and whose turns must not wake the captain, before any starts.
        with anyio.CancelScope(shield=True):
            await host_sync.push(self._captain.hub, team.id)
            await enforcing.push(self._captain.hub)
        async with anyio.create_task_group() as starting:
            for index, outcome in list(self._outcomes.items()):
                if isinstance(outcome, Joined):
                    starting.start_soon(start_one, index, outcome)
        return [self._outcomes[index] for index in range(len(self._recruits))]


async def _vet(captain: Captain, recruit: Recruit) -> Grant | None:
    """Refuse a recruit that cannot join. Return the rights to spawn it with, or None to enlist."""
    name = recruit.member_id
    if not _MEMBER_ID.fullmatch(name):
        message = "A memberId has up to 48 characters, and no spaces, brackets, quotes, : or ,."
        raise Refusal("invalid-argument", message)
    if fold(name) == CAPTAIN:
        raise Refusal("reserved-id", f"{name!r} is the captain's address. Choose another id.")
    if recruit.session_id is None:
        return await captain.grant(recruit, name)
    if recruit.asks_for_rights:
        message = "An enlisted session keeps its agent, model, mode and sandbox."
        raise Refusal("invalid-argument", message)
    await captain.require_may_set_to_work()
    return None


def _reserve(
    tx: Transaction, captain: Captain, team: Team, recruit: Recruit, grant: Grant | None
) -> Joined:
    present = members.of_team(tx, team)
    if namesake := present.get(fold(recruit.member_id)):
        raise Refusal("duplicate-member", f"The team already has a member {namesake.name}.")
    if len(present.keys() - {CAPTAIN}) >= members.LIMIT:
        raise Refusal("team-full", f"The team has {members.LIMIT} members, the limit.")
    branch = branches.of(tx, team.id)
    if recruit.session_id:
        session = _session_to_enlist(
            tx, team, recruit.session_id, branch.machine if branch else None
        )
    else:
        session = members.new_session_id()
    member = Member(
        team=team.id,
        key=fold(recruit.member_id),
        name=recruit.member_id,
        session=session,
        kind="enlisted" if recruit.session_id else "spawned",
        role=recruit.role,
        prompt=recruit.prompt or "",
        created_at=tx.now,
        place=max((each.place for each in present.values()), default=0) + 1,
    )
    if grant:  # The member is to be spawned.
        if branch and recruit.sandbox is None:
            grant = _without_full_access(grant)
        if branch and grant.rights.route.agent != "dsh":
            branches.set_guard(tx, team.id, branch.guard.with_client_settings())
        member.parent = team.parent
        member.reserved_by = captain.hub.process.id
    member_transitions.join(tx, member)
    # An imported task may have been held under this name before the member joined.
    attempts.follow_member(tx, member)
    billing.update(tx, team.id, member.key)
    joined = Joined(member, grant)
    if branch:
        copies.assign_ports(tx, CopyState(team=team.id, member=member.key))
    if member.is_guest:
        snapshot = Snapshot(tx, team)
        summons.send(
            snapshot, member, for_members.enlisted(snapshot, member, snapshot.captains_session)
        )
        if branch:
            joined.note = "It is told its copy, but nothing confines it there."
    return joined


def _without_full_access(grant: Grant) -> Grant:
    """Narrow a grant so that its member can be confined to a copy, which full access rules out."""
    sandbox = narrower(grant.rights.sandbox, "workspace-write")
    return replace(grant, rights=grant.rights.model_copy(update={"sandbox": sandbox}))


def _session_to_enlist(tx: Transaction, team: Team, address: str, machine: str | None) -> SessionId:
    """Return the session at an address, or refuse if it cannot join.

    `machine` is where an isolated team's copies are, so the session must be there too.
    """
    session = addresses.resolve(tx, address).session
    if session.role == "subagent":
        raise Refusal("restricted", "Only a top-level session or a peer can be enlisted.")
    if session.archived:
        raise Refusal("session-archived", f"{session.id} is archived. A person can restore it.")
    if other := members.of_session(tx, session.id):
        way_out = "" if other.is_captain else " It can leave with team_remove_member."
        label = teams.get(tx, other.team).label
        raise Refusal("already-in-team", f"{session.id} is already in the team {label}.{way_out}")
    if applicable := pauses.Pauses(tx).between(team.sender, session, domain=None):
        raise pauses.refusal(applicable)
    if machine and session.machine != machine:
        message = f"The team's copies are on {machine}, and that session is not."
        raise Refusal("other-workspace", message)
    return session.id


async def _start(captain: Captain, joined: Joined) -> None:
    """Get a reserved member's rights approved, and start it. A refusal leaves no trace of it."""
    hub, member, grant = captain.hub, joined.member, joined.grant
    if grant is None:
        return  # A guest's session exists already.
    try:
        await captain.get_approval(grant)
        await hub.store.write(member_transitions.grant_rights, member, grant.rights)
        if (await red_starts.wait_for_result(hub, member.team)).state != "over":
            await hub.store.write(member_transitions.leave_start_to_scheduler, member)
            joined.note = "It starts after the checks on the starting commit."
        elif waits_for := await starts.start(hub, member):
            joined.note = f"It starts as soon as it can. {waits_for}"
    except Refusal:
        await starts.settle(hub, starts.drop_reservation, member)
        raise
    except BaseException:
        # The call was cancelled, or its outcome is unknown. If the member had its rights by then,
        # dsh may have started it, so the scheduler is left to find out.
        with anyio.CancelScope(shield=True):
            if member.rights:
                await starts.settle(hub, member_transitions.leave_start_to_scheduler, member)
            else:
                await starts.settle(hub, starts.drop_reservation, member)
        raise
