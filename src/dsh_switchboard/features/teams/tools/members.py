"""The tools that change who is in a team."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.dispatcher import failure
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import controls, members
from dsh_switchboard.features.teams.dispatch import stopping
from dsh_switchboard.features.teams.forming import project_defaults
from dsh_switchboard.features.teams.forming.captain import Captain
from dsh_switchboard.features.teams.forming.recruiting import Joined, Outcome, Recruit, Recruitment
from dsh_switchboard.features.teams.members import LIMIT, Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

Result = dict[str, Any]
"""The receipt for one item of a call that takes several, each of which may succeed or fail."""


class Hired(Receipt):
    member: dict[str, str]
    mode: str | None = None
    route: dict[str, str | None] | None = None
    sandbox: str | None = None
    approved_escalations: list[str] | None = None
    note: str | None = None


def _receipt_for(joined: Joined) -> Hired:
    member = joined.member
    receipt = Hired(member={"id": member.name, "sessionId": member.session, "role": member.role})
    if joined.note:
        receipt.note = joined.note
    if joined.grant is None:  # A guest keeps its own model, preset and sandbox.
        return receipt
    rights = joined.grant.rights
    receipt.mode = rights.preset
    receipt.sandbox = rights.sandbox
    receipt.route = rights.route.model_dump()
    if beyond_captains_rights := joined.grant.needs:
        receipt.approved_escalations = [need.summary for need in beyond_captains_rights]
    return receipt


def results_of(recruits: Sequence[Recruit], outcomes: Sequence[Outcome]) -> list[Result]:
    results = []
    for recruit, outcome in zip(recruits, outcomes, strict=True):
        if isinstance(outcome, Joined):
            receipt = _receipt_for(outcome).model_dump()
            results.append({"ok": True, "memberId": recruit.member_id, **receipt})
        else:
            results.append(failure(outcome) | {"memberId": recruit.member_id})
    return results


async def _recruit(
    call: Call, recruits: Sequence[Recruit]
) -> tuple[Team, list[Outcome], str | None]:
    """Return the team, each recruit's outcome, and a note on what the project's file has given."""
    recruits, note = await project_defaults.for_members(call, recruits)
    recruitment = Recruitment(Captain(call), recruits)

    def reserve(tx: Transaction) -> Team:
        team, _captain = members.led_by(tx, call.session_id)
        recruitment.reserve(tx, team)
        return team

    await recruitment.vet()
    team = await call.store.write(reserve)
    return team, await recruitment.start(team), note


@tool(TOP_LEVEL_AND_PEERS)
async def team_add_member(call: Call, args: Recruit) -> Hired:
    """ "Add someone to my team." What you omit is yours; more asks the person."""
    _team, (outcome,), note = await _recruit(call, [args])
    if isinstance(outcome, SwitchboardError):
        raise outcome
    outcome.note = " ".join(filter(None, [note, outcome.note]))
    return _receipt_for(outcome)


class Several(Arguments):
    members: list[Recruit] = Field(min_length=1, max_length=LIMIT)


class Added(Receipt):
    team_name: str
    results: list[Result]
    note: str | None = None


@tool(TOP_LEVEL_AND_PEERS)
async def team_add_members(call: Call, args: Several) -> Added:
    """ "Add several members." Each succeeds or fails alone."""
    team, outcomes, note = await _recruit(call, args.members)
    receipt = Added(team_name=team.name, results=results_of(args.members, outcomes))
    if note:
        receipt.note = note
    return receipt


class Which(Arguments):
    member_id: Name


class Removed(Receipt):
    member_id: str
    team_name: str
    freed: list[str]
    """The ids of the tasks that the member held, and that others can now take."""
    not_stopped: list[SessionId]
    """The member's session and its subagents, as far as they still ran after a short wait."""


@tool(TOP_LEVEL_AND_PEERS)
async def team_remove_member(call: Call, args: Which) -> Removed:
    """ "Remove that member", or yourself to leave. Its tasks are freed."""

    def remove(tx: Transaction) -> tuple[Team, Member, list[str]]:
        team, caller = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.member_id)
        if not caller.is_captain and member.key != caller.key:
            raise Refusal("not-captain", "Only the captain can remove another member. Ask it.")
        return team, member, controls.remove_member(tx, team, caller.actor, member)

    team, member, freed = await call.store.write(remove)
    # A guest cannot be interrupted, and is only told to stop. A member that removes itself is not
    # stopped at all: it reads this receipt, and ends its turn by itself.
    is_interrupted = member.has_driver and member.session != call.session_id
    to_stop = [member.session] if is_interrupted else []
    running, _error = await stopping.wait_until_stopped(call.hub, team.id, to_stop)
    return Removed(member_id=member.name, team_name=team.name, freed=freed, not_stopped=running)
