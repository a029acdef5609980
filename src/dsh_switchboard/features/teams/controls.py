"""What a captain and the person can both do to a team: end it, remove a member, hand it over."""

from dataclasses import replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import budget
from dsh_switchboard.features.teams.members import CAPTAIN, Member, former, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, transitions
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.mail import posting, queue
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

_TEAM_TOOLS = "team_"


def _record(tx: Transaction, team: Team, actor: Actor, action: str, detail: str = "") -> None:
    audit.record(tx, actor.session, action, f"team {team.label}" + (detail and f": {detail}"))


def _keep_capped(tx: Transaction, team: Team, actor: Actor, *leaving: SessionId) -> None:
    """Only the person lets a session out of a cap. Otherwise it could leave, and work on."""
    if actor.kind != "person":
        caps.bind(tx, "team", team.id, *leaving)


def end(tx: Transaction, team: Team, actor: Actor) -> list[SessionId]:
    """Returns the sessions that are to be stopped."""
    everyone = members.of_team(tx, team).values()
    transitions.cancel_open(tx, team, actor)
    _retract_requests(tx, team)
    outbox.take(tx, team)
    member_transitions.disband(tx, team)
    teams.end(tx, team)
    queued = list(queue.matching(tx, ["pending"], tag=team.topic))
    queue.change(tx, queued, status="withdrawn", reason="team-deleted")
    for member in everyone:
        if member.kind == "spawned":
            stops.order(tx, member, for_good=True)
        elif member.kind == "enlisted":
            posting.notify(tx, member.session, wording.ended(team), wakes=False)
    stops.review(tx, team.id)
    _keep_capped(tx, team, actor, *(member.session for member in everyone))
    if actor.kind == "person":
        posting.notify(tx, team.captain, wording.ended_by_the_person(tx, team), wakes=False)
    _record(tx, team, actor, "ended")
    return [member.session for member in everyone if member.kind == "spawned"]


def remove_member(tx: Transaction, team: Team, actor: Actor, member: Member) -> list[str]:
    """Returns the ids of the tasks that it held."""
    _keep_capped(tx, team, actor, member.session)
    return _vacate(tx, team, actor, member)


def _vacate(tx: Transaction, team: Team, actor: Actor, member: Member) -> list[str]:
    if member.kind == "captain":
        message = "The captain cannot be removed. Another session can take over, or the team end."
        raise Refusal("invalid-argument", message)
    for task in Snapshot(tx, team).tasks_of(member):
        if task.stage == "merging":  # It needs nothing more of its holder.
            transitions.pass_to_captain(tx, team, actor, task)
    held = Snapshot(tx, team).tasks_of(member)
    queued = list(queue.matching(tx, ["pending"], recipient=member.session, tag=team.topic))
    queue.change(tx, queued, status="withdrawn", reason="the member was removed")
    if actor.key != member.key:
        _stop(tx, team, actor, member, held)
    member_transitions.remove(tx, member)  # First, so that it stays billed to the task it held.
    for task in held:
        transitions.unassign(tx, team, actor, task)
    transitions.unassign_all(tx, team, actor, member.key)
    transitions.pass_reviews_to_captain(tx, team, member.key)
    former.add(tx, team, member.session, "removed")
    if actor.kind == "member":
        outbox.add(tx, team, wording.member_gone(member, actor), urgent=True)
    elif actor.kind == "person":
        outbox.mention(tx, team, wording.member_gone(member, actor))
    _record(tx, team, actor, "removed", member.name)
    stops.review(tx, team.id)
    return [task.id for task in held]


def _stop(tx: Transaction, team: Team, actor: Actor, member: Member, held: list[Task]) -> None:
    notice = None
    if member.kind == "enlisted":
        notice = posting.notify(tx, member.session, wording.removed(team, actor), wakes=False).id
    numbers: list[int | None] = [task.number for task in held]
    for number in numbers or [None]:
        stops.order(tx, member, task=number, notice=notice, for_good=True)


def require_fit_to_lead(tx: Transaction, team: Team, session: Session) -> None:
    if session.role == "subagent":
        raise Refusal("restricted", "Only a top-level session or a peer can lead a team.")
    if session.archived or session.gone:
        raise Refusal("session-archived", f"{session.name} is archived or gone. Restore it first.")
    if (own := members.of_session(tx, session.id)) and own.team != team.id:
        label = teams.get(tx, own.team).label
        raise Refusal("already-in-team", f"{session.id} is already in the team {label}.")
    snapshot = Snapshot(tx, team)
    if snapshot.branch and snapshot.branch.machine != session.machine:
        message = f"The team's copies are on {snapshot.branch.machine}, so it must be led there."
        raise Refusal("other-workspace", message)
    for member in (each for each in snapshot.workers if each.kind == "spawned"):
        if session.role == "peer":
            message = "The team's members are dsh subagents, so only a dsh session can lead it."
            raise Refusal("restricted", message)
        # A subagent's sandbox is its parent's workspace.
        if (root := snapshot.root_of(member)) and root.cwd and root.cwd != session.cwd:
            message = f"The members work in {root.cwd}, so the captain must be a session there."
            raise Refusal("other-workspace", message)


def hand_over(tx: Transaction, team: Team, actor: Actor, session: Session) -> None:
    require_fit_to_lead(tx, team, session)
    if own := members.of_session(tx, session.id):
        snapshot = Snapshot(tx, team)
        # In an isolated team its work is in a member's copy, so the task starts afresh.
        for task in [] if snapshot.branch else snapshot.tasks_of(own):
            transitions.pass_to_captain(tx, team, actor, task)
        _vacate(tx, team, replace(own.actor, kind="captain"), own)
    everyone, before = members.of_team(tx, team), team.captain
    _retract_requests(tx, team)
    _keep_capped(tx, team, actor, before)
    member_transitions.pass_captaincy(tx, team, everyone[CAPTAIN], session.id)
    transitions.pass_reviews_to_captain(tx, team, CAPTAIN)
    outdated = list(queue.matching(tx, ["pending"], tag=captaincy_tag(team)))
    queue.change(tx, outdated, status="withdrawn", reason="the team has changed hands again")
    unread = list(queue.matching(tx, UNREAD, recipient=before, tag=team.topic))
    queue.change(tx, unread, recipient=session.id, status="pending", batch=None)
    ousted = former.refusal(tx, before).message
    posting.notify(tx, before, ousted, wakes=False, tag=captaincy_tag(team))
    for member in everyone.values():
        if member.kind == "enlisted":
            text = wording.new_captain(team)
            posting.notify(tx, member.session, text, wakes=False, tag=captaincy_tag(team))
    _record(tx, team, actor, "handed over", f"from {before} to {session.id}")


def captaincy_tag(team: Team) -> str:
    """Marks the notices that the next hand-over makes untrue."""
    return f"captain:{team.id}"


def _retract_requests(tx: Transaction, team: Team) -> None:
    budget.drop_request(tx, team)
    approvals.retract_all(tx, [team.captain], _TEAM_TOOLS)
    for request in approvals.pending(tx):
        if "take_over" in request.actions and f"({team.id})" in request.summary:
            approvals.retract(tx, request.id)
