"""Copies what this process's dsh says about its sessions into the roster, and sends heartbeats."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host.sessions import (
    ArchiveChanged,
    DirectoryChanged,
    HostStarted,
    RunningChanged,
    SessionInfo,
    SessionLoaded,
    SessionUnloaded,
    TitleChanged,
    TurnEnded,
)
from dsh_switchboard.services.hub import Feature, Hub
from dsh_switchboard.services.sessions import lost_directories, processes, projects, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.engine import trim_changes

# Writing in batches keeps the first sync of a large dsh home from holding the write lock for long.
_SESSIONS_PER_WRITE = 100
_ERROR_CHARACTERS = 400

OnGone = Callable[[Transaction, SessionId], None]
"""A callback that runs in the transaction which marks a session as gone.

Mail uses it to fail that session's unread messages. It is a callback because mail imports this
package, which therefore cannot import mail.
"""


async def _on_host_started(hub: Hub, event: HostStarted, on_gone: OnGone) -> None:
    """Replace what the roster says this process holds with what dsh has loaded now."""
    hub.process.version = event.version
    hub.process.services = event.services
    loaded = await hub.host.sessions.loaded()

    def take_over(tx: Transaction) -> None:
        processes.beat(tx, hub.process)
        roster.release(tx, hub.process.id)
        _record(tx, hub, loaded)

    await hub.store.write(take_over)
    await _sync_stored_sessions(hub, on_gone)


async def _sync_stored_sessions(hub: Hub, on_gone: OnGone) -> None:
    """Record the sessions that dsh has on disk, and mark the ones that it has lost as gone."""

    def forget(tx: Transaction, session_id: SessionId) -> None:
        roster.mark_gone(tx, session_id)
        on_gone(tx, session_id)

    known = {each.id: each for each in await hub.store.read(roster.at_home_in, hub.process)}
    stored = await hub.host.sessions.stored()
    # Projects are registered oldest first, since the first repository with a name keeps it.
    workspaces = dict.fromkeys(info.cwd for info in sorted(stored, key=attrgetter("created_at")))
    project_of = await hub.store.write(
        lambda tx: {each: projects.register(tx, hub.settings, each) for each in workspaces}
    )
    changed = [info for info in stored if _differs(info, known.get(info.id), project_of[info.cwd])]
    for start in range(0, len(changed), _SESSIONS_PER_WRITE):
        await hub.store.write(_record, hub, changed[start : start + _SESSIONS_PER_WRITE])
    for session_id in known.keys() - {info.id for info in stored}:
        session = known[session_id]
        # Marking a session as gone fails its mail, so dsh is asked once more about this one.
        if not (session.live or session.gone or await hub.host.sessions.exists(session_id)):
            await hub.store.write(forget, session_id)


def _differs(info: SessionInfo, known: roster.Session | None, project: str | None) -> bool:
    """Say whether the roster's entry for a stored session is missing or out of date."""
    return (
        known is None
        or known.gone
        or known.archived != info.archived
        or known.project != project
        or (known.title is None and info.title is not None)
    )


def _record(tx: Transaction, hub: Hub, infos: list[SessionInfo]) -> None:
    for info in infos:
        roster.record(tx, hub.settings, hub.process, info)


async def _on_loaded(hub: Hub, event: SessionLoaded) -> None:
    await hub.store.write(_record, hub, [event.session])


async def _on_unloaded(hub: Hub, event: SessionUnloaded) -> None:
    await hub.store.write(roster.release, hub.process.id, event.session_id)


async def _on_running_changed(hub: Hub, event: RunningChanged) -> None:
    await hub.store.write(roster.set_running, event.session_id, event.running)


async def _on_turn_ended(hub: Hub, event: TurnEnded) -> None:
    error = one_line(event.error or "", _ERROR_CHARACTERS) if event.outcome == "error" else None
    session = await hub.store.read(roster.find, event.session_id)
    # A subagent's error is for its parent to deal with. Most turns need no write.
    if session and session.parent is None and session.error != error:
        await hub.store.write(roster.set_error, session.id, error)


async def _on_directory_changed(hub: Hub, event: DirectoryChanged) -> None:
    """Record the new directory, and the old one too if dsh left it because it has gone."""

    def note(tx: Transaction) -> None:
        session = roster.get(tx, event.session_id)
        # When a session's directory has gone, dsh moves it back to its workspace, `cwd`.
        was_sent_back = event.directory == session.cwd
        lost = lost_directories.missing(tx, session) if was_sent_back else None
        roster.set_directory(tx, session.id, event.directory, lost)

    await hub.store.write(note)


def _note_lost_directories(tx: Transaction, process: ProcessId) -> None:
    """Record which sessions' directories have gone or come back, for other machines to read."""
    for session in roster.held_by(tx, process):
        missing = lost_directories.missing(tx, session)
        is_noted_as_lost = session.lost_directory == session.works_in
        if session.works_in and bool(missing) != is_noted_as_lost:
            roster.set_directory(tx, session.id, session.works_in, missing)


async def _on_title_changed(hub: Hub, event: TitleChanged) -> None:
    await hub.store.write(roster.set_title, event.session_id, event.title)


async def _on_archive_changed(hub: Hub, event: ArchiveChanged) -> None:
    await hub.store.write(roster.set_archived, hub.process, event.archived)


async def _send_heartbeats(hub: Hub) -> None:
    """Tell the store that this process is alive, regularly and whenever another one asks."""

    def beat(tx: Transaction) -> None:
        processes.beat(tx, hub.process)
        trim_changes(tx)  # The change feed's old rows are deleted here, as this runs regularly.
        if hub.settings.db:  # Only a PostgreSQL store is shared with other machines.
            _note_lost_directories(tx, hub.process.id)

    with hub.store.feed.subscribe(processes.ROLL_CALL) as roll_call:
        while True:
            await hub.store.write(beat)
            await roll_call.wait(processes.HEARTBEAT_SECONDS)


def service(on_gone: OnGone) -> Feature:
    """Return the event handlers and the heartbeat task, for `app` to run."""
    return Feature(
        handlers={
            HostStarted: partial(_on_host_started, on_gone=on_gone),
            SessionLoaded: _on_loaded,
            SessionUnloaded: _on_unloaded,
            RunningChanged: _on_running_changed,
            TurnEnded: _on_turn_ended,
            DirectoryChanged: _on_directory_changed,
            TitleChanged: _on_title_changed,
            ArchiveChanged: _on_archive_changed,
        },
        tasks=[_send_heartbeats],
    )
