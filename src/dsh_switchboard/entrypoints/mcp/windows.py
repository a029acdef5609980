"""Opens, watches and closes the windows that one MCP server serves. Each window is one peer.

Most clients start a server for each window. Codex can share one among several, which it calls
threads. Each open window has a background task that counts its tokens and wakes it for mail.

A conversation is the client's own id for the chat in a window. The store remembers which peer each
conversation was, so a chat that is resumed gets its name and its mail back.
"""

import logging
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import psutil
from anyio import to_thread
from anyio.abc import TaskGroup

from dsh_switchboard import app
from dsh_switchboard.admin.clients import configuration
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.mcp import forwarding, waking
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.hub.supervision import persevere
from dsh_switchboard.services.mail import carry_on
from dsh_switchboard.services.peers import conversations, name_lock, names
from dsh_switchboard.services.peers.name_lock import NameLock
from dsh_switchboard.services.peers.peer import Peer
from dsh_switchboard.services.peers.window import Window
from dsh_switchboard.services.sessions import projects

logger = logging.getLogger(__name__)

# A window is looked at this often, even if the store has not changed, since its transcript may
# have.
_IN_A_TURN_SECONDS = 1
_IDLE_SECONDS = 5
_WAKE_ERRORS = (OSError, subprocess.SubprocessError, psutil.Error, anyio.BrokenResourceError)


@dataclass
class _Open:
    """An open window, and the scope that cancels its background task."""

    window: Window
    watch_scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class Windows:
    """The open windows of this server."""

    def __init__(self, hub: Hub, name: str | None, tasks: TaskGroup) -> None:
        self.hub = hub
        self._name = name
        """The peer's name, if the person gave one with `--name`."""
        self._tasks = tasks
        self.dispatcher = app.dispatcher(hub.settings)
        self.cwd = str(Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()).resolve())
        self.client: str | None = None
        """The name that the client gives itself, such as `codex`, once it is known."""
        self.changed = anyio.Event()
        """Set when the client or the conversations change, so that the hooks' file is rewritten."""
        self._open: list[_Open] = []
        self._terminals: dict[str | None, list[psutil.Process] | None] = {}
        """By conversation, what `waking.codex_terminals` found at the person's last prompt."""
        self._opening_or_closing = anyio.Lock()

    @property
    def conversations(self) -> list[str]:
        return [each.window.conversation for each in self._open if each.window.conversation]

    @property
    def is_one_peer(self) -> bool:
        """Whether all calls count as one peer's, because it has a fixed name and no hooks.

        With no hooks, nothing says that a thread has ended. Its name would stay taken, and the next
        thread could not have it.
        """
        has_hooks = any(each.window.client for each in self._open)  # Only a hook sets `client`.
        return bool(self._name) and not has_hooks

    def _find(self, conversation: str | None) -> _Open | None:
        """Return the open window with this conversation or, given None, any open window."""
        found = (it for it in self._open if conversation in (None, it.window.conversation))
        return next(found, None)

    def find(self, conversation: str) -> Window | None:
        found = self._find(conversation)
        return found.window if found else None

    async def is_known(self, conversation: str) -> bool:
        """Return whether the conversation has ever belonged to a peer."""
        return bool(await self.hub.store.read(conversations.name_of, conversation))

    async def of(self, conversation: str | None) -> Window:
        """Return the window of a conversation, and open one if need be. None means any window."""
        async with self._opening_or_closing:
            if found := self._find(conversation):
                return found.window
            earlier = await self._earlier_name(conversation)
            # A window goes on as the same peer after `/clear`, unless the conversation that it
            # has moved to belongs to another peer. In Codex, each conversation is its own window.
            is_codex = self.client == "codex"
            reusable = (each for each in self._open if not (is_codex and each.window.conversation))
            reused = next(reusable, None)
            if reused and earlier and earlier not in (reused.window.peer.lock.name, self._name):
                await self._close(reused)
                reused = None
            window = reused.window if reused else await self._open_window(conversation, earlier)
            if conversation and not earlier:
                await self.hub.store.write(conversations.bind, conversation, window.id)
            window.conversation = conversation
            self.changed.set()
            return window

    async def _earlier_name(self, conversation: str | None) -> str | None:
        """Return the name that a resumed conversation had, unless the person has given another."""
        if not conversation:
            return None
        earlier = await self.hub.store.read(conversations.name_of, conversation)
        # If the given name was taken, the conversation got it with a number, such as `api-2`.
        if earlier and self._name and not re.fullmatch(rf"{re.escape(self._name)}(-\d+)?", earlier):
            return None
        return earlier

    async def _open_window(self, conversation: str | None, earlier: str | None) -> Window:
        """Open a window as a peer, under its `earlier` name if that is free."""
        if earlier and self.client == "codex":
            await to_thread.run_sync(self._ask_others_to_let_go, conversation)
        lock = await self._lock(earlier, is_lasting=conversation is not None)
        window = Window(Peer(self.hub, self.dispatcher, lock))
        opened = _Open(window)
        self._open.append(opened)
        self._tasks.start_soon(self._keep_watching, opened)
        return window

    def _ask_others_to_let_go(self, conversation: str | None) -> None:
        """Ask any other server that has this conversation to close its window.

        Codex's daemon keeps the server that last had a thread running, and a hook may have opened
        the window in the wrong server. Either of those servers would keep the peer's name taken.
        """
        for server in forwarding.servers(str(self.hub.settings.home)):
            if conversation in server["conversations"] and server["pid"] != os.getpid():
                with suppress(OSError, ValueError):
                    forwarding.ask(server, {"letGo": conversation})

    async def _lock(self, earlier: str | None, *, is_lasting: bool) -> NameLock:
        """Lock the earlier or the given name, or else the first free name of a numbered series.

        With `is_lasting`, the name will be tied to a conversation, so the names of other
        conversations are skipped.
        """
        hub = self.hub
        if wanted := earlier or self._name:
            try:
                return await name_lock.named(hub, wanted, self.cwd)
            except Refusal as refusal:
                if refusal.reason != "name-taken":
                    raise
                print(f"switchboard: {refusal.message} This one is numbered.", file=sys.stderr)
        name = self._name or names.derived(self.client, projects.usual_name(hub.settings, self.cwd))
        reserved = await hub.store.read(conversations.names_like, name) if is_lasting else ()
        return await name_lock.first_free(hub, name, self.cwd, reserved)

    async def note_terminals(self, window: Window) -> None:
        """Remember which Codex terminals could be showing the window that was just prompted."""
        found = await to_thread.run_sync(waking.codex_terminals, self.cwd)
        self._terminals[window.conversation] = found

    async def _keep_watching(self, opened: _Open) -> None:
        with opened.watch_scope:
            await persevere(lambda: self._watch(opened))

    async def _watch(self, opened: _Open) -> None:
        """Watch one window: count its tokens, wake it for mail, and notice that it has closed."""
        window = opened.window
        store = self.hub.store
        topics = (f"mail:{window.id}", f"activity:{window.id}", "pauses", "caps")
        with store.feed.subscribe(*topics) as changes:
            while True:
                await window.read_transcripts()
                await window.held()  # This keeps the last known holds up to date.
                # If a hold has ended, the sessions that it stopped are told to carry on. There may
                # be no dsh running to do that.
                if await store.read(interruptions.ended):
                    await store.write(carry_on.release)
                terminals = self._terminals.get(window.conversation) or ()
                alive = [each.is_running() for each in terminals]
                is_idle = window.began_at is None
                have_all_closed = bool(alive) and not any(alive)
                if is_idle and have_all_closed:
                    # Closing the window cancels this task, so another task does it.
                    self._tasks.start_soon(self.let_go, window.conversation)
                    return
                # A terminal that has closed may have been this window's, so it is then not woken.
                if is_idle and all(alive):
                    await self._wake(window)
                is_busy = window.began_at or window.awaits_another_wake
                await changes.wait(_IN_A_TURN_SECONDS if is_busy else _IDLE_SECONDS)

    async def _wake(self, window: Window) -> None:
        """Start a turn in an idle window, if there is new mail that should wake it."""
        thread = window.conversation if window.client == "codex" else None
        has_hooks = window.client or os.environ.get(configuration.HAS_HOOKS)
        if not has_hooks:  # Nothing would then stop a loop of wakes.
            return
        await self.hub.events.caught_up()
        async with window.deciding:
            notice = None if window.began_at else await window.mail_to_wake_for()
        if not notice:
            return
        try:
            if thread:
                await waking.wake_codex(thread, notice)
            else:
                await waking.wake_claude_code(notice)
        except _WAKE_ERRORS as error:
            logger.warning("peer=%s not woken: %r", window.id, error)
            window.forget_wake()

    async def let_go(self, conversation: str | None) -> None:
        """Close the window of a conversation, which frees its peer's name."""
        async with self._opening_or_closing:
            if conversation and (found := self._find(conversation)):
                await self._close(found)

    async def _close(self, opened: _Open) -> None:
        opened.watch_scope.cancel()
        self._open.remove(opened)
        await opened.window.close()
        self.changed.set()

    async def close(self) -> None:
        for each in list(self._open):
            await self._close(each)
