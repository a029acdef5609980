"""Keeps this process's teams moving: it follows their turns, dispatches and reports."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import host_sync
from dsh_switchboard.features.teams.diagnosis import Snapshot
from dsh_switchboard.features.teams.members import member_records, spawning
from dsh_switchboard.features.teams.members.member_records import Member, Team
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.scheduler import budget, dispatch
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.host.sessions import HostStarted, RunningChanged, SessionLoaded, TurnEnded
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.authority.approvals import REQUEST_LIFE_MS, Approval
from dsh_switchboard.services.authority.asking import wait_for_answer
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.feed import Subscription

_TOPICS = ("teams", "team:", "activity:", "mail:", "pauses", "approvals", "roster")
_CALM_SECONDS = 0.03
_RECHECK_SECONDS = 3
_AT_REST_SECONDS = 60


@dataclass
class _Round:
    teams: int = 0
    seconds: float = _AT_REST_SECONDS
    questions: list[Approval] = field(default_factory=list)
    unsettled: list[tuple[Team, Member]] = field(default_factory=list)


def _conduct(tx: Transaction, hub: Hub) -> _Round:
    this = _Round()
    for team in member_records.present_in(tx, hub.process.id, tx.now):
        if team.ended_at:
            continue
        this.teams += 1
        question = budget.review(tx, team, hub.settings)
        snapshot = Snapshot(tx, team)
        dispatch.advance(snapshot)
        outbox.report_stalls(snapshot, hub.process.id)
        if task_records.open_count(team):  # Stalls and offers come due with no change in the store.
            this.seconds = min(this.seconds, _RECHECK_SECONDS)
        if due := outbox.flush(tx, team):
            this.seconds = min(this.seconds, (due - tx.now) / SECOND_MS)
        if snapshot.host_of(snapshot.members[member_records.CAPTAIN]) == hub.process.id:
            this.questions += [question] if question else []
            foreign = (m for m in snapshot.workers if m.reserved_by not in (None, hub.process.id))
            this.unsettled += [(team, member) for member in foreign]
    return this


async def run(hub: Hub) -> None:
    def teams_here(tx: Transaction) -> list[Team] | None:
        return member_records.present_in(tx, hub.process.id, tx.now) or None

    while True:
        # A process with no team must not pay for a round at each message.
        await hub.store.wait_for(
            teams_here, "teams", "roster", seconds=math.inf, recheck_seconds=_AT_REST_SECONDS
        )
        with hub.store.feed.subscribe(*_TOPICS) as changes:
            await _keep_conducting(hub, changes)


async def _keep_conducting(hub: Hub, changes: Subscription) -> None:
    """Until this process has no team."""
    shown: set[str] = set()
    async with anyio.create_task_group() as dialogs:
        while True:
            await hub.events.caught_up()
            this = await hub.store.write(_conduct, hub)
            await host_sync.push(hub)
            for team, member in this.unsettled:
                await spawning.recover(hub, team, member)
            for question in this.questions:
                if question.id not in shown:
                    shown.add(question.id)
                    dialogs.start_soon(wait_for_answer, hub, question, REQUEST_LIFE_MS / SECOND_MS)
            if not this.teams:
                break
            await anyio.sleep(_CALM_SECONDS)
            await changes.wait(this.seconds)
        dialogs.cancel_scope.cancel()


async def _note_turn(hub: Hub, session_id: SessionId, **values: object) -> None:
    def note(tx: Transaction, member: Member) -> None:
        member_records.change(tx, member, turn_at=tx.now, turn_host=hub.process.id, **values)

    if member := await hub.store.read(member_records.of_session, session_id):
        await hub.store.write(note, member)


async def _running(hub: Hub, event: RunningChanged) -> None:
    if event.running:
        await _note_turn(hub, event.session_id, turn="open", cycle=None)


async def _ended(hub: Hub, event: TurnEnded) -> None:
    said = {"last_words": event.last_words} if event.last_words else {}
    await _note_turn(
        hub, event.session_id, turn=event.outcome, error=event.error, wait_host=None, **said
    )


async def _started(hub: Hub, event: HostStarted) -> None:
    await hub.store.write(member_records.forget_calls, hub.process.id)
    await host_sync.push(hub)


async def _loaded(hub: Hub, event: SessionLoaded) -> None:
    """Before the courier hears of it, so that no resumed member's turn end wakes its captain."""
    seat = (
        None
        if event.session.parent
        else await hub.store.read(member_records.of_session, event.session.id)
    )
    if seat:
        await host_sync.push(hub)


HANDLERS: dict[type[Event], Callable[[Hub, Any], Awaitable[object]]] = {
    HostStarted: _started,
    SessionLoaded: _loaded,
    RunningChanged: _running,
    TurnEnded: _ended,
}
