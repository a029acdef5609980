"""Makes sure that only one living process uses each peer's name.

The roster says which process holds a name, and decides between machines. On one machine a file lock
decides, since the operating system frees it the moment that its holder dies. The locked file holds
the id of that process, so that the next holder can remove a dead one from the store.
"""

import hashlib
from collections.abc import Collection
from itertools import chain, count

import anyio
from filelock import lock_descriptor

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PEER_PREFIX, SessionId
from dsh_switchboard.host.sessions import SessionInfo
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.store import Transaction

DIRECTORY = "peers"
# A client that restarts its server may start the new one before the old one has left.
HANDOVER_SECONDS = 2.0
_RETRY_SECONDS = 0.1
_LONGEST_PROCESS_ID = 100


class NameLock:
    """This process's lock on a peer's name, and with it the peer's entry in the roster."""

    def __init__(self, hub: Hub, name: str, cwd: str) -> None:
        self.id = SessionId(PEER_PREFIX + name)
        self.cwd = cwd
        self._hub = hub
        self.name = name
        directory = hub.settings.home / DIRECTORY
        directory.mkdir(exist_ok=True)
        # Hashed, since a name may be one that the file system reserves.
        self.path = directory / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.lock"
        self._file = self.path.open("a+", encoding="ascii")

    async def take(self) -> None:
        """Lock the name and register the peer, or refuse with `name-taken`."""
        if not lock_descriptor(self._file.fileno(), blocking=False):
            raise self._taken("on this machine. Choose another name, or close that client")
        self._file.seek(0)
        await self._hub.store.write(self._register, self._file.read(_LONGEST_PROCESS_ID))
        self._file.truncate(0)
        self._file.write(self._hub.process.id)
        self._file.flush()

    async def release(self) -> None:
        """Mark the peer as offline, and free its name."""
        try:
            await self._hub.store.write(roster.release, self._hub.process.id, self.id)
            # This process lives on, so the name's next holder must not take it for dead.
            self._file.truncate(0)
        finally:
            self.close()

    async def keep(self) -> None:
        """Take the name again if it has lapsed, as it does while the machine sleeps."""
        if (await self._hub.store.read(roster.get, self.id)).holder != self._hub.process.id:
            await self._hub.store.write(self._register, None)

    def _register(self, tx: Transaction, last_holder: str | None) -> None:
        """Enter the peer in the roster as held by this process, unless a living one has it.

        `last_holder` is what the lock's file held when it was locked: the id of a process that has
        died, or an empty string. It is None when this process had the lock already.
        """
        hub = self._hub
        known = roster.find(tx, self.id)
        if known and known.holder not in (None, last_holder, hub.process.id):
            raise self._taken(
                f"on {known.machine}. Choose another name. If that client was killed, "
                f"its name is free after {processes.SILENCE_MS // SECOND_MS} s"
            )
        if known and last_holder and known.holder == last_holder and last_holder != hub.process.id:
            # The file lock was free, so that holder is dead even if its heartbeat is still recent.
            processes.sign_off(tx, known.holder)
        info = SessionInfo(
            id=self.id,
            created_at=known.created_at if known else tx.now,
            cwd=self.cwd,
            title=self.name,
            loaded=True,
        )
        processes.beat(tx, hub.process)
        roster.record(tx, hub.settings, hub.process, info, role="peer")
        if last_holder is not None:  # The client is new, and has yet to show that it has hooks.
            roster.set_client(tx, self.id, None)

    def _taken(self, where: str) -> Refusal:
        return Refusal("name-taken", f"A peer called {self.name} is already running {where}.")

    def close(self) -> None:
        self._file.close()


async def _try_to_take(hub: Hub, name: str, cwd: str) -> NameLock | Refusal:
    """Return the lock on a name, or the refusal if another process has that name."""
    lock = NameLock(hub, name, cwd)
    try:
        await lock.take()
    except BaseException as error:
        lock.close()
        if isinstance(error, Refusal) and error.reason == "name-taken":
            return error
        raise
    return lock


async def named(hub: Hub, name: str, cwd: str) -> NameLock:
    """Lock exactly this name, after a short wait if another process still has it."""
    deadline = anyio.current_time() + HANDOVER_SECONDS
    while True:
        outcome = await _try_to_take(hub, name, cwd)
        if isinstance(outcome, NameLock):
            return outcome
        if anyio.current_time() >= deadline:
            raise outcome
        await anyio.sleep(_RETRY_SECONDS)


async def first_free(hub: Hub, name: str, cwd: str, reserved: Collection[str] = ()) -> NameLock:
    """Lock the first of `name`, `name-2` and so on that is neither in use nor `reserved`."""
    candidates = chain([name], (f"{name}-{number}" for number in count(2)))
    allowed = (each for each in candidates if each not in reserved)
    while True:
        outcome = await _try_to_take(hub, next(allowed), cwd)
        if isinstance(outcome, NameLock):
            return outcome
