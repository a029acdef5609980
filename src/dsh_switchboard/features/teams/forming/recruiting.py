"""Adding a member: reserve it in the store, have it allowed, spawn it, settle."""

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Body, Name, at_most
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import branches, members, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.members import CAPTAIN, ORPHANED, Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.host.agents import Confinement, NewAgent, Rights
from dsh_switchboard.services.agents import delegation, dsh
from dsh_switchboard.services.agents.delegation.rights import narrower
from dsh_switchboard.services.approvals import authorize
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_ID = re.compile(r"[^\s\x00-\x1f\x7f-\x9f\[\]()<>,:\"']{1,48}")
_NOT_YET = ("no-free-slot", "domain-paused")


class Recruit(delegation.Wishes):
    member_id: Name = Field(description="A name you choose.")
    role: Annotated[Name, at_most(120)]
    prompt: Body = Field(description="Standing instructions, not a task.")
    session_id: Name | None = Field(None, description="Enlist it; spawn nothing.")


class Hired(Receipt):
    member: dict[str, str]
    mode: str | None = None
    route: dict[str, str | None] | None = None
    sandbox: str | None = None
    approved_escalations: list[str] | None = None
    note: str | None = None


@dataclass
class Candidate:
    recruit: Recruit
    grant: delegation.Grant | None
    """None for a session that is enlisted."""


async def vet(call: Call, recruit: Recruit) -> Candidate:
    name = recruit.member_id
    if not _ID.fullmatch(name):
        message = "A memberId has up to 48 characters, and no spaces, brackets, quotes, : or ,."
        raise Refusal("invalid-argument", message)
    if fold(name) == CAPTAIN:
        raise Refusal("reserved-id", f"{name!r} is the captain's address. Choose another id.")
    if recruit.session_id is None:
        return Candidate(recruit, await delegation.plan(call, recruit, f"the member {name}"))
    if recruit.model_fields_set & delegation.Wishes.model_fields.keys():
        raise Refusal("invalid-argument", "An enlisted session keeps its model, mode and sandbox.")
    await delegation.require_not_planning(call)
    return Candidate(recruit, None)


def reserve(tx: Transaction, call: Call, team: Team, candidate: Candidate) -> Member:
    """An enlisted session is a member from here on."""
    recruit, present = candidate.recruit, members.of_team(tx, team)
    if twin := present.get(fold(recruit.member_id)):
        raise Refusal("duplicate-member", f"The team already has a member {twin.name}.")
    if len(present) > members.LIMIT:
        raise Refusal("team-full", f"The team has {members.LIMIT} members, the limit.")
    member = Member(
        team=team.id,
        key=fold(recruit.member_id),
        name=recruit.member_id,
        session=_enlistable(tx, team, recruit.session_id)
        if recruit.session_id
        else new_session_id(),
        kind="enlisted" if recruit.session_id else "spawned",
        role=recruit.role,
        prompt=recruit.prompt,
        created_at=tx.now,
        place=max(each.place for each in present.values()) + 1,
        reserved_by=None if recruit.session_id else call.hub.process.id,
    )
    if branch := branches.of(tx, team.id):
        member.ports = members.free_ports(tx)
        _fit_to_copy(tx, branch, member, candidate)
    member_transitions.join(tx, member)
    if member.kind == "enlisted":
        enlister = roster.get(tx, team.captain)
        assignments.summon(Snapshot(tx, team), member, wording.enlisted(tx, team, member, enlister))
    return member


def _fit_to_copy(tx: Transaction, branch: Branch, member: Member, candidate: Candidate) -> None:
    if candidate.grant is None:
        if roster.get(tx, member.session).machine != branch.machine:
            message = f"The team's copies are on {branch.machine}, and that session is not."
            raise Refusal("other-workspace", message)
    elif candidate.recruit.sandbox is None:
        # Full access cannot be narrowed to a copy, so a member has it only if that was asked for.
        rights = candidate.grant.rights
        sandbox = narrower(rights.sandbox, "workspace-write")
        candidate.grant = replace(
            candidate.grant, rights=rights.model_copy(update={"sandbox": sandbox})
        )


def new_session_id() -> SessionId:
    return SessionId(str(uuid.uuid4()))


def _enlistable(tx: Transaction, team: Team, address: str) -> SessionId:
    session = addresses.resolve(tx, address).session
    if session.role == "subagent":
        raise Refusal("restricted", "Only a top-level session or a peer can be enlisted.")
    if session.archived:
        raise Refusal("session-archived", f"{session.id} is archived. A person can restore it.")
    if other := members.of_session(tx, session.id):
        way_out = "" if other.kind == "captain" else " It can leave with team_remove_member."
        label = teams.get(tx, other.team).label
        raise Refusal("already-in-team", f"{session.id} is already in the team {label}.{way_out}")
    if hits := pauses.Pauses(tx).between(team.captain, session, None):
        raise pauses.refusal(hits)
    return session.id


async def start(call: Call, member: Member, candidate: Candidate) -> Hired:
    """Finish a reservation. If that fails, no trace of the member is left."""
    about = {"id": member.name, "sessionId": member.session, "role": member.role}
    hired, grant = Hired(member=about), candidate.grant
    if grant is None:
        if member.ports:
            hired.note = "It is told its copy, but nothing confines it there."
        return hired
    try:
        await authorize(call, *grant.needs)
        await call.store.write(member_transitions.allow, member, grant.rights.model_dump())
        if waits_for := await spawn(call.hub, member):
            hired.note = f"It starts as soon as it can. {waits_for}"
    except Refusal:
        await _settle(call.hub, member_transitions.remove, member)
        raise
    except BaseException:
        # The spawn may have got through. The scheduler asks the host what became of it.
        with anyio.CancelScope(shield=True):
            await _settle(
                call.hub,
                member_transitions.orphan if member.rights else member_transitions.remove,
                member,
            )
        raise
    hired.mode, hired.sandbox = grant.rights.preset, grant.rights.sandbox
    hired.route = grant.rights.route.model_dump()
    if grant.needs:
        hired.approved_escalations = [need.summary for need in grant.needs]
    return hired


def _still_serves(tx: Transaction, member: Member) -> bool:
    return members.of_session(tx, member.session) is not None


def _opening(tx: Transaction, member: Member) -> tuple[Team, str, bool]:
    """The team, the member's first prompt, and whether that waits for its first mail."""
    if not _still_serves(tx, member):
        raise Refusal("no-team", "The team has been deleted, or the member removed.")
    team = teams.get(tx, member.team)
    if member.history_of is None:
        return team, wording.welcome(tx, team, member), tasks.has_pending_for(tx, team, member.key)
    snapshot = Snapshot(tx, team)
    is_busy = snapshot.owes_work(member) or member.offer is not None or member.turn == "open"
    return team, wording.moved(snapshot, member), not is_busy


def _mark_started(tx: Transaction, member: Member, parent: SessionId) -> None:
    if _still_serves(tx, member):
        member_transitions.mark_started(tx, member, parent)
    else:
        stops.order(tx, member, for_good=True)


async def _confinement(hub: Hub, member: Member) -> Confinement | None:
    """In an isolated team, its copy, which is made if need be."""
    branch = await hub.store.read(branches.of, member.team)
    if branch is None:
        return None
    copy = branch.copy_of(hub.host, member)
    await copy.ensure(branch.head)
    surroundings = copy.surroundings
    return Confinement(
        root=str(copy.root),
        directory=str(copy.directory),
        readable=[str(each) for each in surroundings.readable],
        hidden=[str(each) for each in surroundings.hidden],
        env=surroundings.variables() | {"PATH": surroundings.members_path(copy.directory)},
    )


async def spawn(hub: Hub, member: Member) -> str | None:
    """Returns why not, if the member has to wait and stays reserved."""
    team, prompt, waits = await hub.store.read(_opening, member)
    child = NewAgent(
        id=member.session,
        label=f"{member.name} ({member.role})",
        prompt=prompt,
        rights=Rights.model_validate(member.rights),
        waits=waits,
        history_of=member.history_of,
        confinement=await _confinement(hub, member),
    )
    try:
        await dsh.driver(hub, team.captain).start(child)
    except Refusal as refusal:
        if refusal.reason not in _NOT_YET:
            raise
        if member.reserved_by != ORPHANED:
            await _settle(hub, member_transitions.orphan, member)
        return refusal.message
    await _settle(hub, partial(_mark_started, parent=team.captain), member)
    return None


async def _settle(hub: Hub, record: Callable[[Transaction, Member], None], member: Member) -> None:
    """Record what became of a reservation, now or once the store is back."""
    try:
        await hub.store.write(record, member)
    except SwitchboardError:
        hub.events.queue(partial(hub.store.write, record, member))
