"""One living process for each name.

The roster says who holds a name. On one machine a file lock decides, since it also settles a race
between two servers, and the system frees it the moment its holder dies.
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
    """A name, locked on this machine."""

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
        if not lock_descriptor(self._file.fileno(), blocking=False):
            raise self._taken("on this machine. Choose another name, or close that client")
        self._file.seek(0)
        await self._hub.store.write(self._register, self._file.read(_LONGEST_PROCESS_ID))
        self._file.truncate(0)
        self._file.write(self._hub.process.id)
        self._file.flush()

    async def release(self) -> None:
        try:
            await self._hub.store.write(roster.release, self._hub.process.id, self.id)
            self._file.truncate(0)  # This process lives on, so the next must not sign it off.
        finally:
            self.close()

    async def keep(self) -> None:
        """Check that the name is still ours: it lapses while the machine sleeps."""
        if (await self._hub.store.read(roster.get, self.id)).holder != self._hub.process.id:
            await self._hub.store.write(self._register, None)

    def _register(self, tx: Transaction, dead: str | None) -> None:
        hub, known = self._hub, roster.find(tx, self.id)
        if known and known.holder not in (None, dead, hub.process.id):
            raise self._taken(
                f"on {known.machine}. Choose another name. If that client was killed, "
                f"its name is free after {processes.SILENCE_MS // SECOND_MS} s"
            )
        if known and known.holder and known.holder == dead != hub.process.id:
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
        if dead is not None:  # A new client, which has yet to show that it has hooks.
            roster.set_client(tx, self.id, None)

    def _taken(self, where: str) -> Refusal:
        return Refusal("name-taken", f"A peer called {self.name} is already running {where}.")

    def close(self) -> None:
        self._file.close()


async def _take(hub: Hub, name: str, cwd: str) -> NameLock | Refusal:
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
    deadline = anyio.current_time() + HANDOVER_SECONDS
    while isinstance(lock := await _take(hub, name, cwd), Refusal):
        if anyio.current_time() >= deadline:
            raise lock
        await anyio.sleep(_RETRY_SECONDS)
    return lock


async def first_free(hub: Hub, name: str, cwd: str, kept: Collection[str] = ()) -> NameLock:
    """The name itself or, while that is in use or `kept`, `name-2` and so on."""
    names = (each for each in chain([name], (f"{name}-{n}" for n in count(2))) if each not in kept)
    while isinstance(lock := await _take(hub, next(names), cwd), Refusal):
        pass
    return lock
