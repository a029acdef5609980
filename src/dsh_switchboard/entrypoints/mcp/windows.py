"""The peers of one server: one for most clients, and one for each thread that Codex gives it."""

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

_IN_A_TURN_SECONDS = 1
_IDLE_SECONDS = 5


@dataclass
class _Open:
    window: Window
    tending: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class Windows:
    def __init__(self, hub: Hub, name: str | None, tasks: TaskGroup) -> None:
        self.hub, self._name, self._tasks = hub, name, tasks
        self.dispatcher = app.dispatcher(hub.settings)
        self.cwd = str(Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()).resolve())
        self.client: str | None = None
        """What the client calls itself."""
        self.changed = anyio.Event()
        self._open: list[_Open] = []
        self._terminals: dict[str | None, list[psutil.Process] | None] = {}
        """By conversation: those of which one showed it at the person's last prompt."""
        self._admitting = anyio.Lock()

    @property
    def conversations(self) -> list[str]:
        return [each.window.conversation for each in self._open if each.window.conversation]

    @property
    def is_one_peer(self) -> bool:
        """With no hooks, nothing says that a thread has ended and that its name is free."""
        return bool(self._name) and not any(each.window.client for each in self._open)

    def _find(self, conversation: str | None) -> _Open | None:
        found = (it for it in self._open if conversation in (None, it.window.conversation))
        return next(found, None)

    def find(self, conversation: str) -> Window | None:
        found = self._find(conversation)
        return found.window if found else None

    async def is_known(self, conversation: str) -> bool:
        return bool(await self.hub.store.read(conversations.name_of, conversation))

    async def of(self, conversation: str | None) -> Window:
        """The window that has this conversation, admitted if need be. With None, any."""
        async with self._admitting:
            if found := self._find(conversation):
                return found.window
            store, is_shared = self.hub.store, self.client == "codex"
            earlier = conversation and await store.read(conversations.name_of, conversation)
            if (
                earlier
                and self._name
                and not re.fullmatch(rf"{re.escape(self._name)}(-\d+)?", earlier)
            ):
                earlier = None  # The person has given it another name.
            # A window goes on as the same peer after `/clear`.
            free = (it for it in self._open if not (is_shared and it.window.conversation))
            same = next(free, None)
            if same and earlier and earlier not in (same.window.peer.lock.name, self._name):
                await self._close(same)
                same = None
            window = same.window if same else await self._admit(conversation, earlier)
            if conversation and not earlier:
                await store.write(conversations.bind, conversation, window.id)
            window.conversation = conversation
            self.changed.set()
            return window

    async def _admit(self, conversation: str | None, earlier: str | None) -> Window:
        if earlier and self.client == "codex":
            await to_thread.run_sync(self._ask_others_to_let_go, conversation)
        lock = await self._lock(earlier, is_lasting=conversation is not None)
        window = Window(Peer(self.hub, self.dispatcher, lock))
        self._open.append(opened := _Open(window))
        self._tasks.start_soon(self._tend, opened)
        return window

    def _ask_others_to_let_go(self, conversation: str | None) -> None:
        """Codex's daemon keeps a thread's last server, and a hook may have picked the wrong one."""
        for server in forwarding.servers(str(self.hub.settings.home)):
            if conversation in server["conversations"] and server["pid"] != os.getpid():
                with suppress(OSError, ValueError):
                    forwarding.ask(server, {"letGo": conversation})

    async def _lock(self, earlier: str | None, *, is_lasting: bool) -> NameLock:
        hub = self.hub
        if wanted := earlier or self._name:
            try:
                return await name_lock.named(hub, wanted, self.cwd)
            except Refusal as refusal:
                if refusal.reason != "name-taken":
                    raise
                print(f"switchboard: {refusal.message} This one is numbered.", file=sys.stderr)
        name = self._name or names.derived(self.client, projects.usual_name(hub.settings, self.cwd))
        kept = await hub.store.read(conversations.names_like, name) if is_lasting else ()
        return await name_lock.first_free(hub, name, self.cwd, kept)

    async def note_terminals(self, window: Window) -> None:
        found = await to_thread.run_sync(waking.codex_terminals, self.cwd)
        self._terminals[window.conversation] = found

    async def _tend(self, opened: _Open) -> None:
        with opened.tending:
            await persevere(lambda: self._follow(opened))

    async def _follow(self, opened: _Open) -> None:
        window, store = opened.window, self.hub.store
        topics = (f"mail:{window.id}", f"activity:{window.id}", "pauses", "caps")
        with store.feed.subscribe(*topics) as changes:
            while True:
                await window.read_transcripts()
                await window.held()  # This keeps the last known holds up to date.
                if await store.read(interruptions.ended):
                    await store.write(carry_on.release)
                alive = [
                    each.is_running() for each in self._terminals.get(window.conversation) or ()
                ]
                if alive and not any(alive) and window.began_at is None:
                    self._tasks.start_soon(self.let_go, window.conversation)
                    return
                if window.began_at is None and all(alive):
                    await self._wake(window)
                is_busy = window.began_at or window.awaits_another_wake
                await changes.wait(_IN_A_TURN_SECONDS if is_busy else _IDLE_SECONDS)

    async def _wake(self, window: Window) -> None:
        thread = window.conversation if window.client == "codex" else None
        # With no hooks, nothing would stop a loop of wakes.
        if not (window.client or os.environ.get(configuration.HAS_HOOKS)):
            return
        await self.hub.events.caught_up()
        async with window.deciding:
            notice = None if window.began_at else await window.mail_to_wake_for()
        if notice:
            try:
                await (
                    waking.wake_codex(thread, notice) if thread else waking.wake_claude_code(notice)
                )
            except (
                OSError,
                subprocess.SubprocessError,
                psutil.Error,
                anyio.BrokenResourceError,
            ) as error:
                logger.warning("peer=%s not woken: %r", window.id, error)
                window.forget_wake()

    async def let_go(self, conversation: str | None) -> None:
        async with self._admitting:
            if conversation and (found := self._find(conversation)):
                await self._close(found)

    async def _close(self, opened: _Open) -> None:
        opened.tending.cancel()
        self._open.remove(opened)
        await opened.window.close()
        self.changed.set()

    async def close(self) -> None:
        for each in list(self._open):
            await self._close(each)
