"""Each way in which a member changes. Nothing else writes the members table."""

from sqlalchemy import ColumnElement

from dsh_switchboard.core.ids import MessageId, ProcessId, SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import former
from dsh_switchboard.features.teams.members.records import (
    CAPTAIN,
    LEFT_TO_SCHEDULER,
    LIMITED,
    Member,
    of_team,
)
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.host.agents import Rights
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services.money import accounts, caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import members

_LAST_WORDS_KEPT = 2000


def _row_of(member: Member) -> tuple[ColumnElement[bool], ...]:
    """Select a member's row. The session is part of it, since a later member may reuse the key."""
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


def create_team(tx: Transaction, team: Team) -> None:
    """Store a new team, with its captain as the first member if it has one."""
    teams.create(tx, team)
    if team.captain:
        join(tx, _new_captain(team, team.captain, team.created_at))


def _new_captain(team: Team, session_id: SessionId, since: int) -> Member:
    return Member(
        team=team.id,
        key=CAPTAIN,
        name=CAPTAIN,
        session=session_id,
        kind="captain",
        role=CAPTAIN,
        created_at=since,
        serving=team.ended_at is None,
    )


def join(tx: Transaction, member: Member) -> None:
    rights = member.rights.model_dump() if member.rights else None
    tx.execute(members.insert(), vars(member) | {"rights": rights})
    former.forget(tx, member.session)
    if member.serving:
        in_budget = not member.is_captain
        accounts.open(tx, member.session, team=member.team, member=member.key, in_budget=in_budget)
    _announce_membership(tx, member.team)


def _close_account(tx: Transaction, member: Member) -> None:
    # A spawned member's last request may end after it has left, and is still the team's.
    accounts.close(tx, member.session, still_billed=member.has_driver)


def remove(tx: Transaction, member: Member) -> None:
    if tx.execute(members.delete().where(*_row_of(member))).rowcount:
        _close_account(tx, member)
    _announce_membership(tx, member.team)


def disband(tx: Transaction, team: Team) -> None:
    """Free the sessions of a team that ends, and keep their rows for its history."""
    for member in of_team(tx, team).values():
        if member.serving:
            _close_account(tx, member)
    tx.execute(members.update().where(members.c.team == team.id).values(serving=False))
    _announce_membership(tx, team.id)


def pass_captaincy(tx: Transaction, team: Team, session_id: SessionId) -> None:
    """Make another session the captain.

    The new captain gets the old one's tasks, which refer to the key `CAPTAIN`. The rest of its
    record, such as its last turn, starts afresh.
    """
    if old_captain := of_team(tx, team).get(CAPTAIN):
        former.add(tx, team, old_captain.session, "handed-over")
        remove(tx, old_captain)
    teams.set_captain(tx, team, session_id)
    join(tx, _new_captain(team, session_id, tx.now))


def grant_rights(tx: Transaction, member: Member, rights: Rights) -> None:
    _save(tx, member, rights=rights.model_dump())
    member.rights = rights  # `_save` has set the field to the stored form, which is a dict.


def leave_start_to_scheduler(tx: Transaction, member: Member) -> None:
    _save(tx, member, reserved_by=LEFT_TO_SCHEDULER)


def leave_session(tx: Transaction, member: Member) -> None:
    """Have the scheduler start the member in a new session, which carries on its conversation."""
    _save(
        tx,
        member,
        history_of=member.session,
        reserved_by=LEFT_TO_SCHEDULER,
        job=None,
        wait_host=None,
    )


def renew_session(tx: Transaction, member: Member, session_id: SessionId) -> None:
    """Give a member that has yet to be started a new session id, with the old one's account."""
    accounts.move(tx, member.session, session_id)
    caps.follow_member(tx, member.session, session_id)
    _save(tx, member, session=session_id)
    _announce_membership(tx, member.team)


def mark_started(tx: Transaction, member: Member, parent: SessionId | None) -> None:
    _save(tx, member, reserved_by=None, parent=parent)


def mark_cut_off(tx: Transaction, member: Member) -> None:
    """Record that the member's turn never finished, so that the scheduler tells it to carry on."""
    _save(tx, member, turn="open")


def mark_free(tx: Transaction, member: Member) -> None:
    """Record that an interrupted member has nothing left to carry on with."""
    _save(tx, member, turn="completed", failures=0, retry_at=None)


def mark_limited(tx: Transaction, member: Member) -> None:
    """Record that the member's turn has ended at a usage limit, which counts as no failure."""
    _save(tx, member, turn=LIMITED, failures=0, retry_at=None)


def change_agent(tx: Transaction, member: Member, rights: Rights) -> None:
    """Record that a run's agent has another program or model, and no turn or mail there yet."""
    grant_rights(tx, member, rights)
    _save(tx, member, turn=None, error=None, job=None, failures=0, retry_at=None, reminders=0)
    note_summons(tx, member, None)


def mark_restarted(tx: Transaction, member: Member, process: ProcessId | None) -> None:
    """Record that the member has been told to carry on, so that it is not told a second time."""
    _save(tx, member, turn=None, turn_at=tx.now, turn_host=process)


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
    kept = words[:_LAST_WORDS_KEPT]
    _save(tx, member, last_words=kept, last_words_at=tx.now, last_words_task=task)


def note_failures(tx: Transaction, member: Member, failures: int, retry_at: int | None) -> None:
    """Record how many turns in a row the provider has failed, and when to try again, if ever."""
    _save(tx, member, failures=failures, retry_at=retry_at)


def set_question(tx: Transaction, member: Member, question: str | None) -> None:
    """Record what a run's agent has asked the person or, with None, that it waits no longer."""
    _save(tx, member, question=question)


def set_reminders(tx: Transaction, member: Member, reminders: int) -> None:
    _save(tx, member, reminders=reminders)


def wait_for_room(tx: Transaction, member: Member) -> None:
    """Have a run's agent go on with its task only once fewer than the run's number are at work."""
    _save(tx, member, waits_for_room=True)


def note_summons(tx: Transaction, member: Member, message_id: MessageId | None) -> None:
    _save(tx, member, summons=message_id, cycle=None, waits_for_room=False)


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


def note_stall_reported(tx: Transaction, member: Member, key: str) -> None:
    _save(tx, member, told=key)


def forget_calls(tx: Transaction, process: ProcessId) -> None:
    """Clear up after the tool calls that died with a dsh's sidecar, now that a new one runs.

    Each `team_wait` is over, and each member that a call was starting is left to the scheduler.
    """
    tx.execute(members.update().where(members.c.wait_host == process).values(wait_host=None))
    reserved = members.c.reserved_by == process
    tx.execute(members.update().where(reserved).values(reserved_by=LEFT_TO_SCHEDULER))
