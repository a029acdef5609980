"""What a captain and the person can both do to a team: end it, remove a member, hand it over."""

from dataclasses import replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import members, runs
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import budget, stopping
from dsh_switchboard.features.teams.members import CAPTAIN, Member, former
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_captains, for_members, outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, attempts, billing, copies, transitions
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.mail import posting, queue, reservations
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

_TEAM_TOOLS_PREFIX = "team_"


def _audit(tx: Transaction, team: Team, actor: Actor, action: str, detail: str = "") -> None:
    text = f"team {team.label}: {detail}" if detail else f"team {team.label}"
    audit.record(tx, actor.session, action, text)


def _keep_capped(tx: Transaction, team: Team, actor: Actor, *leaving: SessionId) -> None:
    """Keep sessions under the team's cap as they leave, unless the person has taken them out.

    Otherwise a session could escape the cap by leaving, and work on.
    """
    if actor.kind != "person":
        caps.bind(tx, "team", team.id, *leaving)


def end(tx: Transaction, team: Team, actor: Actor) -> list[SessionId]:
    """End a team and cancel its open tasks. Return the sessions that their drivers must stop."""
    everyone = members.of_team(tx, team).values()
    transitions.cancel_open(tx, team, actor)
    _retract_requests(tx, team)
    outbox.take(tx, team)  # This discards the news that the captain has not been sent.
    member_transitions.disband(tx, team)
    copies.forget(tx, team.id)
    teams.end(tx, team)
    queued = list(queue.matching(tx, ["pending"], tag=team.topic))
    queue.change(tx, queued, status="withdrawn", reason="team-deleted")
    for member in everyone:
        if member.has_driver:
            stopping.order(tx, member, for_good=True)
        elif member.is_guest:
            posting.notify(tx, member.session, for_members.team_ended(team), wakes=False)
    stopping.finish_those_over(tx, team.id)
    _keep_capped(tx, team, actor, *(member.session for member in everyone))
    if actor.kind == "person" and team.captain:
        posting.notify(tx, team.captain, for_captains.ended_by_the_person(tx, team), wakes=False)
    _audit(tx, team, actor, "ended")
    return [member.session for member in everyone if member.has_driver]


def remove_member(tx: Transaction, team: Team, actor: Actor, member: Member) -> list[str]:
    """Take a member out of its team, and return the ids of the tasks that this frees."""
    _keep_capped(tx, team, actor, member.session)
    return _give_up_place(tx, team, actor, member)


def _give_up_place(tx: Transaction, team: Team, actor: Actor, member: Member) -> list[str]:
    """Stop a member, free its tasks and delete its record. Return the ids of the freed tasks.

    This leaves caps alone, since a member that becomes the captain also comes through here.
    """
    if member.is_captain:
        message = _(
            "The captain cannot be removed. Another session can take over, or the team end."
        )
        raise Refusal("invalid-argument", message)
    snapshot = Snapshot(tx, team)
    # A task that is being merged needs nothing more from its holder, so it goes on.
    merging = [task for task in snapshot.tasks_of(member) if task.stage == "merging"]
    freed = [task for task in snapshot.tasks_of(member) if task.stage != "merging"]
    queued = list(queue.matching(tx, ["pending"], recipient=member.session, tag=team.topic))
    queue.change(tx, queued, status="withdrawn", reason="the member was removed")
    # A member that leaves by its own call is not stopped. It goes on with its turn.
    if actor.key != member.key:
        _stop_removed(tx, team, actor, member, freed)
    # The member goes before its tasks do, so that its last request is billed to its last attempt.
    member_transitions.remove(tx, member)
    copies.forget(tx, team.id, member.key)
    if offer := snapshot.offers.get(member.key):
        transitions.end_offer(tx, offer, "withdrawn")
    for task in merging:
        transitions.pass_to_captain(tx, team, actor, task)
    for task in freed:
        transitions.unassign(tx, team, actor, task)
    transitions.unassign_all(tx, team, actor, member.key)
    transitions.pass_reviews_to_captain(tx, team, member.key)
    former.add(tx, team, member.session, "removed")
    reservations.release_unpaused(tx)  # A pause on the team no longer covers a guest that has left.
    if actor.kind == "member":
        outbox.add(tx, team, for_captains.member_gone(member, actor), urgent=True)
    elif actor.kind == "person":
        outbox.mention(tx, team, for_captains.member_gone(member, actor))
    _audit(tx, team, actor, "removed", member.name)
    stopping.finish_those_over(tx, team.id)
    return [task.id for task in freed]


def _stop_removed(
    tx: Transaction, team: Team, actor: Actor, member: Member, freed: list[Task]
) -> None:
    """Order a removed member to stop.

    A stop holds back only the one task that it names, so each freed task gets a stop of its own.
    """
    notice = None
    if member.is_guest:
        text = for_members.removed(team, actor)
        notice = posting.notify(tx, member.session, text, wakes=False).id
    for task in freed:
        stopping.order(tx, member, task=task.number, notice=notice, for_good=True)
    if not freed:
        stopping.order(tx, member, notice=notice, for_good=True)


def require_fit_to_lead(tx: Transaction, team: Team, session: Session) -> None:
    """Refuse unless a session could be the team's captain."""
    if runs.of(tx, team.id):
        raise Refusal("restricted", _("A run has no captain, and cannot be given one."))
    if session.role == "subagent":
        raise Refusal("restricted", _("Only a top-level session or a peer can lead a team."))
    if session.archived or session.gone:
        raise Refusal(
            "session-archived",
            _("{name} is archived or gone. Restore it first.", name=session.name),
        )
    membership = members.of_session(tx, session.id)
    if membership and membership.team != team.id:
        label = teams.get(tx, membership.team).label
        raise Refusal(
            "already-in-team", _("{id} is already in the team {label}.", id=session.id, label=label)
        )
    if membership and membership.has_driver:
        raise Refusal("restricted", _("A member that was started for the team cannot lead it."))
    snapshot = Snapshot(tx, team)
    if snapshot.branch and snapshot.branch.machine != session.machine:
        message = _(
            "The team's copies are on {machine}, so it must be led there.",
            machine=snapshot.branch.machine,
        )
        raise Refusal("other-workspace", message)
    for member in snapshot.workers:
        if member.parent is None:
            continue  # A top-level member runs without the captain, so any captain suits it.
        if session.role == "peer":
            message = _("The team's members are dsh subagents, so only a dsh session can lead it.")
            raise Refusal("restricted", message)
        # The member will become this session's subagent, whose sandbox is its parent's workspace.
        parent = snapshot.root_of(member)
        if parent and parent.cwd and parent.cwd != session.cwd:
            message = _(
                "The members work in {directory}, so the captain must be a session there.",
                directory=parent.cwd,
            )
            raise Refusal("other-workspace", message)


def hand_over(tx: Transaction, team: Team, actor: Actor, session: Session) -> None:
    """Make a session the team's captain. If it is a member, it gives up that place."""
    require_fit_to_lead(tx, team, session)
    if membership := members.of_session(tx, session.id):
        snapshot = Snapshot(tx, team)
        # It keeps its tasks, unless their work is in a member's copy, which it no longer has.
        if snapshot.branch is None:
            for task in snapshot.tasks_of(membership):
                transitions.pass_to_captain(tx, team, actor, task)
        # As the actor, it counts as the captain already, so it is sent no news of its own leaving.
        _give_up_place(tx, team, replace(membership.actor, kind="captain"), membership)
    old_captain = team.captain
    _retract_requests(tx, team)
    if old_captain:
        _keep_capped(tx, team, actor, old_captain)
    member_transitions.pass_captaincy(tx, team, session.id)
    everyone = members.of_team(tx, team)
    attempts.follow_member(tx, everyone[CAPTAIN])
    # The reviews that the old captain was asked for must be asked of the new one.
    transitions.pass_reviews_to_captain(tx, team, reviewer=CAPTAIN)
    billing.update(tx, team.id, CAPTAIN)
    tag = captaincy_tag(team)
    outdated = list(queue.matching(tx, ["pending"], tag=tag))
    queue.change(tx, outdated, status="withdrawn", reason="the team has changed hands again")
    if old_captain:
        # The team's mail that the old captain has not read is queued afresh for the new one.
        unread = list(queue.matching(tx, UNREAD, recipient=old_captain, tag=team.topic))
        queue.change(tx, unread, recipient=session.id, status="pending", batch=None)
        no_longer_captain = former.refusal(tx, old_captain).message
        posting.notify(tx, old_captain, no_longer_captain, wakes=False, tag=tag)
    for member in everyone.values():
        if member.is_guest:
            posting.notify(tx, member.session, for_members.new_captain(team), wakes=False, tag=tag)
    reservations.release_unpaused(tx)  # A pause on the team no longer covers its old captain.
    _audit(tx, team, actor, "handed over", f"from {old_captain or 'the person'} to {session.id}")


def captaincy_tag(team: Team) -> str:
    """Return the tag of the notices that the next hand-over would make untrue."""
    return f"captain:{team.id}"


def _retract_requests(tx: Transaction, team: Team) -> None:
    """Withdraw the requests for approval that an end or a change of captain makes pointless."""
    budget.drop_request(tx, team)
    if team.captain:
        approvals.retract_all(tx, [team.captain], _TEAM_TOOLS_PREFIX)
    for request in approvals.pending(tx):
        # Such a request names its team only in its summary: "take over the team NAME (ID) from".
        if "take_over" in request.actions and f"({team.id})" in request.summary:
            approvals.retract(tx, request.id)
