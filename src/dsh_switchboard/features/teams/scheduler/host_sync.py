"""Keeps the host and the teams in step: it follows members' turns, and pushes what the shim needs.

Pushing it ahead of time means that no model step waits on Python.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import branches, members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import former, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.scheduler import outages
from dsh_switchboard.features.teams.tasks import history
from dsh_switchboard.host.sessions import (
    HostStarted,
    RunningChanged,
    SessionInfo,
    SessionLoaded,
    TurnEnded,
)
from dsh_switchboard.host.teams import Watched
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import posting
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


def _watched(tx: Transaction, team_id: str) -> Watched:
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    return Watched(
        team=team_id,
        quiet=[member.session for member in snapshot.workers if member.kind == "spawned"],
        briefs={} if snapshot.team.ended_at else wording.briefs(snapshot),
    )


def _copies_of_guests(tx: Transaction, team_id: str) -> dict[SessionId, str] | None:
    """Return the folder that the captain and each enlisted session may write, if there are any.

    Their sandboxes are their own workspaces, and the team's copies lie outside those.
    """
    branch, team = branches.of(tx, team_id), teams.get(tx, team_id)
    if branch is None or branch.machine != tx.machine:
        return None
    everyone = members.of_team(tx, team).values()
    guests = (each for each in everyone if each.serving and each.kind != "spawned")
    return {each.session: str(branch.path_of(each).parent) for each in guests}


async def push(hub: Hub, team_id: str) -> None:
    if hub.process.home is not None:
        async with hub.pushing:
            await hub.host.teams.watch(await hub.store.read(_watched, team_id))
            if (roots := await hub.store.read(_copies_of_guests, team_id)) is not None:
                await hub.host.agents.allow_writing(team_id, roots)


async def _running(hub: Hub, event: RunningChanged) -> None:
    if event.running and (member := await hub.store.read(members.of_session, event.session_id)):
        await hub.store.write(member_transitions.begin_turn, member, hub.process.id)


async def _ended(hub: Hub, event: TurnEnded) -> None:
    def note(tx: Transaction) -> None:
        if member := members.of_session(tx, event.session_id):
            if event.last_words:
                task = history.last_task_of(
                    tx, member.team, member.name, member.key, member.turn_at
                )
                member_transitions.note_last_words(
                    tx, member, event.last_words, task or member.offer
                )
            member_transitions.end_turn(tx, member, hub.process.id, event)
            outages.note_turn(tx, member, event)

    if await hub.store.read(members.of_session, event.session_id):
        await hub.store.write(note)


async def _started(hub: Hub, event: HostStarted) -> None:
    def teams_here(tx: Transaction) -> set[str]:
        everyone = members.teams_by_session(tx)
        held = roster.held_by(tx, hub.process.id)
        return {everyone[each.id] for each in held if each.id in everyone} | stops.teams_with_any(
            tx
        )

    await hub.store.write(member_transitions.forget_calls, hub.process.id)
    for team_id in await hub.store.read(teams_here):
        await push(hub, team_id)
        hub.store.feed.publish([teams.topic_of(team_id)])


async def _loaded(hub: Hub, event: SessionLoaded) -> None:
    session = event.session
    if session.parent:
        return
    # Before mail delivery hears of it, so that no resumed member's turn end wakes its captain.
    if member := await hub.store.read(members.of_session, session.id):
        await push(hub, member.team)
    elif session.forked_from:
        await hub.store.write(_tell_fork, session, session.forked_from)


def _tell_fork(tx: Transaction, fork: SessionInfo, origin_id: SessionId) -> None:
    origin = members.of_session(tx, origin_id)
    inherits_role = origin and origin.kind == "captain" and origin.created_at <= fork.created_at
    if origin and inherits_role and not former.find(tx, fork.id):
        former.add(tx, teams.get(tx, origin.team), fork.id, "forked")
        posting.notify(tx, fork.id, former.refusal(tx, fork.id).message, wakes=False)


HANDLERS: dict[type[Event], Callable[[Hub, Any], Awaitable[object]]] = {
    HostStarted: _started,
    SessionLoaded: _loaded,
    RunningChanged: _running,
    TurnEnded: _ended,
}
