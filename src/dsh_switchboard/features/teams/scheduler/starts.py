"""Starting the members that no call is starting: after a crash, a wait, or a change of captain."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import controls, members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.forming import recruiting
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import enforcing, interruptions
from dsh_switchboard.services.holds.holds import Hold
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.store import Transaction

_MAY_PASS = (
    "session-offline",
    "host-error",
    "cancelled",
    "PARENT_UNAVAILABLE",
    "ACTIVATION_CLOSING",
)


def move_to_new_captain(snapshot: Snapshot) -> None:
    """dsh resumes a subagent only under its own parent, so a new captain needs new sessions.

    A member that is at work is moved when it next rests, unless its old parent holds it up.
    """
    tx, holds = snapshot.tx, snapshot.holds
    for member in filter(snapshot.is_left_behind, snapshot.workers):
        session, parent = snapshot.sessions.get(member.session), snapshot.root_of(member)
        if ("session", member.session) in holds.pauses.by_place or snapshot.is_stopping(member):
            continue  # A new session would slip out of the pause.
        if session is None or not session.live:
            _move(tx, member)
        elif parent and (parent.archived or _holds_subagents(holds.on(parent))):
            stops.order(tx, member)


def _holds_subagents(hold: Hold | None) -> bool:
    return hold is not None and not hold.only_lacks_price


def _move(tx: Transaction, member: Member) -> None:
    if member.turn in ("aborted", "blocked"):
        member_transitions.mark_cut_off(tx, member)
    interruptions.forget(tx, [member.session])
    approvals.retract_all(tx, [member.session])
    member_transitions.leave_session(tx, member)
    _renew_session(tx, member)


def _renew_session(tx: Transaction, member: Member) -> None:
    unread = list(queue.matching(tx, UNREAD, recipient=member.session))
    member_transitions.renew_session(tx, member, recruiting.new_session_id())
    queue.change(tx, unread, recipient=member.session, status="pending", batch=None)


def _give_up(tx: Transaction, member: Member, why: str) -> None:
    if members.of_session(tx, member.session) is None:
        return
    team = teams.get(tx, member.team)
    if member.history_of:
        controls.remove_member(tx, team, THE_SCHEDULER, member)
    else:
        member_transitions.remove(tx, member)  # Its tasks wait for it to be added again.
    outbox.add(tx, team, wording.not_started(member, why), urgent=True)


def _found_started(tx: Transaction, member: Member, parent: SessionId) -> None:
    member_transitions.mark_started(tx, member, parent)
    if member.turn is None:
        member_transitions.mark_cut_off(tx, member)


async def recover(hub: Hub, team: Team, member: Member) -> None:
    """Ask the host what became of a reservation, and finish it."""
    store, host = hub.store, hub.host
    if member.rights is None and member.history_of is None:
        await store.write(_give_up, member, "a restart came before it was allowed. Add it again.")
        return
    if member.rights is None:  # An imported member, whose own were never recorded.
        rights = await host.agents.rights(team.captain)
        await store.write(member_transitions.allow, member, rights.model_dump())
    if await host.sessions.exists(member.session):
        loaded = any(each.id == member.session for each in await host.sessions.loaded())
        if loaded or (await host.logs.transcript(member.session, 1, 1)).total:
            await store.write(_found_started, member, team.captain)
        else:  # It may have been stored without its sandbox, and dsh takes no id twice.
            await store.write(_renew_session, member)
        return
    await enforcing.push(hub)  # The host must know whose budget it spends.
    try:
        waits_for = await recruiting.spawn(hub, member)
    except Refusal as refusal:
        # A member that is moving has a context to lose, so only its own fault gives it up.
        if refusal.is_store_failure or (member.history_of and refusal.reason in _MAY_PASS):
            raise
        await store.write(_give_up, member, refusal.message)
        return
    if member.history_of and not (waits_for or await host.sessions.exists(member.history_of)):
        await store.write(outbox.add, team, wording.lost_history(member), urgent=True)
