"""Each way in which a member changes. Nothing else writes the members table."""

from typing import Any

from sqlalchemy import ColumnElement

from dsh_switchboard.core.ids import MessageId, ProcessId, SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import former
from dsh_switchboard.features.teams.members.records import CAPTAIN, ORPHANED, Member, of_team
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import billing
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services.money import accounts, caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import members


def _row_of(member: Member) -> tuple[ColumnElement[bool], ...]:
    """With the session, so that a late write never reaches another member of the same id."""
    return (
        members.c.team == member.team,
        members.c.key == member.key,
        members.c.session == member.session,
    )


def _save(tx: Transaction, /, member: Member, **values: object) -> None:
    tx.execute(members.update().where(*_row_of(member)), values)
    vars(member).update(values)
    tx.notify(teams.topic_of(member.team))


def _announce_membership(tx: Transaction, team_id: str) -> None:
    tx.notify(teams.TOPIC, teams.topic_of(team_id))


def found(tx: Transaction, team: Team) -> Member:
    """Store a new team, and return its captain."""
    teams.create(tx, team)
    captain = _captain_of(team, team.created_at)
    join(tx, captain)
    return captain


def _captain_of(team: Team, since: int) -> Member:
    return Member(
        team=team.id,
        key=CAPTAIN,
        name=CAPTAIN,
        session=team.captain,
        kind="captain",
        role=CAPTAIN,
        created_at=since,
        serving=team.ended_at is None,
    )


def join(tx: Transaction, member: Member) -> None:
    tx.execute(members.insert(), vars(member))
    former.forget(tx, member.session)
    if member.serving:
        in_budget = member.kind != "captain"
        accounts.open(tx, member.session, team=member.team, member=member.key, in_budget=in_budget)
        billing.update(tx, member.team, member.key)
    _announce_membership(tx, member.team)


def _close_account(tx: Transaction, member: Member) -> None:
    """A spawned member's last request may end after it has left, and is still the team's."""
    accounts.close(tx, member.session, still_billed=member.kind == "spawned")


def remove(tx: Transaction, member: Member) -> None:
    if tx.execute(members.delete().where(*_row_of(member))).rowcount:
        _close_account(tx, member)
    _announce_membership(tx, member.team)


def disband(tx: Transaction, team: Team) -> None:
    for member in of_team(tx, team).values():
        if member.serving:
            _close_account(tx, member)
    tx.execute(members.update().where(members.c.team == team.id).values(serving=False))
    _announce_membership(tx, team.id)


def pass_captaincy(tx: Transaction, team: Team, captain: Member, session_id: SessionId) -> None:
    """The role keeps its tasks. All that was about the old session goes."""
    teams.set_captain(tx, team, session_id)
    former.add(tx, team, captain.session, "handed-over")
    remove(tx, captain)
    join(tx, _captain_of(team, tx.now))


def leave_session(tx: Transaction, member: Member) -> None:
    """Reserve it again, to be spawned with the history that it has now."""
    _save(tx, member, history_of=member.session, reserved_by=ORPHANED, job=None, wait_host=None)


def allow(tx: Transaction, member: Member, rights: dict[str, Any]) -> None:
    _save(tx, member, rights=rights)


def orphan(tx: Transaction, member: Member) -> None:
    """Leave its start to the scheduler."""
    _save(tx, member, reserved_by=ORPHANED)


def renew_session(tx: Transaction, member: Member, session_id: SessionId) -> None:
    accounts.move(tx, member.session, session_id)
    caps.follow_member(tx, member.session, session_id)
    _save(tx, member, session=session_id)
    _announce_membership(tx, member.team)


def mark_started(tx: Transaction, member: Member, parent: SessionId) -> None:
    _save(tx, member, reserved_by=None, parent=parent)


def mark_cut_off(tx: Transaction, member: Member) -> None:
    """Have the scheduler tell it to carry on."""
    _save(tx, member, turn="open")


def mark_free(tx: Transaction, member: Member) -> None:
    _save(tx, member, turn="completed", failures=0, retry_at=None)


def begin_turn(tx: Transaction, member: Member, process: ProcessId) -> None:
    _save(tx, member, turn="open", turn_at=tx.now, turn_host=process, cycle=None, job=None)


def end_turn(tx: Transaction, member: Member, process: ProcessId, event: TurnEnded) -> None:
    _save(
        tx,
        member,
        turn=event.outcome,
        turn_at=tx.now,
        turn_host=process,
        error=event.error,
        wait_host=None,
        job="; ".join(event.jobs) or None,
    )


def note_last_words(tx: Transaction, member: Member, words: str, task: int | None) -> None:
    _save(tx, member, last_words=words[:2000], last_words_at=tx.now, last_words_task=task)


def note_failures(tx: Transaction, member: Member, failures: int, retry_at: int | None) -> None:
    _save(tx, member, failures=failures, retry_at=retry_at)


def mark_restarted(tx: Transaction, member: Member, process: ProcessId | None) -> None:
    """Only a turn that opens, and is cut off again, calls for another restart."""
    _save(tx, member, turn=None, turn_at=tx.now, turn_host=process)


def summon(tx: Transaction, member: Member, message_id: MessageId | None) -> None:
    _save(tx, member, summons=message_id, cycle=None)


def offer(tx: Transaction, member: Member, task_number: int) -> None:
    _save(tx, member, offer=task_number)
    billing.update(tx, member.team, member.key)


def close_offer(tx: Transaction, member: Member) -> None:
    _save(tx, member, offer=None)
    billing.update(tx, member.team, member.key)


def want_copy(tx: Transaction, member: Member) -> None:
    if not member.wants_copy:
        _save(tx, member, wants_copy=True)


def mark_copy_ready(tx: Transaction, member: Member, commit: str) -> None:
    _save(tx, member, copy_at=commit, wants_copy=False)


def mark_copy_in_use(tx: Transaction, member: Member) -> None:
    _save(tx, member, copy_at=None, wants_copy=False)


def begin_wait(
    tx: Transaction,
    member: Member,
    process: ProcessId,
    until: int,
    member_key: str | None,
    task_number: int | None,
) -> None:
    targets = {"wait_member": member_key, "wait_task": task_number}
    _save(tx, member, wait_host=process, wait_until=until, cycle=None, **targets)


def end_wait(tx: Transaction, member: Member) -> None:
    _save(tx, member, wait_host=None)


def note_cycle(tx: Transaction, member: Member, cycle: str | None) -> None:
    _save(tx, member, cycle=cycle)


def note_stall(tx: Transaction, member: Member, key: str) -> None:
    _save(tx, member, told=key)


def forget_calls(tx: Transaction, process: ProcessId) -> None:
    """The sidecar is new, so the waits and spawns of the last one are over."""
    tx.execute(members.update().where(members.c.wait_host == process).values(wait_host=None))
    reserved = members.c.reserved_by == process
    tx.execute(members.update().where(reserved).values(reserved_by=ORPHANED))
